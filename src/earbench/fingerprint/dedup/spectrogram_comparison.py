"""The last check of two files whose fingerprints say that they are the same.

Fingerprints keep only the peaks of a sound, up to 3.6 kHz. They hardly hear a steady tone, a glide
or a high call. So the files' own coarse spectrograms are compared too, in search of a lasting,
loud sound that only one of them has. Differences of level and of equalisation are taken out first.
"""

import math
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.audio import open_audio
from earbench.fingerprint.search.occurrences import Match

# The power in each step of time (rows) and each semitone (columns).
Spectrogram = NDArray[np.float32]

_STEPS_PER_S = 4
_LOWEST_HZ, _SEMITONES = 100, 120
# A sound is looked for this far away, since a tape's speed wanders.
_STEPS_APART, _SEMITONES_APART = 2, 1
# These are ratios of power. A sound is missing if it is 20 dB weaker in the other file. A step is
# loud if it is within 20 dB of the track's usual power, and nothing 70 dB under that is heard.
_MISSING, _LOUD, _FLOOR = 1e-2, 1e-2, 1e-7
_LEAST_SHARE_MISSING = 1 / 3
# The files differ if so many steps within one stretch do.
_LEAST_STEPS, _STRETCH_STEPS = 6, 12


def read_spectrogram(path: str) -> Spectrogram:
    """Decode a file in blocks. Row 0 is centred on its first sample."""
    from scipy.fft import rfft

    with open_audio(path, raw=True) as stream:
        hop = max(stream.sample_rate // _STEPS_PER_S, 1)
        window = np.sin(np.linspace(0, np.pi, 2 * hop, dtype=np.float32)) / hop
        edges_hz = _LOWEST_HZ * np.exp2(np.arange(_SEMITONES + 1) / 12)
        edges = np.minimum(np.rint(edges_hz * 2 / _STEPS_PER_S).astype(np.intp), hop)
        # The rate is changed, if need be, so that a step is a whole number of samples.
        blocks = stream.blocks(sample_rate=hop * _STEPS_PER_S)
        waiting, rows = np.zeros(hop, np.float32), []
        for block in chain(blocks, [np.zeros(2 * hop, np.float32)]):
            waiting = np.concatenate([waiting, block])
            if len(waiting) >= 2 * hop:
                frames = sliding_window_view(waiting, 2 * hop)[::hop]
                power = np.abs(rfft(frames * window)) ** 2
                # The last bin stands for the semitones that the rate is too low for.
                power[:, -1] = 0
                rows.append(np.add.reduceat(power, edges, axis=1)[:, :-1])
                waiting = waiting[len(frames) * hop :]
    return np.concatenate(rows)


def spectrograms_agree(
    ours: Spectrogram, theirs: Spectrogram, match: Match, peak_times_s: NDArray[np.floating]
) -> bool:
    """Judge a match of `theirs`, the reference, in `ours`. They agree at the times of our peaks."""
    speed = (match.reference_end - match.reference_start) / (match.end - match.start)
    their_start = (match.start - match.reference_start / speed) * _STEPS_PER_S
    first = min(0, math.floor(their_start))
    steps = np.arange(first, max(len(ours), math.ceil(their_start + len(theirs) / speed)))
    ours = _rows(ours, steps)
    theirs = _rows(theirs, np.rint((steps - their_start) * speed).astype(np.intp))
    theirs = _transposed(theirs, round(match.pitch_cents / 100))
    at_peaks = np.minimum(np.rint(peak_times_s * _STEPS_PER_S).astype(np.intp), steps[-1]) - first
    ours, theirs = (x / np.median(x[at_peaks].sum(axis=1)) + _FLOOR for x in (ours, theirs))
    gain = np.median(ours[at_peaks] / theirs[at_peaks], axis=0)
    return not (_lacks(theirs * gain, ours) or _lacks(ours / gain, theirs))


def _rows(spectrogram: Spectrogram, steps: NDArray[np.intp]) -> Spectrogram:
    """Select rows, with silence before and after the file."""
    padded = np.pad(spectrogram, ((1, 1), (0, 0)))
    return padded[np.clip(steps + 1, 0, len(padded) - 1)]


def _transposed(spectrogram: Spectrogram, semitones: int) -> Spectrogram:
    padded = np.pad(spectrogram, ((0, 0), (abs(semitones), abs(semitones))))
    return padded[:, abs(semitones) - semitones :][:, :_SEMITONES]


def _lacks(copy: Spectrogram, original: Spectrogram) -> bool:
    """Whether a lasting, loud sound of `original` is not in `copy`."""
    from scipy.ndimage import maximum_filter

    nearby = maximum_filter(copy, (2 * _STEPS_APART + 1, 2 * _SEMITONES_APART + 1))
    missing = np.where(nearby < _MISSING * original, original, 0).sum(axis=1)
    total = original.sum(axis=1)
    differs = (total > _LOUD) & (missing > _LEAST_SHARE_MISSING * total)
    return bool(np.convolve(differs, np.ones(_STRETCH_STEPS)).max() >= _LEAST_STEPS)
