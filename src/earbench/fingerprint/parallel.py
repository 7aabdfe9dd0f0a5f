"""Spreading work over an executor, and the pool of processes that the commands use."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from earbench.errors import ToolError, WorkerLostError
from earbench.support.cores import usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_JOBS_AHEAD = 256
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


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
            while len(running) >= _JOBS_AHEAD + getattr(executor, "appetite", 0):
                yield oldest_result()
        while running:
            yield oldest_result()
    finally:
        # A pool that loses its workers prints a traceback if any of its jobs was cancelled.
        if not getattr(executor, "kills_its_workers", False):
            for _, future in running:
                future.cancel()


@contextmanager
def worker_pool(workers: int | None, jobs: int) -> Iterator["Executor | None"]:
    """Provide processes that never outlive this one: one per core, or none if one would do."""
    workers = min(workers or usable_cores(), jobs)
    if workers < 2:
        yield None
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # Forking spares each worker the imports, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, context, _follow_parent)
    vars(pool)["kills_its_workers"] = True
    try:
        # The first job starts the workers, and Python loses a signal that arrives during a fork.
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
                "A worker process died, perhaps for want of memory. Run the command again to go "
                "on; with --threads 1 it stops at the file that is the cause."
            ) from error
        raise
    finally:
        pool.shutdown()


def _follow_parent() -> None:
    import multiprocessing

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    threading.Thread(target=watch, daemon=True).start()
