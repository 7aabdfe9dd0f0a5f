"""The CSV that Sonic Annotator writes for a Vamp plug-in, with the names of the recordings.

A row is `file, time[, duration][, values][, label]`. Only a recording's first row has its name.
Times and durations have nine decimals. With `--csv-end-times`, an end takes the duration's place.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.cells import read_numbers
from earbench.formats.fields.columns import field_of
from earbench.formats.fields.interpret import interpret
from earbench.formats.tables.delimited import head_lines, split_line, split_rows
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Row, Table

_HEAD_CHARACTERS = 1 << 14
_ROUNDING_S = 1e-6
_TIME = r"\d++[.,]\d{9}(?!\d)"
_is_time = re.compile(_TIME).fullmatch
_first_time = re.compile(rf'([,;\t|])[ "]*+{_TIME}').search


def recognises(text: str, name: str) -> bool:
    """Whether a row has a recording and a time, and the next has only a time."""
    first = _first_time(text, 0, _HEAD_CHARACTERS)
    if first is None:
        return False
    titles = text.count("\n", 0, first.start())
    rows = []
    for number, line in head_lines(text):
        cells = [cell.strip() for cell in split_line(line, first[1])]
        if number > titles:
            rows.append(cells)
        elif sum(map(bool, cells)) > 2 or any(map(field_of, cells)) or is_audio_name(cells[0]):
            return False  # a header, or rows of another layout
    if not rows or not is_audio_name(rows[0][0]) or len(rows[0]) < 2 or not _is_time(rows[0][1]):
        return False
    return not rows[1][0] if len(rows) > 1 else text.startswith('"')


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read each feature as an event. Its label is the plug-in's text, or else its one value."""
    first = _first_time(text, 0, _HEAD_CHARACTERS)
    assert first is not None
    rows = split_rows(text, first[1], name, skip=text.count("\n", 0, first.start()))
    table = Table.from_rows(name, ["file", "start"], _with_files(rows))
    rest = [index for index in range(2, len(table.header)) if any(table.cells(index))]
    if 2 in rest and _is_time(table.cells(2)[0].strip()):
        table.header[rest.pop(0)] = "duration" if _are_durations(table) else "end"
    for index in rest:
        table.header[index] = f"column {index + 1}"
    is_text = bool(rest) and not all(map(looks_numeric, filter(None, table.cells(rest[-1]))))
    values = rest[:-1] if is_text else rest
    if len(values) > 2 and not columns:
        raise EarbenchError(
            f"{name}: its rows are frames with many values, and no events. If they are events, "
            "say which column holds the label, as in --column label=3, or `columns:` in a suite."
        )
    has_ends = not {"duration", "end"}.isdisjoint(table.header)
    if rest and has_ends and not is_text and "note" in Path(name).name.casefold():
        table.header[rest[0]] = "pitch"
    elif rest:
        table.header[rest[-1]] = "label"
    return interpret(table, columns, "sonic_annotator")


def _with_files(rows: Iterator[Row]) -> Iterator[Row]:
    file = ""
    for line, cells in rows:
        file = cells[0] = cells[0].strip() or file
        yield line, cells


def _are_durations(table: Table) -> bool:
    """They are ends if none is before its start, and as durations they would make rows overlap."""
    start, second = read_numbers(table, 1, "start"), read_numbers(table, 2, "duration")
    is_later = np.diff(start) > 0
    overlaps = (start + second)[:-1] > start[1:] + _ROUNDING_S
    return bool((second < start).any() or not (is_later & overlaps).any())
