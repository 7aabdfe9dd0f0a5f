"""`Table`: columns of raw cells that remember which line each row came from.

Text columns are packed into a few long strings, and split into cells only while they are read.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any, NoReturn, Self

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.errors import EarbenchError
from earbench.formats.fields.columns import key_of

Row = tuple[int, list[str]]
"""A line number, and that line's cells."""

Column = Sequence[Any] | Callable[[], Sequence[Any]]

# Few enough that a block's lists are freed before the garbage collector looks at them.
_ROWS_PER_BLOCK = 256
_CHARACTERS_PER_BLOCK = 16_000
_PIECES_PER_BLOCK = 16
_MAX_CELLS = 100_000_000


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that would not fit in memory once its short rows are filled up."""
    if rows * columns > _MAX_CELLS:
        raise EarbenchError(
            f"{name}: {columns:,} columns by {rows:,} rows is over {_MAX_CELLS:,} cells. "
            "Split the table, or remove columns."
        )


@dataclass
class Table:
    """A header and its columns. A column may be a function, so that few are in memory at once."""

    name: str
    header: list[str]
    columns: list[Column]
    count: int
    locate: Callable[[int], str]
    """Gives a row's place in the source, such as `line 7`."""
    is_text: bool = True
    """Whether every cell is a string; if not, cells are values from JSON or Python."""
    notes: list[str] = field(default_factory=list)
    numbers: dict[int, Floats] = field(default_factory=dict)
    """Columns already read as seconds, hertz or scores, by position."""

    @classmethod
    def from_rows(cls, name: str, header: Sequence[str], rows: Iterable[Row]) -> Self:
        """Gather rows of any lengths. Columns beyond the header have empty names."""
        rows = iter(rows)
        lines = array("q")
        # One string per block and column takes a tenth of the memory of a string per cell.
        packed: list[list[str]] = [[] for _ in header]
        sizes: list[int] = []
        while block := list(islice(rows, _ROWS_PER_BLOCK)):
            numbers, cells = zip(*block, strict=True)
            lines.extend(numbers)
            columns = list(zip_longest(*cells, fillvalue=""))
            check_size(name, len(lines), max(len(packed), len(columns)))
            while len(packed) < len(columns):
                packed.append(["\0" * (size - 1) for size in sizes])
            for pieces, column in zip_longest(packed, columns):
                pieces.append("\0".join(column) if column else "\0" * (len(block) - 1))
            sizes.append(len(block))
        return cls(
            name,
            [*header, *[""] * (len(packed) - len(header))],
            [_Packed(pieces) for pieces in packed],
            len(lines),
            lambda row: f"line {lines[row]}",
        )

    @classmethod
    def from_even_text(cls, name: str, text: str, separator: str, header_line: int) -> Self | None:
        """Split whole blocks of lines at once, which is quicker, if no row needs a closer look.

        Return None if there are quotes, comments, empty rows, a second header or uneven rows.
        """
        if header_line != 1 or separator == " " or '"' in text or "\n#" in text:
            return None
        first, end = text[: max(text.find("\n"), 0)], len(text) - text.endswith("\n")
        header, position = [cell.strip() for cell in first.split(separator)], len(first) + 1
        if not first or position >= end or text.find(f"\n{first}") >= 0:
            return None
        packed: list[list[str]] = [[] for _ in header]
        count, step = 0, len(header) + 1
        while position < end:
            stop = text.find("\n", position + _CHARACTERS_PER_BLOCK, end)
            block = text[position : end if stop < 0 else stop]
            # Each line's end becomes a cell of its own, so that it shows where the rows end.
            cells = block.replace("\n", f"{separator}\n{separator}").split(separator)
            rows = block.count("\n") + 1
            is_even = len(cells) + 1 == rows * step and set(cells[step - 1 :: step]) <= {"\n"}
            if not is_even or not all(map(str.strip, cells[::step])):
                return None
            check_size(name, count := count + rows, len(header))
            for at, pieces in enumerate(packed):
                pieces.append("\0".join(cells[at::step]))
            position += len(block) + 1
        return cls(name, header, [_Packed(x) for x in packed], count, lambda row: f"line {row + 2}")

    def cells(self, index: int) -> Sequence[Any]:
        """Return one column."""
        column = self.columns[index]
        return column() if callable(column) else column

    def blocks(self, index: int) -> Iterator[Sequence[Any]]:
        """Yield one column in parts, so that a long one is never in memory as single strings."""
        column = self.columns[index]
        if not isinstance(column, _Packed) or len(column.pieces) <= _PIECES_PER_BLOCK:
            yield self.cells(index)
            return
        for at in range(0, len(column.pieces), _PIECES_PER_BLOCK):
            yield _Packed(column.pieces[at : at + _PIECES_PER_BLOCK])()

    def long_column_of_numbers(self, index: int) -> Floats | None:
        """Parse a long column without making a string of each cell, if all are plain numbers."""
        column = self.columns[index]
        if not isinstance(column, _Packed) or len(column.pieces) <= _PIECES_PER_BLOCK:
            return None
        if not all(map(str.strip, column.pieces)):
            return None
        try:
            parts = [np.loadtxt([x], delimiter="\0", comments=None, ndmin=1) for x in column.pieces]
        except ValueError:
            return None
        return np.concatenate(parts)

    def last_cell(self, index: int) -> Any:
        """Return the last cell of a column."""
        column = self.columns[index]
        if isinstance(column, _Packed):
            return column.pieces[-1].rpartition("\0")[2]
        return self.cells(index)[-1]

    def holds(self, index: int, character: str) -> bool:
        """Whether any cell of a column of text has this character."""
        column = self.columns[index]
        texts = column.pieces if isinstance(column, _Packed) else self.cells(index)
        return character in "".join(texts)

    def find(self, *keys: str) -> int | None:
        """Return the position of the first of these columns that the table has."""
        own = [key_of(name) for name in self.header]
        return next((own.index(key) for key in keys if key in own), None)

    def add(self, name: str, cells: Column) -> int:
        """Append a column, and return its position."""
        self.header.append(name)
        self.columns.append(cells)
        return len(self.header) - 1

    def keep(self, rows: Indices, fallback: Indices) -> None:
        """Drop all but some rows. Their blank cells are filled from the `fallback` rows."""
        kept = rows.tolist()
        for index in range(len(self.columns)):
            whole = self.cells(index)
            part = list(map(whole.__getitem__, kept))
            if "" in part:
                pairs = zip(part, fallback.tolist(), strict=True)
                part = [whole[spare] if own == "" else own for own, spare in pairs]
            self.columns[index] = _Packed.of(part) if self.is_text else part
            del whole, part
        locate = self.locate
        self.locate = lambda row: locate(int(rows[row]))
        self.numbers = {index: values[rows] for index, values in self.numbers.items()}
        self.count = len(rows)

    def note(self, text: str) -> None:
        """Leave a warning for the user."""
        if (note := f"{self.name}: {text}") not in self.notes:
            self.notes.append(note)

    def reject(self, rows: Sequence[int] | Indices, problem: str) -> NoReturn:
        """Raise an error about the first of some bad rows, and say where the next few are."""
        message = f"{self.name}, {self.locate(int(rows[0]))}: {problem}"
        if len(rows) > 1:
            places = ", ".join(self.locate(int(row)) for row in rows[1:6])
            more = f" and {len(rows) - 6:,} more" if len(rows) > 6 else ""
            message += f" Likewise {places}{more}."
        raise EarbenchError(message)


@dataclass(slots=True)
class _Packed:
    """A column of text. Each piece is a block of cells, with NUL characters between them."""

    pieces: list[str]

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        starts = range(0, len(cells), _ROWS_PER_BLOCK)
        return cls(["\0".join(cells[at : at + _ROWS_PER_BLOCK]) for at in starts])

    def __call__(self) -> list[str]:
        return "\0".join(self.pieces).split("\0") if self.pieces else []
