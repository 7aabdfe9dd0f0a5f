"""Declarations of what can be measured.

Each metric is declared once, by the task or command that measures it. Everything else, from
`require` to the report, takes its name, title, unit and direction from that declaration.
"""

from dataclasses import dataclass

from earbench.core.intervals import Interval, Scale
from earbench.core.measurements import Better, Measurement, Where


@dataclass(frozen=True)
class Metric:
    """One kind of figure. The headline is the figure by which a tool is summed up."""

    name: str
    title: str
    unit: str | None = None
    better: Better = None
    is_headline: bool = False

    def measured(
        self, value: float | None, where: Where, interval: Interval | None = None
    ) -> Measurement:
        """Return a value of this metric."""
        return Measurement(self.name, value, self.unit, self.better, interval, where)


@dataclass(frozen=True, kw_only=True)
class Ratio(Metric):
    """One count over another, each summed over all recordings. Without a denominator, a total."""

    numerator: str
    denominator: str | None = None
    scale: Scale = "share"
