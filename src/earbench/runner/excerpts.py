"""Reading part of a recording without decoding all that comes before it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from earbench.audio import Audio, AudioStream, Samples, open_audio
from earbench.audio.source import UndecodableError
from earbench.dependencies.states import Stamp, stamp
from earbench.errors import AudioError

# The usual decoder reads these up to the excerpt, and libsndfile can seek in them.
_LOSSY_SUFFIXES = (".ogg", ".oga", ".opus", ".mp3")
# A lossy decoder needs this much sound after a seek to settle.
_RUN_UP_S = 0.5
_PROBE = (1.0, 1.2)


def read_excerpt(path: Path, start: float, end: float) -> Audio:
    """Read from `start` to `end` seconds, in all channels."""
    can_seek = path.suffix.lower() in _LOSSY_SUFFIXES and _seeks_truly(path, stamp(str(path)))
    with _open_for_seeking(path) if can_seek else open_audio(path) as stream:
        samples = _read(stream, start, end)
    if not len(samples):
        raise AudioError(f"{path}: the recording ends before {start:g} s.")
    return Audio(samples, stream.sample_rate)


def _read(stream: AudioStream, start: float, end: float) -> Samples:
    rate = stream.sample_rate
    first = round(start * rate)
    run_up = min(first, round(_RUN_UP_S * rate))
    wanted = run_up + round((end - start) * rate)
    blocks, count = [np.empty((0, stream.channels), np.float32)], 0
    for block in stream.blocks(mono=False, start=(first - run_up) / rate):
        blocks.append(block)
        count += len(block)
        if count >= wanted:
            break
    return np.concatenate(blocks)[run_up:wanted]


@lru_cache(maxsize=1024)
def _seeks_truly(path: Path, _stamp: Stamp) -> bool:
    """In some files the two decoders disagree on where the sound starts."""
    try:
        with open_audio(path) as usual, _open_for_seeking(path) as seeking:
            one, other = _read(usual, *_PROBE), _read(seeking, *_PROBE)
    except (UndecodableError, AudioError):
        return False
    return one.shape == other.shape and np.square(one - other).sum() < 0.01 * np.square(one).sum()


def _open_for_seeking(path: Path) -> AudioStream:
    from earbench.audio.sndfile import SndfileSource

    return AudioStream(path, SndfileSource(path))
