"""The numbers that a run reports, and the data behind its charts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Where = Mapping[str, str | int | float]
Better = Literal["higher", "lower"] | None

# The condition of a recording that was left as it is.
CLEAN = "clean"
_PARTS = frozenset(("label", "file", "statistic", "frequency"))


@dataclass(frozen=True)
class Measurement:
    """One figure. An undefined value is None, never NaN or 0. Intervals are 95%."""

    metric: str
    value: float | None
    unit: str | None = None
    better: Better = None
    interval: tuple[float, float] | None = None
    where: Where = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.value is not None and not math.isfinite(self.value):
            object.__setattr__(self, "value", None)
        interval = self.interval
        if self.value is None or interval is None or not all(map(math.isfinite, interval)):
            object.__setattr__(self, "interval", None)
        else:
            object.__setattr__(self, "interval", (float(interval[0]), float(interval[1])))

    @property
    def is_overall(self) -> bool:
        """Whether this is the pooled figure, not that of a label, a file or a mean of labels."""
        return _PARTS.isdisjoint(self.where) and self.where.get("average", "micro") == "micro"


@dataclass(frozen=True)
class Detail:
    """Data beyond single figures, such as a curve, as a run stores it. See `core.details`."""

    kind: str
    where: Where
    data: Mapping[str, Any]


def split_average(name: str) -> tuple[str, dict[str, str]]:
    """Read `macro_f1` as the metric `f1` where the average is macro."""
    average, _, metric = name.partition("_")
    return (metric, {"average": average}) if average in ("micro", "macro") else (name, {})


def subject_of(where: Where) -> Where:
    """Return what was measured (suite, tool, condition...), without which part of it."""
    return {key: value for key, value in where.items() if key not in _PARTS and key != "average"}
