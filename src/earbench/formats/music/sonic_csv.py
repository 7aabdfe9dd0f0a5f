"""The CSV files that Sonic Annotator and Sonic Visualiser write without a header.

| Program | A row |
|---|---|
| Sonic Annotator | `file, time[, duration][, values][, label]` |
| Sonic Visualiser | `time, value[, duration[, level]], label` |

The number after the time is usually no end. Such tables are known by their times and durations,
which always have nine decimals, while values never have. Sonic Annotator names a recording only on
its first row, and with `--csv-end-times` writes an end in the duration's place.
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
from earbench.formats.headerless.numeric import are_notes
from earbench.formats.tables.delimited import head_lines, split_line, split_rows
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Row, Table

_ANNOTATOR_HEAD_CHARACTERS = 1 << 14
_LONGEST_ROW = 1 << 18
_ROUNDING_S = 1e-6
_TIME = r"\d++[.,]\d{9}(?!\d)"
_is_time = re.compile(_TIME).fullmatch
_has_exponent = re.compile(r"\d++(?:[.,]\d++)?[eE][-+]?\d++").fullmatch
# A separator, and then a number that has nine decimals or an exponent.
_first_time = re.compile(r'([,;\t|])[ "]*+\d++(?:[.,]\d{9}(?!\d)|(?:[.,]\d++)?[eE][-+]?\d)').search
_blank_first_cell = re.compile(r'\n[ "\xa0]*+[,;\t|]').search
_VISUALISER_HEAD_CHARACTERS = 2048
_SIGNED_TIME = f"-?{_TIME}"
_is_signed_time = re.compile(_SIGNED_TIME).fullmatch
_first_row = re.compile(rf'(?:.*+\n){{0,10}}?[ "]*+{_SIGNED_TIME}[ "]*+([,;\t])').match


def parse_annotator(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Sonic Annotator's CSV.

    Each feature is an event. A row without a file is about the same file as the row above. The
    label is the plug-in's text, or else its value, which is taken as a pitch if the file has `note`
    in its name. A second time is a duration, unless the rows make sense only with ends. Times that
    were rewritten with exponents are refused.
    """
    if not (text.startswith('"') or _blank_first_cell(text, 0, _LONGEST_ROW)):
        return None
    if (first := _first_time(text, 0, _ANNOTATOR_HEAD_CHARACTERS)) is None:
        return None
    separator, titles = first[1], text.count("\n", 0, first.start())
    if not _names_each_recording_once(text, separator, titles):
        return None
    rows = split_rows(text, separator, name, skip=titles)
    table = Table.from_rows(name, ["file", "start"], _with_files(rows))
    rest = [index for index in range(2, len(table.header)) if any(table.cells(index))]
    time = next(table.blocks(1))[0].strip()
    second = next(table.blocks(2))[0].strip() if 2 in rest else ""
    # A plug-in's own values have a small `e`, and a spreadsheet writes a capital.
    if _has_exponent(time) or (_has_exponent(second) and "E" in second):
        raise EarbenchError(
            f"{name}, {table.locate(0)}: its numbers were rewritten with exponents, so a duration "
            "cannot be told from a value. Use the file as Sonic Annotator wrote it."
        )
    if _is_time(second):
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


def _names_each_recording_once(text: str, separator: str, titles: int) -> bool:
    """Whether a row has a recording and a time, and the next has only a time."""
    rows = []
    for number, line in head_lines(text):
        cells = [cell.strip() for cell in split_line(line, separator)]
        if number > titles:
            rows.append(cells)
        elif sum(map(bool, cells)) > 2 or any(map(field_of, cells)) or is_audio_name(cells[0]):
            return False  # a header, or rows of another layout
    if not rows or not is_audio_name(rows[0][0]) or len(rows[0]) < 2:
        return False
    if not (_is_time(rows[0][1]) or _has_exponent(rows[0][1])):
        return False
    return not rows[1][0] if len(rows) > 1 else text.startswith('"')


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


def parse_visualiser(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Sonic Visualiser's CSV without a header.

    An exported layer of instants, values, regions or notes is recognised by its times, which have
    nine decimals. The values of notes are MIDI numbers if all are whole and below 128, and hertz
    otherwise. Times in samples are refused.
    """
    if (first := _first_row(text, 0, _VISUALISER_HEAD_CHARACTERS)) is None:
        return None
    separator, titles = first[1], first[0].count("\n")
    if (header := _layer_header(text, separator, titles)) is None:
        return None
    rows = split_rows(text, separator, name, skip=titles)
    return interpret(Table.from_rows(name, header, rows), columns, "sonic_visualiser_csv")


def _layer_header(text: str, separator: str, titles: int) -> list[str] | None:
    """Name the columns, if each of the first rows has a time and then a value."""
    above, rows = [], []
    for number, line in head_lines(text):
        cells = [cell.strip() for cell in split_line(line, separator)]
        if number <= titles:
            above.append(cells)
        elif looks_numeric(cells[0]):
            rows.append(cells)
    if not rows or not all(len(cells) > 1 and _is_signed_time(cells[0]) for cells in rows):
        return None
    if any(_is_signed_time(cells[1]) or not looks_numeric(cells[1]) for cells in rows):
        return None
    width = len(rows[0])
    if any(looks_numeric(cells[0]) or field_of(cells[0]) for cells in above):
        return None  # rows of another layout, or a header
    if above and sum(map(bool, above[-1])) >= width:
        return None  # a header of unknown names
    if all(len(cells) > 2 and _is_signed_time(cells[2]) for cells in rows):
        # A region's label may be a number, but a note has a label after its level.
        is_note = width > 4 and looks_numeric(rows[0][3])
        header = ["time", "value", "duration", *(["level"] if is_note else []), "label"]
    elif len(rows) == 1 or width > 3:
        return None
    else:
        # The number after an instant is its label, such as the 2.1 of a bar's first beat.
        header = ["time", "label"] if width == 2 else ["time", "value", "label"]
    # The reader of note lists turns pitches into labels.
    return None if width == 3 and are_notes(rows) else header
