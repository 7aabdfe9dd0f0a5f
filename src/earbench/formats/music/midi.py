"""Standard MIDI Files. A note lasts from key down to key up, whatever the pedal does."""

import io
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.known_fields import Record, interpret_known, table_of_records
from earbench.formats.fields.tiers import chosen_tiers

_SMPTE_DROP_FRAME = 29
_DEFAULT_TEMPO_US = 500_000


@dataclass(slots=True)
class Note:
    """One press of a key. Tracks and channels count from 0."""

    pitch: int
    start: float
    end: float
    velocity: int
    channel: int
    track: int


@dataclass(frozen=True)
class Performance:
    """The notes of a file in the order in which they start, and the names of its tracks."""

    notes: list[Note]
    tracks: list[str]


def parse(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read MIDI.

    Each note is an event, labelled with its MIDI number, and changes of tempo are followed. A note
    ends when its key is released, whatever the pedal does. If a key is struck twice before a
    release, the first release ends the first note. A `tier` is a track, and all are read unless you
    choose some.
    """
    if not is_midi(content):
        return None
    performance = read_performance(content, name)
    chosen = chosen_tiers(performance.tracks, columns, name)

    def records() -> Iterator[Record]:
        for number, note in enumerate(performance.notes, 1):
            if chosen is None or note.track in chosen:
                record = {
                    "start": note.start,
                    "end": note.end,
                    "pitch": str(note.pitch),
                    "velocity": note.velocity,
                    "channel": note.channel + 1,
                    "tier": performance.tracks[note.track],
                }
                yield number, record

    table = table_of_records(records(), name, "note {}".format)
    return interpret_known(table, columns, "midi", label="pitch")


def is_midi(content: bytes) -> bool:
    """Whether the content starts as a Standard MIDI File does."""
    return content.startswith(b"MThd\0")


def read_performance(content: bytes, name: str) -> Performance:
    """Return the notes of all tracks and channels. One never released ends with the file."""
    midi = _load(content, name)
    notes: list[Note] = []
    # For each channel and key, the notes that are held down in each track.
    held: dict[tuple[int, int], dict[int, deque[Note]]] = defaultdict(dict)
    now = 0.0
    for now, track, message in _timed_messages(midi):
        if message.type not in ("note_on", "note_off"):
            continue
        by_track = held[message.channel, message.note]
        if message.type == "note_on" and message.velocity:
            notes.append(Note(message.note, now, now, message.velocity, message.channel, track))
            by_track.setdefault(track, deque()).append(notes[-1])
        elif by_track:
            owner = track if track in by_track else next(iter(by_track))
            by_track[owner].popleft().end = now
            if not by_track[owner]:
                del by_track[owner]
    for by_track in held.values():
        for unreleased in by_track.values():
            for note in unreleased:
                note.end = now
    names = [track.name.strip("\0 ") or str(at) for at, track in enumerate(midi.tracks, 1)]
    return Performance(notes, names)


def _load(content: bytes, name: str) -> Any:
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
    if any(message.time >> 32 for track in midi.tracks for message in track):
        raise EarbenchError(f"{name}: it has a pause longer than MIDI allows. Save it again.")
    return midi


def _timed_messages(midi: Any) -> Iterator[tuple[float, int, Any]]:
    """Yield the seconds, the track and the message, in time order and through changes of tempo."""
    messages = []
    for number, track in enumerate(midi.tracks):
        tick = 0
        for message in track:
            tick += message.time
            messages.append((tick, number, message))
    messages.sort(key=lambda entry: entry[0])
    since_tick, since_s = 0, 0.0
    tick_s = _tick_seconds(midi.ticks_per_beat, _DEFAULT_TEMPO_US)
    for tick, number, message in messages:
        now = since_s + (tick - since_tick) * tick_s
        if message.type == "set_tempo":
            since_tick, since_s = tick, now
            tick_s = _tick_seconds(midi.ticks_per_beat, message.tempo)
        yield round(now, 9), number, message


def _tick_seconds(division: int, tempo_us: int) -> float:
    if division > 0:
        return tempo_us / 1e6 / division
    # A negative division holds frames a second and ticks a frame, and no tempo applies.
    frames, ticks = -(division >> 8), division & 0xFF
    return 1 / (ticks * (30_000 / 1001 if frames == _SMPTE_DROP_FRAME else frames))
