"""`verdicts.csv`: a row for each detection that was heard. Each change is on disk at once."""

import csv
import io
import os
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from earbench.commands.calibrate.verdicts import FORMAT_VERSION, verdict_of
from earbench.core.events import FIELDS
from earbench.errors import EarbenchError
from earbench.formats.reading import read_rows
from earbench.formats.spreadsheets import spreadsheet_safe, undo_spreadsheet_safe
from earbench.formats.tables.numbers import parse_number
from earbench.formats.text import quoted
from earbench.support.cache import drafting
from earbench.support.dependencies.states import stamp

Row = dict[str, str]
OWN_COLUMNS = ("verdict", "heard_as", "note", "listener", "format_version")
_NUMBERS = ("start", "end", "low", "high", "score")


def key_of_row(row: Mapping[str, str]) -> tuple[object, ...]:
    """Return what tells a detection from others, however a spreadsheet has saved its numbers."""
    numbers = (round(parse_number(row[x]), 4) if row.get(x) else None for x in _NUMBERS)
    return row.get("file", ""), row.get("label", ""), row.get("mistake", ""), *numbers


def as_cells(values: Mapping[str, Any]) -> Row:
    """Return values as text, with nothing for what is absent."""
    return {name: "" if x is None or x != x else str(x) for name, x in values.items()}


class VerdictFile:
    """The rows of a file, which is read again whenever something else has changed it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._rows: dict[object, Row] = {}
        self._stamp: object = None
        self._refresh()

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, row: Mapping[str, str]) -> Row | None:
        """Return the verdict on a detection, if it has one."""
        saved = self._rows.get(key_of_row(row))
        return saved if saved and saved["verdict"] else None

    def rows(self) -> list[Row]:
        """Return all verdicts."""
        self._refresh()
        return list(self._rows.values())

    def put(self, row: Row) -> None:
        """Save a verdict, or take one back if the row has none. Return once that is on disk."""
        self._refresh()
        key, rows = key_of_row(row), dict(self._rows)
        rows[key] = rows.get(key, {}) | row | {"format_version": str(FORMAT_VERSION)}
        if not row["verdict"]:
            del rows[key]
        header = list(
            dict.fromkeys(
                [*FIELDS, *(name for each in rows.values() for name in each), *OWN_COLUMNS]
            )
        )
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(map(spreadsheet_safe, header))
        for each in rows.values():
            table.writerow(
                each.get(x, "") if x in _NUMBERS else spreadsheet_safe(each.get(x, ""))
                for x in header
            )
        with drafting(self.path) as draft, draft.open("wb") as file:
            file.write(text.getvalue().encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        self._rows, self._stamp = rows, stamp(str(self.path))

    def _refresh(self) -> None:
        if (now := stamp(str(self.path))) == self._stamp:
            return
        lines = [line for line in read_rows(self.path) if any(line[1])] if now else []
        header = [undo_spreadsheet_safe(cell) for cell in lines[0][1]] if lines else []
        if header and not {*FIELDS, "verdict"} <= set(header):
            raise EarbenchError(
                f"{self.path}: this is not a file of verdicts. Choose another with --verdicts."
            )
        rows: dict[object, Row] = {}
        for number, cells in lines[1:]:
            if cells != lines[0][1]:
                try:
                    row = _as_row(header, cells)
                except ValueError as error:
                    raise EarbenchError(f"{self.path}, line {number}: {error}.") from error
                # Where two people's files were joined, both rows stay.
                key = key_of_row(row)
                rows[(key, len(rows)) if key in rows else key] = row
        self._rows, self._stamp = rows, now


def _as_row(header: list[str], cells: list[str]) -> Row:
    """Name a line's cells. Refuse any that the next verdict would write over."""
    row = dict.fromkeys(filter(None, header), "")
    for name, cell in zip_longest(header, cells, fillvalue=""):
        if cell and (not name or row[name]):
            raise ValueError(f"{quoted(cell)} has no column of its own. Give it a heading")
        if cell:
            row[name] = undo_spreadsheet_safe(cell)
    if parse_number(row.get("format_version") or "1") > FORMAT_VERSION:
        raise ValueError("a newer earbench wrote this. Upgrade to read it")
    row["verdict"] = verdict_of(row["verdict"])
    return row | {name: repr(parse_number(row[name])) for name in _NUMBERS if row[name]}
