"""What runs jobs in one process, whichever executor has scheduled them."""

from contextlib import closing, suppress

from earbench.runner.job import Finished, Job
from earbench.runner.recordings import Recordings
from earbench.support.cache import Cache
from earbench.targets.local import LocalTarget
from earbench.tools.tool import Workspace


class Worker:
    """Runs each job in a workspace, where tools stay loaded for later jobs. Threads share it."""

    def __init__(self, cache: Cache | None, measure_memory: bool) -> None:
        self._cache, self._measure_memory = cache, measure_memory
        self._recordings = Recordings(cache)
        self._host = LocalTarget()
        self._idle: list[Workspace] = []
        self._is_stopped = False

    def run(self, job: Job) -> list[Finished]:
        """Carry out one job."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace(self._host, self._measure_memory)
        try:
            return self._run_in(workspace, job)
        finally:
            self._idle.append(workspace)
            if self._is_stopped:
                self.unload_tools()

    def unload_tools(self) -> None:
        """End what the tools of finished jobs have kept alive."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def stop(self) -> None:
        """Kill the programs of the jobs that are under way."""
        self._is_stopped = True
        self._host.stop()

    def close(self) -> None:
        """Leave no process or temporary file."""
        with closing(self._host):
            self.unload_tools()

    def _run_in(self, workspace: Workspace, job: Job) -> list[Finished]:
        return job.run(workspace, self._recordings, self._cache)
