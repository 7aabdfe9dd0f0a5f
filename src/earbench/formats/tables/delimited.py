"""Splitting delimited text into rows of cells."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice, repeat

from earbench.errors import EarbenchError
from earbench.formats.tables.table import Row
from earbench.formats.text import lines_of

SEPARATORS = ("\t", ";", "|", ",", " ")
"""A space stands for any run of white space."""

HEAD_ROWS = 50
"""How far down a table may begin."""

_MAX_COLUMNS = 50_000
_MAX_LINES_IN_CELL = 20


def head_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the first few non-empty lines, with their numbers."""
    numbered = enumerate(lines_of(text), 1)
    return islice((each for each in numbered if each[1].strip(' \t;,|"\xa0')), HEAD_ROWS)


def split_line(line: str, separator: str) -> list[str]:
    """Split one line. A stray quote is only a character."""
    if '"' in line and (cells := _unquote(line, separator)):
        return cells
    return line.split() if separator == " " else line.split(separator)


def _unquote(text: str, separator: str) -> list[str] | None:
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def split_rows(text: str, separator: str, name: str, *, skip: int = 0) -> Iterator[Row]:
    """Yield the non-empty rows after the first `skip` lines."""
    lines = islice(lines_of(text), skip, None)
    if '"' not in text:
        mark = None if separator == " " else separator
        rows: Iterator[Row] = enumerate(map(str.split, lines, repeat(mark)), skip + 1)
    elif separator in "\t ":
        rows = _loosely_quoted(lines, separator, skip + 1)
    else:
        rows = _quoted(lines, separator, skip + 1, name)
    for row in rows:
        cells = row[1]
        if len(cells) > _MAX_COLUMNS:
            raise EarbenchError(
                f"{name}, line {row[0]}: over {_MAX_COLUMNS:,} columns. Put each event on a line."
            )
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield row


def _quoted(lines: Iterator[str], separator: str, first: int, name: str) -> Iterator[Row]:
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise EarbenchError(
            f"{name}, line {number}: a quoted cell is not closed properly ({error}). "
            'Close it, and write a quote inside a cell as "".'
        ) from None


def _loosely_quoted(lines: Iterator[str], separator: str, first: int) -> Iterator[Row]:
    """Raven and Audacity never quote, so a label's quote must not swallow the rows below it."""
    ahead = deque(islice(lines, _MAX_LINES_IN_CELL))
    number = first
    while ahead:
        cells, used = split_line(ahead[0], separator), 1
        if separator == "\t" and ahead[0].count('"') % 2:
            # The row can only end on the next line that evens out the quotes.
            odd = (count for count, line in enumerate(ahead, 1) if line.count('"') % 2)
            count = next(islice(odd, 1, None), 1)
            joined = _unquote("\n".join(islice(ahead, count)), separator)
            if joined and not any("\t" in cell for cell in joined):
                cells, used = joined, count
        yield number, cells
        number += used
        for _ in range(used):
            ahead.popleft()
            ahead.extend(islice(lines, 1))


def commonest_separator(text: str) -> str:
    """Choose the separator of a table about whose content nothing is known."""
    lines = [line for _, line in head_lines(text)]

    def rows_that_agree(separator: str) -> int:
        widths = Counter(len(split_line(line, separator)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    agreeing = {separator: rows_that_agree(separator) for separator in SEPARATORS[:-1]}
    # A decimal comma is on every row too, so any other mark on most rows comes first.
    for separator, count in agreeing.items():
        if count * 2 > len(lines):
            return separator
    return max(agreeing, key=agreeing.__getitem__)


def trimmed(cells: list[str]) -> list[str]:
    """Strip each cell, and drop the blank ones at the end of the row."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
