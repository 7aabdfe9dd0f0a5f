"""Stretches of a track, each a start and an end in seconds."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from earbench.core.events import Mask
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks

Stretch = tuple[float, float]


def within(peaks: Peaks, stretches: Iterable[Stretch], margin_s: float) -> Mask:
    """Say for each peak whether it is in one of the stretches, or within a margin of one."""
    is_within = np.zeros(len(peaks), bool)
    for start, end in stretches:
        frames = np.array([start - margin_s, end + margin_s]) * FRAMES_PER_S
        first, last = peaks.time.searchsorted(frames)
        is_within[first:last] = True
    return is_within


def held_by(count: int, holdings: Iterable[tuple[int, Stretch]]) -> list[Stretch]:
    """Return where at least `count` different tracks hold a stretch, given as (track, stretch)."""
    edges = []
    for track_id, (start, end) in holdings:
        edges += [(start, 1, track_id), (end, -1, track_id)]
    holding: Counter[int] = Counter()
    stretches, since = [], None
    for time, change, track_id in sorted(edges):
        holding[track_id] += change
        is_held = len(+holding) >= count
        if is_held and since is None:
            since = time
        elif not is_held and since is not None:
            stretches.append((since, time))
            since = None
    return stretches
