"""Finding the table in text or in a workbook: its separator, its header, and any title above."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from earbench.errors import EarbenchError, suggest
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.columns import NO_COLUMN, field_of, how_to_name, key_of
from earbench.formats.delimited import HEAD_ROWS, SEPARATORS, head_lines, split_line, split_rows
from earbench.formats.failures import describe_comments
from earbench.formats.headerless import headerless_separator, read_headerless
from earbench.formats.interpret import interpret
from earbench.formats.numbers import looks_numeric
from earbench.formats.recordings import is_audio_name
from earbench.formats.table import Row, Table
from earbench.formats.text import quoted
from earbench.formats.workbooks import read_sheets

_SURE = 4


def read_delimited(text: str, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read a table in text, with or without a header."""
    wanted = _wanted_keys(columns)
    best, header_line, separator = 0, 0, ""
    for number, line in head_lines(text):
        if not best and not wanted and _starts_with_times(line):
            break
        strength, mark = _best_split(line[:200_000], wanted)
        if strength > best:
            best, header_line, separator = strength, number, mark
        if best >= _SURE + 2 * len(wanted):
            break
    if not best:
        separator = headerless_separator(text, name, columns)
        return read_headerless(split_rows(text, separator, name), name, columns, separator)
    rows = split_rows(text, separator, name, skip=header_line - 1)
    container = "csv" if separator != "\t" else "tsv"
    return _read_headed(
        rows, name, columns, container, lambda t: _has_row_names(t, text, separator)
    )


