"""Signal processing that effects share. It works in blocks, so long recordings need no copies."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from earbench.audio import Samples, read_audio
from earbench.errors import EarbenchError

# Small enough for a block's temporaries to stay in the processor's cache.
BLOCK = 1 << 14
# 8 GB of samples: more than an hour at 384 kHz.
MOST_SAMPLES = 1 << 31


def columns(samples: Samples) -> Samples:
    """Return a view shaped (frames, channels)."""
    return samples[:, None] if samples.ndim == 1 else samples


def silence_like(like: Samples, frames: int | None = None) -> Samples:
    """Return silence with the channels of `like`, and its length unless one is given."""
    shape = (len(like) if frames is None else max(1, frames), *like.shape[1:])
    if math.prod(shape) > max(MOST_SAMPLES, like.size):
        raise EarbenchError("the result would take over 8 GB. Use a shorter recording.")
    return np.zeros(shape, np.float32)


def channel_pairs(source: Samples, target: Samples) -> Iterator[tuple[Samples, Samples]]:
    """Yield each channel of `source` with that of `target`, as views."""
    return zip(columns(source).T, columns(target).T, strict=True)


def block_bounds(frames: int, size: int = BLOCK) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each block."""
    return ((start, min(start + size, frames)) for start in range(0, frames, size))


def excerpt(samples: Samples, start: int, stop: int) -> Samples:
    """Return `samples[start:stop]`, contiguous, with silence before and after the sound."""
    if start >= 0 and stop <= len(samples):
        return np.ascontiguousarray(samples[start:stop])
    padded = np.zeros((stop - start, *samples.shape[1:]), samples.dtype)
    first, last = max(start, 0), min(stop, len(samples))
    if first < last:
        padded[first - start : last - start] = samples[first:last]
    return padded


def blocks(samples: Samples) -> Iterator[Samples]:
    """Yield the sound in contiguous blocks."""
    return (excerpt(samples, start, stop) for start, stop in block_bounds(len(samples), 4 * BLOCK))


def fill(target: Samples, parts: Iterable[Samples]) -> None:
    """Copy blocks end to end into `target`, as far as they fit."""
    filled = 0
    for part in parts:
        part = part[: len(target) - filled]
        target[filled : filled + len(part)] = part
        filled += len(part)


def peak(samples: Samples) -> float:
    """Return the largest magnitude."""
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def power(samples: Samples) -> float:
    """Return the mean square over all channels, leaving out any DC offset."""
    total = 0.0
    for channel in columns(samples).T:
        mean = channel.mean()
        for start, stop in block_bounds(len(channel), 4 * BLOCK):
            centred = channel[start:stop] - mean
            total += float(np.einsum("i,i", centred, centred))
    return total / samples.size


def gaussian(count: int, rng: "np.random.Generator") -> Samples:
    """Return normal deviates by Box and Muller's method, three times faster than NumPy's."""
    pairs = (count + 1) // 2
    bits = rng.bit_generator.random_raw(pairs).view(np.int32).reshape(2, pairs)
    radius, angle = drawn = bits.astype(np.float32)
    np.abs(radius, out=radius)
    np.log((radius + np.float32(0.5)) * np.float32(2**-31), out=radius)
    np.sqrt(radius * np.float32(-2), out=radius)
    angle *= np.float32(np.pi * 2**-31)
    sine = np.sin(angle)
    np.multiply(np.cos(angle), radius, out=angle)
    radius *= sine
    return drawn.reshape(-1)[:count]


def match_power(samples: Samples, wanted: float) -> None:
    """Scale in place to a mean square, unless either is silence."""
    if wanted and (present := power(samples)):
        samples *= np.float32(math.sqrt(wanted / present))


def lfo_phase(start: int, stop: int, per_frame: float, first: float = 0.0) -> Samples:
    """Return an oscillator's phase in cycles, starting below one so that float32 stays exact."""
    ramp = np.arange(stop - start, dtype=np.float32)
    ramp *= np.float32(per_frame)
    ramp += np.float32((start * per_frame + first) % 1)
    return ramp


def resampled(samples: Samples, ratio: float, frames: int | None = None) -> Samples:
    """Return `ratio` times as many frames, or exactly `frames`, with no delay."""
    import soxr

    output = silence_like(samples, round(len(samples) * ratio) if frames is None else frames)
    stream = soxr.ResampleStream(1.0, ratio, columns(samples).shape[1])
    then_nothing = chain(blocks(samples), [samples[:0].copy()])
    fill(output, (stream.resample_chunk(block, last=not len(block)) for block in then_nothing))
    return output


def read_sound(path: Path, sample_rate: int, *, mono: bool, may_be_silent: bool = False) -> Samples:
    """Read a file that a condition names, once for all the recordings that it is applied to."""
    try:
        status = path.stat()
    except OSError as error:
        raise EarbenchError(f"{path}: {error.strerror}.") from error
    samples, is_silent = _read_sound(path, sample_rate, mono, status.st_mtime_ns, status.st_size)
    if is_silent and not may_be_silent:
        raise EarbenchError(f"{path} is silent.")
    return samples


@lru_cache(maxsize=4)
def _read_sound(path: Path, sample_rate: int, mono: bool, *_version: int) -> tuple[Samples, bool]:
    samples = read_audio(path, sample_rate=sample_rate, mono=mono).samples
    samples.flags.writeable = False
    return samples, not samples.any()
