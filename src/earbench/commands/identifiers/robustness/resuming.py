"""Keeping the answers of an interrupted `robustness` run. Its indexes are gone, and are remade."""

from dataclasses import replace

from earbench.commands.shared.reuse import take_over_interrupted
from earbench.runner import Case, Job
from earbench.runs import Run, RunStore

_SELECTION = (
    "conditions",
    "seed",
    "queries_per_track",
    "query_seconds",
    "data",
    "targets",
    "shard",
)


def earlier_answers(run: Run, store: RunStore) -> Run | None:
    """Return the queries of the run that is resumed, and give `run` its identity."""
    if earlier := take_over_interrupted(run, _SELECTION, store):
        # Answers from an index that lacked some tracks do not belong beside those from a whole one.
        flawed = earlier.cases.where(step="store", status="error").grouped("tool", "target")
        fields = enumerate(earlier.cases.values("step", "tool", "target"))
        kept = [at for at, (step, *who) in fields if step != "store" and tuple(who) not in flawed]
        earlier.cases = earlier.cases[kept]
    return earlier


def with_cases(jobs: list[Job], cases: list[Case]) -> list[Job]:
    """Put cases into the places that the jobs have, in order."""
    remade = iter(cases)
    return [replace(job, cases=tuple((at, next(remade)) for at, _ in job.cases)) for job in jobs]
