"""Running a plan's stages, and writing the run as cases finish.

No finished case is kept in memory. When a stage ends, its cases are read back from the run's file.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from earbench.errors import EarbenchError, ToolError
from earbench.runner.executor import Executor
from earbench.runner.job import Finished, Job
from earbench.runs import Cases, Problem, Run, RunStore, RunWriter
from earbench.support.progress import Progress
from earbench.targets.target import TargetLostError
from earbench.tools.tool import Tool, Workspace

_log = logging.getLogger(__name__)

# A tool, and the name of the target that it runs on.
Station = tuple[Tool, str]


@dataclass(frozen=True)
class Stage:
    """Jobs that belong together, with what comes before and after them.

    `set_up` runs once per station, and returns the tool that jobs, in this stage and later ones,
    then use. If it fails, that station's cases are errors. `reduce` adds measurements to the run.
    """

    jobs: Iterable[Job]
    size: int
    stations: Sequence[Station] = ()
    set_up: Callable[[Tool, Workspace], Tool] | None = None
    # Whether its tools are torn down after it.
    tears_down: bool = False
    serial: bool = False
    reduce: Callable[[Run, Cases], None] | None = None


class Reviewer(Protocol):
    """Decides which outputs may be reused later."""

    def review(self, batch: list[Finished]) -> list[Finished]:
        """Return finished cases as they are to be saved."""
        ...

    def conclude(self, run: Run) -> None:
        """Take a last look, while the targets are still connected."""
        ...


@dataclass(frozen=True)
class Plan:
    """Stages, run in order. The positions of their cases rise from one stage to the next."""

    stages: Sequence[Stage]
    reviewer: Reviewer | None = None


def run_plan(
    plan: Plan, run: Run, store: RunStore, executor: Executor, progress: Progress | None = None
) -> Run:
    """Carry out a plan, then close the executor. However it ends, finished cases are saved."""
    with closing(executor), store.writer(run) as writer:
        coordinator = _Coordinator(plan, run, writer, executor, progress)
        for stage in plan.stages:
            coordinator.run_stage(stage)
        if plan.reviewer:
            plan.reviewer.conclude(run)
        writer.drop_earlier()
        run.conclude()
    return run


class _Coordinator:
    def __init__(
        self, plan: Plan, run: Run, writer: RunWriter, executor: Executor, progress: Progress | None
    ) -> None:
        self._plan, self._run, self._writer, self._executor = plan, run, writer, executor
        self._progress = progress or (lambda done, total: None)
        self._total = sum(stage.size for stage in plan.stages)
        self._ready: dict[Station, Tool] = {}
        self._broken: dict[Station, Problem] = {}

    def run_stage(self, stage: Stage) -> None:
        before = done = len(self._run.cases)
        self._progress(done, self._total)
        if stage.set_up:
            self._at_each_station(stage, stage.set_up)
        jobs = map(self._equip, stage.jobs)
        with closing(self._executor.run(jobs, serial=stage.serial or stage.size < 2)) as batches:
            for batch in batches:
                self._save(batch)
                done += len(batch)
                self._progress(done, self._total)
        if stage.tears_down:
            self._at_each_station(stage, lambda tool, workspace: tool.tear_down(workspace))
        self._run.cases = self._writer.read_back()
        if stage.reduce:
            stage.reduce(self._run, self._run.cases[before:])

    def _save(self, batch: list[Finished]) -> None:
        if self._plan.reviewer:
            batch = self._plan.reviewer.review(batch)
        self._writer.add((position, case) for position, case, _ in batch)
        for _, case, _ in batch:
            _log.info("%s: %s, %s, %s", case.status, case.suite, case.file, case.tool)

    def _at_each_station(
        self, stage: Stage, step: Callable[[Tool, Workspace], Tool | None]
    ) -> None:
        for station in stage.stations:
            if station in self._broken:
                continue
            tool = self._ready.get(station, station[0])
            try:
                self._ready[station] = step(tool, self._executor.workspace(station[1])) or tool
            except EarbenchError as error:
                is_broken = isinstance(error, ToolError)
                blame: Literal["tool", "input"] = "tool" if is_broken else "input"
                is_lost = isinstance(error, TargetLostError)
                self._broken[station] = Problem(blame, str(error), is_lost=is_lost)
                self._run.warnings.append(f"{tool.name}: {error}")

    def _equip(self, job: Job) -> Job:
        station = job.tool, job.target
        tool, problem = self._ready.get(station, job.tool), self._broken.get(station)
        return job if tool is job.tool and not problem else replace(job, tool=tool, problem=problem)
