"""A job: cases that one tool handles together. Prepare, execute, judge."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from earbench.errors import EarbenchError
from earbench.runner.case import Case
from earbench.runner.evidence import Evidence, Observer
from earbench.runner.recordings import Prepared, Recordings
from earbench.runner.staging import Staged, stage
from earbench.runner.verdict import judge_case
from earbench.runs import CaseRecord, Problem
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.tools.tool import Clip, Output, Tool, Workspace

# A batch is cut short when its temporary audio reaches this.
_MOST_STAGED_BYTES = 500_000_000
_MOST_CASES_HELD = 50_000
_TOO_LONG = "there is too little memory to change this recording. Cut it, or use fewer --jobs."


class Finished(NamedTuple):
    """A finished case, its position in the plan, and what running its tool has shown."""

    position: int
    record: CaseRecord
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Job:
    """Picklable data. `problem` is set when the tool could not be set up.

    Its cases have one `method`. With `leaks`, the tool is traced instead of timed.
    """

    tool: Tool
    target: str
    cases: tuple[tuple[int, Case], ...]
    problem: Problem | None = None
    leaks: bool = False

    @property
    def method(self) -> str:
        """The tool's method that gets the recordings."""
        return self.cases[0][1].method

    def run(
        self, workspace: Workspace, recordings: Recordings, cache: Cache | None
    ) -> list[Finished]:
        """Run the tool on whatever has no output yet, and judge every case."""
        cases = [case for _, case in self.cases]
        earlier = [pickle.loads(case.earlier) if case.earlier else None for case in cases]
        prepared = [_prepare(*pair, recordings) for pair in zip(cases, earlier, strict=True)]
        keys = [_cache_key(*pair) for pair in zip(cases, prepared, strict=True)]
        known = [
            _recorded_output(case, record) if record else self._known(case, audio, key, cache)
            for case, record, audio, key in zip(cases, earlier, prepared, keys, strict=True)
        ]
        pending = [
            (case, audio)
            for case, audio, output in zip(cases, prepared, known, strict=True)
            if output is None
        ]
        workspace = replace(workspace, leaks=True) if self.leaks else workspace
        evidence = Evidence()
        fresh = self._outputs(pending, workspace, recordings, evidence)
        finished = []
        for (position, case), before, audio, key, old in zip(
            self.cases, earlier, prepared, keys, known, strict=True
        ):
            output = old or next(fresh)
            own = None
            if case.tracking and not old:
                files = tuple(str(path) for path in (case.path, case.companion) if path)
                own = Evidence(case.tracking.ids, files, evidence.starts, evidence.uses)
                evidence.starts, evidence.uses = [], []
                if key and not output.error:
                    result = case.task.to_json(output.result)
                    own.entry = key, [result, output.version, output.warnings]
            cached = before.cached if before else bool(old and not old.error)
            record = replace(judge_case(case, audio, output), cached=cached)
            finished.append(Finished(position, record, own))
        return finished

    def _known(
        self, case: Case, audio: Prepared, key: str | None, cache: Cache | None
    ) -> Output | None:
        """Return the output that a case has without running its tool."""
        if problem := audio.problem or self.problem:
            return Output(error=problem)
        if cache and key and case.tracking:
            for ids, (result, version, notes) in cache.get(key) or ():
                if case.tracking.valid_ids.issuperset(ids):
                    result = case.task.from_json(result)
                    return Output(result, version=version, warnings=tuple(notes))
        return None

    def _outputs(
        self,
        pending: list[tuple[Case, Prepared]],
        workspace: Workspace,
        recordings: Recordings,
        evidence: Evidence,
    ) -> Iterator[Output]:
        """Give the tool one batch at a time, whose temporary audio is removed as it ends."""
        device = workspace.device
        most = len(pending) if device or self.method != "run" else self.tool.batch_size
        execute = getattr(self.tool, self.method)
        done = 0
        while done < len(pending):
            batch: list[Staged | Problem] = []
            with ExitStack() as files:
                staged_bytes = 0
                for case, audio in pending[done : done + most]:
                    if not self.tool.traits.takes_audio:
                        change = (case.change, case.seed) if case.change else None
                        batch.append(Staged(Clip(case.path, 0, change=change)))
                        continue
                    if not case.change and not case.excerpt:
                        batch.append(Staged(Clip(case.path, audio.facts.duration or 0)))
                        continue
                    try:
                        batch.append(staged := stage(case, recordings, workspace.host, files))
                        staged_bytes += staged.clip.path.stat().st_size
                    except EarbenchError as error:
                        batch.append(Problem("input", str(error)))
                    except MemoryError:
                        batch.append(Problem("input", f"{case.path}: {_TOO_LONG}"))
                    if staged_bytes > _MOST_STAGED_BYTES:
                        break
                clips = [
                    _described(item.clip, *source)
                    for item, source in zip(batch, pending[done : done + most], strict=False)
                    if isinstance(item, Staged)
                ]
                tracking = pending[done][0].tracking
                observer = Observer(tracking, workspace) if tracking and clips else None
                with device.turn if device else nullcontext():
                    outputs = iter(execute(clips, workspace) if clips else ())
                if observer:
                    observer.add_to(evidence)
            for item, (case, _) in zip(batch, pending[done : done + most], strict=False):
                if isinstance(item, Problem):
                    yield Output(error=item)
                else:
                    yield _to_source(case, item, next(outputs))
            done += len(batch)


