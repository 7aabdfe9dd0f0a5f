"""The 95% interval of a figure that pools counts over recordings.

Events of one recording are not independent of each other, so the recording is the unit. The
variance of a figure comes from the jackknife: the figure is computed again without each recording
in turn. The interval is a score interval with that variance and Student's t, so it stays within
the figure's range. For a share, that is Wilson's interval on an effective number of trials (Korn
and Graubard, 1998). `benchmarks/interval_coverage.py` measures how often it holds the truth.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from earbench.core.events import Floats, Indices
from earbench.core.stats import batch_sizes

Interval = tuple[float, float]
# What values a figure can take. A "share" is right answers over trials. A "score" also lies between
# 0 and 1, but is no plain ratio, as an area under a curve is not. A "count" is events over
# exposure, such as false alarms per hour.
Scale = Literal["share", "score", "count", "positive", "correlation", "real"]

Z_95 = 1.959963984540054
# With more recordings than this, they are left out in this many random groups.
MOST_GROUPS = 400
# A spread below this share of a figure is only rounding, such as that of 32-bit samples.
_SAME = 1e-6
# Student's 97.5% quantile at 1 / (degrees of freedom) = 0, 0.1, ... 1. Importing SciPy for it
# would take longer than scoring a typical set of files.
_STUDENT = (
    Z_95, 2.22813885, 2.57058184, 3.00976900, 3.57465484, 4.30265273,
    5.24226513, 6.45658645, 8.02795138, 10.06408193, 12.70620474,
)  # fmt: skip
_LOG_STUDENT = np.polynomial.Chebyshev.fit(np.linspace(0, 1, 11), np.log(_STUDENT), 10)

# The next five were set by simulation. Sizes that are uneven leave the jackknife to a few large
# recordings, so most of a share's variance is taken from an analysis of variance of all of them.
_ANOVA_WEIGHT = 0.7
# Rates are skewed, which Student's t does not allow for. This is added to the variance, in full for
# even sizes. With uneven ones the jackknife already errs on the wide side.
_MARGIN = 0.12
# A share near 0 or 1 is pulled inwards by rare odd recordings, which a sample may well lack. So
# events of one recording are assumed to correlate by at least this much, which fades as there are
# more recordings, and as more of them show the rarer outcome.
_ASSUMED_CORRELATION = 0.15
_FADES_AT_RECORDINGS = 17
_FADING_PER_RECORDING = 0.8
# Wilson's interval stops too far from 0 after one to three successes. These factors take it to the
# Poisson bound (Brown, Cai and DasGupta, 2001).
_FEW_SUCCESSES = ((1, 2, 3, 4), (0.29, 0.65, 0.8, 1))


def student_quantile(freedom: ArrayLike) -> Floats:
    """Return the 97.5% quantile of Student's t, for one degree of freedom or more."""
    return np.asarray(np.exp(_LOG_STUDENT(1 / np.maximum(freedom, 1))))


def jackknife_groups(recordings: int, *, seed: int, most: int = MOST_GROUPS) -> Indices:
    """Number the group of each recording. Up to `most` recordings have a group each."""
    if recordings <= most:
        return np.arange(recordings)
    return np.random.default_rng(seed).permutation(recordings) % most


def leave_out_weights(recordings: int, *, seed: int, width: int = 0) -> Iterator[Floats]:
    """Yield batches of rows, each with the weight 0 for one group of recordings and 1 for the rest.

    Batches are sized so that they, and results `width` columns wide, stay small.
    """
    group = jackknife_groups(recordings, seed=seed)
    first = 0
    for rows in batch_sizes(min(recordings, MOST_GROUPS), max(recordings, width)):
        yield (group != np.arange(first, first + rows)[:, None]).astype(np.float64)
        first += rows


def jackknife_variance(left_out: Floats) -> Floats:
    """Return the variance of figures, given a row of them for each group that was left out."""
    return np.asarray((len(left_out) - 1) * left_out.var(axis=0))


