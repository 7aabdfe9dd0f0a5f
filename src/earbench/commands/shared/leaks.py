"""Leaked memory as a measurement, for `bench` and `scale`."""

from collections.abc import Iterable, Sequence

from earbench.core.details.costs import Leaks
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.runs import CaseRecord, Run
from earbench.tools.leaks import require_valgrind
from earbench.tools.tool import Tool

LEAKED = Metric("leaked_bytes", "leaked bytes", "bytes", "lower")
_ORIGINS_IN_A_NOTE = 3


def require_tracers(tools: Iterable[Tool]) -> None:
    """Find out before the run that programs cannot be traced."""
    if any(tool.traits.is_program for tool in tools):
        require_valgrind()


def measure_leaks(cases: Sequence[CaseRecord], where: Where, run: Run) -> list[str]:
    """Add to the run what the worst start or call leaked, and return notes on where."""
    name = ", ".join(str(where[key]) for key in ("tool", "target", "step") if key in where)
    traced = [case.leaks for case in cases if case.leaks is not None and not case.error]
    if not cases or len(traced) < len(cases):
        run.measurements.append(LEAKED.measured(None, where))
        cause = ", as the target has no valgrind" if "target" in where and cases else ""
        cause = ", as it broke while traced" if any(case.error for case in cases) else cause
        return [f"{name}: its leaks are unknown{cause}."]
    worst = max(traced, key=lambda leaks: sum(leak.size_bytes for leak in leaks))
    total = sum(leak.size_bytes for leak in worst)
    run.measurements.append(LEAKED.measured(total, where))
    run.details.append(Leaks(worst).at(where))
    return [
        f"{name} leaks {leak.size_bytes:,} bytes from {leak.origin}."
        for leak in worst[:_ORIGINS_IN_A_NOTE]
    ]
