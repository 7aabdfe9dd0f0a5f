"""Intervals that hold for few samples, where resampling would give none or too narrow a one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from earbench.measurements import Detail, Where
from earbench.stats import Tally

_Z = 1.959964

Interval = tuple[float, float]


def rate_interval(hits: ArrayLike, trials: ArrayLike) -> Interval | None:
    """Return Wilson's interval for a rate, given the counts of each independent group.

    Trials of one group count for less the more they agree, down to one trial for each group.
    """
    hit, tried = np.asarray(hits, float), np.asarray(trials, float)
    total, groups = float(tried.sum()), int(np.count_nonzero(tried))
    if not total:
        return None
    rate = float(hit.sum()) / total
    size = total**2 / float(np.square(tried).sum())
    if 0 < rate < 1 and groups > 1:
        variance = float(np.square(hit - rate * tried).sum()) / total**2
        size = min(total, rate * (1 - rate) / variance) if variance else total
    spread = _Z**2 / size
    reach = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    ends = ((rate + spread / 2 + sign * reach) / (1 + spread) for sign in (-1, 1))
    low, high = (round(end, 12) + 0.0 for end in ends)
    return low, high


def mean_interval(values: ArrayLike) -> Interval | None:
    """Return Student's interval for a mean, taken on its logarithm so that it stays positive."""
    return ratio_interval(values, np.ones(np.size(values)))


def ratio_interval(values: ArrayLike, baseline: ArrayLike) -> Interval | None:
    """Return the interval of a ratio of means of paired values, by the delta method on its log."""
    over, under = np.asarray(values, float), np.asarray(baseline, float)
    if len(over) < 2 or not over.mean() or not under.mean():
        return None
    error = float((over / over.mean() - under / under.mean()).std(ddof=1)) / math.sqrt(len(over))
    ratio, factor = float(over.mean() / under.mean()), math.exp(_student(len(over) - 1) * error)
    return ratio / factor, ratio * factor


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
    reach = _student(len(x) - 2) * error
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


def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