def read_workbook(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the sheet that the user chose, or else the first that holds events."""
    sheets = read_sheets(content, name)
    if (chosen := columns.get("sheet")) is not None:
        if chosen not in sheets:
            raise EarbenchError(f"{name}: no sheet {chosen!r} has rows. {suggest(chosen, sheets)}")
        sheets = {chosen: sheets[chosen]}
    wanted = _wanted_keys(columns)
    headers = {
        title: max(
            (_header_strength(cells, wanted), -at) for at, (_, cells) in enumerate(rows[:HEAD_ROWS])
        )
        for title, rows in sheets.items()
    }
    headed = [title for title, (strength, _) in headers.items() if strength >= _SURE]
    headed = headed or [title for title, (strength, _) in headers.items() if strength]
    if not headed:
        return read_headerless(iter(next(iter(sheets.values()), [])), name, columns, "\t")
    title, *others = headed
    read = _read_headed(iter(sheets[title][-headers[title][1] :]), name, columns, "xlsx")
    if not others:
        return read
    note = (
        f"{name}: only the sheet {title!r} was read, not {', '.join(map(repr, others))}. "
        f"Choose with {how_to_name('sheet')}."
    )
    return replace(read, notes=(*read.notes, note))


def _wanted_keys(columns: Mapping[str, str]) -> frozenset[str]:
    names = (name for field, name in columns.items() if field not in ("sheet", "classes"))
    return frozenset(key_of(name) for name in names if not name.isdecimal() and name != NO_COLUMN)


def _starts_with_times(line: str) -> bool:
    return all(map(looks_numeric, line.split(None, 2)[:2]))


@lru_cache(maxsize=64)
def _best_split(line: str, wanted: frozenset[str]) -> tuple[int, str]:
    best = (0, "\t")
    # Beside another separator, spaces are within names: `file name` is not two columns.
    has_marks = re.search(r"[\t;|,]", re.sub(r'"[^"]*"', "", line).strip())
    for separator in SEPARATORS[:-1] if has_marks else SEPARATORS:
        cells = split_line(line, separator)
        strength = _header_strength(cells, wanted)
        if separator == " ":
            # Prose has words like "start" and "end" too.
            known = sum(
                bool(field_of(cell)) or key_of(cell) in wanted for cell in cells if cell != "#"
            )
            strength *= known * 3 >= len(cells) * 2
        if strength > best[0]:
            best = (strength, separator)
    return best


def _header_strength(cells: Sequence[str], wanted: frozenset[str]) -> int:
    """Say how much a row looks like the header of events; 0 if it does not."""
    names = [cell for cell in cells if cell.strip()]
    fields = {field_of(name) for name in names} - {None}
    named = len(wanted.intersection(map(key_of, names)))
    if not (fields or named) or (len(fields) < _SURE and any(map(is_audio_name, names))):
        return 0
    # A row of data whose label happens to be "start" has numbers; only classes are named by them.
    if any(map(looks_numeric, names)) and len(fields) + named < 2:
        return int(field_of(names[0]) == "file" and len(names) > 2)
    timed = bool(fields & {"start", "time"})
    if len(names) == 1 and not (timed or named or "file" in fields or "label" in fields):
        return 0
    return len(fields) + 2 * timed + 2 * named


def _read_headed(
    rows: Iterator[Row],
    name: str,
    columns: Mapping[str, str],
    container: str,
    has_row_names: Callable[[Table], bool] = lambda _: False,
) -> Annotations:
    line, first = next(rows)
    header = [cell.strip() for cell in first]
    if header[0] == "#" and len(header) > 1 and container == "csv" and field_of(header[1]):
        rows = _under_commented_header(header, rows)
    comments: list[Row] = []
    table = Table.from_rows(name, header, _data_rows(rows, first, comments))
    if comments and not table.count:
        table.note(describe_comments(comments[0][0], " ".join(comments[0][1])))
    if len(table.header) == len(header) + 1 and has_row_names(table):
        del table.columns[0], table.header[-1]
    for index in range(len(header), len(table.header)):
        if surplus := [row for row, cell in enumerate(table.cells(index)) if cell.strip()]:
            table.reject(
                surplus,
                f"the row has more cells than the header's {len(header)}. Put quotes around any "
                "cell that holds the separator, such as a number with a decimal comma. If rows "
                "begin with R's row names, save with row.names = FALSE.",
            )
    # With no rows to check, only the header tells an empty table from a tool's complaint.
    known = {field_of(each) for each in header} - {None}
    is_whole = len(known) == len(header) and bool(known & {"start", "time", "file"})
    if not (table.count or columns or is_whole or len(known) > 1):
        raise UnknownFormatError(
            f"{name}, line {line}: {quoted(', '.join(header))} is not a known header, and no rows "
            "follow it. `earbench munging` lists the names that are known."
        )
    return interpret(table, columns, container)


def _has_row_names(table: Table, text: str, separator: str) -> bool:
    """Whether each row's one cell too many is the number that R's `write.table` puts first."""
    names = table.cells(0)
    if not all(map(str.strip, table.cells(-1))) or not all(map(str.isdecimal, names)):
        return False
    if all(f'\n"{name}"{separator}' in text for name in (names[0], names[-1])):
        return len(set(names)) == len(names)
    # Unquoted, they may as well be a column of ids, or the first half of a decimal number.
    may_be_split = separator == "," and not re.search(r"\d\.\d", text)
    is_counting = all(name == str(number) for number, name in enumerate(names, 1))
    return is_counting and field_of(table.header[0]) is not None and not may_be_split


def _under_commented_header(header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    """In `# start end`, as NumPy writes it, the `#` is no column; in `#,start,end` it is."""
    for line, cells in rows:
        yield line, (["", *cells] if len(cells) == len(header) - 1 else cells)


def _data_rows(rows: Iterable[Row], header: list[str], comments: list[Row]) -> Iterator[Row]:
    """Set `comments` aside, and leave out the header where joined files repeat it."""
    for row in rows:
        cells = row[1]
        if cells == header:
            continue
        if cells[0].startswith("#") and not is_audio_name(cells[0]):
            is_remark = cells[0].startswith("# ") or (len(header) > 1 and not any(cells[1:]))
            if is_remark and not any(map(looks_numeric, cells)):
                comments.append(row)
                continue
        yield row
