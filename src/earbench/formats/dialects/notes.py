"""Lists of musical notes, such as those of MAPS and MusicNet. The label is the MIDI note number.

`headerless.numeric` gives a list without a header the names that are known here.
"""

import numpy as np

from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_numbers
from earbench.formats.fields.columns import field_of, how_to_name, key_of

_MIDI_KEYS = ("midipitch", "pitchmidi", "midinote", "midinumber", "notenumber", "midi")
_PITCH_KEYS = (*_MIDI_KEYS, "note", "pitch", "pitchhz")
_HIGHEST_MIDI_NOTE = 127
_MUSICNET_KEYS = frozenset({"instrument", "startbeat", "notevalue"})
_MUSICNET_RATE = 44100


def recognises(keys: Keys) -> bool:
    """Whether a header has a start and a pitch, and nothing else to take a label from."""
    if keys.isdisjoint(_PITCH_KEYS):
        return False
    named = set(map(field_of, keys))
    return "start" in named and named.isdisjoint({"label", "labels"})


def apply(reading: Reading) -> None:
    """Label each note with its number, or with the nearest one if pitches are in hertz."""
    table = reading.table
    if _MUSICNET_KEYS.issubset(map(key_of, table.header)):
        for name in reading.fields.keys() & {"start", "end"} - reading.chosen:
            table.numbers[reading.fields[name]] = np.round(
                reading.numbers(name) / _MUSICNET_RATE, 9
            )
    index = table.find(*_PITCH_KEYS)
    if index is None or not table.count or not reading.may_choose("label"):
        return
    key = key_of(table.header[index])
    try:
        pitches = read_numbers(table, index, "pitch")
    except EarbenchError:
        if key == "note":
            return  # remarks
        reading.format = "notes"
        reading.prefer("label", index)  # names such as C#4
        return
    if (numbers := _midi_numbers(pitches, key)) is not None:
        reading.format = "notes"
        source = f"the MIDI note of {table.header[index]}"
        reading.fill("label", source, list(map(str, numbers.astype(int).tolist())))
    elif key != "note":
        table.note(
            f"the column {table.header[index]!r} is not clearly MIDI notes or hertz, so events "
            "have no labels. Call it 'midi_pitch' or 'pitch_hz', or take it as it is with "
            f"{how_to_name('label')}."
        )


def _midi_numbers(pitches: Floats, key: str) -> Floats | None:
    if not (pitches >= 0).all():
        return None
    is_high = pitches.max() > _HIGHEST_MIDI_NOTE
    if key == "pitchhz" or (key == "pitch" and is_high):
        return np.round(69 + 12 * np.log2(pitches / 440)) if pitches.all() else None
    if is_high or (key in ("note", "pitch") and (pitches % 1).any()):
        return None
    return np.round(pitches)