def group_into_jobs(cases: Iterable[Case], *, first_position: int = 0) -> Iterator[Job]:
    """Make jobs lazily, each with as many cases as its tool takes at once.

    A batch has one condition, so that its recordings can keep their names.
    """
    waiting: dict[tuple[Tool, str, str], list[tuple[int, Case]]] = {}
    for position, case in enumerate(cases, first_position):
        key = case.tool, case.target, case.condition
        waiting.setdefault(key, []).append((position, case))
        if len(waiting[key]) >= case.tool.batch_size:
            yield Job(case.tool, case.target, tuple(waiting.pop(key)))
    for (tool, target, _), rest in waiting.items():
        yield Job(tool, target, tuple(rest))


def in_portions(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """Gather jobs into lists of as many cases as may be held in memory together."""
    portion, size = [], 0
    for job in jobs:
        portion.append(job)
        if (size := size + len(job.cases)) >= _MOST_CASES_HELD:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def _recorded_output(case: Case, old: CaseRecord) -> Output:
    result, warnings = case.task.recorded_result(old), tuple(old.warnings)
    return Output(result, old.timing, old.command, old.tool_version, warnings, old.error)


def _prepare(case: Case, earlier: CaseRecord | None, recordings: Recordings) -> Prepared:
    if earlier:
        return Prepared(earlier.audio)
    return Prepared(case.facts) if case.facts else recordings.prepare(case)


def _described(clip: Clip, case: Case, audio: Prepared) -> Clip:
    layout = audio.facts.sample_rate, audio.facts.channels
    return replace(
        clip,
        seed=case.tool_seed or 0,
        layout=layout,
        source=None if case.is_anonymous else case.path,
        metadata=case.metadata,
        companion=case.companion,
    )


def _to_source(case: Case, staged: Staged, output: Output) -> Output:
    """Undo in a result what the case's condition did to times and frequencies."""
    if not staged.way_back:
        return output
    result = output.result
    if result is not None:
        result = case.task.to_source(result, staged.way_back)
    return replace(output, result=result, warnings=(*staged.warnings, *output.warnings))


def _cache_key(case: Case, audio: Prepared) -> str | None:
    if not case.tracking or not case.tracking.cache_key:
        return None
    change: list[object] = (
        [case.condition, case.seed, case.excerpt] if case.change or case.excerpt else []
    )
    # A program may go by a recording's name, for its date or for a file beside it.
    path = str(case.path) if case.tracking.sees_path else None
    if path and case.metadata:
        change.append(case.metadata)
    if case.companion:
        if not os.access(case.companion, os.R_OK) or not case.companion.is_file():
            return None
        change += [str(case.companion), file_digest(case.companion)]
    parts = case.tracking.cache_key, audio.facts.digest, path, case.tool_seed
    return data_digest("results", case.task.name, *parts, *change)
