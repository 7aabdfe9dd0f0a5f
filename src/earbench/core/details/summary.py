"""How a subject is summed up: its metrics, its headline, its columns and its notes.

Whoever measures a subject records this with `declare`. Every view reads it from the run, so a
run can be shown and compared where its task is not installed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple

from earbench.core.details import TypedDetail
from earbench.core.measurements import Detail, Where
from earbench.core.metrics import Metric


class Column(NamedTuple):
    """A column of the table that puts subjects side by side."""

    heading: str
    metric: str
    statistic: str | None = None
    # Some subject must have such a value for the column to appear.
    needs: Literal["measured", "defined", "nonzero"] = "defined"
    # "wide" keeps the interval for views with room for it, which a terminal lacks.
    interval: Literal["always", "wide", "never"] = "always"
    # For a metric in bytes.
    in_megabytes: bool = False

    @classmethod
    def of(cls, metric: Metric, headline: str | None) -> "Column":
        """Return a metric's usual column."""
        column = cls(metric.title, metric.name, needs="measured")
        return column if metric.name == headline else column._replace(interval="wide")


@dataclass(frozen=True)
class Summary(TypedDetail):
    """What a view needs to know about a subject, beside its measurements."""

    kind = "summary"

    metrics: list[Metric] = field(default_factory=list)
    headline: str | None = None
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Subjects of one suite share a table if they have the same title.
    title: str = ""
    # Where the headline is undefined, the first of these that is defined takes its place.
    stand_ins: list[str] = field(default_factory=list)
    # What the intervals show the variation between. None if the notes say so.
    sampled: str | None = None
    # Whether the terminal also lists every measurement.
    in_full: bool = False
    # The metrics that are drawn against a swept setting or strength, beside the headline.
    curves: list[str] = field(default_factory=list)
    # Whether the terminal lists the figures of each label, even if not every measurement.
    lists_labels: bool = False

    @classmethod
    def joined(cls, parts: Iterable["Summary"]) -> "Summary":
        """Join what a task and a command declared of one subject. The headline's part leads."""
        ordered = sorted(parts, key=lambda part: part.headline is None) or [cls()]
        return replace(
            ordered[0],
            metrics=[metric for part in ordered for metric in part.metrics],
            stand_ins=[name for part in ordered[::-1] for name in part.stand_ins],
            columns=[column for part in ordered for column in part.columns],
            notes=[note for part in ordered for note in part.notes],
            lists_labels=any(part.lists_labels for part in ordered),
            in_full=any(part.in_full for part in ordered),
        )

    def metric(self, name: str) -> Metric:
        """Return a metric's declaration. One that was not declared is titled by its name."""
        declared = (metric for metric in self.metrics if metric.name == name)
        return next(declared, None) or Metric(name, name.replace("_", " "))

    def title_of(self, name: str) -> str:
        """Return a metric's name for people."""
        return self.metric(name).title


def declare(
    metrics: Sequence[Metric],
    where: Where,
    *,
    headline: str | None = None,
    stand_ins: Sequence[str] = (),
    columns: Sequence[Column] | None = None,
    notes: Sequence[str] = (),
    title: str = "",
    sampled: str | None = "recordings",
    in_full: bool = False,
    curves: Sequence[str] = (),
) -> Detail:
    """Return the detail that records a subject's metrics. The arguments are those of `Summary`.

    By default the headline is the metric that `is_headline`, and each metric has a column.
    """
    headline = headline or next((metric.name for metric in metrics if metric.is_headline), None)
    if columns is None:
        columns = [Column.of(metric, headline) for metric in metrics]
    # What a subclass adds is for measuring, and no view needs it.
    plain = [Metric(**{x.name: getattr(one, x.name) for x in fields(Metric)}) for one in metrics]
    return Summary(
        plain, headline, [*columns], [*notes], title, [*stand_ins], sampled, in_full, [*curves]
    ).at(where)
