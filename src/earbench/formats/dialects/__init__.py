"""What particular programs and data sets mean by their tables.

Each dialect is a module with two functions. `recognises(keys)` tells from a header whether a table
is its own. `apply(reading)` then says which column holds which field, and undoes whatever is
peculiar to it. The rows are checked afterwards, in the same way for every dialect.
"""

from functools import lru_cache
from typing import Protocol

from earbench.formats.dialects import (
    audioset,
    baf,
    basic_pitch,
    dcase,
    notes,
    pexeso,
    sonic_visualiser,
    urbansound,
    whisper,
)
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.dialects.wildlife import (
    analysis_programs,
    batdetect2,
    birdclef,
    birdnet,
    birdnet_pi,
    few_shot,
    kaleidoscope,
    nighthawk,
    opensoundscape,
    pamguard,
    perch,
    raven,
)
from earbench.formats.fields.columns import is_own_layout, key_of
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.tables.table import Table

__all__ = ["Reading", "apply_dialect", "dialects_of", "ends_with_a_list"]


class Dialect(Protocol):
    """A module that knows the tables of one program or data set."""

    def recognises(self, keys: Keys) -> bool:
        """Whether a header with these names is this dialect's."""
        ...

    def apply(self, reading: Reading) -> None:
        """Choose the columns of the fields, and undo the table's peculiarities."""
        ...


# The first that recognises a header reads the table.
_DIALECTS: tuple[Dialect, ...] = (
    raven,
    kaleidoscope,
    analysis_programs,
    batdetect2,
    dcase,
    birdclef,
    birdnet_pi,
    few_shot,
    pamguard,
    perch,
    nighthawk,
    audioset,
    urbansound,
    pexeso,
    baf,
    basic_pitch,
    sonic_visualiser,
    notes,
    whisper,
    opensoundscape,
)


@lru_cache(maxsize=256)
def dialects_of(header: tuple[str, ...]) -> tuple[Dialect, ...]:
    """Return the dialects of a header. BirdNET may be a second, as it writes others' layouts."""
    keys = frozenset(map(key_of, header))
    found = [dialect for dialect in _DIALECTS if dialect.recognises(keys)][:1]
    if birdnet.recognises(keys):
        found.append(birdnet)
    return tuple(found)


def ends_with_a_list(header: tuple[str, ...]) -> bool:
    """Whether a table's last column is a list, which may run on over further cells."""
    last = next((key_of(name) for name in reversed(header) if name), "")
    is_known = not {basic_pitch, audioset}.isdisjoint(dialects_of(header))
    return is_known and last in ("pitchbend", "positivelabels")


def apply_dialect(reading: Reading) -> None:
    """Recognise the program that wrote a table, and undo its peculiarities."""
    table = reading.table
    if is_own_layout(table.header):
        if table.is_text:
            _unescape(table)
        return
    dialects = dialects_of(tuple(table.header))
    for dialect in dialects:
        dialect.apply(reading)
    if birdnet not in dialects and "label" in reading.fields and "label" not in reading.chosen:
        birdnet.unpack_labels(reading)


def _unescape(table: Table) -> None:
    table.header[:] = map(undo_spreadsheet_safe, table.header)
    for index in range(len(table.header)):
        if table.holds(index, "'"):
            table.columns[index] = list(map(undo_spreadsheet_safe, table.cells(index)))
