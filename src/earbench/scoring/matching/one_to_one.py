"""One-to-one matching of detections with true events, for the modes that judge pairs.

Detections join in order of falling score, and one that has a partner keeps one. So the matching
is as large as it can be at every threshold at once, which gives exact curves in one pass.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import UNPAIRED, expand_windows
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side
from earbench.scoring.spans import SLACK_S, batches, keys, packed, run_starts, unpacked

# From positions of true events and of detections: whether each pair fits, and how far it is off.
_Fit = Callable[[Indices, Indices], tuple[Mask, Floats]]
# Beyond this many candidates, one NumPy call is quicker than a loop.
_FEW = 48


@dataclass(frozen=True, eq=False)
class Candidates:
    """Detection `d` fits the true events `targets[offsets[d]:offsets[d + 1]]`, in file order."""

    offsets: Indices
    targets: NDArray[np.int32]
    # Each detection's closest fit, and how far off that is.
    closest: Indices
    distance: Floats
    # How many detections fit each true event.
    demand: Indices

    def split(self) -> tuple[Indices, Indices]:
        """Return the detections that have one candidate and no rival, and those that compete."""
        sizes = np.diff(self.offsets)
        some = sizes.nonzero()[0]
        settled = (sizes[some] == 1) & (self.demand[self.closest[some]] == 1)
        return some[settled], some[~settled]


def list_candidates(truth: Side, found: Side, scoring: Scoring) -> Candidates:
    """Find the true events that each detection could be paired with."""
    rule = {"event": _collars, "onset": _onsets, "overlap": _iou}[scoring.mode]
    earliest, latest, fit = rule(truth, found, scoring)
    starts = keys(truth.group, truth.start)
    order = starts.argsort(kind="stable")
    starts = starts[order]
    first = starts.searchsorted(keys(found.group, earliest))
    stop = starts.searchsorted(keys(found.group, latest), "right")
    if scoring.mode == "overlap":
        reach = np.maximum.accumulate(keys(truth.group, truth.end)[order])
        first = np.maximum(first, reach.searchsorted(keys(found.group, found.start)))
    sizes = np.maximum(stop - first, 0)
    parts = batches(sizes)

    offsets = np.zeros(len(found) + 1, dtype=np.intp)
    # Memory that is never written costs nothing, and this spares joining the batches.
    targets = np.empty(sizes.sum(), dtype=np.int32)
    closest, least = np.full(len(found), UNPAIRED), np.full(len(found), np.inf)
    demand = np.zeros(len(truth), dtype=np.intp)
    filled = 0
    for part in parts:
        detection, place = expand_windows(first[part], stop[part])
        detection += part.start
        true = order[place]
        fits, distance = fit(true, detection)
        true, detection, distance = true[fits], detection[fits], distance[fits]
        np.minimum.at(least, detection, distance)
        nearest = (distance == least[detection]).nonzero()[0]
        nearest = nearest[run_starts(detection[nearest])]
        closest[detection[nearest]] = true[nearest]
        np.add.at(demand, true, 1)
        np.add.at(offsets[1:], detection, 1)
        targets[filled : filled + len(true)] = unpacked(np.sort(packed(detection, true)))[1]
        filled += len(true)
    return Candidates(offsets.cumsum(), targets[:filled], closest, least, demand)


def pair_by_score(candidates: Candidates, score: Floats) -> Indices:
    """Return each true event's detection. Of equal scores, the closer fit goes first."""
    partner = np.full(len(candidates.demand), UNPAIRED)
    settled, contested = candidates.split()
    partner[candidates.closest[settled]] = settled
    if len(contested):
        search = _Search(candidates, partner)
        best_first = np.lexsort((candidates.distance[contested], -score[contested]))
        for detection in contested[best_first].tolist():
            search.admit(detection)
    return partner


