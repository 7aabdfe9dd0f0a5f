"""Dividing recordings by a key, such as their site or their hour.

A key is a column of a table of metadata, or else `folder`, `date`, `month` or `hour`. The
recordings that share one value of a key are a slice.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.events import Indices, fold
from earbench.core.measurements import KNOWN_KEYS
from earbench.errors import EarbenchError, some, suggest
from earbench.formats import join_recordings
from earbench.formats.text import quoted
from earbench.metadata.table import MetadataTable, read_metadata
from earbench.metadata.times import moment_in, start_of, time_values
from earbench.support.folders import files_under

# The value of the recordings that have none, so that a key's slices add up to the whole.
UNKNOWN = "unknown"
BUILT_IN_KEYS = ("folder", "date", "month", "hour")

_TIME_COLUMNS = ("timestamp", "datetime", "start_time", "time", "date")
_MOST_VALUES = 5000
_HOUR = re.compile(r"([01]?\d|2[0-3])(?:[.,]0+|(?::\d\d){1,2})?", re.ASCII)

Value = str | int


@dataclass(frozen=True, eq=False)
class Slices:
    """Under each key, the value of each recording by its name."""

    values: Mapping[str, Mapping[str, Value]]
    warnings: Sequence[str] = ()

    def divide(self, key: str, recordings: Iterable[str]) -> dict[Value, Indices]:
        """Return the positions of the recordings that have each value, in the values' order."""
        positions: dict[Value, list[int]] = {}
        for position, name in enumerate(recordings):
            positions.setdefault(self.values[key].get(name, UNKNOWN), []).append(position)
        return {value: np.array(positions[value]) for value in sorted(positions, key=_order)}


def slice_keys(given: Iterable[str], table: MetadataTable | None) -> list[str]:
    """Check keys as a user writes them. Commas separate several."""
    keys: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        for key in map(str.strip, [text] if table and text in table.columns else text.split(",")):
            keys.setdefault(fold(key), _checked(key, table))
    return list(keys.values())


def _checked(key: str, table: MetadataTable | None) -> str:
    is_column = bool(table and table.column(key))
    if fold(key) in KNOWN_KEYS:
        advice = "Rename the column." if is_column else "Leave it out."
        raise EarbenchError(f"{key!r} cannot be a slice: figures have that key already. {advice}")
    if fold(key) in BUILT_IN_KEYS:
        return fold(key)
    if is_column:
        return key
    if table:
        known = [*table.columns, *BUILT_IN_KEYS]
        raise EarbenchError(f"{table.name} has no column {key!r}. {suggest(key, known)}")
    raise EarbenchError(
        f"Nothing says what each recording's {key!r} is. Give a table with the columns file and "
        f"{key} as --metadata, or slice by {', '.join(BUILT_IN_KEYS[:-1])} or {BUILT_IN_KEYS[-1]}."
    )


def find_slices(
    recordings: Sequence[str],
    by: Iterable[str],
    *,
    metadata: Any = None,
    audio: Path | Mapping[str, Path] | None = None,
) -> Slices:
    """Give each recording a value of each key, or raise `EarbenchError` if none has one.

    Args:
        recordings: Their names or paths, as a table of events has them.
        by: The keys.
        metadata: A table: its path, a DataFrame, or what `read_metadata` returned.
        audio: The folder that holds the recordings, or the file of each.
    """
    is_read = metadata is None or isinstance(metadata, MetadataTable)
    table: MetadataTable | None = metadata if is_read else read_metadata(metadata)
    known = _Known(list(dict.fromkeys(recordings)), table, audio)
    values, warnings = {}, []
    for key in slice_keys(by, table):
        found = dict(zip(known.names, _spelt_alike(known.values(key)), strict=True))
        if lacking := [name for name, value in found.items() if value is None]:
            if len(lacking) == len(found):
                raise EarbenchError(
                    f"The {key} of no recording is known, as of {some(lacking, 3)}. "
                    f"{known.advice(key)}"
                )
            warnings.append(
                f"The {key} of {len(lacking):,} of {len(found):,} recordings is not known, so it "
                f"is {UNKNOWN!r}: {some(lacking, 3)}."
            )
        if (count := len(set(found.values()))) > _MOST_VALUES:
            raise EarbenchError(
                f"The recordings have {count:,} values of {key}, and the most is {_MOST_VALUES:,}. "
                "Slice by something coarser."
            )
        values[key] = {name: UNKNOWN if value is None else value for name, value in found.items()}
    return Slices(values, warnings)


