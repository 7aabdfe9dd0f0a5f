"""The tables of notes and of boxes that Sonic Visualiser exports, and those counted in samples."""

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_numbers
from earbench.formats.music.pitches import label_of_hertz, label_of_midi

_NOTES = frozenset(("time", "value", "duration", "level"))
_BOXES = frozenset(("start", "end", "extentstart", "extentend"))
_IN_SAMPLES = frozenset((
    "frame", "startframe", "endframe", "value", "height", "duration", "level", "extentstart",
    "extentend", "label",
))  # fmt: skip
_HIGHEST_MIDI_NUMBER = 127


def recognises(keys: Keys) -> bool:
    """Whether a header is that of such a layer. The others are plain tables."""
    return keys >= _NOTES or keys >= _BOXES or _is_in_samples(keys)


def apply(reading: Reading) -> None:
    """Take a box's extents as its frequencies, and label a note by its pitch."""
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


def _is_in_samples(keys: Keys) -> bool:
    return "label" in keys and not keys.isdisjoint(("frame", "startframe")) and keys <= _IN_SAMPLES


def _pitches(reading: Reading, index: int) -> list[str]:
    """Label notes by pitch. The table does not give the unit, which is hertz or MIDI numbers."""
    values = read_numbers(reading.table, index, "pitch")
    values_given = values[~np.isnan(values)]
    are_low = bool((values_given <= _HIGHEST_MIDI_NUMBER).all())
    are_keys = are_low and not (values_given % 1).any()
    if are_low and not are_keys:
        reading.table.note("the notes' values were read as hertz. An .svl file gives their unit.")
    to_label = label_of_midi if are_keys else label_of_hertz
    return [to_label(value) or "" for value in values.tolist()]