def jackknife_spread(left_out: Sequence[Floats]) -> tuple[float, float]:
    """Return one figure's standard error and its degrees of freedom (Welch and Satterthwaite).

    `left_out` has, for each independent set, the figure without each of its groups.
    """
    variances = np.array([jackknife_variance(values) for values in left_out])
    total = float(variances.sum())
    if not total:
        return 0.0, 1.0
    freedoms = np.array([len(values) - 1 for values in left_out])
    return math.sqrt(total), 1 / float(((variances / total) ** 2 / freedoms).sum())


def pooled_intervals(values: Floats, left_out: Floats, sizes: Floats, scale: Scale) -> Floats:
    """Return a row of lower ends and a row of upper ends, with NaN where there is no interval.

    Args:
        values: Figures of all recordings together.
        left_out: The same figures without each group of recordings, with a row for each group.
        sizes: What each group adds to each figure's denominator, in the layout of `left_out`.
        scale: What values the figures can take.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        # A group that has no part in a figure tells nothing about it.
        counts = (sizes > 0) | (np.abs(left_out - values) > 1e-12)
        groups = counts.sum(axis=0)
        centred = (left_out - (left_out * counts).sum(axis=0) / groups) * counts
        variance = (groups - 1) / groups * np.square(centred).sum(axis=0)
        widening = np.square(student_quantile(groups - 1) / Z_95)
        if scale in ("share", "score"):
            spread = _ShareSpread(values, left_out, sizes, groups)
            ends = spread.ends(variance, widening, is_ratio=scale == "share")
        elif scale in ("count", "positive"):
            per_value = np.where(values > 0, variance * widening / values, 0)
            if scale == "count":
                per_value = np.maximum(per_value, 1 / sizes.sum(axis=0))
            ends = _positive_ends(values, per_value)
        else:
            ends = values + np.outer([-Z_95, Z_95], np.sqrt(variance * widening))
        if scale in ("positive", "correlation", "real"):
            agree = variance <= np.square(_SAME * values)
            ends = np.where(agree, _ends_if_all_agree(values, groups, scale), ends)
        ends = ends.clip(-1, 1) if scale == "correlation" else ends
    has_width = ends[1] - ends[0] > 1e-12
    return np.where((groups > 1) & np.isfinite(variance) & has_width, ends, np.nan)


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike, scale: Scale) -> Interval | None:
    """Return the interval of a ratio of sums, given the two parts for each recording.

    >>> [round(end, 2) for end in ratio_interval([8, 10, 6, 9] * 8, [10] * 32, "share")]
    [0.76, 0.87]
    """
    sums = np.column_stack([numerators, denominators]).astype(np.float64)
    if not sums[:, 1].sum() > 0:
        return None
    return pooled_estimate(sums, lambda x: x[:, 0] / x[:, 1], sums[:, 1], scale)[1]


def mean_interval(values: ArrayLike) -> Interval | None:
    """Return the interval of a mean of positive values, such as times."""
    return ratio_interval(values, np.ones(np.size(values)), "positive")


def pooled_estimate(
    sums: Floats, formula: Callable[[Floats], Floats], sizes: Floats, scale: Scale
) -> tuple[float, Interval | None]:
    """Return the value and the interval of any figure that is a function of a few sums.

    Args:
        sums: A row for each recording.
        formula: Returns the figure for each row of sums, or NaN.
        sizes: What each recording adds to the figure's denominator.
        scale: What values the figure can take.
    """
    total = sums.sum(axis=0, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, left_out = formula(total), formula(total - sums)
    if len(sums) < 2:
        return float(value[0]), None
    ends = pooled_intervals(value, left_out[:, None], sizes.reshape(-1, 1), scale)
    return float(value[0]), as_interval(ends[:, 0])


def as_interval(ends: Floats) -> Interval | None:
    """Return two ends as plain numbers, or None if they are undefined."""
    low, high = ends.tolist()
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None


class _ShareSpread:
    """Turns the variance of shares into effective numbers of trials, and those into intervals.

    A variance is held as the reciprocal of that number: as variance / (share * (1 - share)).
    """

    def __init__(self, shares: Floats, left_out: Floats, sizes: Floats, groups: Indices) -> None:
        self._shares, self._sizes, self._groups = shares.clip(0, 1), sizes, groups
        self._trials = sizes.sum(axis=0)
        # How many more right answers each group has than its size would suggest.
        self._residuals = (shares - left_out) * (self._trials - sizes)
        # The variance if all events of a recording share their fate, and if none do.
        self._if_alike = np.square(sizes).sum(axis=0) / np.square(self._trials)
        self._if_independent = np.minimum(1 / self._trials, self._if_alike)

    def ends(self, variance: Floats, widening: Floats, *, is_ratio: bool) -> Floats:
        shares, lean = self._shares, np.abs(2 * self._shares - 1)
        is_extreme = lean > 1 - 1e-12
        unit = np.where(is_extreme, np.inf, shares * (1 - shares))
        plain = np.square(self._residuals / self._trials).sum(axis=0) / unit
        measured = variance / unit
        if is_ratio:
            measured += _ANOVA_WEIGHT * (self._by_anova(unit) - measured)
        most = np.maximum(self._if_alike, np.minimum(plain, 1))
        evenness = 1 / (self._if_alike * self._groups)
        measured = np.maximum(measured, plain) * widening * (1 + _MARGIN * np.square(evenness))
        # Many recordings can show that a figure varies less than independent events would.
        fewness = np.exp(-((self._groups / _FADES_AT_RECORDINGS) ** 4))
        least = self._if_independent * (1 + fewness) / 2
        outer = np.clip(measured, least, most)

        assumed = _FADING_PER_RECORDING ** self._with_rarer_outcome()
        assumed += np.square(lean) * fewness
        assumed *= _ASSUMED_CORRELATION
        inner = np.minimum(outer + assumed * (self._if_alike - self._if_independent), most)
        inner = np.where(is_extreme, most, inner)
        # The assumption is for the end that faces 0.5. At 0.5 itself, both ends do.
        outer += (inner - outer) * (1 - lean)
        low = _wilson_low(shares, 1 / np.where(shares > 0.5, inner, outer))
        high = 1 - _wilson_low(1 - shares, 1 / np.where(shares > 0.5, outer, inner))
        return np.array([np.minimum(low, shares), np.maximum(high, shares)])

    def _by_anova(self, unit: Floats) -> Floats:
        """Estimate the variance from the correlation of events within a recording."""
        freedom = self._groups - 1
        squares = np.where(self._sizes > 0, np.square(self._residuals) / self._sizes, 0)
        room = self._trials * (1 - self._if_alike) - freedom
        correlation = np.where(room > 1e-6, (squares.sum(axis=0) / unit - freedom) / room, 1)
        between = correlation.clip(-1, 1) * (self._if_alike - self._if_independent)
        return np.asarray(self._if_independent + between)

    def _with_rarer_outcome(self) -> Indices:
        """Count the groups with any miss if most events are hits, and with any hit otherwise."""
        hits = self._shares * self._sizes + self._residuals
        rarer = np.where(self._shares > 0.5, self._sizes - hits, hits)
        return np.asarray((rarer > 1e-6).sum(axis=0))


def _wilson_low(shares: Floats, trials: Floats) -> Floats:
    spread = Z_95**2 / trials
    reach = np.sqrt(spread * shares * (1 - shares) + np.square(spread) / 4)
    low = np.square(shares) / (shares + spread / 2 + reach)
    return np.asarray(low * np.interp(shares * trials, *_FEW_SUCCESSES))


def _ends_if_all_agree(values: Floats, groups: Indices, scale: Scale) -> Floats:
    """Allow for as many odd recordings as Wilson's interval does when it has seen none.

    Each may be off by the figure's own size, or by 1 for a correlation. So a figure that is zero
    in every recording has nothing to give it a width.
    """
    size = 1.0 if scale == "correlation" else np.abs(values)
    return np.asarray(values + np.outer([-1, 1], size * Z_95**2 / (groups + Z_95**2)))


def _positive_ends(values: Floats, variance_per_value: Floats) -> Floats:
    """The score interval of a figure whose variance grows with it, as that of a count does."""
    spread = Z_95**2 * variance_per_value
    high = values + spread / 2 + np.sqrt(spread * values + np.square(spread) / 4)
    return np.array([np.where(high > 0, np.square(values) / high, 0), high])
