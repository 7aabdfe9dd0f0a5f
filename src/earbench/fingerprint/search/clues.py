"""What a query's spectrogram shows at each peak of a reference that is laid over it.

These clues are the input of the network in `evidence`. Each is scaled to about ±2. After any change
to them, `benchmarks/fingerprint_training.py` must fit the network again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import (
    HIGHEST_BIN,
    LOWEST_BIN,
    PITCH_STEPS,
    Peaks,
    bins_of,
)
from earbench.fingerprint.analysis.spectrogram import BINS, MARGIN, Spectrogram
from earbench.fingerprint.arrays import Ints, Reals
from earbench.fingerprint.search.hits import Line

# The cells that are read around a peak, as (frames, bins): three rows, then its own bin for longer.
_AROUND = [(frame, side) for frame in (-1, 0, 1) for side in (-2, -1, 0, 1, 2)]
_AROUND += [(frame, 0) for frame in (-8, -5, -3, -2, 2, 3, 5, 8)]
_OFFSETS = np.array([frame * BINS + side for frame, side in _AROUND])[:, None]
_CENTRE = _AROUND.index((0, 0))
_OWN_BIN = slice(-8, None)
CLUES = len(_AROUND) + 22
_FEWEST_PEAKS = 6
_VISIBLE_CONTRAST = 10
_GAIN_KERNEL = np.array([1, 2, 3, 5, 8, 5, 3, 2, 1], np.float32)
_NEAR_KERNEL = np.array([0.2, 0.6, 1, 0.6, 0.2])
_BAND_STEPS = 96
_MOMENT_FRAMES = 16


class Overlay(NamedTuple):
    """A reference's peaks in order, the query's frame at each, and a column of clues for each."""

    peaks: Peaks
    time: Reals
    clues: NDArray[np.float32]
    # Whether the query's spectrum has a maximum there, however faint beside its own peaks.
    is_visible: NDArray[np.bool_]
    # Whether it has a tone there that stays as loud for half a second, which fits at any time.
    is_steady: NDArray[np.bool_]


def overlay(heard: Spectrogram, reference: Fingerprint, line: Line) -> Overlay | None:
    """Lay a reference over a spectrogram, unless hardly any of its peaks fall within it."""
    first, last = line.place_at(heard.start), line.place_at(heard.start + heard.frames - 1)
    peaks, is_extra = reference.all_peaks(first, last)
    bins = bins_of(peaks.pitch + np.float32(line.shift))
    if line.shift:
        kept = np.flatnonzero((bins > LOWEST_BIN) & (bins < HIGHEST_BIN))
        peaks, is_extra, bins = peaks[kept], is_extra[kept], bins[kept]
    if len(peaks) < _FEWEST_PEAKS:
        return None
    time = (peaks.time - line.place) / line.speed + (line.time - heard.start)
    rows, columns = np.rint(time).astype(np.intp), np.rint(bins).astype(np.intp)
    at = (rows + MARGIN) * BINS + columns
    around = heard.levels.take(at + _OFFSETS).astype(np.float32)
    top = around[_CENTRE].copy()
    around -= top
    # How far the query's own maximum is from the peak, in frequency and in time.
    across = around[:5] + around[5:10] + around[10:15]
    bin_error = _vertex(across[1] - across[2], across[3] - across[2]) - (bins - columns)
    lag = _vertex(around[_CENTRE - 5], around[_CENTRE + 5]) - (time - rows)
    background = heard.background.take(at)
    contrast, gains = top - background, top - peaks.level
    # Peaks that are plainly there say how much louder the query is than the reference. Other sound
    # can only add to a peak, so one that is much quieter than that is evidence against the match.
    sharpness = (across[2] - np.maximum(across[0], across[4])).clip(1, 24)
    trust = sharpness * contrast.clip(1, 24) / (576 + 9000 * bin_error**2)
    gains -= _commonest(gains, trust)
    trust /= 1 + (gains / 16) ** 2
    # A filter changes the gain from band to band, and a fade from moment to moment.
    filtered = gains - _mean_of_others(gains, trust, (peaks.pitch / _BAND_STEPS).astype(np.intp))
    faded = filtered - _mean_of_others(filtered, trust, rows // _MOMENT_FRAMES)

    clues = np.empty((CLUES, len(peaks)), np.float32)
    np.multiply(np.clip(around, -48, 48), 1 / 12, out=clues[: len(_AROUND)])
    clues[_CENTRE] = contrast.clip(-48, 72) / 16
    levels, distances, others = np.split(clues[len(_AROUND) :], [5, 14])
    levels[:] = [
        background - heard.usual_background.take(columns),
        peaks.level - peaks.level.mean(),
        gains,
        filtered,
        faded,
    ]
    np.multiply(levels.clip(-64, 64), 1 / 16, out=levels)
    distances[:] = [
        (heard.crest.take(at) - top) / 4,
        (heard.summit.take(at) - top) / 4,
        gains / 4,
        faded / 4,
        bin_error * 3,
        lag,
        heard.usual_prominence.take(columns) / 16,
        # Peaks at one pitch or at one moment are not separate evidence.
        _count_near(columns) / 4,
        _count_near(rows) / 4,
    ]
    np.log(abs(distances) + 0.2, out=distances)
    others[:-1] = [
        heard.lasting.take(at) / 96,
        heard.prominence.take(at) / 64,
        time - rows,
        bins - columns,
        peaks.pitch * (2 / PITCH_STEPS) - 1,
        # Near the level of silence, what is missing may only have been too quiet.
        np.minimum(background, 32) / 16 - 2,
        is_extra,
    ]
    others[-1] = line.is_changed
    is_visible = (contrast >= _VISIBLE_CONTRAST) & (abs(bin_error) < 0.5) & (abs(gains) < 24)
    is_steady = (abs(around[_OWN_BIN]) <= 1).all(axis=0) & (contrast >= _VISIBLE_CONTRAST)
    return Overlay(peaks, time + heard.start, clues, is_visible & ~is_steady, is_steady)


def _vertex(before: Reals, after: Reals) -> Reals:
    """Return where a parabola peaks, given its neighbours' heights above its middle."""
    vertex: Reals = (after - before) / np.maximum(-2 * (before + after), 0.5)
    return vertex.clip(-1.5, 1.5)


def _commonest(gains: Reals, weights: Reals) -> float:
    least = float(gains.min())
    tally = np.convolve(np.bincount((gains - least).astype(np.intp), weights), _GAIN_KERNEL)
    return least + int(tally.argmax()) - len(_GAIN_KERNEL) // 2


def _mean_of_others(values: Reals, weights: Reals, groups: Ints) -> Reals:
    """Return for each value the mean of the others in its group and the groups beside it."""

    def of_others(parts: Reals) -> Reals:
        sums = np.correlate(np.bincount(groups, parts, len(_NEAR_KERNEL)), _NEAR_KERNEL, "same")
        others: Reals = sums.take(groups) - parts
        return others

    return of_others(values * weights) / (of_others(weights) + 0.2)


def _count_near(values: Ints) -> Ints:
    counts: Ints = np.correlate(np.bincount(values, minlength=3), (1, 1, 1), "same").take(values)
    return counts
