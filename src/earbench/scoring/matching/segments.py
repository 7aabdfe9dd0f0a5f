"""Segment mode: time is cut into segments of one length, and each is judged for each label.

Neighbouring segments in which no event starts or ends have the same verdict. So they are handled
as one run, and the work grows with the number of events, not with the length of the recordings.
"""

from dataclasses import replace

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.errors import EarbenchError
from earbench.scoring.matching.modes import in_segments
from earbench.scoring.metrics.threshold_counts import (
    Kind,
    ThresholdCounts,
    entries,
)
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side, Stretches, merge
from earbench.scoring.spans import SLACK_S, Keys, cover_count, covering_max, keys, run_starts

_MOST_SEGMENTS = 1e15


class Segments:
    """The runs of segments of all recordings and labels, and whether each is true or found."""

    def __init__(self, data: Prepared, found: Side) -> None:
        self._size = data.scoring.option("resolution")
        self._sides = (data.truth, found)
        truth, found = segments_of(data.truth, data), segments_of(found, data)
        sides = (truth, found, segments_of(data.unjudged, data))
        edges, (true_first, true_stop, first, stop, unjudged_first, unjudged_stop) = _edges(
            [keys(side.group, time) for side in sides for time in (side.start, side.end)]
        )
        self._runs_of = ((true_first, true_stop), (first, stop))
        self._start, self._end = edges.imag[:-1], edges.imag[1:]
        runs = len(self._start)
        group = edges.real[:-1].astype(np.intp)
        self._recording, self._label = np.divmod(group, max(len(data.labels), 1))
        self._true = cover_count(true_first, true_stop, runs) > 0
        self._judged = self._true | (cover_count(unjudged_first, unjudged_stop, runs) == 0)
        self._found = (cover_count(first, stop, runs) > 0) & self._judged
        if (self._end - self._start)[self._true | self._found].sum() > _MOST_SEGMENTS:
            raise EarbenchError(
                f"The events cover over {_MOST_SEGMENTS:g} segments, too many to count exactly. "
                "Check that times are in seconds, or choose a coarser `resolution` (--resolution)."
            )
        self._score = covering_max(found.score, first, stop, runs)

    def counts(self) -> ThresholdCounts:
        """Count the segments."""
        true, found, length = self._true, self._found, self._end - self._start
        recording, label = self._recording, self._label
        parts = [entries(Kind.TRUTH, recording[true], label[true], np.inf, length[true])]
        masks = {Kind.HIT: true & found, Kind.FALSE: found & ~true, Kind.DETECTION: found}
        for kind, at in masks.items():
            parts.append(entries(kind, recording[at], label[at], self._score[at], length[at]))
        return ThresholdCounts.join(parts)

    def stretches(self) -> tuple[Stretches, Stretches, Indices, Mask]:
        """Cut the events of both sides where the verdict on their segments changes.

        Return the true stretches, the detected ones, the position of a detected stretch that meets
        each true one (or -1), and whether each detected one is right. They count their segments.
        """
        truth, true_runs, true_place = self._stretches(0, self._found)
        found, found_runs, found_place = self._stretches(1, self._true)
        return truth, found, found_place[true_runs], true_place[found_runs] >= 0

    def _stretches(self, which: int, other: Mask) -> tuple[Stretches, Indices, Indices]:
        """Return one side's stretches, the first run of each, and the stretch of each run or -1."""
        side, (first, stop) = self._sides[which], self._runs_of[which]
        # Where events share a segment, it goes to the one with the best score, or else the first.
        best_first = (-side.score).argsort(kind="stable")
        merit = -best_first.argsort().astype(float)
        winning = np.where(self._judged, covering_max(merit, first, stop, len(other)), -np.inf)
        covered = np.isfinite(winning)
        begins = (run_starts(winning) | run_starts(other)) & covered
        place = np.where(covered, begins.cumsum() - 1, -1)
        heads = np.flatnonzero(begins)
        count = np.bincount(place[covered], (self._end - self._start)[covered]).astype(float)
        owner = best_first[(-winning[heads]).astype(np.intp)]
        events = side.select(owner)
        opens = heads == first[owner]
        closes = self._start[heads] + count == self._end[stop[owner] - 1]
        start = np.where(opens, events.start, (self._start[heads] * self._size).round(9))
        end = np.where(closes, events.end, ((self._start[heads] + count) * self._size).round(9))
        stretches = Stretches(**vars(events.at(start, end)), count=count, is_part=~(opens & closes))
        return stretches, heads, place

    def substitutions(self, recordings: int) -> Floats:
        """Count, per recording, how often a segment has both a missed label and a false one."""
        edges, (missed_first, missed_stop, false_first, false_stop) = _edges(
            [
                keys(self._recording[mask], time[mask])
                for mask in (self._true & ~self._found, self._found & ~self._true)
                for time in (self._start, self._end)
            ]
        )
        length = np.diff(edges.imag)
        both = np.minimum(
            cover_count(missed_first, missed_stop, len(length)),
            cover_count(false_first, false_stop, len(length)),
        )
        return np.bincount(edges.real[:-1].astype(np.intp), both * length, recordings).astype(float)


def segments_of(side: Side, data: Prepared) -> Side:
    """Turn times into segment numbers. With `min_overlap`, the recording's end cuts its last."""
    scoring = data.scoring
    numbered = in_segments(side, scoring)
    if not scoring.min_overlap:
        return numbered
    duration = data.duration[side.recording]
    stop = np.fmin(numbered.end, np.ceil(duration / scoring.option("resolution")))
    is_late = side.start + scoring.min_overlap - SLACK_S > duration
    return numbered.at(numbered.start, np.where(is_late, numbered.start, stop))


def count_segments(data: Prepared) -> Floats:
    """Count the segments that are judged in each recording, whether or not anything is in them."""
    length = data.length
    if not data.scoring.min_overlap:
        length = np.maximum(length, data.last_time)
    every = np.arange(len(data.names))
    judged = data.throughout(every, np.zeros_like(every), length)
    judged = merge(in_segments(judged, replace(data.scoring, min_overlap=None)), 0)
    return np.bincount(judged.recording, judged.end - judged.start, len(every)).astype(float)


def _edges(parts: list[Keys]) -> tuple[Keys, list[Indices]]:
    """Return the distinct keys in order, and where those of each part stand among them."""
    joined = np.concatenate(parts)
    order = joined.argsort(kind="stable")
    joined = joined[order]
    new = run_starts(joined)
    place = np.empty(len(order), dtype=np.intp)
    place[order] = new.cumsum() - 1
    return joined[new], np.split(place, np.cumsum([len(part) for part in parts[:-1]]))
