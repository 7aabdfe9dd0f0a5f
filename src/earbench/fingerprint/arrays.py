"""Array types, and what lookups and alignment share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]

# Once a block this large was freed, glibc reuses memory for all smaller arrays. Otherwise it
# returns each temporary to the system, and a third of a query's time goes in page faults.
np.empty(24 << 20, np.uint8)


def expand_ranges(firsts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """List every index of many ranges. Return the number of its range, and the index."""
    owners = np.arange(len(counts)).repeat(counts)
    indices = (firsts - (counts.cumsum() - counts)).take(owners)
    indices += np.arange(len(owners))
    return owners, indices
