"""ELAN's export as tab-delimited text, when it has no header.

A row is `tier[, participant], begin, end, duration, annotation[, file]`. Each of the three times is
there once for every form that the user ticked: `hh:mm:ss.ms`, seconds, or whole milliseconds. The
layout is known by its durations, which are the differences of the times before them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from earbench.formats.annotations import Annotations
from earbench.formats.cells import read_numbers
from earbench.formats.delimited import head_lines, split_line, split_rows
from earbench.formats.known_fields import interpret_known
from earbench.formats.numbers import looks_numeric, parse_clock, parse_number
from earbench.formats.recordings import is_audio_name
from earbench.formats.table import Table
from earbench.formats.tiers import read_chosen_rows

_MOST_FORMS = 3
_ROUNDING_S = 0.0021
_TIME = r"\d++(?::\d\d:\d\d)?(?:\.\d{1,3})?"
_is_time = re.compile(_TIME).fullmatch
_starts_with_a_row = re.compile(rf"[^\t\n]++\t(?:[^\t\n]*+\t)?(?:{_TIME}\t){{3}}").match


@dataclass(frozen=True)
class _Layout:
    first_time: int
    forms: int
    is_in_milliseconds: bool


def recognises(text: str, name: str) -> bool:
    """Whether each of the first rows has a tier, and then a begin, an end and their difference."""
    return _layout(text) is not None


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the annotations of all tiers, or of those that the user chose."""
    layout = _layout(text)
    assert layout is not None
    start, end = layout.first_time, layout.first_time + layout.forms
    header = ["tier", "participant"][:start] + [""] * (3 * layout.forms) + ["label"]
    header[start], header[end] = "start", "end"
    table = Table.from_rows(name, header, split_rows(text, "\t", name))
    for index in range(start, len(header) - 1):
        if not header[index]:
            table.columns[index] = [""] * table.count  # the same times in other forms
        elif layout.is_in_milliseconds:
            table.numbers[index] = read_numbers(table, index, header[index]) / 1000
        else:
            read_numbers(table, index, header[index])
    table.notes.clear()  # here, times as h:mm:ss are no cause for doubt
    return read_chosen_rows(lambda x: interpret_known(table, x, "elan_table"), columns, name)


def _layout(text: str) -> _Layout | None:
    if not _starts_with_a_row(text):
        return None
    rows = [split_line(line, "\t") for _, line in head_lines(text)]
    if any(looks_numeric(cells[0]) or is_audio_name(cells[0]) for cells in rows):
        return None
    for first_time in (2, 1):
        for forms in range(_MOST_FORMS, 0, -1):
            if all(_has_times(cells, first_time, forms) for cells in rows):
                times = [cells[first_time + at * forms] for cells in rows for at in (0, 1)]
                # From 0, a score may happen to equal the end.
                if any(map(_value, times[::2])):
                    return _Layout(first_time, forms, all(map(str.isdecimal, times)))
    return None


def _has_times(cells: list[str], first_time: int, forms: int) -> bool:
    times = cells[first_time : first_time + 3 * forms]
    if len(cells) <= first_time + 3 * forms or not all(map(_is_time, times)):
        return False
    begin, end, duration = map(_value, times[::forms])
    # Whole numbers as small as this are rather seconds and a class than milliseconds.
    is_plausible = not times[0].isdecimal() or duration >= 20
    # Without the participant, plain numbers may as well follow the name of a recording.
    is_plausible &= first_time == 2 or forms > 1 or ":" in times[0]
    return is_plausible and abs(end - begin - duration) < _ROUNDING_S


def _value(cell: str) -> float:
    clock = parse_clock(cell)
    return parse_number(cell) if clock is None else clock
