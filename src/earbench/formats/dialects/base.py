"""What every dialect works on."""

from dataclasses import dataclass, field

import numpy as np

from earbench.core.events import Floats, Mask
from earbench.formats.dialects.remarks import names_remarks
from earbench.formats.fields.cells import is_missing, read_numbers, read_texts
from earbench.formats.fields.columns import Found
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Table

Keys = frozenset[str]
"""The names in a header, each reduced by `key_of`."""

# The fields that are other ways to give a field. A user who names one has settled the others.
_ALTERNATIVES = {
    "start": ("time",),
    "end": ("duration",),
    "duration": ("end",),
    "label": ("labels",),
    "labels": ("label",),
}


@dataclass
class Reading:
    """A table on its way to becoming events."""

    table: Table
    format: str
    found: Found
    chosen: frozenset[str]
    """The fields whose columns the user named, which no dialect overrules."""
    annotator: str | None = None
    """Whose annotations the user asked for."""
    spent: set[int] = field(default_factory=set)
    """Columns that are neither fields nor worth keeping as extras."""
    placeholders: Mask | None = None
    """Rows that are no events, and only say that their recording was annotated."""
    classes: dict[int, str | None] = field(default_factory=dict)
    """The columns that each score one class, with the label of that class."""
    undecided: Mask | None = None
    """For each row and each of `classes`, whether the annotator could not tell."""
    is_event_per_label: bool = False
    """Whether a row that lists several labels stands for an event of each."""

    def is_open(self, name: str) -> bool:
        """Whether the user left a field for the dialect to fill."""
        return name not in self.chosen and self.chosen.isdisjoint(_ALTERNATIVES.get(name, ()))

    def prefer(self, name: str, index: int | None) -> None:
        """Take a field from this column, if the table has it and the user named no other."""
        if index is not None and self.is_open(name):
            self.release(index)
            self.found[name] = index

    def drop(self, *names: str) -> None:
        """Leave these fields empty, unless the user named their columns."""
        for name in names:
            if name not in self.chosen:
                self.found.pop(name, None)

    def release(self, index: int) -> None:
        """Take no field from a column whose name only looks like that of a field."""
        self.drop(*[name for name, at in self.found.items() if at == index])

    def fill(self, name: str, source: str, cells: list[str]) -> None:
        """Take a field from text that the dialect worked out. `source` says from what."""
        if self.is_open(name):
            self.found[name] = self.table.add(source, cells)

    def fill_times(self, name: str, source: str, seconds: Floats) -> None:
        """Take a field from times that the dialect worked out. `source` says from what."""
        if self.is_open(name):
            values = np.round(seconds, 9)
            index = self.table.add(source, lambda: list(map(str, values.tolist())))
            self.table.numbers[index] = values
            self.found[name] = index

    def times(self, name: str) -> Floats:
        """Return the values of a field that has a column."""
        return read_numbers(self.table, self.found[name], name)

    def free_columns(self) -> list[int]:
        """Return the named columns from which nothing has been taken."""
        used = {*self.found.values(), *self.spent}
        return [at for at, name in enumerate(self.table.header) if name and at not in used]

    def score_columns(self) -> list[int]:
        """Return the free columns, without those that are blank or hold remarks."""
        table = self.table

        def may_hold_scores(index: int) -> bool:
            first = next((cell for cell in table.cells(index) if not is_missing(cell)), None)
            if first is None:
                return False
            return bool(looks_numeric(str(first))) or not names_remarks(table.header[index])

        return list(filter(may_hold_scores, self.free_columns()))

    def mark_absent(self, rows: Mask) -> None:
        """Make no events of these rows. Their recordings still count as annotated."""
        self.placeholders = rows if self.placeholders is None else self.placeholders | rows

    def list_labels(self, index: int, separator: str | None) -> None:
        """Make an event of each label that a column lists. A separator of None is any space."""
        if not self.is_open("labels"):
            return
        texts = read_texts(self.table, index).tolist()
        lists = {text: ",".join((text or "").split(separator)) for text in set(texts)}
        self.table.columns[index] = list(map(lists.__getitem__, texts))
        self.drop("label")
        self.prefer("labels", index)
        self.is_event_per_label = True


def shares_names(table: Table, file: int, place: int) -> bool:
    """Whether one file name stands for recordings in different places."""
    if file == place:
        return False
    pairs = set(zip(read_texts(table, file), read_texts(table, place), strict=True))
    pairs = {(name, where.replace("\\", "/")) for name, where in pairs if name and where}
    return len(pairs) > len({name for name, _ in pairs})
