"""MIDI files as events, and the names of notes. Middle C is C4, or 60."""

import io
import re
from collections import defaultdict, deque
from collections.abc import Iterable

from earbench.errors import EarbenchError
from earbench.events import Event, Events

_CLASSES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_NOTE = re.compile(r"([a-g])([#♯b♭]?)(-1|[0-9])?", re.IGNORECASE)
_ACCIDENTALS = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}
_SMPTE_DROP_FRAME = 29


def is_midi(content: bytes) -> bool:
    """Whether a file starts as a Standard MIDI File does."""
    return content.startswith(b"MThd\0")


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
    import mido

    try:
        midi = mido.MidiFile(file=io.BytesIO(content), clip=True)
    except Exception as error:  # mido raises whatever its parsing runs into.
        reason = str(error) or "it ends too soon"
        raise EarbenchError(
            f"{name}: cannot read this MIDI file: {reason}. Save it again."
        ) from None
    if midi.type == 2 and len(midi.tracks) > 1:
        raise EarbenchError(f"{name}: its tracks share no timeline. Save it as MIDI type 0 or 1.")
    division = midi.ticks_per_beat
    if not (division if division >= 0 else division & 0xFF):
        raise EarbenchError(f"{name}: its header gives no unit of time. Save it again.")
    messages = []
    for track in midi.tracks:
        tick = 0
        for message in track:
            tick += message.time
            messages.append((tick, message))
    messages.sort(key=lambda entry: entry[0])

    notes: list[tuple[int, float, float]] = []
    down: defaultdict[tuple[int, int], deque[float]] = defaultdict(deque)
    since_tick, since_s, now, tick_s = 0, 0.0, 0.0, _tick_seconds(division, 500_000)
    for tick, message in messages:
        now = since_s + (tick - since_tick) * tick_s
        if message.type == "set_tempo":
            since_tick, since_s, tick_s = tick, now, _tick_seconds(division, message.tempo)
        elif message.type == "note_on" and message.velocity:
            down[message.channel, message.note].append(now)
        elif message.type in ("note_on", "note_off") and down[message.channel, message.note]:
            notes.append((message.note, down[message.channel, message.note].popleft(), now))
    notes += [(note, start, now) for (_, note), starts in down.items() for start in starts]
    return Events.of(
        Event(round(start, 9), round(end, 9), label=_name_of(n) if octaves else _CLASSES[n % 12])
        for n, start, end in notes
    )


def _tick_seconds(division: int, tempo_us: int) -> float:
    if division > 0:
        return tempo_us / 1e6 / division
    # A negative division holds frames a second and ticks a frame, and no tempo applies.
    frames, ticks = -(division >> 8), division & 0xFF
    return 1 / (ticks * (30_000 / 1001 if frames == _SMPTE_DROP_FRAME else frames))


def _name_of(number: int) -> str:
    return f"{_CLASSES[number % 12]}{number // 12 - 1}"
