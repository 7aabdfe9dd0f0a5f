"""The verdict on each event of one recording: found or missed, and right or wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from earbench.core.events import (
    ALL_LABELS,
    IS_FRAME,
    NO_EVENTS,
    Events,
    Indices,
    Mask,
    Objects,
    is_frame,
    labels_of,
)
from earbench.scoring.corpus import Corpus, Recording
from earbench.scoring.labels import COLLAPSED, UNLABELLED, number_labels
from earbench.scoring.matching.modes import Matching, match_events
from earbench.scoring.matching.segments import Segments
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side, Stretches, merge


@dataclass(frozen=True, eq=False)
class EventVerdicts:
    """The events as they were judged: relabelled, filtered, merged and cut to the annotated range.

    Where labels are collapsed each event keeps its own, unless different ones were merged. An event
    is cut into stretches where only a part of it is right: a detection that goes out of reach, or
    in segment mode an event whose segments have different verdicts.
    """

    truth: Events
    found: Events
    # Per detection.
    right: Mask
    # Per true event: the position of a detection that found it, or -1.
    partner: Indices
    # What each event adds to the counts: one, or its false alarms, or its segments.
    true_count: Indices
    found_count: Indices

    @property
    def hit(self) -> Mask:
        """Whether each true event was found."""
        return self.partner >= 0

    def to_json(self) -> dict[str, Any]:
        """Return the verdicts as JSON data."""
        counts = {"true_count": self.true_count, "found_count": self.found_count}
        return {
            "truth": self.truth.to_json(),
            "found": self.found.to_json(),
            "hit": self.hit.tolist(),
            "right": self.right.tolist(),
            "partner": self.partner.tolist(),
            **{name: count.tolist() for name, count in counts.items() if (count != 1).any()},
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls(
            Events.from_json(data["truth"]),
            Events.from_json(data["found"]),
            np.asarray(data["right"], dtype=bool),
            np.asarray(data["partner"], dtype=np.intp),
            np.asarray(data.get("true_count", [1] * len(data["hit"])), dtype=np.intp),
            np.asarray(data.get("found_count", [1] * len(data["right"])), dtype=np.intp),
        )


def mark_recording(recording: Recording, scoring: Scoring) -> EventVerdicts:
    """Judge each event. The verdicts add up to the counts that scoring the recording gives.

    >>> from earbench.formats import events_from_records
    >>> truth = events_from_records([(1, 2, "owl")], name="truth")
    >>> found = events_from_records([(1.2, 2, "owl"), (3, 4, "owl")], name="mine")
    >>> mark_recording(Recording("dawn", truth, found), Scoring()).right.tolist()
    [True, False]
    """
    corpus = Corpus.of([recording])
    data = Prepared(corpus, scoring)
    scoring = data.scoring
    found = data.answers(data.postprocess(data.passing))
    if scoring.mode == "segment":
        truth, found, partner, right = Segments(data, found).stretches()
        matching = Matching(truth, partner, right)
    else:
        matching = match_events(data.truth, found, scoring)
    if scoring.collapse:
        true_gap, true_parts = None, matching.truth
        if scoring.merge_overlaps:
            true_gap = 0
            unmerged = replace(scoring, merge_overlaps=None, annotated=None)
            true_parts = Prepared(replace(corpus, annotated={}), unmerged).truth
        passing = data.detections.select(data.passing)
        true_names = _own_labels(matching.truth, true_parts, true_gap, recording.truth, scoring)
        found_names = _own_labels(found, passing, data.merge_gap, recording.found, scoring)
    else:
        labels = np.array(data.labels, dtype=object)
        true_names, found_names = labels[matching.truth.label], labels[found.label]
    return EventVerdicts(
        _as_events(matching.truth, recording.truth, true_names),
        _as_events(found, recording.found, found_names),
        matching.right,
        matching.partner,
        matching.truth.counts().astype(np.intp),
        found.counts().astype(np.intp),
    )


def events_of_frames(frames: Events, scoring: Scoring) -> Events:
    """Return the events that the threshold forms from one recording's frame scores."""
    forming = Scoring(
        mode="onset",  # no event is cut or left out in this mode
        label_map=scoring.label_map,
        threshold=scoring.threshold,
        merge_gap=scoring.merge_gap,
    )
    found = mark_recording(Recording("frames", NO_EVENTS, frames), forming).found
    return found.select(found.start.argsort(kind="stable"))


def with_frames_joined(events: Events) -> Events:
    """Replace any frame scores by the events that the default threshold forms in each recording."""
    if IS_FRAME not in events.extra:
        return events
    frames, others = events.select(is_frame(events)), events.select(~is_frame(events))
    rows: dict[str | None, list[int]] = {}
    for row, file in enumerate(frames.file.tolist()):
        rows.setdefault(file, []).append(row)
    formed = [events_of_frames(frames.select(np.array(own)), Scoring()) for own in rows.values()]
    return Events.concatenate([*formed, others] if len(others) else formed)


def _own_labels(
    judged: Side, parts: Side, gap: float | None, given: Events, scoring: Scoring
) -> Objects:
    """Name collapsed events, which are `parts` merged at `gap`, by their mapped labels."""
    lists = given.extra.get(ALL_LABELS, np.full(len(given), None))
    own = []
    for at in parts.source.tolist():
        renamed = map(scoring.rename, labels_of(lists[at], given.label[at]) or [UNLABELLED])
        own.append(next(filter(scoring.keeps, renamed), UNLABELLED))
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
    if isinstance(side, Stretches):
        timeless &= ~side.is_part
    return Events(
        start=np.where(timeless, np.nan, side.start),
        end=np.where(timeless, np.nan, side.end),
        low=side.low,
        high=side.high,
        label=np.where(labels == UNLABELLED, np.array(None), labels),
        score=np.where(np.isinf(side.score), np.nan, side.score),
        file=given.file[side.source],
        extra={name: x[side.source] for name, x in given.extra.items() if name != IS_FRAME},
    )
