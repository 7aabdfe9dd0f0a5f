"""Declarations of what can be measured.

Each metric is declared once, by the task or command that measures it. Everything else, from
`require` to the report, takes its name, title, unit and direction from that declaration.
"""

from dataclasses import dataclass, field
from typing import Literal

from earbench.core.intervals import Interval, Scale
from earbench.core.measurements import Better, Measurement, Where

# How `compare` treats a metric, if not in the usual way.
#   "guard": it gates beside the headline, since a tool can gain in one by giving up the other.
#   "cost": it varies from run to run, as times and memory do, so only a test can judge it.
#   "labels": it judges single labels where the primary measurement cannot.
#   "derived": it sums up other subjects, which gate in its place.
#   "legacy": it repeats another program's faults, and is left out of the tables.
Role = Literal["guard", "cost", "labels", "derived", "legacy"]


@dataclass(frozen=True)
class Metric:
    """The declaration of one kind of figure.

    `name` is what `require` and the JSON use, and `title` is what tables show. `better` is "higher"
    or "lower". The headline is the figure by which a tool is summed up. With `role="guard"`,
    `compare` gates on a metric beside the headline. `worst` is what a useless tool scores.
    """

    name: str
    title: str
    unit: str | None = None
    better: Better = None
    is_headline: bool = False
    role: Role | None = None
    # What a useless tool scores, such as a word error rate of 1. A tool breaks halfway to it.
    # The default is 0 if higher is better, and 1 for a share of which lower is better.
    worst: float | None = None
    # What it means, for the manual's list of metrics. Runs do not store it.
    description: str = field(
        default="", kw_only=True, compare=False, repr=False, metadata={"stored": False}
    )

    def measured(
        self, value: float | None, where: Where, interval: Interval | None = None
    ) -> Measurement:
        """Return a value of this metric."""
        return Measurement(self.name, value, self.unit, self.better, interval, where)


@dataclass(frozen=True, kw_only=True)
class Ratio(Metric):
    """A metric that is one count over another, each summed over all recordings.

    `numerator` and `denominator` name entries of each verdict's `counts`. Without a denominator,
    the metric is a total.
    """

    numerator: str
    denominator: str | None = None
    scale: Scale = "share"
    # Whether a share or a count is of separate events, such as queries or words. The frames of a
    # signal are not: neighbours have the same outcome.
    counts_events: bool = True
