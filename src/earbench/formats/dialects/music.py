"""Tables of musical notes, such as those of MAPS and MusicNet. The label is the MIDI note number.

`headerless.numeric` gives a list without a header the names that are known here.
"""

import numpy as np

from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_numbers
from earbench.formats.fields.columns import field_of, how_to_name, key_of
from earbench.formats.music.pitches import label_of_hertz, label_of_midi

_MIDI_KEYS = ("midipitch", "pitchmidi", "midinote", "midinumber", "notenumber", "midi")
_PITCH_KEYS = (*_MIDI_KEYS, "note", "pitch", "pitchhz")
_HIGHEST_MIDI_NOTE = 127
_MUSICNET_KEYS = frozenset({"instrument", "startbeat", "notevalue"})
_MUSICNET_RATE = 44100
_NOTES = frozenset(("time", "value", "duration", "level"))
_BOXES = frozenset(("start", "end", "extentstart", "extentend"))
_IN_SAMPLES = frozenset((
    "frame", "startframe", "endframe", "value", "height", "duration", "level", "extentstart",
    "extentend", "label",
))  # fmt: skip


def lists_notes(keys: Keys) -> bool:
    """Whether a header has a start and a pitch, and nothing else to take a label from."""
    if keys.isdisjoint(_PITCH_KEYS):
        return False
    named = set(map(field_of, keys))
    return "start" in named and named.isdisjoint({"label", "labels"})


def notes(reading: Reading) -> None:
    """Read lists of notes.

    The table has a start, and `MidiPitch`, `pitch`, `pitch_hz` or `note`, as in MAPS. A note's
    label is its MIDI number, and a pitch in hertz is rounded to the nearest. MusicNet's times in
    samples become seconds.
    """
    table = reading.table
    if _MUSICNET_KEYS.issubset(map(key_of, table.header)):
        for name in reading.fields.keys() & {"start", "end"} - reading.chosen:
            seconds = reading.numbers(name) / _MUSICNET_RATE
            table.numbers[reading.fields[name]] = np.round(seconds, 9)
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


def basic_pitch(reading: Reading) -> None:
    """Read basic-pitch.

    Each note in its CSV is labelled with its MIDI number. The pitch bends become one extra column.
    """
    reading.format = "basic_pitch"
    reading.prefer_named(label="pitchmidi")


def is_sonic_visualiser(keys: Keys) -> bool:
    """Whether a header is that of notes, of boxes, or of any layer that is counted in samples."""
    has_frames = "label" in keys and not keys.isdisjoint(("frame", "startframe"))
    return keys >= _NOTES or keys >= _BOXES or (has_frames and keys <= _IN_SAMPLES)


def sonic_visualiser(reading: Reading) -> None:
    """Read Sonic Visualiser's CSV with a header.

    The extents of a box are its frequencies, and a note is labelled with its MIDI number. Times in
    samples are refused.
    """
    table = reading.table
    reading.format = "sonic_visualiser_csv"
    if table.find("time", "start") is None and not reading.chosen & {"start", "time"}:
        raise EarbenchError(
            f"{table.name}: its times are counted in samples or frames, at a rate that it does "
            "not give. Export it with times in seconds, or from Sonic Visualiser as .svl."
        )
    reading.prefer_named(low="extentstart", high="extentend")
    value = table.find("value")
    if value is not None and table.find("level") is not None and "label" not in reading.chosen:
        reading.fields["label"] = table.add("pitch", _pitches(reading, value))


def _pitches(reading: Reading, index: int) -> list[str]:
    """Label notes by pitch. The table does not give the unit, which is hertz or MIDI numbers."""
    values = read_numbers(reading.table, index, "pitch")
    values_given = values[~np.isnan(values)]
    are_low = bool((values_given <= _HIGHEST_MIDI_NOTE).all())
    are_keys = are_low and not (values_given % 1).any()
    if are_low and not are_keys:
        reading.table.note("the notes' values were read as hertz. An .svl file gives their unit.")
    to_label = label_of_midi if are_keys else label_of_hertz
    return [to_label(value) or "" for value in values.tolist()]
