"""Signal work that effects share. It goes block by block, so long recordings need no copies."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Audio, Samples, read_audio
from earbench.errors import EarbenchError

# Small enough for a block's temporaries to stay in the processor's cache.
BLOCK = 1 << 14
# 8 GB of samples: more than an hour at 384 kHz.
_MOST_SAMPLES = 1 << 31


def columns(samples: Samples) -> Samples:
    """Return a view shaped (frames, channels)."""
    return samples[:, None] if samples.ndim == 1 else samples


def blank(like: Samples, frames: int | None = None) -> Samples:
    """Return silence with the channels of `like`, and its length unless one is given."""
    shape = (len(like) if frames is None else max(1, frames), *like.shape[1:])
    if math.prod(shape) > max(_MOST_SAMPLES, like.size):
        raise EarbenchError("the result would take over 8 GB. Use a shorter recording.")
    return np.zeros(shape, np.float32)


def channel_pairs(source: Samples, target: Samples) -> Iterator[tuple[Samples, Samples]]:
    """Yield each channel of `source` with that of `target`, as views."""
    return zip(columns(source).T, columns(target).T, strict=True)


def spans(frames: int, size: int = BLOCK) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each block."""
    return ((start, min(start + size, frames)) for start in range(0, frames, size))


def excerpt(samples: Samples, start: int, stop: int) -> Samples:
    """Return `samples[start:stop]`, contiguous, with silence before and after the sound."""
    if start >= 0 and stop <= len(samples):
        return np.ascontiguousarray(samples[start:stop])
    padded = np.zeros((stop - start, *samples.shape[1:]), np.float32)
    first, last = max(start, 0), min(stop, len(samples))
    if first < last:
        padded[first - start : last - start] = samples[first:last]
    return padded


def peak(samples: Samples) -> float:
    """Return the largest magnitude."""
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def power(samples: Samples) -> float:
    """Return the mean square over all channels, without any constant offset: that is no sound."""
    total = 0.0
    for channel in columns(samples).T:
        mean = channel.mean()
        for start, stop in spans(len(channel), 4 * BLOCK):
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


def turns(start: int, stop: int, per_frame: float, first: float = 0.0) -> Samples:
    """Return an oscillator's phase in turns, less whole ones so that float32 stays exact."""
    ramp = np.arange(stop - start, dtype=np.float32)
    ramp *= np.float32(per_frame)
    ramp += np.float32((start * per_frame + first) % 1)
    return ramp


def convolve(source: Samples, response: Samples, target: Samples, *, lead: int = 0) -> None:
    """Filter one channel into `target`. `lead` is the tap that stands for no delay."""
    frames = len(target)
    first = max(0, lead - len(source))
    response, lead = response[first : lead + frames], lead - first
    overlap = len(response) - 1
    roomy = max(1024, (8 if overlap < 2048 else 2) * overlap)
    size = 1 << (min(roomy, frames + overlap) - 1).bit_length()
    hop = size - overlap
    # With this `norm`, NumPy keeps to single precision, which is several times faster.
    spectrum = np.fft.rfft(response, size, norm="forward") * np.float32(size**2)
    # Four transforms at once share the vector registers.
    for start, stop in spans(frames, hop * max(2 * BLOCK // size, 4 if size <= 8 * BLOCK else 1)):
        count = -((start - stop) // hop)
        heard = excerpt(source, start + lead - overlap, start + lead + count * hop)
        spectra = np.fft.rfft(sliding_window_view(heard, size)[::hop], norm="forward")
        spectra *= spectrum
        filtered = np.fft.irfft(spectra, size)[:, overlap:]
        whole = (stop - start) // hop
        target[start : start + whole * hop].reshape(whole, hop)[:] = filtered[:whole]
        target[start + whole * hop : stop] = filtered[-1, : (stop - start) % hop]


def filtered(audio: Audio, response: Samples, *, lead: int = 0) -> Audio:
    """Filter every channel alike."""
    made = blank(audio.samples)
    for source, target in channel_pairs(audio.samples, made):
        convolve(source, response, target, lead=lead)
    return Audio(made, audio.sample_rate)


def resampled(samples: Samples, ratio: float, frames: int | None = None) -> Samples:
    """Return `ratio` times as many frames, or exactly `frames`, with no delay."""
    import soxr

    made = blank(samples, round(len(samples) * ratio) if frames is None else frames)
    stream = soxr.ResampleStream(1.0, ratio, columns(samples).shape[1])
    filled = 0
    for start, stop in spans(len(samples), 4 * BLOCK):
        block = stream.resample_chunk(excerpt(samples, start, stop), last=stop == len(samples))
        block = block[: len(made) - filled]
        made[filled : filled + len(block)] = block
        filled += len(block)
    return made


def read_sound(path: Path, sample_rate: int, *, mono: bool) -> Samples:
    """Read a file that a condition names, once for all the recordings that it is applied to."""
    try:
        status = path.stat()
    except OSError as error:
        raise EarbenchError(f"{path}: {error.strerror}.") from error
    return _read_sound(path, sample_rate, mono, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _read_sound(path: Path, sample_rate: int, mono: bool, *_version: int) -> Samples:
    samples = read_audio(path, sample_rate=sample_rate, mono=mono).samples
    if not samples.any():
        raise EarbenchError(f"{path} is silent.")
    samples.flags.writeable = False
    return samples
