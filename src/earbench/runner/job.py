"""A job: cases that one tool handles together. Prepare, execute, judge."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from earbench.cache import Cache, data_digest
from earbench.events import Events
from earbench.runner.case import Case
from earbench.runner.recordings import Prepared, Recordings
from earbench.runner.verdict import judge_case
from earbench.runs import CaseRecord, Problem
from earbench.tools.tool import Clip, Output, Tool, Workspace

# A finished case, and its position in the plan.
Finished = tuple[int, CaseRecord]


@dataclass(frozen=True)
class Job:
    """Picklable data. `problem` is set when the tool could not be set up."""

    tool: Tool
    target: str
    cases: tuple[tuple[int, Case], ...]
    problem: Problem | None = None

    def run(
        self, workspace: Workspace, recordings: Recordings, cache: Cache | None
    ) -> list[Finished]:
        """Run the tool on whatever has no output yet, and judge every case."""
        cases = [case for _, case in self.cases]
        prepared = [_prepare(case, recordings) for case in cases]
        keys = [_cache_key(*pair) for pair in zip(cases, prepared, strict=True)]
        known = [self._known(*row, cache) for row in zip(cases, prepared, keys, strict=True)]
        clips = [
            Clip(case.path, audio.facts.duration or 0)
            for case, audio, output in zip(cases, prepared, known, strict=True)
            if output is None
        ]
        fresh = iter(self.tool.run(clips, workspace) if clips else ())
        finished = []
        for (position, case), audio, key, old in zip(
            self.cases, prepared, keys, known, strict=True
        ):
            output = old or next(fresh)
            if cache and key and not old and not output.error:
                cache.put(key, [output.events.to_json(), output.version, output.warnings])
            cached = case.earlier.cached if case.earlier else bool(old and not old.error)
            finished.append((position, replace(judge_case(case, audio, output), cached=cached)))
        return finished

    def _known(
        self, case: Case, audio: Prepared, key: str | None, cache: Cache | None
    ) -> Output | None:
        """Return the output that a case has without running its tool."""
        if old := case.earlier:
            warnings = tuple(old.warnings)
            return Output(old.found, old.timing, old.command, old.tool_version, warnings, old.error)
        if problem := audio.problem or self.problem:
            return Output(error=problem)
        if cache and key and (kept := cache.get(key)):
            return Output(Events.from_json(kept[0]), version=kept[1], warnings=tuple(kept[2]))
        return None


def group_into_jobs(cases: Iterable[Case], *, first_position: int = 0) -> Iterator[Job]:
    """Make jobs lazily, each with as many cases as its tool takes at once."""
    waiting: dict[tuple[Tool, str], list[tuple[int, Case]]] = {}
    for position, case in enumerate(cases, first_position):
        station = case.tool, case.target
        waiting.setdefault(station, []).append((position, case))
        if len(waiting[station]) >= case.tool.batch_size:
            yield Job(*station, tuple(waiting.pop(station)))
    for station, rest in waiting.items():
        yield Job(*station, tuple(rest))


def _prepare(case: Case, recordings: Recordings) -> Prepared:
    return Prepared(case.earlier.audio) if case.earlier else recordings.prepare(case)


def _cache_key(case: Case, audio: Prepared) -> str | None:
    return case.cache_key and data_digest("output", case.cache_key, audio.facts.digest)
