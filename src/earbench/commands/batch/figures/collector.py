"""Collecting the figures of one pass."""

from dataclasses import dataclass, field

from earbench.commands.batch.journal import Notes
from earbench.core.details.summary import Column
from earbench.core.intervals import Interval
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.runs import Run


@dataclass
class Collector:
    """Adds figures to a run, and gathers the columns, notes and warnings that go with them."""

    run: Run
    where: Where
    # What each completed stage found, and the batches that were not completed.
    stages: list[Notes]
    missing: list[int]
    # The first metric is the headline.
    metrics: list[Metric] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # A digest of the items that each model was judged on.
    item_sets: set[str] = field(default_factory=set)

    def measure(
        self,
        metric: Metric,
        value: float | None,
        interval: Interval | None = None,
        *,
        shown: bool = False,
    ) -> None:
        """Add a figure and declare its metric. If it is `shown`, the summary has its column."""
        self.run.measurements.append(metric.measured(value, self.where, interval))
        self.metrics.append(metric)
        if shown:
            self.columns.append(Column(metric.title, metric.name))
