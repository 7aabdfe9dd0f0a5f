"""Array types, running sums and maxima, and a setting of the allocator that speeds queries up."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]
_Number = TypeVar("_Number", bound=np.generic)

# Once a block this large was freed, glibc reuses memory for all smaller arrays. Otherwise it
# returns each temporary to the system, and a third of a query's time goes in page faults.
np.empty(24 << 20, np.uint8)


def running(
    combine: np.ufunc, values: NDArray[_Number], count: int, stride: int
) -> NDArray[_Number]:
    """Combine each value with the `count - 1` that follow it, `stride` apart, if it has so many.

    Spans are doubled until they cover the count. Those of a sum must not overlap, so its count is
    two or three times a power of two.
    """
    covered = 1
    if count % 3 == 0:
        pairs = combine(values[: -2 * stride], values[stride:-stride])
        values, covered = combine(pairs, values[2 * stride :], out=pairs), 3
    while covered < count:
        step = min(covered, count - covered)
        values = combine(values[: -step * stride], values[step * stride :])
        covered += step
    return values
