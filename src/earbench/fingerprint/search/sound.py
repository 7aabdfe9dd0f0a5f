"""Verifying a candidate by the query's spectrogram, which shows music under other sound too."""

import math

import numpy as np
from numpy.typing import NDArray

from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import Peaks
from earbench.fingerprint.analysis.spectrogram import Spectrogram
from earbench.fingerprint.arrays import Reals
from earbench.fingerprint.search.align import (
    FEWEST_HITS,
    LAG_FRAMES,
    TOLERANCE,
    USUAL_FRAMES,
    Excerpt,
)
from earbench.fingerprint.search.clues import overlay
from earbench.fingerprint.search.evidence import weigh
from earbench.fingerprint.search.hits import Hits, Line, best_run

# No tone was seen to gather more evidence than this in the usual excerpt.
_MOST_EVIDENCE_OF_TONES = 40
# The partials of two tones may beat alike, which adds less than this for each peak.
_MOST_EVIDENCE_OF_BEATS = 0.2
_PLAIN_EVIDENCE = 2
# Peaks that the query lacks keep a fit near the line that found them, when few others are left.
_UNMEASURED_WEIGHT = 0.05
_EDGE_PEAKS = 40
_SHARED_BY_CHANCE = 0.15


class SoundExcerpt(Excerpt):
    """Some seconds of a query whose spectrogram is known, as well as its peaks."""

    def __init__(self, peaks: Peaks, start: float, end: float, spectrogram: Spectrogram) -> None:
        super().__init__(peaks, start, end)
        self.spectrogram = spectrogram

    def find_hits(
        self,
        reference: Fingerprint,
        line: Line,
        least: float,
        start: float = -math.inf,
        end: float = math.inf,
    ) -> Hits | None:
        """Find the stretch in which the query holds a reference, if it has the `least` evidence."""
        laid = overlay(self.spectrogram, reference, line)
        if laid is None:
            return None
        first, last = laid.time.searchsorted([start, end]).tolist()
        if last - first < FEWEST_HITS:
            return None
        evidence = np.where(laid.is_steady, 0, weigh(laid.clues))[first:last]
        run = best_run(evidence)
        if run.stop - run.start < FEWEST_HITS or evidence[run].sum() < least:
            return None
        peaks, expected = laid.peaks[first:last][run], laid.time[first:last][run]
        tolerance = TOLERANCE.take(peaks.pitch.astype(np.intp))
        table = np.zeros((7, len(peaks)))
        table[0], table[1], table[2] = expected, peaks.time, line.shift
        table[3], table[4], table[6] = tolerance**-2, evidence[run], _UNMEASURED_WEIGHT
        table[5] = laid.is_visible[first:last][run]
        # Where the query has a peak of its own, that says more exactly where the line runs.
        theirs, ours, _ = self._at_same_pitch(peaks.pitch + line.shift, tolerance)
        close = np.flatnonzero(abs(self._time[ours] - expected[theirs]) < LAG_FRAMES)
        theirs, ours = theirs[close], ours[close]
        table[0, theirs], table[5:, theirs] = self._time[ours], 1
        table[2, theirs] = self._pitch[ours] - peaks.pitch[theirs]
        return _without_overhangs(table)

    def could_be_tones(self, reference: Fingerprint, hits: Hits) -> bool:
        """Say whether two steady tones would agree as well. That is only ever a faint match."""
        if hits.evidence > _MOST_EVIDENCE_OF_TONES * (self.end - self.start) / USUAL_FRAMES + 10:
            return False
        if hits.evidence < _MOST_EVIDENCE_OF_BEATS * len(hits) and self.spectrogram.is_steady():
            return True
        plain = self.match_peaks(reference, hits.line(), _PLAIN_EVIDENCE, hits.start, hits.end)
        return plain is not None and super().could_be_tones(reference, plain)


def _without_overhangs(table: Reals) -> Hits | None:
    """Trim a run's ends, and share their evidence out among the rest."""
    is_shared = table[5] > 0
    first, end = _overhang(is_shared[::-1]), len(is_shared) - _overhang(is_shared)
    if is_shared[first:end].sum() < FEWEST_HITS:
        return None
    table[4, first:end] += (table[4].sum() - table[4, first:end].sum()) / (end - first)
    return Hits(table[:, first:end])


def _overhang(is_shared: NDArray[np.bool_]) -> int:
    """Count the peaks at the end of a run that are shared no more often than by chance.

    Each peak is weighed with its neighbours, so a run outlasts a plain match by up to a second.
    """
    edge = min(_EDGE_PEAKS, len(is_shared) // 3)
    inner = is_shared[: len(is_shared) - edge][-2 * _EDGE_PEAKS :]
    share = max((inner.sum() + 1) / (len(inner) + 2), _SHARED_BY_CHANCE)
    for_chance = np.where(
        is_shared[::-1][:edge],
        math.log(_SHARED_BY_CHANCE / share),
        math.log((1 - _SHARED_BY_CHANCE) / (1 - share)),
    )
    return int(np.append(0, for_chance.cumsum()).argmax())
