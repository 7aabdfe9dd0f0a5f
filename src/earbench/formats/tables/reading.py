"""Finding the table in a text: its separator, its header, and any title above it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.dialects import dialects_of, ends_with_a_list
from earbench.formats.fields.columns import field_of
from earbench.formats.fields.failures import describe_comments
from earbench.formats.fields.interpret import interpret
from earbench.formats.headerless.reading import read_headerless
from earbench.formats.headerless.separators import headerless_separator
from earbench.formats.tables.delimited import head_lines, split_rows
from earbench.formats.tables.headers import (
    SURE,
    best_split,
    commented_header,
    is_comment,
    wanted_keys,
)
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import quoted


def read_delimited(text: str, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read a table in text, with or without a header."""
    header = _find_header(text, wanted_keys(columns))
    if header is None:
        separator = headerless_separator(text, name, columns)
        return read_headerless(split_rows(text, separator, name), name, columns, separator)
    line, separator, names = header
    if names is None:
        rows = split_rows(text, separator, name, skip=line - 1)
    else:
        rows = chain([(line, names)], split_rows(text, separator, name, skip=line))
    container = "csv" if separator != "\t" else "tsv"
    has_row_names = partial(_has_row_names, text=text, separator=separator)
    even = Table.from_even_text(name, text, separator, line) if names is None else None
    return read_headed(rows, name, columns, container, has_row_names, even)


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str] | None = None
    """Those of a header that is written as a comment."""


def _find_header(text: str, wanted: frozenset[str]) -> _Header | None:
    best, header = 0, None
    comments: list[tuple[int, str]] = []
    for number, line in head_lines(text):
        if is_comment(line):
            comments.append((number, line))
            continue
        if comments and best < SURE and (commented := _header_among(comments, line, wanted)):
            return commented
        comments.clear()
        if not best and not wanted and all(map(looks_numeric, line.split(None, 2)[:2])):
            return None  # the table begins with times
        strength, separator = best_split(line[:200_000], wanted)
        if strength > best:
            best, header = strength, _Header(number, separator)
        if best >= SURE + 2 * len(wanted):
            break
    if header is None and comments and comments[0][0] == next(head_lines(text))[0]:
        return _header_among(comments, None, wanted)
    return header


def _header_among(
    comments: list[tuple[int, str]], row: str | None, wanted: frozenset[str]
) -> _Header | None:
    for number, comment in reversed(comments):
        if found := commented_header(comment, row, wanted):
            return _Header(number, found[1], found[0])
    return None


def read_headed(
    rows: Iterator[Row],
    name: str,
    columns: Mapping[str, str],
    container: str,
    has_row_names: Callable[[Table], bool] = lambda _: False,
    even: Table | None = None,
) -> Annotations:
    """Read rows of which the first is the header. `container` is csv, tsv or xlsx.

    `even` holds the same rows, if they have been gathered already.
    """
    line, first = next(rows)
    header = [cell.strip() for cell in first]
    if header[0] == "#" and len(header) > 1 and container == "csv" and field_of(header[1]):
        # In `#,start,end` the `#` heads a column of numbers, unless the rows have none.
        rows = ((n, ["", *cells] if len(cells) == len(header) - 1 else cells) for n, cells in rows)
    comments: list[Row] = []
    rows = _data_rows(rows, first, comments)
    dialects = dialects_of(tuple(header))
    if dialects and ends_with_a_list(tuple(header)):
        rows, even = _with_one_last_cell(rows, header), None
    table = even or Table.from_rows(name, header, rows)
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
    # With no rows to check, only the header tells an empty table from a tool's error message.
    known = {field_of(each) for each in header} - {None}
    is_whole = len(known) == len(header) and bool(known & {"start", "time", "file"})
    if not (table.count or columns or dialects or is_whole or len(known) > 1):
        raise UnknownFormatError(
            f"{name}, line {line}: {quoted(', '.join(header))} is not a known header, and no rows "
            "follow it. `earbench munging` lists the names that are known."
        )
    return interpret(table, columns, container)


def _with_one_last_cell(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Gather the items of a list that ends each row, with a comma and a space between them."""
    last = max(at for at, name in enumerate(header) if name)
    for line, cells in rows:
        items = (cell.strip(' "') for cell in cells[last:])
        yield line, [*cells[:last], ", ".join(filter(None, items))]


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


def _data_rows(rows: Iterable[Row], header: list[str], comments: list[Row]) -> Iterator[Row]:
    """Set `comments` aside, and leave out the header where joined files repeat it."""
    begins_with_time = field_of(header[0]) in ("start", "time")
    for row in rows:
        cells = row[1]
        if cells == header:
            continue
        if cells[0].startswith("#") and not is_audio_name(cells[0]):
            is_marked = cells[0].startswith("# ") or (cells[0] == "#" and header[0] != "#")
            is_remark = is_marked or (len(header) > 1 and not any(cells[1:]))
            has_numbers = any(map(looks_numeric, cells))
            if (is_marked and begins_with_time) or (is_remark and not has_numbers):
                comments.append(row)
                continue
        yield row
