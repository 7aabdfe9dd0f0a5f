"""Reading one column of a table as numbers, as text, or as plain values.

Numbers are converted to seconds or hertz by the unit in the column's name. Plain numbers take a
fast path; decimal commas, clock times and percentages are read cell by cell.
"""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from earbench.core.events import Floats, Objects, objects
from earbench.formats.fields.columns import (
    FREQUENCY_FIELDS,
    TIME_FIELDS,
    how_to_name,
    scale_of,
    seconds_in_unit,
)
from earbench.formats.tables.numbers import (
    LARGEST,
    could_be_thousands,
    describe_ambiguous,
    find_doubtful,
    parse_clock,
    parse_number,
)
from earbench.formats.tables.table import Table
from earbench.formats.text import quoted

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "-"})
_NUMBER_TYPES = frozenset({float, int, type(None), np.float64, np.float32})
_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_MAX_NESTING = 50
_LARGEST_SCORE = 1e100

_is_percentage = re.compile(r"(\d{1,3}(?:[.,]\d+)?)\s*%").fullmatch
# Leading zeros and long runs of digits mark identifiers, which must stay as written.
_is_quantity = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:([.,])\d+(?:[eE][-+]?\d{1,2})?)?").fullmatch
_are_integers = re.compile(r"(?:[1-9]\d{0,14}(?:\0|\Z))++(?<!\0)").fullmatch


def is_missing(cell: Any) -> bool:
    """Whether a cell is blank, or some program's way to write a blank."""
    if isinstance(cell, str):
        return cell.strip().casefold() in _MISSING
    return cell is None or (isinstance(cell, Real) and cell != cell) or str(cell) == "<NA>"


def is_nan(cell: Any) -> bool:
    """Whether a cell holds the outcome of a failed calculation."""
    return str(cell).strip().casefold() == "nan"


def read_numbers(table: Table, index: int, field: str) -> Floats:
    """Return a column in seconds or hertz, with NaN for missing cells."""
    if index in table.numbers:
        return table.numbers[index]
    values = _plain_column(table, index)
    if values is None:
        values = _written_numbers(table, index, field, table.cells(index))
    check_magnitude(table, values, field)
    scale = scale_of(table.header[index])
    if scale > 1 and field in TIME_FIELDS:
        values /= scale
    unit = seconds_in_unit(table.header[index]) if field in TIME_FIELDS else 1
    if unit > 1:
        # A time like 1:30 is in seconds already.
        cells = table.cells(index)
        values = np.round(values * [1 if ":" in str(cell) else unit for cell in cells], 9)
    if scale < 1 and field in FREQUENCY_FIELDS:
        values = np.round(values / scale, 9)
    if unit > 1 or scale < 1:
        check_magnitude(table, values, field)
    table.numbers[index] = values
    return values


def check_magnitude(table: Table, values: Floats, field: str) -> None:
    """Reject numbers so large that sums of them would overflow."""
    largest = _LARGEST_SCORE if field == "score" else LARGEST
    if np.count_nonzero(excessive := np.abs(values) > largest):
        rows = np.flatnonzero(excessive)
        size = "infinite" if np.isinf(values[rows[0]]) else f"beyond ±{largest:g}"
        table.reject(rows, f"the {field} is {size}. Correct or remove it.")


def _plain_column(table: Table, index: int) -> Floats | None:
    if (numbers := table.long_column_of_numbers(index)) is not None:
        return numbers
    parts = []
    for cells in table.blocks(index):
        if (part := _plain_numbers(cells, table.is_text)) is None:
            return None
        parts.append(part)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _plain_numbers(cells: Sequence[Any], is_text: bool) -> Floats | None:
    try:
        if not is_text:
            plain = set(map(type, cells)) <= _NUMBER_TYPES
            return np.array(cells, dtype=np.float64) if plain else None
        if "_" in "".join(cells):  # Python would read 1_5 as 15
            return None
        if "" in cells:
            cells = [cell or "nan" for cell in cells]
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except (ValueError, OverflowError):
        return None


def _written_numbers(table: Table, index: int, field: str, cells: Sequence[Any]) -> Floats:
    if table.is_text and (pointed := "\0".join(cells)).count(".") == 0:
        quick = _plain_numbers(pointed.replace(",", ".").split("\0"), is_text=True)
        if quick is not None:
            return quick
    values = np.full(len(cells), np.nan)
    bad = []
    clock = None
    for row, cell in enumerate(cells):
        try:
            values[row] = _number(cell)
        except (ValueError, TypeError, OverflowError):
            text = str(cell).strip()
            if field in ("start", "end", "duration") and (seconds := parse_clock(text)) is not None:
                values[row], clock = seconds, clock or (text, seconds)
            elif field == "score" and (percent := _is_percentage(text)):
                values[row] = round(parse_number(percent[1]) / 100, 12)
            elif not is_missing(cell):
                bad.append(row)
    if bad:
        table.reject(
            bad,
            f"the {field} is {quoted(cells[bad[0]])} (column {table.header[index]!r}), which is "
            f"not a number. Correct it, or choose another column (or none) with "
            f"{how_to_name(field)}.",
        )
    if clock and field == "start":
        table.note(f"times like {clock[0]} were read as {clock[1]:g} s into the recording.")
    return values


