"""What every dialect works on."""

from dataclasses import dataclass, field

from earbench.events import Mask
from earbench.formats.cells import read_texts
from earbench.formats.columns import Found
from earbench.formats.table import Table

Keys = frozenset[str]
"""The names in a header, each reduced by `key_of`."""


@dataclass
class Reading:
    """A table on its way to becoming events."""

    table: Table
    format: str
    found: Found
    chosen: frozenset[str]
    """The fields whose columns the user named, which no dialect overrules."""
    spent: set[int] = field(default_factory=set)
    """Columns that are neither fields nor worth keeping as extras."""
    placeholders: Mask | None = None
    """Rows that only say that their recording had no events."""

    def prefer(self, name: str, index: int | None) -> None:
        """Take a field from this column, if the table has it and the user named no other."""
        if index is not None and name not in self.chosen:
            self.found[name] = index


def shares_names(table: Table, file: int, place: int) -> bool:
    """Whether one file name stands for recordings in different places."""
    if file == place:
        return False
    pairs = set(zip(read_texts(table, file), read_texts(table, place), strict=True))
    pairs = {(name, where.replace("\\", "/")) for name, where in pairs if name and where}
    return len(pairs) > len({name for name, _ in pairs})
