"""Spreading work over an executor, and the pool of processes that the commands use."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from earbench.errors import ToolError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_JOBS_AHEAD = 256


def map_in_order(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], executor: "Executor | None"
) -> Iterator[_Result]:
    """Work like `executor.map`, but hold only a few jobs and results at a time."""
    if executor is None:
        yield from map(work, jobs)
        return
    running: deque[Future[_Result]] = deque()
    try:
        for job in jobs:
            running.append(executor.submit(work, job))
            if len(running) >= _JOBS_AHEAD:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@contextmanager
def worker_pool(workers: int | None, jobs: int) -> Iterator["Executor | None"]:
    """Provide processes that never outlive this one: one per core, or none if one would do."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = min(workers or cores, jobs)
    if workers < 2:
        yield None
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # Forking spares each worker the imports, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, context, _follow_parent)
    try:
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
    threading.Thread(target=watch, daemon=True).start()
