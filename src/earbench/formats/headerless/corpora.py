"""Tables without a header whose meaning is fixed by the data set or the toolkit that wrote them.

| Source | What is peculiar |
|---|---|
| AudioSet's weak labels | The times say where a clip was cut from its video. |
| Isophonics | A section's name follows an empty cell, and a key follows the word `Key`. |
| RWC's `.CHORUS.TXT` | Times are hundredths of a second. |
| TIMIT's `.PHN` and `.WRD` | Times are samples at 16 kHz. |
| HTK's `.lab` | Times are in units of 100 ns. |
| LifeCLEF (BirdCLEF before Kaggle) | One cell holds both times, as `00:00:05-00:00:10`. |
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import median

from earbench.formats.headerless.sample import Layout
from earbench.formats.tables.table import Row

_is_audioset_row = re.compile(r'[\w-]{11}\0\d+(?:\.0*)?\0\d+(?:\.0*)?\0"?/[mtg]/').match
_UNITS_S = {".chorus.txt": 0.01, ".phn": 1 / 16000, ".wrd": 1 / 16000}
_HTK_UNIT_S = 1e-7
_HTK_FRAME = 50_000
"""The shortest usual frame, 5 ms. As seconds, this would be 14 hours."""
_TIMES = r"\d+:\d\d:\d\d-\d+:\d\d:\d\d"
_is_times = re.compile(rf"\s*{_TIMES}\s*").fullmatch
_separator_beside_times = re.compile(rf'{_TIMES}"? *([\t;,|])|([\t;,|]) *"?{_TIMES}"?\s*$').search
# The columns of one recording's labels, of a run and of the truth, by the position of the times.
LIFECLEF_HEADERS = (
    ("start", "end", "label"),
    ("file", "start", "end", "label", "score"),
    ("file", "label", "start", "end"),
)


def audioset_layout(rows: list[list[str]]) -> Layout | None:
    """Read AudioSet's rows without their header.

    Rows that were taken from AudioSet's weak or strong labels are read as they are with the header.
    """
    # Return the layout of rows that were taken from AudioSet's weak labels, if these were.
    is_possible = bool(rows) and len(rows[0]) > 3
    if is_possible and all(_is_audioset_row("\0".join(cells[:4])) for cells in rows):
        return Layout("audioset_weak", ("YTID", "start_seconds", "end_seconds", "positive_labels"))
    return None


def refined(layout: Layout, rows: list[list[str]], name: str) -> Layout:
    """Read HTK, TIMIT and RWC labels.

    The times in these files are not seconds, and are converted.

    - HTK counts in units of 100 ns. It is recognised by the ending `.lab`, with whole, round times
      that are mostly 50,000 or more apart.
    - TIMIT counts samples at 16 kHz. Its endings are `.PHN` and `.WRD`.
    - RWC counts in units of 10 ms. Its endings are `.BEAT.TXT` and `.CHORUS.TXT`.
    """
    # Correct a layout of `start`, `end` and `label`, where the rows or the name show more.
    fourths = [cells for cells in rows if len(cells) > 3]
    if fourths and not any(cells[2] for cells in rows if len(cells) > 2):
        return replace(layout, header=("start", "end", "", "label"))
    if fourths and all(cells[2] == "Key" for cells in fourths):
        return replace(layout, label_cells=2)
    if not all(len(cells) > 1 and cells[0].isdecimal() and cells[1].isdecimal() for cells in rows):
        return layout
    name = name.casefold().removesuffix(".gz")
    for ending, unit_s in _UNITS_S.items():
        if name.endswith(ending):
            return replace(layout, unit_s=unit_s)
    if name.endswith(".lab"):
        lengths = [float(cells[1]) - float(cells[0]) for cells in rows]
        # Some aligners are off by one unit. Counts of samples are not round at all.
        are_round = sum((length + 1) % 1000 <= 2 for length in lengths) * 2 > len(lengths)
        if are_round and median(lengths) >= _HTK_FRAME:
            return replace(layout, unit_s=_HTK_UNIT_S)
    return layout


def lifeclef_separator(line: str) -> str | None:
    """Read BirdCLEF of 2018 to 2020.

    A row is `77;00:01:00-00:01:05;species;0.5`, `77;species;00:01:00-00:01:05` or
    `00:01:00-00:01:05,species`. The recording is `77`, or else the one that the file is named
    after.
    """
    # Return the separator of a line in one of LifeCLEF's layouts, or None if it is in none.
    match = _separator_beside_times(line[:1000]) if "-" in line else None
    return (match[1] or match[2]) if match else None


def lifeclef_times_at(cells: list[str]) -> int | None:
    """Return the position of the cell that holds both times, if the row is LifeCLEF's."""
    return next((at for at, cell in enumerate(cells[:3]) if ":" in cell and _is_times(cell)), None)


def split_lifeclef_times(rows: Iterable[Row], at: int) -> Iterator[Row]:
    """Give the start and the end a cell each."""
    for line, cells in rows:
        if len(cells) > at:
            start, _, end = cells[at].partition("-")
            cells[at : at + 1] = start, end
        yield line, cells
