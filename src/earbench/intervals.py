"""The 95% interval of a figure that pools counts over recordings.

Events of one recording are not independent of each other, so the recording is the unit. The
variance of a figure comes from the jackknife: the figure is computed again without each recording
in turn.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from earbench.events import Floats, Indices
from earbench.stats import batch_sizes

Interval = tuple[float, float]

Z_95 = 1.959963984540054
# With more recordings than this, they are left out in this many random groups.
MOST_GROUPS = 400
# Student's 97.5% quantile at 1 / (degrees of freedom) = 0, 0.1, ... 1. Importing SciPy for it
# would take longer than scoring a typical set of files.
_STUDENT = (
    Z_95, 2.22813885, 2.57058184, 3.00976900, 3.57465484, 4.30265273,
    5.24226513, 6.45658645, 8.02795138, 10.06408193, 12.70620474,
)  # fmt: skip
_LOG_STUDENT = np.polynomial.Chebyshev.fit(np.linspace(0, 1, 11), np.log(_STUDENT), 10)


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
