"""Pairing expectations with results: as many as possible, and among those the near ones."""

from collections.abc import Sequence

import numpy as np

from earbench.core.pairing import UNPAIRED, enlarge_matching
from earbench.tasks.detection.expectations.candidates import Candidates, Unused


def pair_up(candidates: Candidates, twin: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return each expectation's result, and each result's expectation."""
    partner = [UNPAIRED] * len(candidates.expectations)
    holder = [UNPAIRED] * len(candidates.results)
    options: list[list[int]] = [[] for _ in partner]
    owner, result = candidates.narrow_pairs()
    # An expectation that names no place is content with whatever the others leave.
    is_placeless = np.asarray(candidates.unchecked.all(axis=1))
    order = np.lexsort((candidates.distance(owner, result), is_placeless[owner]))
    for left, right in zip(owner[order].tolist(), result[order].tolist(), strict=True):
        options[left].append(right)
        if partner[left] == UNPAIRED and holder[right] == UNPAIRED:
            partner[left], holder[right] = right, left
    enlarge_matching(options, partner, holder)
    if candidates.is_wide.any():
        _WideSearch(candidates, twin, options, partner, holder).enlarge()
    return partner, holder


class _WideSearch:
    """Pairs the expectations that fit too many results to list (Pothen and Fan's method)."""

    def __init__(
        self,
        candidates: Candidates,
        twin: Sequence[int],
        options: list[list[int]],
        partner: list[int],
        holder: list[int],
    ) -> None:
        self._candidates, self._twin = candidates, twin
        self._options, self._partner, self._holder = options, partner, holder
        self._free = Unused(candidates, np.array(holder) != UNPAIRED, twin)

    def enlarge(self) -> None:
        wide = np.flatnonzero(self._candidates.is_wide)
        # Serving first the window that closes first leaves little or nothing to repair.
        waiting: list[int] = wide[np.argsort(self._candidates.stop[wide], kind="stable")].tolist()
        waiting = [left for left in waiting if not self._finish([left], [])]
        while waiting and not self._free.used.all():
            unvisited = Unused(self._candidates, ~self._free.used, self._twin)
            left_over = [root for root in waiting if not self._augment(root, unvisited)]
            if len(left_over) == len(waiting):
                return
            waiting = left_over

    def _augment(self, root: int, unvisited: Unused) -> bool:
        """Look for a chain of swaps that ends at a free result. `lefts[i]` takes `rights[i]`."""
        lefts = [root]
        rights: list[int] = []
        while lefts:
            right = self._take(lefts[-1], unvisited)
            if right == UNPAIRED:
                lefts.pop()
                del rights[-1:]
                continue
            rights.append(right)
            lefts.append(self._holder[right])
            if self._finish(lefts, rights):
                return True
        return False

    def _finish(self, lefts: list[int], rights: list[int]) -> bool:
        free = self._take(lefts[-1], self._free)
        if free == UNPAIRED:
            return False
        for left, right in zip(lefts, [*rights, free], strict=True):
            self._partner[left], self._holder[right] = right, left
        return True

    def _take(self, left: int, unused: Unused) -> int:
        if self._candidates.is_wide[left]:
            return unused.take(left)
        for right in self._options[left]:
            if not unused.used[right]:
                unused.used[right] = True
                return right
        return UNPAIRED
