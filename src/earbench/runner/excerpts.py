"""Reading part of a recording without decoding all that comes before it."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from earbench.audio import Audio, AudioStream, Samples, open_audio
from earbench.audio.source import UndecodableError
from earbench.errors import AudioError
from earbench.support.dependencies.states import Stamp, stamp

# The usual decoder reads these up to the excerpt, and libsndfile can seek in them.
_LOSSY_SUFFIXES = (".ogg", ".oga", ".opus", ".mp3")
# A lossy decoder needs this much sound after a seek to settle.
_RUN_UP_S = 0.5
_PROBE = (1.0, 1.2)
_LENGTH_TOLERANCE_S = 0.05


def read_excerpt(path: Path, start: float, end: float, duration: float | None = None) -> Audio:
    """Read from `start` to `end` seconds, in all channels.

    A lossy file is reached quickly only if its true `duration` is given. The decoder that seeks
    may merely estimate a length, or see just the first of several joined streams.
    """
    is_lossy = path.suffix.lower() in _LOSSY_SUFFIXES
    if duration and is_lossy and _seeks_truly(path, duration, stamp(str(path))):
        from earbench.audio.sndfile import SndfileSource

        with suppress(AudioError), AudioStream(path, SndfileSource(path)) as stream:
            samples = _read(stream, start, end)
            if len(samples) == round((end - start) * stream.sample_rate):
                return Audio(samples, stream.sample_rate, stream.depth)
    with open_audio(path) as stream:
        samples = _read(stream, start, end)
    if not len(samples):
        raise AudioError(f"{path}: the recording ends before {start:g} s.")
    return Audio(samples, stream.sample_rate, stream.depth)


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
def _seeks_truly(path: Path, duration: float, _stamp: Stamp) -> bool:
    """In some files the two decoders disagree on where the sound starts or ends."""
    from earbench.audio.sndfile import SndfileSource

    try:
        source = SndfileSource(path)
        with AudioStream(path, source) as seeking, open_audio(path) as usual:
            if abs(source.stated_frames / source.sample_rate - duration) > _LENGTH_TOLERANCE_S:
                return False
            one, other = _read(usual, *_PROBE), _read(seeking, *_PROBE)
    except (UndecodableError, AudioError):
        return False
    return one.shape == other.shape and np.square(one - other).sum() < 0.01 * np.square(one).sum()
