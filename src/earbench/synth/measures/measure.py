"""What a measure declares, and what it returns for one pair of sounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from earbench.core.details.synthesis import Preview
from earbench.core.events import Floats
from earbench.core.formulas import decibels, ratio
from earbench.core.intervals import Scale
from earbench.core.measurements import Better, Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.synth.features import Analysis
from earbench.synth.sound import Sound

# By metric, what one pair adds to it: made by `mean_of`, `one_value`, `needed_value` or `moments`.
Sums = dict[str, list[float]]
# The name of a recording, and the result of its pair. None stands for a tool that broke.
Pair = tuple[str, Mapping[str, Any] | None]


@dataclass(frozen=True, kw_only=True)
class PairMetric(Metric):
    """A figure that is made by adding up the sums of all pairs, and dividing last."""

    scale: Scale = "real"
    # Whether the table that puts folders side by side shows it. A headline is always shown.
    has_column: bool = False
    # The metric whose sums it takes, if it is only another name for that one.
    same_as: str | None = None
    # Whether a correlation is 0, and not undefined, if a track never changes.
    zero_if_flat: bool = False
    # Instead of one sum over another, it may be the value furthest from 0, or the first sum alone.
    pooling: Literal["ratio", "largest", "total"] = "ratio"
    # Whether the sums are of powers, and the figure is in decibels.
    in_db: bool = False
    # Whether it is a whole number.
    is_whole: bool = False
    # No interval reaches above this.
    highest: float = math.inf
    # Whether it is also measured of what the tool was given, for its `improvement`.
    has_improvement: bool = False

    @property
    def improvement(self) -> "PairMetric":
        """By how much the output is better than what the tool was given."""
        stem = self.name.removesuffix("_db")
        name = f"{stem}_improvement{self.name.removeprefix(stem)}"
        title = self.title.removesuffix(" (dB)")
        title = f"{title} improvement{self.title.removeprefix(title)}"
        return PairMetric(name, title, self.unit, "higher", has_column=self.is_headline)

    def values(self, sums: Floats) -> Floats:
        """Return the figure for each row of sums, or NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.scale == "correlation":
                return _correlations(sums, 0 if self.zero_if_flat else np.nan)
            divisor = sums[:, 1] if self.pooling == "ratio" else np.sign(sums[:, 1])
            values = ratio(sums[:, 0], divisor)
        return decibels(values) if self.in_db else values


@dataclass
class Comparison:
    """What a measure found in one pair."""

    sums: Sums
    warnings: list[str] = field(default_factory=list)
    preview: Preview | None = None
    # More JSON data to keep in the pair's result.
    extra: dict[str, Any] = field(default_factory=dict)
    # The metrics that only became known now, each with the direction in which it is better.
    declared: dict[str, Better] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Measure:
    """A way to compare a reference with an output, and the metrics that it gives."""

    # It is taken if any of these is asked for, as a suite does with `measures`.
    families: tuple[str, ...]
    metrics: Sequence[PairMetric]
    compare: Callable[[Sound, Sound, Analysis], Comparison]
    # The metrics beside its headline in the table of files. The first breaks ties.
    file_columns: tuple[str, ...] = ()
    # What the tracks of its previews show.
    track_title: str = ""
    # If its metrics are no sums: the key of its data in a pair's result, and what measures them,
    # given each pair with that key alone, `where` and a seed.
    extra_key: str | None = None
    pool: Callable[[Sequence[Pair], Where, int], Sequence[Measurement | Detail]] | None = None
    # Whether it is given the overlap of the two sounds, with the output's delay taken out.
    is_aligned: bool = False
    # Whether it looks at the output alone.
    is_blind: bool = False
    # The extra that it needs, followed by the modules of that which it imports.
    needs: tuple[str, ...] = ()
    # A longer pair is refused.
    longest_s: float = math.inf

    @property
    def is_legacy(self) -> bool:
        """Whether its figures are nas-eval's, which are of the first channel only."""
        return all(metric.role == "legacy" for metric in self.metrics) and bool(self.metrics)


def error(name: str, title: str, unit: str | None = None, **more: Any) -> PairMetric:
    """Declare the mean of an error or a distance, which is never negative."""
    return PairMetric(name, title, unit, "lower", scale="positive", **more)


def share(name: str, title: str, better: Better = "higher", **more: Any) -> PairMetric:
    """Declare a share of frames. A broken output gets the worst share."""
    return PairMetric(name, title, None, better, scale="share", **more)


def correlation(name: str, title: str, **more: Any) -> PairMetric:
    """Declare Pearson's correlation of two tracks."""
    return PairMetric(name, title, None, "higher", scale="correlation", **more)


def mean_of(values: NDArray[Any]) -> list[float]:
    """Return the sums for a mean or a share over frames, in which a long recording weighs more."""
    return [float(values.sum()), len(values)]


def one_value(value: float | None) -> list[float]:
    """Return the sums for a mean over pairs. An undefined value does not count."""
    return [float(value), 1] if value is not None and math.isfinite(value) else [0.0, 0]


def needed_value(value: float) -> list[float]:
    """As `one_value`, but an undefined value is the output's fault, and undefines the mean."""
    return [float(value), 1] if math.isfinite(value) else []


def moments(x: Floats, y: Floats) -> list[float]:
    """Return the sums for a correlation."""
    return [len(x), *(float(values.sum()) for values in (x, y, x * x, y * y, x * y))]


def _correlations(sums: Floats, if_flat: float) -> Floats:
    x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
    x_spread, y_spread = xx - x * x, yy - y * y
    is_flat = (x_spread <= 1e-12 * xx) | (y_spread <= 1e-12 * yy)
    return np.where(is_flat, if_flat, np.clip((xy - x * y) / np.sqrt(x_spread * y_spread), -1, 1))
