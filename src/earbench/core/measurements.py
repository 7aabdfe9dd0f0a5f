"""The numbers that a run reports, and the data behind its charts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Where = Mapping[str, str | int | float]
Better = Literal["higher", "lower"] | None

# The condition of a recording that was left as it is.
CLEAN = "clean"
# The key of a query's length, in a run that sweeps it.
QUERY_SECONDS = "query_seconds"
_PARTS = frozenset(("label", "file", "statistic", "frequency"))
# These name what was measured. Any key that is in neither list is that of a slice, such as "site".
_SUBJECT_KEYS = frozenset(
    ("suite", "tool", "condition", "strength", QUERY_SECONDS, "target", "mode", "size", "step")
)
KNOWN_KEYS = _PARTS | _SUBJECT_KEYS | {"average"}


@dataclass(frozen=True)
class Measurement:
    """One figure of a run. An undefined value is None, never NaN or 0.

    `better` says whether a "higher" or a "lower" value is better, and `interval` is the 95%
    interval. `where` says what was measured: the suite and the tool, and perhaps a condition, a
    label or a slice.
    """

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
        """Whether this is the pooled figure, not that of a label, a slice or a mean of labels."""
        return self.is_of_whole_subject and KNOWN_KEYS.issuperset(self.where)

    @property
    def is_of_whole_subject(self) -> bool:
        """Whether this is the pooled figure of all recordings, or of all those of a slice."""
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


def slice_of(where: Where) -> Where:
    """Return the key and the value of the slice that a `where` is about, if it is about one."""
    return {key: value for key, value in where.items() if key not in KNOWN_KEYS}
