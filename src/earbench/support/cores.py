"""How much can run at once."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext


def usable_cores() -> int:
    """Count the cores that this process may use, which in a batch job may be few of all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def use_one_matrix_thread() -> None:
    """Call before NumPy loads. Our matrix products are small, so its threads only burn time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def one_matrix_thread() -> AbstractContextManager[object]:
    """Limit NumPy for a while. Its threads, on top of ours, make CREPE several times slower."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of large arrays, instead of asking the system for it each time.

    It keeps freed blocks up to the size of the largest that it has seen freed: see mallopt(3).
    """
    import numpy as np

    np.empty(16 << 20, np.uint8)
