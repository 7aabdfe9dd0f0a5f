"""How much can run at once."""

import os
import sys


def usable_cores() -> int:
    """Count the cores that this process may use, which in a batch job may be few of all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def use_one_matrix_thread() -> None:
    """Call before NumPy loads. Our matrix products are small, so its threads only burn time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
