"""The built-in `energy` detector: sound in a band that rises above the background."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Samples, open_audio
from earbench.core.events import Event, Floats
from earbench.errors import EarbenchError

_FRAME_S = 0.012
# Above 48 kHz frames get shorter, as the calls that are recorded there do.
_LONGEST_FRAME = 512
_FRAMES_PER_STRETCH = 8192
_BACKGROUND_PERCENTILE = 20
# The background of digital silence, and of the leakage from a loud sound outside the band.
_QUIETEST_POWER = 1e-9
_LEAKAGE = 1e-6
# An event's frequencies are those within 20 dB of its strongest.
_EXTENT = 0.01
_SCORE_MIDPOINT_DB = 20


def check(
    *,
    low: float = 0.0,
    high: float | None = None,
    min_duration: float | None = None,
    max_gap: float | None = None,
    **_: object,
) -> None:
    """Refuse settings that cannot work."""
    if min(low, min_duration or 0, max_gap or 0) < 0:
        raise EarbenchError("`low`, `min_duration` and `max_gap` cannot be negative.")
    if high is not None and high <= low:
        raise EarbenchError(f"`high` ({high:g} Hz) must be above `low` ({low:g} Hz).")


def detect(
    path: Path,
    *,
    low: float = 0.0,
    high: float | None = None,
    threshold_db: float = 10.0,
    min_duration: float | None = None,
    max_gap: float | None = None,
    label: str | None = None,
) -> Iterator[Event]:
    """Find where the power from `low` to `high` hertz is `threshold_db` over the background.

    Sounds at most `max_gap` apart are joined, then those under `min_duration` are dropped. The
    defaults are 16 and 6 steps of the analysis: 93 and 35 ms at 44.1 kHz.
    """
    with open_audio(path) as stream:
        rate = stream.sample_rate
        size = min(_LONGEST_FRAME, max(16, 2 ** round(np.log2(rate * _FRAME_S))))
        step_s, bin_hz = size / 2 / rate, rate / size
        if low >= rate / 2:
            raise EarbenchError(f"`low` is {low:g} Hz, but the recording ends at {rate / 2:g} Hz.")
        top_hz = min(high or rate, rate / 2)
        first_bin = max(1, round(low / bin_hz))
        band = slice(first_bin, max(first_bin, round(top_hz / bin_hz)) + 1)
        gap = 16 if max_gap is None else max_gap / step_s
        shortest = 6 if min_duration is None else min_duration / step_s
        bursts = _bursts(_spectra(stream.blocks(), size), band, 10 ** (threshold_db / 10), gap)
        for burst in bursts:
            if burst.stop - burst.first < shortest:
                continue
            excess = np.maximum(burst.excess, 0)
            strong = np.flatnonzero(excess >= excess.max() * _EXTENT)
            above_db = max(10 * float(np.log10(burst.peak_ratio)), 0.0)
            yield Event(
                start=round(max(burst.first - 0.5, 0) * step_s, 6),
                end=round((burst.stop - 0.5) * step_s, 6),
                low=round(min(max(low, (first_bin + int(strong[0]) - 0.5) * bin_hz), top_hz), 1),
                high=round(min(top_hz, (first_bin + int(strong[-1]) + 0.5) * bin_hz), 1),
                label=label,
                score=round(above_db / (above_db + _SCORE_MIDPOINT_DB), 4),
            )


@dataclass
class _Burst:
    """Loud frames from `first` up to `stop`, and their power over the background in each bin."""

    first: int
    stop: int
    peak_ratio: float
    excess: Floats


def _spectra(blocks: Iterable[Samples], size: int) -> Iterator[Samples]:
    """Yield stretches of power spectra. Frame `i` is centred on sample `i * size / 2`."""
    hop = size // 2
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    window *= np.sqrt(2 / np.mean(window**2))

    def power(samples: Samples) -> Samples:
        frames = sliding_window_view(samples, size)[::hop]
        frames = (frames - frames.mean(axis=1, keepdims=True)) * window
        spectra: Samples = np.abs(np.fft.rfft(frames, norm="forward")) ** 2
        return spectra

    pending, count = [np.zeros(hop, np.float32)], hop
    for block in blocks:
        pending.append(block)
        count += len(block)
        while count >= (_FRAMES_PER_STRETCH + 1) * hop:
            samples = np.concatenate(pending)
            yield power(samples[: (_FRAMES_PER_STRETCH + 1) * hop])
            pending = [samples[_FRAMES_PER_STRETCH * hop :]]
            count = len(pending[0])
    if count >= size:
        yield power(np.concatenate(pending))


def _bursts(
    stretches: Iterable[Samples], band: slice, factor: float, gap: float
) -> Iterator[_Burst]:
    """Yield runs of loud frames, against the background of this stretch and the one before."""
    current: _Burst | None = None
    earlier: Samples | None = None
    offset = 0
    for spectra in stretches:
        power = spectra[:, band]
        level = power.sum(axis=1)
        recent = power if earlier is None else np.concatenate([earlier, power])
        recent_level = recent.sum(axis=1)
        background = max(np.percentile(recent_level, _BACKGROUND_PERCENTILE), _QUIETEST_POWER)
        quiet = recent[recent_level <= background].mean(axis=0)
        ratio = level / np.maximum(background, spectra.sum(axis=1) * _LEAKAGE)
        loud = np.flatnonzero(ratio > factor)
        for frames in (
            np.split(loud, np.flatnonzero(np.diff(loud) - 1 > gap) + 1) if len(loud) else ()
        ):
            excess = (power[frames] - quiet).sum(axis=0, dtype=np.float64)
            first, stop = offset + int(frames[0]), offset + int(frames[-1]) + 1
            burst = _Burst(first, stop, float(ratio[frames].max()), excess)
            if current and first - current.stop <= gap:
                peak_ratio = max(current.peak_ratio, burst.peak_ratio)
                burst = _Burst(current.first, stop, peak_ratio, current.excess + excess)
            elif current:
                yield current
            current = burst
        earlier, offset = power, offset + len(power)
    if current:
        yield current
