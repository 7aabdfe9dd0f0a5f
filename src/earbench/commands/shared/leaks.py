"""Leaked memory as a measurement, for `bench` and `scale`."""

from collections.abc import Iterable, Iterator, Sequence

from earbench.commands.shared.costs import LEAKED
from earbench.core.details.costs import Leaks
from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.runs import CaseRecord
from earbench.tools.leaks import require_valgrind
from earbench.tools.tool import Tool

_ORIGINS_IN_A_NOTE = 3


def require_tracers(tools: Iterable[Tool]) -> None:
    """Find out before the run that programs cannot be traced."""
    if any(tool.traits.is_program for tool in tools):
        require_valgrind()


def measure_leaks(cases: Sequence[CaseRecord], where: Where) -> Iterator[Measurement | Detail]:
    """Measure what the worst start or call leaked, with notes on where it was allocated."""
    name = ", ".join(str(where[key]) for key in ("tool", "target", "step") if key in where)
    traced = [case.leaks for case in cases if case.leaks is not None and not case.error]
    if not cases or len(traced) < len(cases):
        yield LEAKED.measured(None, where)
        cause = ", as the target has no valgrind" if "target" in where and cases else ""
        cause = ", as it broke while traced" if any(case.error for case in cases) else cause
        notes = [f"{name}: its leaks are unknown{cause}."]
    else:
        worst = max(traced, key=lambda leaks: sum(leak.size_bytes for leak in leaks))
        yield LEAKED.measured(sum(leak.size_bytes for leak in worst), where)
        yield Leaks(worst).at(where)
        named = worst[:_ORIGINS_IN_A_NOTE]
        notes = [f"{name} leaks {leak.size_bytes:,} bytes from {leak.origin}." for leak in named]
    yield declare([LEAKED], where, columns=[Column(LEAKED.title, LEAKED.name)], notes=notes)
