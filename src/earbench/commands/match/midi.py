"""MIDI files as events, and the names of notes. Middle C is C4, or 60."""

import re
from collections.abc import Iterable

from earbench.core.events import Event, Events
from earbench.formats.music import midi

_CLASSES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_NOTE = re.compile(r"([a-g])([#♯b♭]?)(-1|[0-9])?", re.IGNORECASE)
_ACCIDENTALS = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}


def standard_name(name: str) -> str:
    """Spell a note with sharps, from `Db4`, `61` or `Db`. Any other name stays as it is."""
    if re.fullmatch(r"[0-9]{1,3}", name):
        return _name_of(int(name))
    if not (note := _NOTE.fullmatch(name)):
        return name
    semitones = _CLASSES.index(note[1].upper()) + _ACCIDENTALS[note[2].lower()]
    if note[3] is None:
        return _class_of(semitones)
    return _name_of(12 * (int(note[3]) + 1) + semitones)


def read_midi(content: bytes, name: str, wanted: Iterable[str]) -> Events:
    """Return the notes of all tracks and channels, from key down to key up.

    If none of the `wanted` standard names has an octave, the notes are named without one too.
    """
    notes = sorted(midi.read_performance(content, name).notes, key=lambda note: note.end)
    name_of = _class_of if set(wanted) <= set(_CLASSES) else _name_of
    return Events.of(Event(note.start, note.end, label=name_of(note.pitch)) for note in notes)


def _class_of(number: int) -> str:
    return _CLASSES[number % 12]


def _name_of(number: int) -> str:
    return f"{_class_of(number)}{number // 12 - 1}"
