"""Matching detections with true events, by the rule of each mode.

Overlap mode accepts any overlap, and PSDS asks that a share of each event be covered. Event, onset
and clip mode, and overlap mode with an IoU, pair events one to one. Each true event is given the
detection that finds it at the highest threshold, so one matching serves every threshold.
"""

from dataclasses import dataclass

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import UNPAIRED
from earbench.scoring.matching.one_to_one import list_candidates, pair_by_score
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side
from earbench.scoring.spans import (
    SLACK_S,
    Overlaps,
    Spans,
    keys,
    packed,
    place_in_run,
    run_starts,
    unpacked,
)


@dataclass(frozen=True, eq=False)
class Matching:
    """Which detections are right, and which one found each true event."""

    # The true events that count; see `accepts_any_label`.
    truth: Side
    # Per true event. It is found at every threshold up to its partner's score.
    partner: Indices
    # Per detection.
    right: Mask

    @property
    def hit(self) -> Mask:
        """Whether each true event was found."""
        return self.partner >= 0


def is_one_to_one(scoring: Scoring) -> bool:
    """Whether a detection can find only one true event, and a true event excuse only one."""
    return scoring.mode in ("event", "onset", "clip") or scoring.iou is not None


def accepts_any_label(scoring: Scoring) -> bool:
    """Whether a true event with several labels counts once, and is found by any of them.

    Where events compete for detections, or are cut into segments, each label is an event.
    """
    return scoring.mode == "overlap" and scoring.iou is None


def match_events(truth: Side, found: Side, scoring: Scoring) -> Matching:
    """Judge detections against the true events of their own group."""
    matching = _match_each_label(truth, found, scoring)
    if not accepts_any_label(scoring) or run_starts(truth.source).all():
        return matching
    # The label that is found best stands for its event, which so is found at the most thresholds.
    score = np.append(found.score, -np.inf)[matching.partner]
    order = np.lexsort((-score, truth.source))
    best = order[run_starts(truth.source[order])]
    return Matching(truth.select(best), matching.partner[best], matching.right)


def _match_each_label(truth: Side, found: Side, scoring: Scoring) -> Matching:
    if not (len(truth) and len(found)):
        return Matching(truth, np.full(len(truth), UNPAIRED), np.zeros(len(found), dtype=bool))
    if scoring.mode == "psds":
        return _match_by_coverage(truth, found, scoring.option("dtc"), scoring.option("gtc"))
    if not is_one_to_one(scoring):
        return match_by_overlap(truth, found, scoring)
    if scoring.mode == "clip":
        partner = _pair_in_turn(truth, found)
    else:
        partner = pair_by_score(list_candidates(truth, found, scoring), found.score)
    right = np.zeros(len(found), dtype=bool)
    right[partner[partner >= 0]] = True
    return Matching(truth, partner, right)


def match_by_overlap(truth: Side, found: Side, scoring: Scoring) -> Matching:
    """Match each true event with the best detection that it overlaps; of equals, the first."""
    overlaps = find_overlaps(truth, found, scoring)
    best_first = (-found.score).argsort(kind="stable")
    merit = np.empty(len(found))
    merit[best_first] = np.arange(0, -len(found), -1)
    place = np.minimum(-overlaps.greatest(merit), len(found)).astype(np.intp)
    return Matching(truth, np.concatenate([best_first, [UNPAIRED]])[place], overlaps.overlapped())


def find_overlaps(ours: Side, theirs: Side, scoring: Scoring) -> Overlaps:
    """Find the events that overlap. An event holds its start but not its end."""

    def spans(side: Side) -> Spans:
        if scoring.mode == "segment":
            side = in_segments(side, scoring)
            if scoring.min_overlap:
                return Spans(side.group, side.start, side.end - 1)
        if scoring.min_overlap and scoring.min_overlap > SLACK_S:
            return Spans(side.group, side.start, side.end - (scoring.min_overlap - SLACK_S))
        return Spans(side.group, side.start, np.nextafter(side.end, side.start))

    return Overlaps(spans(ours), spans(theirs))


def in_segments(side: Side, scoring: Scoring) -> Side:
    """Turn times into segment numbers, by sed_eval's division: 1.2 s is in segment 11 at 0.1 s.

    With `min_overlap`, an event marks the segments that end at least so long after its start and
    start at least so long before its end, as in BirdNET-Analyzer. A shorter event can mark one too.
    """
    size = scoring.option("resolution")
    if not scoring.min_overlap:
        return side.at(np.floor(side.start / size), np.ceil(side.end / size))
    margin = max(scoring.min_overlap - SLACK_S, SLACK_S)
    first = np.ceil((side.start + margin) / size) - 1
    return side.at(first, np.maximum(first, np.floor((side.end - margin) / size) + 1))


def covered_share(ours: Side, our: Indices, theirs: Side, their: Indices) -> Floats:
    """Return, for pairs that overlap, what share of our event theirs covers."""
    start, end = ours.start[our], ours.end[our]
    shared = np.minimum(end, theirs.end[their]) - np.maximum(start, theirs.start[their])
    return np.asarray(shared / (end - start))


def is_covered(found: Side, truth: Side, dtc: float) -> Mask:
    """Return whether true events cover at least the share `dtc` of each detection."""
    covered, touched = np.zeros(len(found)), np.zeros(len(found), dtype=bool)
    for detection, true in find_overlaps(found, truth, Scoring()).pairs():
        np.add.at(covered, detection, covered_share(found, detection, truth, true))
        touched[detection] = True
    return touched & (covered >= dtc)


def _match_by_coverage(truth: Side, found: Side, dtc: float, gtc: float) -> Matching:
    """Apply the two criteria of Bilen and others (2020), for detections and then for the truth."""
    right = is_covered(found, truth, dtc)
    best_first = right.nonzero()[0]
    best_first = best_first[(-found.score[best_first]).argsort(kind="stable")]
    partner = np.full(len(truth), UNPAIRED)
    for true, place in find_overlaps(truth, found.select(best_first), Scoring()).pairs():
        true, place = unpacked(np.sort(packed(true, place)))
        detection = best_first[place]
        so_far = _running_sums(covered_share(truth, true, found, detection), place_in_run(true))
        enough = (so_far >= gtc).nonzero()[0]
        enough = enough[run_starts(true[enough])]
        partner[true[enough]] = detection[enough]
    return Matching(truth, partner, right)


def _running_sums(values: Floats, place: Indices) -> Floats:
    """Sum within each run. One sum over all runs would blur a share of exactly one half."""
    for power in range(int(place.max(initial=0)).bit_length()):
        step = 1 << power
        values[step:] += values[:-step] * (place[step:] >= step)
    return values


def _pair_in_turn(truth: Side, found: Side) -> Indices:
    """Pair a group's first true event with its best detection, its second with the next..."""
    true_order = truth.group.argsort(kind="stable")
    found_order = np.lexsort((-found.score, found.group))
    turns = [
        keys(group, place_in_run(group).astype(float))
        for group in (truth.group[true_order], found.group[found_order])
    ]
    _, true, detection = np.intersect1d(turns[0], turns[1], assume_unique=True, return_indices=True)
    partner = np.full(len(truth), UNPAIRED)
    partner[true_order[true]] = found_order[detection]
    return partner