@dataclass
class _Known:
    """What is known of some recordings. Each source is read when it is first needed."""

    names: list[str]
    table: MetadataTable | None
    audio: Path | Mapping[str, Path] | None

    def values(self, key: str) -> Sequence[Value | None]:
        column = self.table.column(key) if self.table else None
        cells = [row.get(column) for row in self._rows] if column else [None] * len(self.names)
        if key == "folder" and not column:
            return self._folders()
        if key == "folder" or key not in BUILT_IN_KEYS:
            return cells
        if any(cells):
            return [self._time_in_cell(key, cell) if cell else None for cell in cells]
        return [time_values(moment).get(key) for moment in self._starts]

    def advice(self, key: str) -> str:
        if self.table and self.table.column(key):
            return f"Fill in that column of {self.table.name}."
        source = "the recordings' paths"
        if key != "folder":
            source = "a name such as 20240501_050000, or a WAV file's AudioMoth or GUANO header"
        audio = "" if self._files else "Give the recordings with --audio. "
        return f"It is read from {source}. {audio}A column {key!r} in --metadata does too."

    def _time_in_cell(self, key: str, cell: str) -> Value:
        """Give an hour or a date its one spelling. Any other text stands as it is."""
        if key == "hour" and (hour := _HOUR.fullmatch(cell)):
            return int(hour[1])
        return time_values(moment_in(cell)).get(key, cell)

    @cached_property
    def _rows(self) -> list[dict[str, str]]:
        assert self.table
        # A whole path can be told from a namesake by more of its folders.
        paths = [str(self._files.get(name, name)) for name in self.names]
        is_exact = all(name in self.table.rows for name in self.names)
        return self.table.rows_of(self.names if is_exact else paths)

    @cached_property
    def _files(self) -> Mapping[str, Path]:
        if not isinstance(self.audio, Path):
            return self.audio or {}
        found = list(map(str, files_under(self.audio.absolute(), AUDIO_SUFFIXES)))
        if not (joined := join_recordings(found, self.names)):
            raise EarbenchError(
                f"{self.audio} holds none of the recordings, such as {some(self.names, 3)}. Give "
                "the folder that they are in."
            )
        return {name: Path(path) for name, path in joined.items()}

    @cached_property
    def _starts(self) -> list[date | None]:
        stated = self._stated_starts()
        return [
            moment or start_of(name, self._files.get(name))
            for name, moment in zip(self.names, stated, strict=True)
        ]

    def _stated_starts(self) -> list[date | None]:
        """Return the dates and times that the table has, in one column or in two."""
        table = self.table
        found = filter(None, map(table.column, _TIME_COLUMNS)) if table else ()
        if not table or not (columns := list(found)):
            return [None] * len(self.names)
        day = table.column("date") or ""
        starts: list[date | None] = []
        for row in self._rows:
            cells = [row[column] for column in columns if column in row]
            dated = [f"{row[day][:10]} {cell}" for cell in cells if day in row and ":" in cell]
            moments = map(moment_in, [*cells, *dated])
            starts.append(next((x for x in moments if "hour" in time_values(x)), None))
            if starts[-1] is None and (unread := [cell for cell in cells if ":" in cell]):
                raise EarbenchError(
                    f"{table.name}: {quoted(unread[0])} is not clearly a date and a time. Write "
                    "the year first, as in 2024-05-01 05:00:00."
                )
        return starts

    def _folders(self) -> list[Value | None]:
        """Name folders from the one that holds them all. If there is only one, it has its name."""
        paths = [self._files.get(name) for name in self.names] if self._files else self.names
        parents = [str(x).replace("\\", "/").rpartition("/")[0] if x else None for x in paths]
        parts = {x: os.path.normpath(x).split("/") if x else [] for x in set(parents) - {None}}
        if not any(parts.values()):
            return [None] * len(parents)
        levels = zip(*parts.values(), strict=False)
        shared = next((at for at, names in enumerate(levels) if len(set(names)) > 1), None)
        if shared is None:
            shared = min(map(len, parts.values())) - (len(parts) == 1)
        named = {parent: "/".join(own[shared:]) or "." for parent, own in parts.items()}
        return [named.get(parent) for parent in parents]


def _spelt_alike(values: Iterable[Value | None]) -> list[Value | None]:
    """Take `North` and `north` for one value, under its first spelling."""
    first = {UNKNOWN: UNKNOWN}
    return [first.setdefault(fold(x), x) if isinstance(x, str) else x for x in values]


def _order(value: Value) -> tuple[bool, list[tuple[int, str]]]:
    """Put site2 before site10, and the unknown last."""
    parts = re.findall(r"([0-9]{1,18})|([^0-9]+)", str(value).casefold())
    return value == UNKNOWN, [(int(number) if number else -1, text) for number, text in parts]
