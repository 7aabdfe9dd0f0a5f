"""The CSV that Sonic Annotator writes for a Vamp plug-in, with the names of the recordings.

A row is `file, time[, duration][, values][, label]`. Only a recording's first row has its name.
Times and durations have nine decimals. With `--csv-end-times`, an end takes the duration's place.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.cells import read_numbers
from earbench.formats.delimited import split_rows
from earbench.formats.interpret import interpret
from earbench.formats.numbers import looks_numeric
from earbench.formats.recordings import is_audio_name
from earbench.formats.table import Row, Table

_HEAD_CHARACTERS = 1 << 14
_ROUNDING_S = 1e-6
_TIME = r"\d++[.,]\d{9}(?!\d)"
_is_time = re.compile(_TIME).fullmatch
_first_rows = re.compile(
    rf'(?P<above>(?:.*+\n){{0,10}}?)"?(?P<file>[^"\n]+?)"? *(?P<separator>[,;\t|]) *"?{_TIME}.*+'
    rf'(?:\s*+\Z|\n+(?:"")? *(?P=separator) *"?{_TIME})'
).match
_has_nine_decimals = re.compile(r"[.,]\d{9}(?!\d)").search


def recognises(text: str, name: str) -> bool:
    """Whether a row has a recording and a time, and the next has only a time."""
    if not _has_nine_decimals(text, 0, _HEAD_CHARACTERS):
        return False
    first = _first_rows(text, 0, _HEAD_CHARACTERS)
    if first is None or not is_audio_name(first["file"]):
        return False
    if first["separator"] in first["above"].replace(first["separator"] + "\n", "\n").strip(",;\t|"):
        return False  # a header, or rows that all name their recordings
    is_one_row = not text[first.start("separator") :].strip().count("\n")
    return not is_one_row or text.startswith('"')


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read each feature as an event. Its label is the plug-in's text, or else its one value."""
    first = _first_rows(text, 0, _HEAD_CHARACTERS)
    assert first is not None
    rows = split_rows(text, first["separator"], name, skip=first["above"].count("\n"))
    table = Table.from_rows(name, ["file", "start"], _with_files(rows))
    rest = list(range(2, len(table.header)))
    if rest and _is_time(table.cells(2)[0].strip()):
        table.header[rest.pop(0)] = "duration" if _are_durations(table) else "end"
    for index in rest:
        table.header[index] = f"column {index + 1}"
    is_text = bool(rest) and not all(map(looks_numeric, filter(None, table.cells(rest[-1]))))
    if len(rest) - is_text > 2 and not columns:
        raise EarbenchError(
            f"{name}: its rows are frames with many values, and no events. If they are events, "
            "say which column holds the label, as in --column label=3, or `columns:` in a suite."
        )
    if rest and not is_text and "note" in name.casefold() and table.header[2] != "column 3":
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
