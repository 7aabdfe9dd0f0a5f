"""Telling by waveforms, of which a fingerprint knows nothing, if two sounds share a recording.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

import numpy as np

RATE = 8000
PIECE_S = 1.0
SLACK_S = 0.1
# `fingerprint_long.py` prints what unrelated music reaches.
SHARED_SOUND_Z = 10


def likeness(ours: np.ndarray, theirs: np.ndarray, place_s: float, speed: float = 1) -> float:
    """Return the standard deviations by which whitened waveforms correlate, in the median second.

    `ours` begins at `place_s` in `theirs`, and each second of it is `speed` of theirs. Seconds are
    compared one by one, so that the same samples played at another tempo are recognised too.
    """
    size, slack = min(len(ours), round(PIECE_S * RATE)), round(SLACK_S * RATE)
    # Two abrupt edges would correlate, whatever lay between them.
    taper = np.hanning(size)
    heights = []
    for first in range(0, len(ours) - size + 1, size // 2):
        at = round(place_s * RATE + (first + size / 2) * speed - size / 2)
        if 0 <= at <= len(theirs) - size:
            one, other = (
                np.fft.rfft(piece[:size] * taper, 2 * size) for piece in (ours[first:], theirs[at:])
            )
            cross = one * other.conj()
            lags = np.roll(np.fft.irfft(cross / (abs(cross) + 1e-20)), slack)
            heights.append(abs(lags[: 2 * slack]).max() / (lags.std() + 1e-20))
    return float(np.median(heights)) if heights else 0.0
