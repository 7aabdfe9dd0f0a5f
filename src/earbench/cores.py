"""How much can run at once."""

import os
import sys


def usable_cores() -> int:
    """Count the cores that this process may use, which in a batch job may be few of all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
