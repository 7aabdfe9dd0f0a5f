"""BirdCLEF's runs and labels from before it moved to Kaggle, with times as `00:00:05-00:00:10`.

A run has `MEDIA;TIMES;SPECIES;PROBABILITY`, the truth has `MEDIA;SPECIES;TIMES`, and the labels of
a single recording have `TIMES,SPECIES`.
"""

import re
from collections.abc import Iterable, Iterator

from earbench.formats.tables.table import Row

_TIMES = r"\d+:\d\d:\d\d-\d+:\d\d:\d\d"
_is_times = re.compile(rf"\s*{_TIMES}\s*").fullmatch
_separator_beside_times = re.compile(rf'{_TIMES}"? *([\t;,|])|([\t;,|]) *"?{_TIMES}"?\s*$').search
# The columns, once the times are split, by the position of the times.
HEADERS = (
    ("start", "end", "label"),
    ("file", "start", "end", "label", "score"),
    ("file", "label", "start", "end"),
)


def separator_of(line: str) -> str | None:
    """Return the separator of a line in one of these layouts, or None if it is in none."""
    match = _separator_beside_times(line[:1000]) if "-" in line else None
    return (match[1] or match[2]) if match else None


def times_at(cells: list[str]) -> int | None:
    """Return the position of the cell that holds both times, if the row is in such a layout."""
    return next((at for at, cell in enumerate(cells[:3]) if _is_times(cell)), None)


def split_times(rows: Iterable[Row], at: int) -> Iterator[Row]:
    """Give the start and the end a cell each."""
    for line, cells in rows:
        if len(cells) > at:
            start, _, end = cells[at].partition("-")
            cells[at : at + 1] = start, end
        yield line, cells
