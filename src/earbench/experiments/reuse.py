"""Carrying outputs over from an earlier run, where nothing that they depend on has changed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from earbench.runner import Case
from earbench.runs import CaseRecord, Run, RunStore
from earbench.tools.files import signature

_NAMED_FILES = "named_files"


class FileWatch:
    """Records the state of the files that tools' commands name.

    One that changes while the tools run is taken for their output, such as a log, and is
    recorded as None.
    """

    def __init__(self, cases: Iterable[Case], run: Run) -> None:
        tools = {case.tool for case in cases}
        self._steady = {path: signature(path) for tool in tools for path in tool.files.named}
        run.settings[_NAMED_FILES] = {str(path): state for path, state in self._steady.items()}

    def review(self, run: Run) -> bool:
        """Strike out the files that have changed, and say whether there were any."""
        changed = [path for path, state in self._steady.items() if signature(path) != state]
        for path in changed:
            del self._steady[path]
            run.settings[_NAMED_FILES][str(path)] = None
        return bool(changed)


def changed_files(earlier: Run) -> set[Path]:
    """Return the files that a run's commands named and did not write, and that have changed."""
    states = earlier.settings.get(_NAMED_FILES, {})
    return {Path(x) for x, state in states.items() if state and signature(Path(x)) != state}


def reuse_outputs(cases: list[Case], earlier: Run, *, keep_timings: bool) -> list[Case]:
    """Attach to each case its earlier outcome, if that still holds.

    Timings belong to the run that took them, and only that run keeps its errors.
    """
    changed = changed_files(earlier)
    stale = {tool for tool in {case.tool for case in cases} if changed & set(tool.files.named)}
    records = {record.id: record for record in earlier.cases}
    reused = []
    for case in cases:
        record = records.get(case.id)
        is_lost = record and record.error and record.error.is_lost
        if not record or is_lost or record.inputs != case.inputs or case.tool in stale:
            reused.append(case)
        elif keep_timings:
            reused.append(replace(case, earlier=record))
        elif record.error and not record.audio.digest:
            reused.append(case)
        else:
            reused.append(replace(case, earlier=replace(record, timing=None, cached=True)))
    return reused


def take_over_interrupted(run: Run, selection: Mapping[str, object], store: RunStore) -> Run | None:
    """Return the last run of this selection if it is unfinished, and give `run` its identity."""
    alike = [head for head in store.history(run) if selection.items() <= head.settings.items()]
    settled = [head for head in alike if head.status != "running"]
    if settled and settled[-1].status in ("interrupted", "error"):
        last = store.load(settled[-1].id)
        if last.status == "interrupted" or _count_lost(last.cases):
            run.id, run.started, run.name = last.id, last.started, last.name
            run.environment |= {key: x for key, x in last.environment.items() if key == "targets"}
            return last
    run.warnings.append("There is no interrupted run of these cases to resume, so all of them ran.")
    return None


def warn_of_lost(run: Run, records: list[CaseRecord]) -> None:
    """Say how many cases went with their target, and what to do."""
    if lost := _count_lost(records):
        run.warnings.append(
            f"{lost:,} of the cases were lost with their target, and count as missed. "
            "When it is back, add --resume."
        )


def _count_lost(records: list[CaseRecord]) -> int:
    return sum(case.error.is_lost for case in records if case.error)
