"""Working on all cores, in threads that give up soon after Ctrl-C or another's failure.

Threads share CREPE's weights, and the heavy steps free the GIL.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from earbench.support.cores import usable_cores

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_this_thread = threading.local()


def map_in_threads(
    work: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    threads: int | None,
    progress: Callable[[int, int], None] | None,
) -> list[_Result]:
    """Return each job's result, in order. By default there is a thread per core."""
    abandoned, results = threading.Event(), []
    pool = ThreadPoolExecutor(
        threads or usable_cores(), initializer=lambda: setattr(_this_thread, "abandoned", abandoned)
    )
    try:
        with one_matrix_thread():
            for result in pool.map(work, jobs):
                results.append(result)
                if progress:
                    progress(len(results), len(jobs))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
    return results


def one_matrix_thread() -> AbstractContextManager[object]:
    """Limit NumPy for a while. Its threads, on top of ours, make CREPE several times slower."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


def stop_if_abandoned() -> None:
    """Call this in every long loop, since a thread cannot be stopped from outside."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise InterruptedError
