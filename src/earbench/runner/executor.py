"""Scheduling jobs. An executor decides where and when they run, and nothing else."""

import os
import queue
import threading
from collections.abc import Iterable, Iterator
from typing import Protocol

from earbench.cache import Cache
from earbench.runner.job import Finished, Job
from earbench.runner.recordings import Recordings
from earbench.targets import LocalTarget
from earbench.tools.tool import Workspace

_STOP_WITHIN_S = 2


class Executor(Protocol):
    """Runs jobs, here or elsewhere."""

    def workspace(self, target: str) -> Workspace:
        """Return where a tool's set-up and tear-down run, while no job does."""
        ...

    def run(self, jobs: Iterable[Job], *, serial: bool) -> Iterator[list[Finished]]:
        """Yield cases as they finish. Jobs are drawn only as workers come free."""
        ...

    def close(self) -> None:
        """Stop all work, and leave no process or temporary file."""
        ...


class LocalExecutor:
    """One thread per worker. The tools themselves are separate processes."""

    def __init__(
        self, workers: int | None = None, *, cache: Cache | None = None, weigh: bool = False
    ) -> None:
        self._cache = cache
        self._recordings = Recordings(cache)
        self._target = LocalTarget()
        self._workspaces = [Workspace(self._target, weigh) for _ in range(workers or _cores())]
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()

    def workspace(self, target: str) -> Workspace:
        """Return where a tool's set-up and tear-down run, while no job does."""
        return self._workspaces[0]

    def run(self, jobs: Iterable[Job], *, serial: bool) -> Iterator[list[Finished]]:
        """Yield cases as they finish. Jobs are drawn only as workers come free."""
        pending, drawing = iter(jobs), threading.Lock()
        results: queue.SimpleQueue[list[Finished] | BaseException | None] = queue.SimpleQueue()

        def work(workspace: Workspace) -> None:
            try:
                while not self._stopping.is_set():
                    with drawing:
                        job = next(pending, None)
                    if job is None:
                        break
                    results.put(job.run(workspace, self._recordings, self._cache))
                results.put(None)
            except BaseException as error:
                results.put(error)

        self._threads = [
            threading.Thread(target=work, args=[workspace], daemon=True)
            for workspace in self._workspaces[: 1 if serial else None]
        ]
        for thread in self._threads:
            thread.start()
        working = len(self._threads)
        while working:
            result = results.get()
            if isinstance(result, BaseException):
                raise result
            if result is None:
                working -= 1
            else:
                yield result
        self._threads = []

    def close(self) -> None:
        """Stop all work, and leave no process or temporary file."""
        self._stopping.set()
        try:
            if self._threads:
                self._target.stop()
            for thread in self._threads:
                thread.join(_STOP_WITHIN_S / len(self._threads))
            if not any(thread.is_alive() for thread in self._threads):
                for workspace in self._workspaces:
                    workspace.close()
        finally:
            self._target.close()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
