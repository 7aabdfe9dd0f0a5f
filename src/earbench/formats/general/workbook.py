"""An .xlsx workbook, one of whose sheets is a table of events."""

from collections.abc import Mapping, Sequence

from earbench.errors import EarbenchError, suggest
from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.tiers import chosen_rows
from earbench.formats.headerless.reading import read_headerless
from earbench.formats.tables.delimited import HEAD_ROWS
from earbench.formats.tables.headers import SURE, header_strength, wanted_keys
from earbench.formats.tables.reading import read_headed
from earbench.formats.tables.workbooks import is_workbook, read_sheets


def parse(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Excel workbooks.

    The sheet that has known columns is read as any other table. If several sheets do, choose one
    with `sheet`. A workbook may unpack to 1 GB and, past 4 MB, to 100 times its packed size. It may
    have 1,048,576 rows a sheet and 30 million cells, counting the blank ones left of a filled one.
    """
    if not is_workbook(content):
        return None
    return chosen_rows(_read_sheet(content, name, columns), columns, name)


def _read_sheet(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations:
    sheets = read_sheets(content, name)
    if (chosen := columns.get("sheet")) is not None:
        if chosen not in sheets:
            raise EarbenchError(f"{name}: no sheet {chosen!r} has rows. {suggest(chosen, sheets)}")
        sheets = {chosen: sheets[chosen]}
    wanted = wanted_keys(columns)
    strength, from_header = {}, {}
    for title, rows in sheets.items():
        strengths = [_strength_in_sheet(cells, wanted) for _, cells in rows[:HEAD_ROWS]]
        strength[title] = max(strengths)
        from_header[title] = rows[strengths.index(strength[title]) :]
    headed = [title for title in sheets if strength[title] >= SURE]
    headed = headed or [title for title in sheets if strength[title]]
    if not headed:
        return read_headerless(iter(next(iter(sheets.values()), [])), name, columns, "\t")
    title, *others = headed
    read = read_headed(iter(from_header[title]), name, columns, "xlsx")
    if not others:
        return read
    # Each sheet may be a site or an annotator, so none can stand for the whole workbook.
    if filled := [x for x in others if strength[x] >= SURE and len(from_header[x]) > 1]:
        raise EarbenchError(
            f"{name}: the sheets {', '.join(map(repr, [title, *filled]))} all hold events. "
            f"Choose one with {how_to_name('sheet')}, or save each as a file of its own."
        )
    return read.with_note(
        f"{name}: only the sheet {title!r} was read, not {', '.join(map(repr, others))}. "
        f"Choose with {how_to_name('sheet')}."
    )


def _strength_in_sheet(cells: Sequence[str], wanted: frozenset[str]) -> int:
    """A comment fills one cell, while a header that begins with `#` fills several."""
    if cells[0].startswith("#") and not any(cells[1:]):
        return 0
    return header_strength(cells, wanted)
