"""Intervals of mean times and of growth, and the tallies that let `compare` test a ratio."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from earbench.core.intervals import Interval, ratio_interval, student_quantile
from earbench.core.measurements import Detail, Where
from earbench.core.stats import Tally


def mean_interval(values: ArrayLike) -> Interval | None:
    """Return the interval of a mean of positive values, such as times."""
    return ratio_interval(values, np.ones(np.size(values)), "positive")


def growth_exponent(sizes: ArrayLike, values: ArrayLike) -> tuple[float | None, Interval | None]:
    """Fit `values ∝ sizes ** exponent` by least squares on the logarithms."""
    x, y = np.asarray(sizes, float), np.asarray(values, float)
    if len(x) < 2 or not (y > 0).all():
        return None, None
    x, y = np.log(x) - np.log(x).mean(), np.log(y) - np.log(y).mean()
    slope = float(x @ y / (x @ x))
    if len(x) < 3:
        return slope, None
    error = math.sqrt(float(np.square(y - slope * x).sum() / (len(x) - 2) / (x @ x)))
    reach = float(student_quantile(len(x) - 2)) * error
    return slope, (slope - reach, slope + reach)


def ratio_tally(
    where: Where,
    rows: Sequence[str],
    columns: Mapping[str, ArrayLike],
    ratios: Sequence[tuple[str, str, str | None, Where]],
) -> Detail:
    """Let `compare` test figures, each given as (metric, numerator, denominator, its own where)."""
    formulas = [
        {
            "metric": metric,
            "where": dict(own),
            "numerator": [[over]],
            "denominator": [[under]] if under else [],
        }
        for metric, over, under, own in ratios
    ]
    nothing = np.empty(0, np.intp)
    empty = Tally("ratio", rows, [], nothing, nothing, np.empty(0), {"ratios": formulas})
    filled = empty.with_columns({(name,): np.asarray(x, float) for name, x in columns.items()})
    return Detail("tally", where, filled.to_json())
