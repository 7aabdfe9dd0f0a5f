"""One recording's events, each marked as found or missed, and as right or wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from earbench.events import ALL_LABELS, Events, Indices, Mask, Objects, labels_of
from earbench.scoring.corpus import Corpus, Recording
from earbench.scoring.labels import COLLAPSED, UNLABELLED, number_labels
from earbench.scoring.links import link
from earbench.scoring.options import Scoring
from earbench.scoring.trial import Side, Trial, merge


@dataclass(frozen=True, eq=False)
class Marks:
    """The events as they were judged: relabelled, sifted, merged and cut to the annotated range.

    Where labels are collapsed each event keeps its own, unless different ones were merged.
    """

    truth: Events
    found: Events
    # Per detection.
    right: Mask
    # Per true event: the position of a detection that found it, or -1.
    partner: Indices

    @property
    def hit(self) -> Mask:
        """Whether each true event was found."""
        return self.partner >= 0

    def to_json(self) -> dict[str, Any]:
        """Return the marks as JSON data."""
        return {
            "truth": self.truth.to_json(),
            "found": self.found.to_json(),
            "hit": self.hit.tolist(),
            "right": self.right.tolist(),
            "partner": self.partner.tolist(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls(
            Events.from_json(data["truth"]),
            Events.from_json(data["found"]),
            np.asarray(data["right"], dtype=bool),
            np.asarray(data["partner"], dtype=np.intp),
        )


def mark_recording(recording: Recording, scoring: Scoring) -> Marks:
    """Judge each event. In segment mode, events that share a segment count as overlapping."""
    corpus = Corpus.of([recording])
    trial = Trial(corpus, scoring)
    found = trial.answers(trial.sift(trial.passing))
    links = link(trial.truth, found, scoring)
    if scoring.collapse:
        true_gap, true_parts = None, links.truth
        if scoring.merge_overlaps:
            true_gap = 0
            unmerged = replace(scoring, merge_overlaps=None, annotated=None)
            true_parts = Trial(replace(corpus, annotated=None), unmerged).truth
        passing = trial.detections.select(trial.passing)
        names = (
            _own_labels(links.truth, true_parts, true_gap, recording.truth, scoring),
            _own_labels(found, passing, trial.merge_gap, recording.found, scoring),
        )
    else:
        labels = np.array(trial.labels, dtype=object)
        names = (labels[links.truth.label], labels[found.label])
    return Marks(
        _as_events(links.truth, recording.truth, names[0]),
        _as_events(found, recording.found, names[1]),
        links.right,
        links.partner,
    )


def _own_labels(
    judged: Side, parts: Side, gap: float | None, given: Events, scoring: Scoring
) -> Objects:
    """Name collapsed events, which are `parts` merged at `gap`, by their mapped labels."""
    lists = given.extra.get(ALL_LABELS, np.full(len(given), None))
    own = [
        next(
            filter(
                scoring.keeps,
                map(scoring.rename, labels_of(lists[at], given.label[at]) or [UNLABELLED]),
            )
        )
        for at in parts.source.tolist()
    ]
    names = np.full(len(given), COLLAPSED, dtype=object)
    names[parts.source] = own
    if gap is not None:
        # Merging keeps the least low and the greatest high, so they tell if labels differed.
        number = number_labels(own)[1]
        codes = np.array([number[name] for name in own], dtype=float)
        merged = merge(replace(parts, low=codes, high=codes), gap)
        names[merged.source[merged.low < merged.high]] = COLLAPSED
    return names[judged.source]


def _as_events(side: Side, given: Events, labels: Objects) -> Events:
    timeless = np.isnan(np.fmin(given.start, given.end))[side.source] | np.isinf(side.end)
    return Events(
        start=np.where(timeless, np.nan, side.start),
        end=np.where(timeless, np.nan, side.end),
        low=side.low,
        high=side.high,
        label=np.where(labels == UNLABELLED, np.array(None), labels),
        score=np.where(np.isinf(side.score), np.nan, side.score),
        file=given.file[side.source],
        extra={name: column[side.source] for name, column in given.extra.items()},
    )