def _number(cell: Any) -> float:
    if isinstance(cell, str):
        return parse_number(cell)
    if isinstance(cell, bool | np.bool_ | bytes):
        raise TypeError
    return float(cell)


def check_decimal_marks(table: Table, numeric: Mapping[str, int]) -> None:
    """Stop where `1,234` or `1.234` may be a thousand times what it seems."""
    if not table.is_text:
        return
    if not any(table.holds(index, ",") for index in numeric.values()):
        _check_grouped_frequencies(table, numeric)
        return
    columns = ((field, table.cells(index)) for field, index in numeric.items())
    if ambiguous := find_doubtful(columns, lambda field, _: field in FREQUENCY_FIELDS):
        row, problem = ambiguous
        table.reject([row], problem)


def _check_grouped_frequencies(table: Table, numeric: Mapping[str, int]) -> None:
    """Stop at a frequency of `15.000` beside a `500`, which with decimals would be `500.000`."""
    fields = [field for field in numeric if field in FREQUENCY_FIELDS]
    if not any(table.holds(numeric[field], ".") for field in fields):
        return
    if any(scale_of(table.header[numeric[field]]) != 1 for field in fields):
        return
    ambiguous, has_whole = None, False
    for field in fields:
        for row, cell in enumerate(chain.from_iterable(table.blocks(numeric[field]))):
            if "." not in cell:
                has_whole = has_whole or cell.strip().isdecimal()
            elif not could_be_thousands(cell):
                return
            elif ambiguous is None and cell.rstrip().endswith("0"):
                ambiguous = row, describe_ambiguous(field, cell.strip(), ".")
    if ambiguous and has_whole:
        table.reject([ambiguous[0]], ambiguous[1])


def read_texts(table: Table, index: int, *, is_label: bool = False) -> Objects:
    """Return a column as trimmed text, with None for blanks. Equal cells share one string."""
    trimmed: dict[str | None, str | None] = {}
    parts = []
    for cells in table.blocks(index):
        if not table.is_text and not set(map(type, cells)) <= {str, type(None)}:
            cells = [as_text(cell) for cell in cells]
        for cell in set(cells).difference(trimmed):
            text = (cell or "").strip() or None
            # Labels that look the same must compare the same.
            if is_label and text and not text.isascii():
                text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
            trimmed[cell] = text
        parts.append(np.fromiter(map(trimmed.__getitem__, cells), dtype=object, count=len(cells)))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def as_text(cell: Any) -> str | None:
    """Return a value from JSON or Python as a label or a file name."""
    if isinstance(cell, str):
        return str(cell)
    if is_missing(cell):
        return None
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(plain_value(cell), ensure_ascii=False)
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def read_label_lists(table: Table, index: int) -> list[list[str]]:
    """Return a column whose cells each list labels, with commas between or as a list."""
    texts = read_texts(table, index, is_label=True)
    lists = {text: _split_labels(text) if text else [] for text in set(texts)}
    return [lists[text] for text in texts]


def _split_labels(text: str) -> list[str]:
    parts: list[Any] = text.split(",")
    if text.startswith("[") and text.endswith("]"):
        try:
            parts = json.loads(text)
        except (ValueError, RecursionError):  # as Python prints a list
            parts = [part.strip().strip("'\"") for part in text[1:-1].split(",")]
    return list(dict.fromkeys(filter(None, ((as_text(part) or "").strip() for part in parts))))


def read_plain_values(table: Table, index: int) -> Objects:
    """Return an extra column: numbers if it holds only numbers, and always fit for JSON."""
    cells = table.cells(index)
    if not table.is_text:
        plain = set(map(type, cells)) <= _PLAIN_TYPES
        return objects(cells if plain else [plain_value(cell) for cell in cells])
    if _are_integers("\0".join(cells)):
        return objects(list(map(int, cells)))
    values: dict[str, Any] = dict.fromkeys(cells)
    for cell in values:
        if match := _is_quantity(text := cell.strip()):
            values[cell] = float(text.replace(",", ".")) if match[1] else int(text)
        elif not is_missing(text):
            return read_texts(table, index)
    if not any(value is not None for value in values.values()):
        return read_texts(table, index)
    return np.fromiter(map(values.__getitem__, cells), dtype=object, count=len(cells))


def plain_value(value: Any, depth: int = 0) -> Any:
    """Return any value as data that JSON can hold."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if depth > _MAX_NESTING:
        return "..."
    if isinstance(value, Mapping):
        return {str(key): plain_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item, depth + 1) for item in value]
    return None if is_missing(value) else str(value)


def numbers_in(values: Objects) -> Floats | None:
    """Return plain values as numbers, or None if there is text among them or nothing at all."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        return np.array(values.tolist(), np.float64) if kinds and kinds <= {int, float} else None
    except OverflowError:  # an identifier of hundreds of digits
        return None
