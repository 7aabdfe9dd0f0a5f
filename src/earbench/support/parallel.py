"""Mapping a function over jobs in parallel, with the results in order.

`map_in_order` works with any `concurrent.futures` executor: the threads or processes made here, a
Dask cluster, or one that a user of the Python API brings.
"""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar

from earbench.errors import EarbenchError, ToolError, WorkerLostError
from earbench.support.cores import one_matrix_thread, usable_cores
from earbench.support.progress import Progress, reporting

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_JOBS_AHEAD = 256
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}

_this_thread = threading.local()


def map_in_order(
    work: Callable[[_Job], _Result],
    jobs: Iterable[_Job],
    executor: "Executor | None",
    if_lost: Callable[[_Job, WorkerLostError], _Result] | None = None,
) -> Iterator[_Result]:
    """Work like `executor.map`, but hold only a few jobs and results at a time.

    `if_lost` gives the result of a job that keeps killing a cluster's workers.
    """
    if executor is None:
        yield from map(work, jobs)
        return
    running: deque[tuple[_Job, Future[_Result]]] = deque()

    def oldest_result() -> _Result:
        job, future = running.popleft()
        try:
            return future.result()
        except WorkerLostError as error:
            if not if_lost:
                raise
            return if_lost(job, error)

    try:
        for job in jobs:
            running.append((job, executor.submit(work, job)))
            while len(running) >= _JOBS_AHEAD + getattr(executor, "max_in_flight", 0):
                yield oldest_result()
        while running:
            yield oldest_result()
    finally:
        # A pool that loses its workers prints a traceback if any of its jobs was cancelled.
        if not getattr(executor, "kills_its_workers", False):
            for _, future in running:
                future.cancel()


def map_in_threads(
    work: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    threads: int | None,
    progress: Progress | None = None,
) -> list[_Result]:
    """Map in threads, by default one per core. They suit work that shares data and frees the GIL.

    After Ctrl-C or a failure, the jobs under way end at their next `stop_if_abandoned`.
    """
    from concurrent.futures import ThreadPoolExecutor

    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        threads or usable_cores(), initializer=lambda: setattr(_this_thread, "abandoned", abandoned)
    )
    try:
        with one_matrix_thread():
            return list(reporting(map_in_order(work, jobs, pool), len(jobs), progress))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Call this in every long loop, since a thread cannot be stopped from outside."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise InterruptedError


@contextmanager
def process_pool(workers: int | None, jobs: int) -> Iterator["Executor | None"]:
    """Provide processes that never outlive this one: one per core, or none if one would do."""
    workers = min(workers or usable_cores(), jobs)
    if workers < 2:
        yield None
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    from earbench.support.lifeline import Lifeline

    # Forking spares each worker the imports, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with (
        closing(Lifeline()) as lifeline,
        ProcessPoolExecutor(workers, context, _prepare_process, (lifeline.wait,)) as pool,
    ):
        vars(pool)["kills_its_workers"] = True
        try:
            # The first job starts the workers, and Python loses a signal that comes during a fork.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            try:
                pool.submit(int)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield pool
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise ToolError(
                    "A worker process died, perhaps for want of memory. Run the command again to "
                    "go on; with --threads 1 it stops at the file that is the cause."
                ) from error
            raise


def picklable_error(error: Exception) -> Exception:
    """Return an error that is sure to reach another process, with its traceback as a note."""
    import traceback

    is_plain = isinstance(error, EarbenchError | OSError | MemoryError | UnicodeError)
    failure = error if is_plain else RuntimeError(repr(error))
    failure.add_note("".join(traceback.format_tb(error.__traceback__)))
    return failure


def _prepare_process(wait_for_parent: Callable[[], None]) -> None:
    def exit_with_parent() -> None:
        wait_for_parent()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    threading.Thread(target=exit_with_parent, daemon=True).start()
