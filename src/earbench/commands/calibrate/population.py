"""The scores of all of a label's detections, of which the verdicts are a sample.

Precision depends on how many detections there are at each score, and a sample that is spread over
the scores has far too many high ones. So `review` writes beside each verdict how many detections
score below it, the same and above it. These ranks give back the whole distribution, however the
sample was drawn and however much of it was heard.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.core.events import Floats
from earbench.scoring.metrics.thresholds import pick_evenly, short_threshold

RANK_COLUMNS = ("detections_below", "detections_tied", "detections_above")
# `review` draws equally from this many bands of scores, which are equally wide.
SCORE_BANDS = 10
_STEPS = 150
_POINTS_IN_GAPS = 2000


def ranks_among(rising: Floats, scores: Floats) -> Floats:
    """Return a row for each score: how many of the `rising` ones are below, tied and above."""
    below, up_to = (np.searchsorted(rising, scores, side) for side in ("left", "right"))
    return np.column_stack([below, up_to - below, len(rising) - up_to]).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Population:
    """How many detections have each score. The scores are distinct and rising."""

    scores: Floats
    counts: Floats
    # If not, these are only the scores of the sample, which is taken to be a random one.
    is_known: bool = True

    @classmethod
    def of_scores(cls, scores: Floats, *, is_known: bool = True) -> Self:
        """Count some detections."""
        return cls._joined([(scores, np.ones(len(scores)))], is_known)

    @classmethod
    def of_ranks(cls, scores: Floats, ranks: Floats) -> Self:
        """Undo `ranks_among`. Ranks with other totals are of other tables, which add up."""
        totals = ranks.sum(axis=1)
        tables = (totals == total for total in np.unique(totals))
        return cls._joined([_filled_in(scores[own], ranks[own]) for own in tables], True)

    @classmethod
    def _joined(cls, parts: Sequence[tuple[Floats, Floats]], is_known: bool) -> Self:
        scores, counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, position = np.unique(scores[counts > 0], return_inverse=True)
        return cls(distinct, np.bincount(position, counts[counts > 0]).astype(float), is_known)

    @property
    def total(self) -> float:
        """The number of detections."""
        return float(self.counts.sum())

    def count_below(self, scores: Floats) -> Floats:
        """Return how many detections score less than each of these."""
        return np.append(0, np.cumsum(self.counts))[np.searchsorted(self.scores, scores)]

    def bins(self, least: float) -> tuple[Floats, Floats, Floats]:
        """Divide the scores from `least` on at thresholds that are short to write.

        Return the thresholds, and the mean score and the count from each to the next.
        """
        first = min(int(np.searchsorted(self.scores, least)), len(self.scores) - 1)
        scores, counts = self.scores[first:], self.counts[first:]
        even = np.searchsorted(scores, np.linspace(scores[0], scores[-1], _STEPS))
        levels = np.union1d(scores[even.clip(max=len(scores) - 1)], pick_evenly(scores, _STEPS))
        bounded = np.append(self.scores[:first][-1:], levels)
        edges = np.array([short_threshold(level, bounded) for level in levels])
        position = np.searchsorted(edges, scores, "right") - 1
        sizes, sums = (np.bincount(position, x, len(edges)) for x in (counts, counts * scores))
        is_filled = sizes > 0
        return edges[is_filled], sums[is_filled] / sizes[is_filled], sizes[is_filled].astype(float)


def _filled_in(scores: Floats, ranks: Floats) -> tuple[Floats, Floats]:
    """Spread the detections that lie between two heard scores evenly between them."""
    heard, first = np.unique(scores, return_index=True)
    below, tied, above = ranks[first].T
    between = np.maximum(below[1:] - below[:-1] - tied[:-1], 0)
    steps = max(1, _POINTS_IN_GAPS // len(heard))
    inner = heard[:-1, None] + np.diff(heard)[:, None] * (np.arange(steps) + 0.5) / steps
    # Of those beyond the heard scores, nothing is known but their number.
    lowest = np.nextafter(heard[:1], -np.inf)
    return (
        np.concatenate([heard, inner.ravel(), lowest, heard[-1:]]),
        np.concatenate([tied, np.repeat(between / steps, steps), below[:1], above[-1:]]),
    )
