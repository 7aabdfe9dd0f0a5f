"""The record of a measuring command, and the store that keeps it."""

from earbench.runs.record import (
    CLEAN,
    FORMAT_VERSION,
    CaseRecord,
    Check,
    Leak,
    Problem,
    RecordingFacts,
    Requirement,
    Run,
    Timing,
)
from earbench.runs.start import new_run
from earbench.runs.store import RunStore, RunWriter, default_home

__all__ = [
    "CLEAN",
    "FORMAT_VERSION",
    "CaseRecord",
    "Check",
    "Leak",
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
