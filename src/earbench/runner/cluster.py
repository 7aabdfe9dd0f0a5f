"""Running jobs on a Dask cluster."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from earbench.cluster import Cluster, current_session
from earbench.cluster.session import PACKAGE
from earbench.errors import WorkerLostError
from earbench.runner.case import Case
from earbench.runner.executor import LocalExecutor
from earbench.runner.job import CHANGING_STEPS, Finished, Job
from earbench.runner.recordings import Recordings
from earbench.runs import Problem, RecordingFacts, new_run
from earbench.runs.store import default_home, make_home
from earbench.support.cache import Cache
from earbench.support.dependencies.states import Stamp, stamp
from earbench.targets import LocalTarget
from earbench.tools.python.tool import PythonTool
from earbench.tools.tool import Identifier, Tool, Workspace
from earbench.tools.wrapper import Wrapper

_HARDWARE = ("system", "machine", "processor", "cores", "memory_gb")


class ClusterExecutor:
    """Workers of the Dask scheduler at `address`, or "local". It connects when it is made.

    A job whose worker dies is run again. Storing in an index cannot be repeated safely, so that
    is done on this machine, in a folder that the workers share.
    """

    def __init__(
        self,
        address: str,
        workers: int | None = None,
        *,
        cache: Cache | None = None,
        weigh: bool = False,
    ) -> None:
        self._cache, self._weigh = cache, weigh
        self._own: Workspace | None = None
        # The tools that the workers have, by the numbers that jobs name them by.
        self._sent: dict[Tool, int] = {}
        with ExitStack() as closers:
            # Closed after the cluster, so that no tool is still at work in an index that goes.
            self._own_closers = closers.enter_context(ExitStack())
            self._cluster = closers.enter_context(Cluster(address, workers))
            machines = self._cluster.on_each_worker(_hire, cache, weigh)
            # Each kind of machine that the workers were on at the start.
            self.hardware = sorted({str(x): x for x in machines}.values(), key=str)
            self._closers = closers.pop_all()

    def require_access(self, cases: Iterable[Case]) -> None:
        """Close, and raise `EarbenchError`, unless the workers see all that these cases need."""
        try:
            self._check(cases)
        except BaseException:
            self.close()
            raise

    def stamps(self, names: list[str]) -> list[list[Stamp]]:
        """Return each worker's stamps for some files."""
        return self._cluster.on_each_worker(_stamps, names)

    def workspace(self, target: str) -> Workspace:
        """Return where a tool's set-up and tear-down run, while no job does."""
        if not self._own:
            make_home(home := default_home())
            shared = self._own_closers.enter_context(closing(LocalTarget(within=home)))
            self._own = self._own_closers.enter_context(closing(Workspace(shared, self._weigh)))
        return self._own

    def run(self, jobs: Iterable[Job], *, serial: bool) -> Generator[list[Finished], None, None]:
        """Yield cases as they finish. Closing the generator stops the jobs."""
        if self._own:
            self._own.close()
        under_way: dict[Future[list[Finished]], Job] = {}
        ended: queue.SimpleQueue[Future[list[Finished]]] = queue.SimpleQueue()

        def submit(job: Job) -> None:
            future = self._cluster.submit(_work, self._number(job.tool), _with_tool(job, None))
            under_way[future] = job
            future.add_done_callback(ended.put)

        def collect(most_left: int) -> Iterator[list[Finished]]:
            while len(under_way) > most_left:
                batch: list[Finished] = []
                while not batch or not ended.empty():
                    job = under_way.pop(future := ended.get())
                    error = future.exception()
                    if not isinstance(error, WorkerLostError):
                        if error:
                            yield batch
                        batch += future.result()
                    elif job.problem:
                        batch += self._unread(job)
                    else:
                        # Its recordings are still measured, so that no denominator shrinks.
                        submit(replace(job, problem=Problem("tool", str(error))))
                yield batch

        try:
            for job in jobs:
                if job.step in CHANGING_STEPS:
                    yield from collect(0)
                    with closing(LocalExecutor(weigh=self._weigh)) as here:
                        yield from here.run([job], serial=True)
                else:
                    submit(job)
                    yield from collect(0 if serial else self._cluster.appetite - 1)
            yield from collect(0)
            self._cluster.on_each_worker(_rest)
        except BaseException:
            self._cluster.shutdown()
            raise

    def close(self) -> None:
        """Leave no process or temporary file, here or on any worker."""
        self._closers.close()

    def _check(self, cases: Iterable[Case]) -> None:
        paths: dict[Path, None] = {}
        tools: dict[Tool, None] = {}
        in_home = {"The cache": bool(self._cache)}
        for case in cases:
            tools[case.tool] = None
            if case.uri:
                in_home["A download"] = True
            else:
                paths[case.path] = None
            paths.update(dict.fromkeys(case.change.files if case.change else ()))
        for layer in (layer for tool in tools for layer in _layers(tool)):
            paths.update(dict.fromkeys(_needs(layer)))
            if isinstance(layer, Identifier):
                in_home["An identifier's private index"] = True
            if hasattr(layer, "keep_in"):
                in_home["A synthesizer's output"] = True
        self._cluster.require_files(paths)
        if what := next((name for name, is_needed in in_home.items() if is_needed), None):
            self._cluster.require_shared(self.workspace("local").host.make_folder(), what)

    def _number(self, tool: Tool) -> int:
        """A tool may hold a million saved results, so it travels once, apart from its jobs."""
        if tool not in self._sent:
            self._sent[tool] = len(self._sent)
            self._cluster.on_each_worker(_receive, tool, wait=False)
        return self._sent[tool]

    def _unread(self, job: Job) -> list[Finished]:
        """Record a job whose very recordings kill workers, without opening them."""
        cases = [(at, replace(x, facts=RecordingFacts(str(x.path)))) for at, x in job.cases]
        return replace(job, cases=tuple(cases)).run(self.workspace("local"), Recordings(None), None)


