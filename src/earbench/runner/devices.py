"""Running jobs on targets behind ssh or adb, in mini-batches."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from earbench.runner.case import Case
from earbench.runner.executor import Executor
from earbench.runner.job import Finished, Job, in_portions
from earbench.runner.pools import Batches, in_threads
from earbench.runner.worker import Worker
from earbench.runs import Problem
from earbench.support.cache import Cache
from earbench.targets.device import Device
from earbench.targets.target import LOCAL, TargetLostError
from earbench.tools.files import signature
from earbench.tools.tool import Workspace

_log = logging.getLogger(__name__)

# Bounds what an interruption loses, when a program is started for each recording.
_MOST_STARTS_IN_A_BATCH = 100
_ATTEMPTS = 3
# While one thread's batch runs on a device, the other judges its last and prepares its next.
_THREADS_A_DEVICE = 2


class DeviceExecutor(Executor):
    """Runs each job on its own target. A device runs one program at a time.

    Targets work side by side, except that in a serial stage they take turns unless `is_sharded`.
    `machines` describes the devices; `earlier` is that of a run which this one resumes.
    """

    def __init__(
        self,
        targets: Sequence[str],
        workers: int | None = None,
        *,
        batch_mb: float | None = None,
        is_sharded: bool = False,
        cache: Cache | None = None,
        measure_memory: bool = False,
        earlier: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(workers, cache=cache, measure_memory=measure_memory)
        self._is_sharded = is_sharded
        self._devices: dict[str, Device] = {}
        self.machines: dict[str, Any] = {}
        with ExitStack() as opened:
            opened.callback(super().close)
            for name in targets:
                if name != LOCAL:
                    self._devices[name] = device = Device(name, batch_mb)
                    opened.callback(device.target.close)
                    self.machines[name] = device.target.start_run((earlier or {}).get(name))
            self._opened = opened.pop_all()

    def workspace(self, target: str) -> Workspace:
        return replace(super().workspace(target), device=self._devices.get(target))

    def close(self) -> None:
        self._opened.close()

    def _schedule(self, jobs: Iterable[Job], *, serial: bool) -> Batches:
        make_worker = partial(_DeviceWorker, self._cache, self._measure_memory, self._devices)
        takes_turns = serial and not self._is_sharded
        for held in in_portions(jobs):
            queues: dict[str, list[Job]] = defaultdict(list)
            for job in self._mini_batches(held):
                queues["" if takes_turns else job.target].append(job)
            lanes = [
                (queue, 1 if serial else self._workers if target == LOCAL else _THREADS_A_DEVICE)
                for target, queue in queues.items()
            ]
            yield from in_threads(make_worker, lanes)

    def _mini_batches(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Regroup jobs by what their device may hold, within each step or round."""
        for _, alike in groupby(jobs, lambda job: (job.cases[0][1].step, job.cases[0][1].repeat)):
            gathered: dict[object, list[Job]] = defaultdict(list)
            for number, job in enumerate(alike):
                starts_singly = job.tool.batch_size == 1 and job.method == "run"
                is_merged = starts_singly and job.target in self._devices
                gathered[(job.tool, job.target, job.leaks) if is_merged else number].append(job)
            for group in gathered.values():
                cases = tuple(numbered for job in group for numbered in job.cases)
                yield from self._cut(replace(group[0], cases=cases))

    def _cut(self, job: Job) -> Iterator[Job]:
        if job.target not in self._devices or job.method != "run":
            yield job
            return
        most = job.tool.batch_size if job.tool.batch_size > 1 else _MOST_STARTS_IN_A_BATCH
        files = [(case.path, _likely_bytes(case)) for _, case in job.cases]
        for part in self._devices[job.target].batches(files, most):
            yield replace(job, cases=job.cases[part])


class _DeviceWorker(Worker):
    def __init__(
        self, cache: Cache | None, measure_memory: bool, devices: Mapping[str, Device]
    ) -> None:
        super().__init__(cache, measure_memory)
        self._devices = devices

    def stop(self) -> None:
        super().stop()
        for device in self._devices.values():
            device.target.stop()

    def _run_in(self, workspace: Workspace, job: Job) -> list[Finished]:
        workspace = replace(workspace, device=self._devices.get(job.target))
        # Any other method changes the tool, as storing in an index does, and cannot be repeated.
        for _ in range(_ATTEMPTS if job.method == "run" else 1):
            try:
                return super()._run_in(workspace, job)
            except TargetLostError as error:
                _log.info("%s", error)
                problem = Problem("tool", str(error), is_lost=True)
                if error.for_good:
                    break
        return super()._run_in(workspace, replace(job, problem=problem))


def _likely_bytes(case: Case) -> int:
    """Audio that has yet to be made may come out larger, and then goes in several parts."""
    if case.earlier:
        return 0
    if case.excerpt and case.facts:
        samples_a_second = (case.facts.sample_rate or 0) * (case.facts.channels or 0)
        return round(2 * samples_a_second * (case.excerpt[1] - case.excerpt[0]))
    return (signature(case.path) or [0])[0]
