"""ELAN's export as tab-delimited text, when it has no header.

A row is `tier[, participant], begin, end, duration, annotation[, file]`. Each of the three times is
there once for every form that the user ticked: `hh:mm:ss.ms`, seconds, or whole milliseconds. The
layout is known by its durations, which are the differences of the times before them.
"""

import re
from collections.abc import Mapping

from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.cells import read_numbers
from earbench.formats.fields.known_fields import interpret_known
from earbench.formats.fields.tiers import chosen_rows
from earbench.formats.tables.delimited import head_lines, split_line, split_rows
from earbench.formats.tables.numbers import looks_numeric, parse_clock, parse_number
from earbench.formats.tables.table import Table

_MOST_FORMS = 3
_ROUNDING_S = 0.0021
_HEAD_CHARACTERS = 2048
# Whole numbers that are closer than this are rather seconds than milliseconds.
_SHORTEST_MS = 20
# A spreadsheet may have grouped the thousands, or written an exponent.
_TIME = r"""[ "]*+\d[-\d:.,eE+'’ \xa0\u202f]*?["]?"""
_three_times = re.compile(rf"([\t,;|])(?:{_TIME}\1){{3}}").search


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read ELAN's tab-delimited export.

    With a header this is a plain table. Without one, it needs the column of durations. Times may be
    in any of ELAN's forms except frames. All tiers are read unless you choose some.
    """
    if (match := _three_times(text, 0, _HEAD_CHARACTERS)) is None:
        return None
    separator, titles = match[1], text.count("\n", 0, match.start())
    if (layout := _layout(text, separator, titles)) is None:
        return None
    start, forms, is_in_milliseconds = layout
    header = ["tier", "participant"][:start] + [""] * (3 * forms) + ["label"]
    header[start], header[start + forms] = "start", "end"
    table = Table.from_rows(name, header, split_rows(text, separator, name, skip=titles))
    for index in range(start, len(header) - 1):
        if not header[index]:
            table.columns[index] = [""] * table.count  # the same times in other forms
        elif is_in_milliseconds:
            table.numbers[index] = read_numbers(table, index, header[index]) / 1000
        else:
            read_numbers(table, index, header[index])
    table.notes.clear()  # here, times as h:mm:ss are normal, and need no note
    return chosen_rows(interpret_known(table, columns, "elan_table"), columns, name)


def _layout(text: str, separator: str, titles: int) -> tuple[int, int, bool] | None:
    """Return the first time's column, the number of forms, and whether it is in milliseconds."""
    rows: list[list[str]] = []
    for number, line in head_lines(text):
        cells = split_line(line, separator)
        if number <= titles:
            if sum(map(bool, cells)) > 2:
                return None  # a header
        elif not rows and (len(cells) < 5 or looks_numeric(cells[0]) or is_audio_name(cells[0])):
            return None
        elif len(cells) > 4:
            rows.append(cells)
    if not rows:
        return None
    for first_time in (2, 1):
        for forms in range(_MOST_FORMS, 0, -1):
            cell = rows[0][first_time]
            # Without the participant, plain numbers may as well follow the name of a recording.
            if first_time == forms == 1 and ":" not in cell:
                continue
            times = [found for cells in rows if (found := _times(cells, first_time, forms))]
            # From 0, a score may happen to equal the end.
            if len(times) * 2 <= len(rows) or not any(begin for begin, _ in times):
                continue
            are_whole = ":" not in cell and not any(begin % 1 or end % 1 for begin, end in times)
            if not are_whole or all(end - begin >= _SHORTEST_MS for begin, end in times):
                return first_time, forms, are_whole
    return None


def _times(cells: list[str], first_time: int, forms: int) -> tuple[float, float] | None:
    """Return a row's begin and end, if their difference and then an annotation follow them."""
    if len(cells) <= first_time + 3 * forms:
        return None
    try:
        begin, end, duration = list(map(_value, cells[first_time:][: 3 * forms]))[::forms]
    except ValueError:
        return None
    return (begin, end) if abs(end - begin - duration) < _ROUNDING_S else None


def _value(cell: str) -> float:
    clock = parse_clock(cell)
    return parse_number(cell) if clock is None else clock
