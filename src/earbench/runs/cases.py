"""The cases of a run, as a sequence that reads each one from a database when it is asked for.

A run may have a million cases, which do not fit in memory together. Only each case's row number
and the group that it belongs to are held, about 20 bytes in all. Selecting, grouping and counting
by the fields of `_INDEXED` therefore reads nothing, and `values` reads single fields several times
faster than whole records can be made.
"""

import json
import sqlite3
import threading
import weakref
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from earbench.core.events import Indices
from earbench.runs.files import CASES_TABLE, DAMAGE, SMALL_BYTES, as_text, explained
from earbench.runs.record import CaseRecord, exit_code_of

# The last two decide the exit code.
_INDEXED = ("suite", "tool", "target", "condition", "step", "status", "error.blame")


class Cases(Sequence[CaseRecord]):
    """Cases in the order of the plan. They stay readable if their run is deleted or renamed."""

    def __init__(self, records: Iterable[CaseRecord] = ()) -> None:
        # SQLite moves a database without a name to a temporary file once it is large.
        database = sqlite3.connect("", check_same_thread=False)
        database.execute(CASES_TABLE)
        rows = ((at, as_text(record.to_json())) for at, record in enumerate(records))
        database.executemany("INSERT INTO cases VALUES (NULL, ?, ?)", rows)
        self._table = _Table(database, "This run", 0, {})
        self._places = self._table.in_order

    @classmethod
    def stored(
        cls,
        database: sqlite3.Connection,
        path: Path,
        after_row: int = 0,
        originals: Mapping[str, str] | None = None,
    ) -> Self:
        """Take over a run's open database. `originals` has JSON, by id, to use instead of a row."""
        cases = cls.__new__(cls)
        cases._table = _Table(database, path, after_row, originals or {})
        cases._places = cases._table.in_order
        return cases

    def remember(self, records: Mapping[int, CaseRecord]) -> None:
        """Spare a small run from making again these records, which are by position in the plan."""
        if self._table.kept is not None:
            places = enumerate(self._table.positions)
            self._table.kept |= {place: records[at] for place, at in places if at in records}

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, which: int) -> CaseRecord: ...
    @overload
    def __getitem__(self, which: slice | list[int] | Indices) -> Self: ...
    def __getitem__(self, which: int | slice | list[int] | Indices) -> CaseRecord | Self:
        places = self._places[which]
        return self._at(places) if places.ndim else self._table.record(int(places))

    def __iter__(self) -> Iterator[CaseRecord]:
        return map(self._table.record, self._places.data)

    def __add__(self, others: Iterable[CaseRecord]) -> "Cases":
        return Cases([*self, *others])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and [*self] == [*other]

    def __repr__(self) -> str:
        return f"<{len(self):,} cases>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Cases, (list(self),)

    def where(self, **wanted: object) -> Self:
        """Select by suite, tool, target, condition, step or status. A set means any of these."""
        is_wanted = np.ones(len(self._table.groups), dtype=bool)
        for name, value in wanted.items():
            column, allowed = _INDEXED.index(name), value if isinstance(value, set) else {value}
            is_wanted[[group[column] not in allowed for group in self._table.groups]] = False
        return self._at(self._places[is_wanted[self._table.group_of[self._places]]])

    def grouped(self, *names: str) -> dict[tuple[Any, ...], Self]:
        """Divide by some of the fields that `where` takes, in the order of first appearance."""
        columns = [_INDEXED.index(name) for name in names]
        numbers: dict[tuple[Any, ...], int] = {}
        keys = (tuple(group[x] for x in columns) for group in self._table.groups)
        of_group = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
        of_case = of_group[self._table.group_of[self._places]]
        order = np.argsort(of_case, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(of_case))[:-1])
        found = sorted((x[0], key, x) for key, x in zip(numbers, parts, strict=False) if len(x))
        return {key: self._at(self._places[part]) for _, key, part in found}

    def without(self, *parts: Self) -> Self:
        """Leave out some selections from these cases."""
        places = np.concatenate([part._places for part in parts])
        return self._at(self._places[~np.isin(self._places, places)])

    def failures(self) -> Self:
        """Select the cases that earn an exit code, the highest first."""
        codes = np.array([exit_code_of(*group[-2:]) for group in self._table.groups], np.intp)
        own = codes[self._table.group_of[self._places]]
        return self._at(self._places[np.argsort(-own, kind="stable")[: np.count_nonzero(own)]])

    def among(self, *parts: Self) -> Self:
        """Keep only some selections from these cases, in the order of these."""
        return self.without(self.without(*parts))

    def statuses(self) -> Counter[str]:
        """Count the cases of each status."""
        return Counter({status: len(part) for (status,), part in self.grouped("status").items()})

    def values(self, *names: str) -> Iterator[list[Any]]:
        """Yield some fields of each case as JSON data, such as "file" or "timing.wall_s"."""
        column = _extract(self._table.json, names)
        return (json.loads(self._table.read(column, place))[:-1] for place in self._places.data)

    def texts(self) -> Iterator[str]:
        """Yield each case as JSON text."""
        return (self._table.read(self._table.json, place) for place in self._places.data)

    def _at(self, places: Indices) -> Self:
        part = self.__class__.__new__(self.__class__)
        part._table, part._places = self._table, places
        return part


class _Table:
    """The open database that a run's cases, and all selections from them, share."""

    def __init__(
        self, database: sqlite3.Connection, origin: object, after: int, originals: Mapping[str, str]
    ) -> None:
        weakref.finalize(self, database.close)
        self._database, self._origin, self._lock = database, origin, threading.Lock()
        database.create_function("original", 1, originals.get)
        self.json = "coalesce(original(id), json)" if originals else "json"
        self._rows, self.positions, group_of = array("q"), array("q"), array("i")
        numbers: dict[str, int] = {}
        size = 0
        columns = f"rowid, position, length(json), {_extract(self.json, _INDEXED)}"
        query = f"SELECT {columns} FROM cases WHERE rowid > ?"
        for row, position, length, group in database.execute(query, [after]):
            self._rows.append(row)
            self.positions.append(position)
            group_of.append(numbers.setdefault(group, len(numbers)))
            size += length
        # Each combination of the indexed fields that occurs, and which of them each row has.
        self.groups = [json.loads(group)[:-1] for group in numbers]
        if not all(isinstance(x, str | None) for group in self.groups for x in group):
            raise explained(origin, "a case is damaged")
        self.group_of = np.asarray(group_of)
        self.in_order = np.argsort(self.positions, kind="stable")
        # The records of a small run are made only once.
        self.kept: dict[int, CaseRecord] | None = {} if size < SMALL_BYTES else None

    def read(self, column: str, place: int) -> str:
        query = f"SELECT {column} FROM cases WHERE rowid = ?"
        try:
            with self._lock:
                text: str = self._database.execute(query, (self._rows[place],)).fetchone()[0]
        except sqlite3.Error as error:
            raise explained(self._origin, error) from error
        return text

    def record(self, place: int) -> CaseRecord:
        if self.kept and place in self.kept:
            return self.kept[place]
        try:
            record = CaseRecord.from_json(json.loads(self.read(self.json, place)))
        except DAMAGE as error:
            raise explained(self._origin, f"a case is damaged ({error!r})") from error
        if self.kept is not None:
            self.kept[place] = record
        return record


def _extract(column: str, names: Sequence[str]) -> str:
    """Return SQL for a JSON array of fields. SQLite gives an array only for two or more paths."""
    paths = ", ".join(f"'$.{name}'" for name in (*names, "nothing"))
    return f"json_extract({column}, {paths})"
