"""Running jobs on a Dask cluster."""

import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from earbench.cluster import Cluster, current_session
from earbench.errors import WorkerLostError
from earbench.runner.case import Case
from earbench.runner.executor import Executor
from earbench.runner.job import Finished, Job
from earbench.runner.pools import Batches, in_threads
from earbench.runner.recordings import Recordings
from earbench.runner.worker import Worker
from earbench.runs import Problem, RecordingFacts, new_run
from earbench.runs.store import default_home, make_home
from earbench.support.cache import Cache
from earbench.support.dependencies.states import PACKAGE, Stamp, stamp
from earbench.targets.local import LocalTarget
from earbench.targets.target import LOCAL
from earbench.tools.tool import Tool

_HARDWARE = ("system", "machine", "processor", "cores", "memory_gb")


class ClusterExecutor(Executor):
    """Workers of the Dask scheduler at `address`, or "local". It connects when it is made.

    It raises `EarbenchError` unless the workers see all that `cases` need. A job whose worker dies
    is run again. A job that changes its tool, as storing in an index does, cannot be repeated
    safely, so it runs on this machine, in a folder that the workers share.
    """

    def __init__(
        self,
        address: str,
        workers: int | None = None,
        *,
        cache: Cache | None = None,
        measure_memory: bool = False,
        cases: Iterable[Case] = (),
    ) -> None:
        super().__init__(workers, cache=cache, measure_memory=measure_memory)
        # The tools that the workers have, by the numbers that jobs name them by.
        self._sent: dict[Tool, int] = {}
        with ExitStack() as closers:
            # Closed after the cluster, so that no tool is still at work in an index that goes.
            closers.callback(super().close)
            self._cluster = closers.enter_context(Cluster(address, workers))
            machines = self._cluster.on_each_worker(_start_worker, cache, measure_memory)
            # Each kind of machine that the workers were on at the start.
            self.hardware = sorted({str(x): x for x in machines}.values(), key=str)
            self._require_access(cases)
            self._closers = closers.pop_all()
        if address != "local":
            self.ask_workers = lambda names: self._cluster.on_each_worker(_stamps, names)

    def close(self) -> None:
        self._closers.close()

    def _new_host(self) -> LocalTarget:
        make_home(home := default_home())
        return LocalTarget(within=home)

    def _schedule(self, jobs: Iterable[Job], *, serial: bool) -> Batches:
        in_flight: dict[Future[list[Finished]], Job] = {}
        ended: queue.SimpleQueue[Future[list[Finished]]] = queue.SimpleQueue()

        def submit(job: Job) -> None:
            future = self._cluster.submit(_run_job, self._number(job.tool), _with_tool(job, None))
            in_flight[future] = job
            future.add_done_callback(ended.put)

        def collect(most_left: int) -> Iterator[list[Finished]]:
            while len(in_flight) > most_left:
                batch: list[Finished] = []
                while not batch or not ended.empty():
                    job = in_flight.pop(future := ended.get())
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
                if job.method != "run":
                    yield from collect(0)
                    yield from in_threads(partial(Worker, None, self._measure_memory), [([job], 1)])
                else:
                    submit(job)
                    yield from collect(0 if serial else self._cluster.max_in_flight - 1)
            yield from collect(0)
            self._cluster.on_each_worker(_unload_tools)
        except BaseException:
            self._cluster.shutdown()
            raise

    def _require_access(self, cases: Iterable[Case]) -> None:
        paths: dict[Path, None] = {}
        tools: dict[Tool, None] = {}
        in_home = "The cache" if self._cache else None
        for case in cases:
            tools[case.tool] = None
            if case.uri:
                in_home = in_home or "A download"
            else:
                paths[case.path] = None
            if case.companion and case.companion.exists():
                paths[case.companion] = None
            paths.update(dict.fromkeys(case.change.files if case.change else ()))
        for tool in tools:
            # earbench's own files may lie anywhere on a worker.
            files = (*tool.files.inputs, *tool.files.named)
            paths.update(dict.fromkeys(x for x in files if not x.is_relative_to(PACKAGE)))
            if folder := tool.traits.working_folder:
                paths[folder] = None
            in_home = in_home or tool.traits.kept_in_home
        self._cluster.require_files(paths)
        if in_home:
            self._cluster.require_shared(self.workspace(LOCAL).host.make_folder(), in_home)

    def _number(self, tool: Tool) -> int:
        """Send a tool once and not with each job, as it may hold a million saved results."""
        if tool not in self._sent:
            self._sent[tool] = len(self._sent)
            self._cluster.on_each_worker(_add_tool, tool, wait=False)
        return self._sent[tool]

    def _unread(self, job: Job) -> list[Finished]:
        """Record a job as failed without opening its recordings, since that kills workers."""
        cases = [(at, replace(x, facts=RecordingFacts(str(x.path)))) for at, x in job.cases]
        return replace(job, cases=tuple(cases)).run(self.workspace(LOCAL), Recordings(None), None)


def _with_tool(job: Job, tool: Tool | None) -> Job:
    given = cast(Tool, tool)
    cases = tuple((position, replace(case, tool=given)) for position, case in job.cases)
    return replace(job, tool=given, cases=cases)


# The functions below run on the cluster's workers.


def _start_worker(cache: Cache | None, measure_memory: bool) -> dict[str, Any]:
    session, worker = current_session(), Worker(cache, measure_memory)
    session.kept |= {"worker": worker, "tools": []}
    session.at_end(worker.close)
    session.at_end(worker.stop)
    machine = new_run("worker", "", {}).environment
    return {name: machine[name] for name in _HARDWARE}


def _stamps(names: list[str]) -> list[Stamp]:
    return [stamp(name) for name in names]


def _add_tool(tool: Tool) -> None:
    current_session().kept["tools"].append(tool)


def _run_job(tool_number: int, job: Job) -> list[Finished]:
    kept = current_session().kept
    worker: Worker = kept["worker"]
    return worker.run(_with_tool(job, kept["tools"][tool_number]))


def _unload_tools() -> None:
    current_session().kept["worker"].unload_tools()
