"""MIDI files as events, and the names of notes. Middle C is C4, or 60."""

import re
from collections.abc import Iterable

from earbench.core.events import Event, Events
from earbench.formats.music import midi

_CLASSES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_NOTE = re.compile(r"([a-g])([#♯b♭]?)(-1|[0-9])?", re.IGNORECASE)
_ACCIDENTALS = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}


def is_midi(content: bytes) -> bool:
    """Whether a file starts as a Standard MIDI File does."""
    return midi.recognises(content, "")


def standard_name(name: str) -> str:
    """Spell a note with sharps, from `Db4`, `61` or `Db`. Any other name stays as it is."""
    if re.fullmatch(r"[0-9]{1,3}", name):
        return _name_of(int(name))
    if not (note := _NOTE.fullmatch(name)):
        return name
    semitones = _CLASSES.index(note[1].upper()) + _ACCIDENTALS[note[2].lower()]
    if note[3] is None:
        return _CLASSES[semitones % 12]
    return _name_of(12 * (int(note[3]) + 1) + semitones)


def have_no_octaves(names: Iterable[str]) -> bool:
    """Whether these standard names are all such as `C#`, which stands for it in any octave."""
    return all(name in _CLASSES for name in names)


def read_midi(content: bytes, name: str, *, octaves: bool = True) -> Events:
    """Return the notes of all tracks and channels, from key down to key up."""
    notes = sorted(midi.read_performance(content, name).notes, key=lambda note: note.end)
    return Events.of(
        Event(
            note.start,
            note.end,
            label=_name_of(note.pitch) if octaves else _CLASSES[note.pitch % 12],
        )
        for note in notes
    )


def _name_of(number: int) -> str:
    return f"{_CLASSES[number % 12]}{number // 12 - 1}"
