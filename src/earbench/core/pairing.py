"""One-to-one pairing of two sets, as large as the allowed pairs permit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from earbench.core.events import Indices

UNPAIRED = -1


def expand_windows(first: Indices, stop: Indices) -> tuple[Indices, Indices]:
    """List every pair `(i, j)` with `first[i] <= j < stop[i]`, in order."""
    return expand_ranges(first, np.maximum(stop - first, 0))


def expand_ranges(firsts: NDArray[Any], counts: NDArray[Any]) -> tuple[Indices, Indices]:
    """List every pair `(i, j)` with `firsts[i] <= j < firsts[i] + counts[i]`, in order."""
    owners = np.arange(len(counts)).repeat(counts)
    indices = (firsts - (counts.cumsum() - counts)).take(owners)
    indices += np.arange(len(owners))
    return owners, indices


def enlarge_matching(
    options: Sequence[Sequence[int]], partner: list[int], holder: list[int]
) -> None:
    """Grow a matching in place until none is larger (Hopcroft and Karp).

    `options[i]` lists the right items that left item `i` may take, the preferred first.
    `partner[i]` is the one that it has, and `holder[j]` the left item that has `j`.
    Whatever is paired stays paired, though perhaps with another.
    """
    while True:
        roots = [left for left, right in enumerate(partner) if right == UNPAIRED and options[left]]
        depth = _layers(roots, options, holder)
        if depth is None:
            return
        for root in roots:
            _augment(root, options, depth, partner, holder)


def _layers(
    roots: list[int], options: Sequence[Sequence[int]], holder: list[int]
) -> dict[int, int] | None:
    """Return how many swaps away from a root each left item is, or None if no path ends free."""
    depth = dict.fromkeys(roots, 0)
    queue = list(roots)
    reaches_free = False
    for left in queue:
        for right in options[left]:
            rival = holder[right]
            if rival == UNPAIRED:
                reaches_free = True
            elif rival not in depth:
                depth[rival] = depth[left] + 1
                queue.append(rival)
    return depth if reaches_free else None


def _augment(
    root: int,
    options: Sequence[Sequence[int]],
    depth: dict[int, int],
    partner: list[int],
    holder: list[int],
) -> None:
    """Pair `root` by shifting pairs along one path down the layers, using up what it visits."""
    path = [(root, iter(options[root]))]
    while path:
        for right in path[-1][1]:
            rival = holder[right]
            if rival == UNPAIRED:
                for left, _ in reversed(path):
                    holder[right] = left
                    partner[left], right = right, partner[left]
                return
            if depth.get(rival) == len(path):
                del depth[rival]
                path.append((rival, iter(options[rival])))
                break
        else:
            path.pop()
