"""The tables that Sonic Visualiser exports, in which a value stands between time and duration.

Without a header they are known by their times, which always have nine decimals.
"""

import re
from collections.abc import Mapping
from itertools import chain

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.delimited import split_rows
from earbench.formats.known_fields import interpret_known
from earbench.formats.music.pitches import label_of_hertz, label_of_midi
from earbench.formats.numbers import looks_numeric, parse_number
from earbench.formats.table import Table

_HEAD_CHARACTERS = 4096
_TIME = r"-?\d++\.\d{9}(?!\d)"
_VALUE = rf"(?!{_TIME})-?\d[\d.e+-]*+"
_header = re.compile(
    r"\s*+(?:TIME|FRAME|START|STARTFRAME)([,;\t])"
    r"(?:(?:END|ENDFRAME|VALUE|HEIGHT|DURATION|LEVEL|EXTENT START|EXTENT END)\1)*LABEL *(?:\n|\Z)"
).match
_timed_value = re.compile(
    rf"\s*+{_TIME}([,;\t]){_VALUE}(?:\1({_TIME})(\1{_VALUE}(?=\1|$))?)?", re.M
)
_HIGHEST_MIDI_NUMBER = 127


def recognises(text: str, name: str) -> bool:
    """Whether the text has the program's header, or each of its first rows a time and a value."""
    if _header(text):
        return True
    if not _timed_value.match(text):
        return False
    lines = [line for line in text[:_HEAD_CHARACTERS].split("\n") if line.strip()]
    if len(text) > _HEAD_CHARACTERS:
        lines.pop()
    rows = [_timed_value.match(line) for line in lines]
    if not rows or not all(rows):
        return False
    return len(rows) > 1 or any(row[2] for row in rows if row)


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read an exported layer of instants, values, regions, notes or boxes."""
    first = _header(text) or _timed_value.match(text)
    assert first is not None
    rows = split_rows(text, first[1], name)
    line, cells = next(rows)
    if _header(text):
        header = [cell.strip().lower() for cell in cells]
    else:
        header = _header_of(first, len(cells))
        rows = chain([(line, cells)], rows)
    if "frame" in header[0] and "start" not in columns:
        raise EarbenchError(
            f"{name}: its times are counted in samples, at a rate that it does not give. Export "
            "the layer with times in seconds, or as .svl."
        )
    table = Table.from_rows(name, header, rows)
    sources = {"low": "extent start", "high": "extent end"}
    if "level" in header and "value" in header:
        table.header[header.index("label")] = "text"
        table.add("pitch", _pitches(table))
        sources["label"] = "pitch"
    return interpret_known(table, columns, "sonic_visualiser_csv", **sources)


def _header_of(row: re.Match[str], width: int) -> list[str]:
    if row[2] is None:
        # The number after an instant is its label, such as the 2.1 of a bar's first beat.
        return ["time", "label"] if width == 2 else ["time", "value", "label"]
    # A region's label may be a number, but a note has a label after its level.
    is_note = row[3] is not None and width > 4
    return ["time", "value", "duration", *(["level"] if is_note else []), "label"]


def _pitches(table: Table) -> list[str]:
    """Label notes by pitch. The table does not give the unit, which is hertz or MIDI numbers."""
    cells = table.cells(table.header.index("value"))
    if bad := [row for row, cell in enumerate(cells) if not looks_numeric(cell)]:
        table.reject(bad, "the note's pitch is not a number. Correct it.")
    values = [parse_number(cell) for cell in cells]
    are_keys = all(value.is_integer() and value <= _HIGHEST_MIDI_NUMBER for value in values)
    if not are_keys and max(values) <= _HIGHEST_MIDI_NUMBER:
        table.note("the notes' values were read as hertz. An .svl file would give their unit.")
    to_label = label_of_midi if are_keys else label_of_hertz
    return [to_label(value) or "" for value in values]
