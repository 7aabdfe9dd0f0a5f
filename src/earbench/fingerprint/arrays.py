"""Array types, and a setting of the memory allocator that makes queries faster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]

# Once a block this large was freed, glibc reuses memory for all smaller arrays. Otherwise it
# returns each temporary to the system, and a third of a query's time goes in page faults.
np.empty(24 << 20, np.uint8)
