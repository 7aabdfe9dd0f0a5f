"""The tables that Sonic Visualiser exports without a header.

A row is `time, value[, duration[, level]], label`, so its second number is no end. Such a table is
known by its times and durations, which always have nine decimals, while its values never have.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import field_of
from earbench.formats.fields.interpret import interpret
from earbench.formats.headerless.numeric import are_notes
from earbench.formats.tables.delimited import head_lines, split_line, split_rows
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Table

_HEAD_CHARACTERS = 2048
_TIME = r"-?\d++[.,]\d{9}"
_is_time = re.compile(_TIME).fullmatch
_first_row = re.compile(rf'(?:.*+\n){{0,10}}?[ "]*+{_TIME}[ "]*+([,;\t])').match


@dataclass(frozen=True)
class _Layout:
    separator: str
    titles: int
    """The number of lines above the first row."""
    header: list[str]
    is_note_list: bool
    """Whether the values are pitches, which the reader of note lists turns into labels."""


def recognises(text: str, name: str) -> bool:
    """Whether each of the first rows has a time and then a value."""
    layout = _layout(text)
    return layout is not None and not layout.is_note_list


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read an exported layer of instants, values, regions or notes."""
    layout = _layout(text)
    assert layout is not None
    rows = split_rows(text, layout.separator, name, skip=layout.titles)
    return interpret(Table.from_rows(name, layout.header, rows), columns, "sonic_visualiser_csv")


def _layout(text: str) -> _Layout | None:
    first = _first_row(text, 0, _HEAD_CHARACTERS)
    if first is None:
        return None
    separator, titles = first[1], first[0].count("\n")
    above, rows = [], []
    for number, line in head_lines(text):
        cells = [cell.strip() for cell in split_line(line, separator)]
        if number <= titles:
            above.append(cells)
        elif looks_numeric(cells[0]):
            rows.append(cells)
    if not rows or not all(map(_has_time_and_value, rows)):
        return None
    width = len(rows[0])
    if any(looks_numeric(cells[0]) or field_of(cells[0]) for cells in above):
        return None  # rows of another layout, or a header
    if above and sum(map(bool, above[-1])) >= width:
        return None  # a header of unknown names
    if all(len(cells) > 2 and _is_time(cells[2]) for cells in rows):
        # A region's label may be a number, but a note has a label after its level.
        is_note = width > 4 and looks_numeric(rows[0][3])
        header = ["time", "value", "duration", *(["level"] if is_note else []), "label"]
    elif len(rows) == 1 or width > 3:
        return None
    else:
        # The number after an instant is its label, such as the 2.1 of a bar's first beat.
        header = ["time", "label"] if width == 2 else ["time", "value", "label"]
    return _Layout(separator, titles, header, width == 3 and are_notes(rows))


def _has_time_and_value(cells: list[str]) -> bool:
    if len(cells) < 2 or not _is_time(cells[0]):
        return False
    return bool(looks_numeric(cells[1])) and not _is_time(cells[1])
