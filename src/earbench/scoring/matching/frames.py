"""Counting frame scores at every threshold at once.

Each event of the tree (`frame_events`) is judged once. What it adds to the counts holds from the
threshold at which it appears until the one at which it gives way to a longer event.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.core.pairing import UNPAIRED, expand_windows
from earbench.scoring.matching import modes
from earbench.scoring.matching.frame_events import NO_PARENT, EventTree
from earbench.scoring.matching.one_to_one import list_candidates
from earbench.scoring.metrics.counting import count_events
from earbench.scoring.metrics.threshold_counts import (
    Kind,
    ThresholdCounts,
    entries,
    sum_by,
)
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side
from earbench.scoring.spans import keys, packed, run_starts, unpacked

_FRAMES_PER_BATCH = 40_000


def sweep_frames(data: Prepared) -> ThresholdCounts | None:
    """Count exactly at every threshold; None if events must be formed anew at each."""
    scoring = data.scoring
    if scoring.merge_gap or (modes.is_one_to_one(scoring) and len(data.unjudged)):
        return None
    if scoring.mode == "segment":
        # A segment that an event marks stays marked when the event grows.
        tree = EventTree.of(data.detections)
        return None if tree is None else count_events(data, data.cut(tree.events))
    # Where its label is never true in its recording, an event is one false alarm at any length.
    length_matters = scoring.mode != "psds" or scoring.alpha_ct or data.is_judged_in_part
    parts = []
    for truth, frames in _in_batches(data):
        tree = EventTree.of(frames, None if length_matters else truth.group)
        if tree is None:
            return None
        parts.append(_count_tree(data, truth, tree))
    counts = ThresholdCounts.join(parts)
    # Each curve and tally sorts the levels, which is quick once they are in order.
    return counts.select((-counts.level).argsort())


def _in_batches(data: Prepared) -> Iterator[tuple[Side, Side]]:
    """Yield the truth and the frames of a few whole recordings at a time.

    Small arrays stay in the processor's cache, which makes the work about twice as fast.
    """
    sides = data.truth, data.detections
    orders = [side.recording.argsort(kind="stable") for side in sides]
    sizes = [np.bincount(side.recording, minlength=len(data.names)) for side in sides]
    true_edges, frame_edges = (np.append(0, size.cumsum()) for size in sizes)
    # Each batch is cut against the whole truth, so it is not made smaller than that.
    batch = frame_edges[:-1] // max(_FRAMES_PER_BATCH, len(data.truth))
    for first, stop in pairwise([*np.flatnonzero(run_starts(batch)), len(batch)]):
        yield (
            data.truth.select(orders[0][true_edges[first] : true_edges[stop]]),
            data.detections.select(orders[1][frame_edges[first] : frame_edges[stop]]),
        )


def _count_tree(data: Prepared, truth: Side, tree: EventTree) -> ThresholdCounts:
    scoring = data.scoring
    # An event's number stands in for its score, so that every piece of an event, and every entry
    # about one, says which event it came from.
    found = data.cut(replace(tree.events, score=np.arange(len(tree.parent), dtype=float)))
    if modes.is_one_to_one(scoring):
        hits = _paired_hits(truth, found, tree, scoring)
        detections = entries(Kind.DETECTION, found.recording, found.label, found.score)
        all_found = _while_present(detections, tree)
        false = replace(all_found, kind=np.full(len(all_found.kind), Kind.FALSE))
        not_false = replace(hits, kind=np.full(len(hits.kind), Kind.FALSE), amount=-hits.amount)
        true = entries(Kind.TRUTH, truth.recording, truth.label, np.inf)
        return ThresholdCounts.join([true, hits, all_found, false, not_false])
    if scoring.mode == "psds":
        dtc, gtc = scoring.option("dtc"), scoring.option("gtc")
        may_be_right = np.isin(found.group, truth.group)
        right = np.zeros(len(found), dtype=bool)
        right[may_be_right] = modes.is_covered(found.select(may_be_right), truth, dtc)
        hits = _covered_enough(truth, found.select(right), tree, gtc)
        no_hits = modes.Matching(truth, np.full(len(truth), UNPAIRED), right)
        counts = count_events(data, found, no_hits)
    else:
        # A true event that is overlapped stays so when the detection grows.
        with_scores = replace(found, score=_lifetimes(found.score, tree)[0])
        counts = count_events(data, found, modes.match_events(truth, with_scores, scoring))
        hits = counts.select(counts.kind == Kind.HIT)
        hits = replace(hits, level=_lifetimes(hits.level, tree)[0])
    detected = _while_present(counts.select(counts.kind > Kind.HIT), tree)
    return ThresholdCounts.join([counts.select(counts.kind == Kind.TRUTH), hits, detected])


def _while_present(counts: ThresholdCounts, tree: EventTree) -> ThresholdCounts:
    """Take each entry, whose level is an event's number, back where that event's parent appears.

    An event that only grows adds what it takes back, so most entries cancel.
    """
    event = counts.level.astype(np.intp)
    has_parent = tree.parent[event] != NO_PARENT
    count = len(tree.parent)
    cells = counts.kind * count + event
    of_parents = (counts.kind * count + tree.parent[event])[has_parent]
    amounts = np.append(counts.amount, -counts.amount[has_parent])
    cells, amount = sum_by(np.append(cells, of_parents), amounts)
    kind, event = np.divmod(cells, count)
    events = tree.events
    return entries(kind, events.recording[event], events.label[event], events.score[event], amount)


def _covered_enough(truth: Side, right: Side, tree: EventTree, gtc: float) -> ThresholdCounts:
    """Follow the share of each true event that right detections cover, as the threshold falls."""
    parts = [entries(Kind.HIT, truth.recording[:0], truth.label[:0], 0)]
    for true, detection in modes.find_overlaps(truth, right, Scoring()).pairs():
        share = modes.covered_share(truth, true, right, detection)
        appears, vanishes = _lifetimes(right.score[detection], tree)
        changes = keys(np.tile(true, 2), -np.append(appears, vanishes))
        steps, position = np.unique(changes, return_inverse=True)
        # Every share is taken back in the end, so the sums start from zero for each true event.
        covered = np.bincount(position, np.append(share, -share)).cumsum()
        present = np.bincount(position, np.repeat([1, -1], len(share))).cumsum()
        hits = ((covered >= gtc) & (present > 0)).astype(float)
        parts.append(_changes_of_hits(truth, steps.real.astype(np.intp), -steps.imag, hits))
    return ThresholdCounts.join(parts)


def _paired_hits(truth: Side, found: Side, tree: EventTree, scoring: Scoring) -> ThresholdCounts:
    """Pair events one to one at every threshold.

    True events that compete for detections form a cluster. It is copied once for each threshold at
    which its detections change, and all the copies are matched in one call.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

    nothing = entries(Kind.HIT, truth.recording[:0], truth.label[:0], 0)
    if not (len(truth) and len(found)):
        return nothing
    candidates = list_candidates(truth, found, scoring)
    true = candidates.targets.astype(np.intp)
    detection = np.arange(len(found)).repeat(np.diff(candidates.offsets))
    if not len(true):
        return nothing
    size = len(truth) + len(found)
    graph = csr_array((np.ones(len(true)), (true, detection + len(truth))), shape=(size, size))
    component = connected_components(graph, directed=False)[1][: len(truth)]
    # A cluster is known by its first true event.
    _, first, place = np.unique(component, return_index=True, return_inverse=True)
    cluster = first[place][true]

    appears, vanishes = _lifetimes(found.score[detection], tree)
    steps = np.unique(keys(np.tile(cluster, 2), -np.append(appears, vanishes)))
    pair, step = expand_windows(
        steps.searchsorted(keys(cluster, -appears)), steps.searchsorted(keys(cluster, -vanishes))
    )
    true_copies, row = np.unique(packed(step, true[pair]), return_inverse=True)
    column = np.unique(packed(step, detection[pair]), return_inverse=True)[1]
    copies = csr_array((np.ones(len(pair)), (row.astype(np.int32), column.astype(np.int32))))
    is_matched = maximum_bipartite_matching(copies, perm_type="column") >= 0
    hits = np.bincount(unpacked(true_copies)[0], is_matched, len(steps)).astype(float)
    return _changes_of_hits(truth, steps.real.astype(np.intp), -steps.imag, hits)


def _lifetimes(number: Floats, tree: EventTree) -> tuple[Floats, Floats]:
    event = number.astype(np.intp)
    return tree.events.score[event], tree.vanishes_at[event]


def _changes_of_hits(truth: Side, true: Indices, level: Floats, hits: Floats) -> ThresholdCounts:
    """Turn the hits at each falling level of each true event into changes."""
    change = np.where(run_starts(true), hits, np.diff(hits, prepend=0))
    kept = (change != 0) & (level > -np.inf)
    true = true[kept]
    return entries(Kind.HIT, truth.recording[true], truth.label[true], level[kept], change[kept])
