"""`Reading`: a table, and the choices made so far about its columns and rows.

A dialect changes these choices through the methods here, which never overrule the user's own.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from earbench.core.events import Floats, Mask
from earbench.formats.fields.cells import is_missing, read_numbers, read_texts
from earbench.formats.fields.columns import FieldColumns
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Table

Keys = frozenset[str]
"""The names in a header, each reduced by `key_of`."""

# Remarks, in several languages, and what says who annotated, where, when or how well.
_has_word_of_remarks = re.compile(
    r"\bnot(?:e|es|a|as|iz|izen)\b|[ck]omm?ent|remar[kq]|merkung|merking|memo|descri|observ|"
    r"\bobs\b|annotator|analyst|reviewer|author|\bby\b|qualit|certain|confiden|valid|verif|check|"
    r"\b(?:date|time|site|location|file|files|path|sex|info)\b"
).search
# If the user names the column of one of these fields, a dialect leaves the other alone too.
_ALTERNATIVE = {
    "start": "time",
    "end": "duration",
    "duration": "end",
    "label": "labels",
    "labels": "label",
}


@dataclass
class Reading:
    """A table that is being turned into events."""

    table: Table
    format: str
    fields: FieldColumns
    chosen: frozenset[str]
    """The fields whose columns the user named, which no dialect overrules."""
    annotator: str | None = None
    """Whose annotations the user asked for."""
    consumed: set[int] = field(default_factory=set)
    """Columns that are neither fields nor worth keeping as extras."""
    eventless_rows: Mask | None = None
    """Rows that are no events, and only say that their recording was annotated."""
    classes: dict[int, str | None] = field(default_factory=dict)
    """The columns that each score one class, with the label of that class."""
    undecided: Mask | None = None
    """For each row and each of `classes`, whether the annotator could not tell."""
    is_event_per_label: bool = False
    """Whether a row that lists several labels stands for an event of each."""

    def may_choose(self, name: str) -> bool:
        """Whether the user left a field for the dialect to fill."""
        return name not in self.chosen and _ALTERNATIVE.get(name) not in self.chosen

    def prefer(self, name: str, index: int | None) -> None:
        """Take a field from this column, if the table has it and the user named no other."""
        if index is not None and self.may_choose(name):
            self.release(index)
            self.fields[name] = index

    def prefer_named(self, **keys: str) -> None:
        """Take each field from the column whose name has this key, as `prefer` does."""
        for name, key in keys.items():
            self.prefer(name, self.table.find(key))

    def drop(self, *names: str) -> None:
        """Leave these fields empty, unless the user named their columns."""
        for name in names:
            if name not in self.chosen:
                self.fields.pop(name, None)

    def release(self, index: int) -> None:
        """Take no field from a column whose name only looks like that of a field."""
        self.drop(*[name for name, at in self.fields.items() if at == index])

    def fill(self, name: str, source: str, cells: list[str]) -> None:
        """Take a field from text that the dialect worked out. `source` says from what."""
        if self.may_choose(name):
            self.fields[name] = self.table.add(source, cells)

    def fill_times(self, name: str, source: str, seconds: Floats) -> None:
        """Take a field from times that the dialect worked out. `source` says from what."""
        if self.may_choose(name):
            values = np.round(seconds, 9)
            index = self.table.add(source, lambda: list(map(str, values.tolist())))
            self.table.numbers[index] = values
            self.fields[name] = index

    def numbers(self, name: str) -> Floats:
        """Return the values of a numeric field that has a column."""
        return read_numbers(self.table, self.fields[name], name)

    def free_columns(self) -> list[int]:
        """Return the named columns from which nothing has been taken."""
        used = {*self.fields.values(), *self.consumed}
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
        """Make no events from these rows. Their recordings still count as annotated."""
        self.eventless_rows = rows if self.eventless_rows is None else self.eventless_rows | rows

    def add_folder_to_files(self, folder: int | None) -> None:
        """Put a column's text before each file's name, if names repeat from folder to folder."""
        table, file = self.table, self.fields.get("file")
        if folder is not None and file is not None and shares_names(table, file, folder):
            paths = zip(read_texts(table, folder), read_texts(table, file), strict=True)
            table.columns[file] = ["/".join(filter(None, path)) for path in paths]

    def list_labels(self, index: int, separator: str | None) -> None:
        """Make an event of each label that a column lists. A separator of None is any space."""
        if not self.may_choose("labels"):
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


def words_of(name: str) -> str:
    """Spell `sel.comment` and `CallType` as words in lower case, with spaces between them."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()


def names_remarks(name: str) -> bool:
    """Whether a column of text with this name says something other than what was heard."""
    return _has_word_of_remarks(words_of(name)) is not None
