"""Array types, and the one array trick that lookups and alignment share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]


def expand_ranges(firsts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """List every index of many ranges. Return the number of its range, and the index."""
    owners = np.arange(len(counts)).repeat(counts)
    indices = (firsts - (counts.cumsum() - counts)).take(owners)
    indices += np.arange(len(owners))
    return owners, indices
