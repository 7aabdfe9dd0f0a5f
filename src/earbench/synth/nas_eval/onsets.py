"""nas-eval's detectors, with their fixed thresholds, for comparison with published numbers."""

import numpy as np

from earbench.audio import Samples
from earbench.synth.latency import spectra
from earbench.synth.latency.signals import LEAD

# Its other two detectors never ran, so they have no old values.
DETECTORS = ("combined", "amplitude", "librosa")

_FLOOR_DB = -55.0
_PIECE = 4096


def latency(output: Samples, start: int, sample_rate: int, detector: str) -> int | None:
    """Return how long after `start` the detector `amplitude`, `librosa` or `combined` fires."""
    seen = output[start - LEAD :]
    onsets = [] if detector == "librosa" else _follower_onset(seen, sample_rate)
    # A frame's onset is dated at its end, so none comes before the first sound.
    first_frame_end = (int((seen != 0).argmax()) // spectra.MEL_HOP + 1) * spectra.MEL_HOP
    if detector != "amplitude" and not (onsets and onsets[0] <= first_frame_end):
        frames = spectra.onset_frames(spectra.onset_strength(seen, sample_rate), sample_rate)
        onsets += [frame * spectra.MEL_HOP for frame in frames]
    return min(onsets) - LEAD if onsets else None


def offset(output: Samples, end: int) -> int | None:
    """Return how long after `end` the spectrum falls for the last time."""
    falls = np.diff(spectra.magnitudes(np.pad(output, 512), 1024, 64), axis=0).clip(max=0)
    curve = np.log1p((falls**2).sum(axis=1))
    if not curve.max() > 0:
        return None
    places = (np.arange(len(output)) + 0.5) * len(curve) / len(output) - 0.5
    curve = np.interp(places, np.arange(len(curve)), curve / curve.max())
    inner = curve[1:-1]
    peaks = np.flatnonzero((inner > curve[:-2]) & (inner > curve[2:]) & (inner >= 0.01)) + 1
    return int(peaks[-1]) + 1 - end if len(peaks) else None


def _follower_onset(seen: Samples, sample_rate: int) -> list[int]:
    """Find where a fast follower of the level first leads a slow one by 16 dB."""
    # The onset is nearly always early, which saves filtering the rest.
    for part in (seen[: LEAD + _PIECE], seen):
        sizes = np.abs(spectra.high_passed(part, sample_rate))
        levels = (20 * np.log10(sizes + 1e-8)).clip(_FLOOR_DB, 0)
        heard = np.flatnonzero(levels > _FLOOR_DB)
        if not len(heard):
            continue
        fast = slow = _FLOOR_DB
        for position, level in enumerate(levels[heard[0] : heard[-1] + 1].tolist(), int(heard[0])):
            fast += (level - fast) / (3 if level > fast else 383)
            slow += (level - slow) / 2205
            if fast - slow >= 16:
                return [position]
    return []
