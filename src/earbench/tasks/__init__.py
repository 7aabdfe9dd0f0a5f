"""Tasks. A task says what a tool returns, and how that is judged.

A plug-in declares a task with these names; `task.Task` explains how. They are imported
on first use, since a Python tool's process imports small parts of this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earbench.core.metrics import Metric as Metric
    from earbench.core.metrics import Ratio as Ratio
    from earbench.entries.section import key as key
    from earbench.entries.sections import SuiteSection as SuiteSection
    from earbench.entries.sections import TestSection as TestSection
    from earbench.runs import Check as Check
    from earbench.tasks.raw import RawOutput as RawOutput
    from earbench.tasks.task import Task as Task
    from earbench.tasks.task import Verdict as Verdict

_MODULES = {
    "Check": "runs",
    "Metric": "core.metrics",
    "Ratio": "core.metrics",
    "RawOutput": "tasks.raw",
    "SuiteSection": "entries.sections",
    "Task": "tasks.task",
    "TestSection": "entries.sections",
    "Verdict": "tasks.task",
    "key": "entries.section",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"earbench.{_MODULES[name]}"), name)
