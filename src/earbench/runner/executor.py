"""Scheduling jobs. An executor decides where and when they run, and nothing else.

It takes jobs from their iterator only as it needs them, so a plan may have any number.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from earbench.runner.job import Job, in_portions
from earbench.runner.pools import Batches, in_forks, in_threads
from earbench.runner.worker import Worker
from earbench.support.cache import Cache
from earbench.support.cores import usable_cores
from earbench.support.dependencies.states import Stamp
from earbench.targets.local import LocalTarget
from earbench.tools.tool import Workspace


class Executor(ABC):
    """Runs jobs, here or elsewhere. By default, it has one worker for each core."""

    def __init__(
        self,
        workers: int | None = None,
        *,
        cache: Cache | None = None,
        measure_memory: bool = False,
    ) -> None:
        self._workers = workers or usable_cores()
        self._cache, self._measure_memory = cache, measure_memory
        self._own: Workspace | None = None
        # If its workers are on other machines: returns each one's stamps for some files.
        self.ask_workers: Callable[[list[str]], list[list[Stamp]]] | None = None

    def workspace(self, target: str) -> Workspace:
        """Return where a tool's set-up and tear-down run, while no job does."""
        self._own = self._own or Workspace(self._new_host(), self._measure_memory)
        return self._own

    def run(self, jobs: Iterable[Job], *, serial: bool) -> Batches:
        """Yield cases as they finish. Closing the generator stops the jobs."""
        if self._own:
            self._own.close()
        return self._schedule(jobs, serial=serial)

    def close(self) -> None:
        """Leave no process or temporary file, here or elsewhere."""
        if self._own:
            with closing(self._own.host):
                self._own.close()

    def _new_host(self) -> LocalTarget:
        return LocalTarget()

    @abstractmethod
    def _schedule(self, jobs: Iterable[Job], *, serial: bool) -> Batches: ...


class LocalExecutor(Executor):
    """Workers on this machine."""

    def _schedule(self, jobs: Iterable[Job], *, serial: bool) -> Batches:
        workers = 1 if serial else self._workers
        make_worker = partial(Worker, self._cache, self._measure_memory)
        # Threads share one interpreter, which limits them to about 400 cases a second. But outside
        # Linux, system libraries may crash in a forked child.
        if workers > 1 and sys.platform == "linux":
            # A forked worker ends up with its own copy of all that it has read of the suite.
            # Starting new workers for each portion bounds that.
            for portion in in_portions(jobs):
                yield from in_forks(make_worker, portion, workers)
        else:
            yield from in_threads(make_worker, [(jobs, workers)])