class _Search:
    """Adds a detection to the matching by a breadth-first search for an augmenting path."""

    def __init__(self, candidates: Candidates, partner: Indices) -> None:
        self._targets = candidates.targets
        self._seen = np.zeros(len(partner), dtype=bool)
        # Memory views give plain integers, far more quickly than arrays do.
        self._offsets, self._closest = candidates.offsets.data, candidates.closest.data
        self._partner = partner.data
        self._partner_array = partner

    def admit(self, newcomer: int) -> None:
        partner, seen = self._partner, self._seen.data
        if partner[self._closest[newcomer]] == UNPAIRED:
            partner[self._closest[newcomer]] = newcomer
            return
        # For each true event reached: who wants it, and which true event that one would give up.
        wanted_by: dict[int, tuple[int, int]] = {}
        queue = [(newcomer, UNPAIRED)]
        for step in queue:
            for true in self._unseen_targets(step[0]):
                if seen[true]:
                    continue
                seen[true] = True
                wanted_by[true] = step
                if partner[true] != UNPAIRED:
                    queue.append((partner[true], true))
                    continue
                while true != UNPAIRED:
                    partner[true], true = wanted_by[true]
                for visited in wanted_by:
                    seen[visited] = False
                return
        # No later search can get through these true events either, so they stay seen.

    def _unseen_targets(self, detection: int) -> list[int]:
        candidates = self._targets[self._offsets[detection] : self._offsets[detection + 1]]
        if len(candidates) > _FEW:
            candidates = candidates[~self._seen[candidates]]
            free = candidates[self._partner_array[candidates] == UNPAIRED]
            candidates = free[:1] if len(free) else candidates
        listed: list[int] = candidates.tolist()
        return listed


def _collars(truth: Side, found: Side, scoring: Scoring) -> tuple[Floats, Floats, _Fit]:
    """The sums are those of sed_eval, so that a pair on the very edge gets the same verdict."""
    collar = scoring.option("collar")
    end_collar = np.maximum(collar, scoring.option("length_fraction") * (truth.end - truth.start))

    def fit(true: Indices, detection: Indices) -> tuple[Mask, Floats]:
        early = np.abs(truth.start[true] - found.start[detection])
        if scoring.onset_only:
            return early <= collar, early
        late = np.abs(truth.end[true] - found.end[detection])
        return (early <= collar) & (late <= end_collar[true]), early + late

    reach = collar + 1e-12 * (collar + np.abs(found.start))
    return found.start - reach, found.start + reach, fit


def _onsets(truth: Side, found: Side, scoring: Scoring) -> tuple[Floats, Floats, _Fit]:
    """As in mir_eval, the window around the detection alone decides."""

    def fit(true: Indices, detection: Indices) -> tuple[Mask, Floats]:
        return np.ones(len(true), dtype=bool), np.abs(truth.start[true] - found.start[detection])

    return found.start - scoring.option("collar"), found.start + scoring.option("collar"), fit


def _iou(truth: Side, found: Side, scoring: Scoring) -> tuple[Floats, Floats, _Fit]:
    least = scoring.option("iou") * (1 - 1e-9)

    def fit(true: Indices, detection: Indices) -> tuple[Mask, Floats]:
        sizes = extents(
            truth.start[true], truth.end[true], found.start[detection], found.end[detection]
        )
        if scoring.boxes:
            sizes *= extents(
                truth.low[true], truth.high[true], found.low[detection], found.high[detection]
            )
        ours, theirs, shared = sizes
        union = ours + theirs - shared
        iou = np.divide(shared, union, out=np.zeros(len(true)), where=union > 0)
        return iou >= least, 1 - iou

    # A true event that starts any earlier is too long; boxes never overlap more than their times.
    length = found.end - found.start
    earliest = found.start - length * (1 / least - 1) - SLACK_S
    return earliest, found.end - length * least + SLACK_S, fit


def extents(low: Floats, high: Floats, other_low: Floats, other_high: Floats) -> Floats:
    """Return two extents and their shared part. Unknown ranges, and equal points, agree fully."""
    shared = np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0)
    sizes = np.array([high - low, other_high - other_low, shared])
    sizes[:, np.isnan(shared) | ((low == other_low) & (high == other_high))] = 1
    return sizes
