"""Cutting excerpts out of recordings, as they were when a run heard them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbench.audio import Audio, Samples, mix_down, open_audio, read_audio
from earbench.conditions import parse_conditions
from earbench.core.details.comparison import HeardAudio
from earbench.core.events import Events
from earbench.errors import AudioError
from earbench.runner.excerpts import read_excerpt
from earbench.runs import CLEAN
from earbench.support.cache import file_digest

# In these a place is reached without decoding all that comes before it.
_SEEKABLE = frozenset((".wav", ".flac", ".aif", ".aiff", ".w64", ".rf64"))
_LONGEST_REMADE_S = 3600

Window = tuple[float, float]


class Cut(NamedTuple):
    """A window's sound, which begins at `start`. `as_heard` moves events to its times."""

    window: Window
    audio: Audio
    start: float
    as_heard: Callable[[Events], Events]


def cut(source: HeardAudio, windows: Iterable[Window]) -> Iterator[Cut]:
    """Yield each window's sound, or raise `EarbenchError` if it can no longer be had."""
    path = Path(source.path)
    if not path.is_file():
        raise AudioError(f"{path} has been moved or deleted.")
    if source.digest and file_digest(path) != source.digest:
        raise AudioError(f"{path} has changed since the run.")
    ordered = sorted(set(windows))
    if source.part or source.condition != CLEAN:
        yield from _cut_remade(source, ordered)
        return
    is_seekable = path.suffix.lower() in _SEEKABLE
    for group in ([window] for window in ordered) if is_seekable else [ordered]:
        with open_audio(path) as stream:
            begins = group[0][0]
            pieces = _slices(stream.blocks(start=begins), stream.sample_rate, group, begins)
            for window, audio in zip(group, pieces, strict=True):
                yield Cut(window, audio, window[0], lambda events: events)


def _cut_remade(source: HeardAudio, windows: list[Window]) -> Iterator[Cut]:
    """Apply the condition again, to the same sound and with the same seed."""
    if source.duration > _LONGEST_REMADE_S:
        raise AudioError("the recording is too long to apply its condition again.")
    path, folder = Path(source.path), source.condition_folder
    audio = read_excerpt(path, *source.part) if source.part else read_audio(path, mono=False)
    [condition] = parse_conditions(source.condition, folder=Path(folder) if folder else None)
    degraded = condition.apply(audio, seed=source.seed)
    samples = degraded.audio.samples
    mono = mix_down(samples.reshape(len(samples), -1))
    times = np.array(windows) * degraded.time_scale + degraded.delay
    heard = [(max(start, 0.0), end) for start, end in times.tolist()]
    pieces = _slices([mono], degraded.audio.sample_rate, heard, 0.0)
    for window, piece, (start, _) in zip(windows, pieces, heard, strict=True):
        yield Cut(window, piece, start, degraded.from_source)


def _slices(
    blocks: Iterable[Samples], rate: int, windows: list[Window], begins: float
) -> Iterator[Audio]:
    """Take sorted windows from a stream in one pass, holding only what they still need."""
    pending = iter(blocks)
    held, held_from = np.empty(0, np.float32), 0
    for window in windows:
        first, stop = (round((time - begins) * rate) for time in window)
        while True:
            dropped = min(max(first - held_from, 0), len(held))
            held, held_from = held[dropped:], held_from + dropped
            if held_from + len(held) >= stop or (block := next(pending, None)) is None:
                break
            held = np.concatenate([held, block])
        yield Audio(held[: max(stop - held_from, 0)], rate)
