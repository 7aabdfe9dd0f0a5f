"""The record of a measuring command, and the store that keeps it."""

from earbench.core.measurements import CLEAN
from earbench.runs.cases import Cases
from earbench.runs.record import CaseRecord, Check, Problem, RecordingFacts, Timing
from earbench.runs.run import Requirement, Run
from earbench.runs.start import new_run
from earbench.runs.store import RunStore, RunWriter, default_home

__all__ = [
    "CLEAN",
    "CaseRecord",
    "Cases",
    "Check",
    "Problem",
    "RecordingFacts",
    "Requirement",
    "Run",
    "RunStore",
    "RunWriter",
    "Timing",
    "default_home",
    "new_run",
]
