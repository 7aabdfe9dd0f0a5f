"""Keeping the answers of an interrupted `robustness` run. Its indexes are gone, and are remade."""

from dataclasses import replace

from earbench.cache import data_digest
from earbench.experiments.cases import tool_state
from earbench.experiments.reuse import reuse_outputs, take_over_interrupted
from earbench.runner import Job
from earbench.runs import Run, RunStore
from earbench.tools.files import signature

_SELECTION = (
    "conditions",
    "seed",
    "queries_per_track",
    "query_seconds",
    "data",
    "targets",
    "shard",
)


def resumable(queries: list[Job], stored: str, run: Run, resume_in: RunStore | None) -> list[Job]:
    """Stamp each query with what its answer depends on, and attach the answers that still hold."""
    cases = [case for job in queries for _, case in job.cases]
    tools = {tool: tool_state(tool) for tool in {case.tool for case in cases}}
    changes = {case.change for case in cases}
    files = {change: [*map(signature, change.files)] if change else [] for change in changes}
    cases = [
        replace(case, inputs=data_digest(stored, tools[case.tool], files[case.change])[:16])
        for case in cases
    ]
    selection = {key: run.settings[key] for key in _SELECTION}
    if resume_in and (earlier := take_over_interrupted(run, selection, resume_in)):
        # Answers from an index that lacked some tracks do not belong beside those from a whole one.
        flawed = {(x.tool, x.target) for x in earlier.cases if x.step == "store" and x.error}
        earlier.cases = [x for x in earlier.cases if (x.tool, x.target) not in flawed]
        cases = reuse_outputs(cases, earlier, keep_timings=True)
    remade = iter(cases)
    return [replace(job, cases=tuple((at, next(remade)) for at, _ in job.cases)) for job in queries]
