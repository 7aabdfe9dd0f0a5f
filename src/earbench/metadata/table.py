"""A table of metadata: a column that names each recording, and any others. Cells stay text."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError, some
from earbench.formats import join_recordings, read_rows
from earbench.formats.fields.columns import field_of, key_of
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.tables.table import Row
from earbench.formats.text import quoted

_MOST_TITLE_ROWS = 20
# What spreadsheets, R, pandas and databases write for no value. "None" may well be a value.
_EMPTY = frozenset(("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null"))


@dataclass(frozen=True, eq=False)
class MetadataTable:
    """Each row holds its filled cells by column, and is listed under the file that it names."""

    name: str
    columns: list[str]
    rows: dict[str, dict[str, str]]

    def column(self, key: str) -> str | None:
        """Return the column that a key means, whatever its case and punctuation."""
        alike = (column for column in self.columns if key_of(column) == key_of(key))
        return key if key in self.columns else next(alike, None)

    def rows_of(self, recordings: Sequence[str]) -> list[dict[str, str]]:
        """Return each recording's row, or an empty one. They are joined as labels are."""
        if all(name in self.rows for name in recordings):
            return [self.rows[name] for name in recordings]
        try:
            joined = join_recordings(recordings, self.rows)
        except EarbenchError as error:
            raise EarbenchError(f"{self.name}: {error}") from error
        if not joined:
            raise EarbenchError(
                f"{self.name}: no row is about one of the recordings. It names "
                f"{some(self.rows, 3)}, and they are {some(recordings, 3)}. Name them alike."
            )
        row_of = {ours.replace("\\", "/"): self.rows[theirs] for theirs, ours in joined.items()}
        return [row_of.get(name.replace("\\", "/"), {}) for name in recordings]


def read_metadata(source: Any) -> MetadataTable:
    """Read a text or xlsx table, or a DataFrame."""
    if isinstance(source, str | os.PathLike):
        return _table(str(source), "line", read_rows(Path(source)))
    if any(source.index.names):
        source = source.reset_index()
    cells = enumerate(source.astype(object).itertuples(index=False), 1)
    rows = [(number, list(map(_as_text, row))) for number, row in cells]
    return _table("the metadata", "row", [(0, list(map(str, source.columns))), *rows])


def _as_text(cell: object) -> str:
    """One missing value turns a DataFrame's whole numbers into floats."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def _table(name: str, unit: str, rows: list[Row]) -> MetadataTable:
    rows = [row for row in rows if any(row[1]) and not row[1][0].startswith("# ")]
    top, file_at = _find_header(name, rows)
    header = [undo_spreadsheet_safe(cell) for cell in rows[top][1]]
    columns = {at: column for at, column in enumerate(header) if column and at != file_at}
    if twice := _repeated(columns.values()):
        raise EarbenchError(f"{name}: two columns are called {quoted(twice)}. Rename one.")
    table: dict[str, dict[str, str]] = {}
    for line, cells in rows[top + 1 :]:
        if cells == rows[top][1]:
            continue
        place = f"{name}, {unit} {line}"
        if any(cells[len(header) :]):
            raise EarbenchError(
                f"{place}: this row has more cells than the header. Put quotes around any cell "
                "that holds the separator."
            )
        cells = [*map(undo_spreadsheet_safe, cells), *[""] * (len(header) - len(cells))]
        if cells[file_at] in _EMPTY:
            raise EarbenchError(f"{place}: the file is missing. Add it, or delete the row.")
        row = table.setdefault(cells[file_at], {})
        for at, column in columns.items():
            if cells[at] not in _EMPTY and row.setdefault(column, cells[at]) != cells[at]:
                raise EarbenchError(
                    f"{place}: the {column} of {quoted(cells[file_at])} is {quoted(cells[at])} "
                    f"here and {quoted(row[column])} before. Give each recording one row, with its "
                    "folder if several have one name."
                )
    if not table:
        raise EarbenchError(f"{name}: there are no rows. Give one for each recording.")
    return MetadataTable(name, list(columns.values()), table)


def _find_header(name: str, rows: list[Row]) -> tuple[int, int]:
    """Return the position of the header among the rows, and of the file among its cells."""
    for top, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        named = [at for at, cell in enumerate(cells) if field_of(cell) == "file"]
        if named and sum(map(bool, cells)) > 1:
            return top, min(named, key=lambda at: key_of(cells[at]) != "file")
    raise EarbenchError(
        f"{name}: this needs a header with a column called 'file' and at least one more, as in "
        "file,site."
    )


def _repeated(names: Iterable[str]) -> str | None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None
