"""Where the figures of one pass are written down."""

from dataclasses import dataclass, field

from earbench.commands.batch.journal import Notes
from earbench.core.measurements import Better, Measurement, Where
from earbench.runs import Run


@dataclass
class Sheet:
    """Adds figures to a run, and gathers the columns, notes and warnings that go with them."""

    run: Run
    where: Where
    # What each whole stage found, and the batches that are not whole.
    stages: list[Notes]
    missing: list[int]
    columns: list[list[str | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def measure(
        self,
        metric: str,
        value: float | None,
        unit: str | None = None,
        better: Better = None,
        interval: tuple[float, float] | None = None,
        *,
        heading: str | None = None,
        own: Where | None = None,
    ) -> None:
        """Add a figure. With a `heading`, the summary has a column for it."""
        where = {**self.where, **(own or {})}
        self.run.measurements.append(Measurement(metric, value, unit, better, interval, where))
        if heading:
            self.columns.append([heading, metric, None])
