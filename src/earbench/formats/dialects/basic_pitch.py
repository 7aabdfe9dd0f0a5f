"""The notes that basic-pitch saves as CSV. A row ends with any number of pitch bends."""

from collections.abc import Iterable, Iterator

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.table import Row


def recognises(keys: Keys) -> bool:
    """Whether a header is basic-pitch's."""
    return {"starttimes", "pitchmidi", "pitchbend"} <= keys


def join_bends(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Put each row's pitch bends in one cell, with spaces between them."""
    last = max(at for at, name in enumerate(header) if name)
    for line, cells in rows:
        yield line, [*cells[:last], " ".join(cells[last:]).strip()]


def apply(reading: Reading) -> None:
    """Take the MIDI note's number as the label."""
    reading.format = "basic_pitch"
    reading.prefer("label", reading.table.find("pitchmidi"))