def _layers(tool: Tool) -> list[Tool]:
    return [tool, *(_layers(tool.inner) if isinstance(tool, Wrapper) else ())]


def _needs(tool: Tool) -> list[Path]:
    """earbench's own files may lie anywhere, as its version is checked."""
    files = [x for x in (*tool.files.inputs, *tool.files.named) if not x.is_relative_to(PACKAGE)]
    return [*files, tool.config_dir] if isinstance(tool, PythonTool) else files


def _with_tool(job: Job, tool: Tool | None) -> Job:
    given = cast(Tool, tool)
    cases = tuple((position, replace(case, tool=given)) for position, case in job.cases)
    return replace(job, tool=given, cases=cases)


class _Crew:
    """What the threads of one worker share."""

    def __init__(self, cache: Cache | None, weigh: bool) -> None:
        self.tools: list[Tool] = []
        self._cache, self._weigh = cache, weigh
        self._recordings = Recordings(cache)
        self._target = LocalTarget()
        self._idle: list[Workspace] = []
        self._lock = threading.Lock()

    def work(self, job: Job) -> list[Finished]:
        with self._lock:
            workspace = self._idle.pop() if self._idle else Workspace(self._target, self._weigh)
        try:
            return job.run(workspace, self._recordings, self._cache)
        finally:
            self._idle.append(workspace)
            if current_session().has_ended:
                self.rest()

    def rest(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        with closing(self._target):
            self._target.stop()
            self.rest()


def _crew() -> _Crew:
    return cast(_Crew, current_session().kept["crew"])


def _hire(cache: Cache | None, weigh: bool) -> dict[str, Any]:
    current_session().keep("crew", _Crew(cache, weigh))
    machine = new_run("worker", "", {}).environment
    return {name: machine[name] for name in _HARDWARE}


def _stamps(names: list[str]) -> list[Stamp]:
    return [stamp(name) for name in names]


def _receive(tool: Tool) -> None:
    _crew().tools.append(tool)


def _work(tool_number: int, job: Job) -> list[Finished]:
    return _crew().work(_with_tool(job, _crew().tools[tool_number]))


def _rest() -> None:
    _crew().rest()
