"""The one runner. Every command that runs tools hands it a plan."""

from earbench.runner.case import Case, LazyCases
from earbench.runner.coordinator import Plan, Stage, run_plan
from earbench.runner.executor import Executor, LocalExecutor
from earbench.runner.job import Job, group_into_jobs

__all__ = [
    "Case",
    "Executor",
    "Job",
    "LazyCases",
    "LocalExecutor",
    "Plan",
    "Stage",
    "group_into_jobs",
    "run_plan",
]
