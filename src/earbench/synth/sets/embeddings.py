"""Fréchet and kernel audio distance between two sets of embeddings.

A set is a sequence of arrays, one per recording, with an embedding in each row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Floats
from earbench.core.intervals import jackknife_groups
from earbench.synth.sets.mmd import Estimate, jackknife, median_distance, squared_mmd

# Each group left out costs eigendecompositions, which are slow for long embeddings.
_MOST_GROUPS, _MOST_GROUPS_IF_LONG, _LONG = 50, 10, 256


def kernel_audio_distance(
    reference: Sequence[Floats],
    output: Sequence[Floats],
    *,
    bandwidth_of: Sequence[Floats],
    paired: bool = False,
) -> Estimate:
    """Return 100 times the unbiased MMD², under a Gaussian kernel as wide as a set's median.

    With `paired`, recording `i` of both sets comes from one source.
    """
    bandwidth = median_distance(np.concatenate(bandwidth_of), with_diagonal=False)
    if not bandwidth:
        return Estimate(None)

    def kernel(squared: Floats) -> Floats:
        return 100 * np.exp(squared * (-0.5 / bandwidth**2))

    return squared_mmd(reference, output, kernel, paired=paired)


def frechet_audio_distance(
    reference: Sequence[Floats], output: Sequence[Floats], *, seed: int = 0, paired: bool = False
) -> Estimate:
    """Return the squared Fréchet distance between Gaussians fitted to the two sets.

    With `paired`, recording `i` of both sets comes from one source.
    """
    x, y = _Fit.of(reference, seed), _Fit.of(output, seed)
    whole_x, whole_y = _with_root(*x.without(None)), _with_root(*y.without(None))
    value = _distance(*y.without(None), *whole_x)
    if not (x.can_spare_a_group and y.can_spare_a_group):
        return Estimate(value)
    if paired:
        groups = zip(x.groups, y.groups, strict=True)
        left_out = [[_distance(*y.without(b), *_with_root(*x.without(a))) for a, b in groups]]
    else:
        left_out = [
            [_distance(*x.without(group), *whole_y) for group in x.groups],
            [_distance(*y.without(group), *whole_x) for group in y.groups],
        ]
    estimate = jackknife(value, [np.array(values) for values in left_out])
    ends = estimate.interval
    return estimate._replace(interval=ends and (max(0.0, ends[0]), ends[1]))


class _Fit(NamedTuple):
    """A set in random groups of recordings, centred, with the sum of its outer products."""

    groups: list[Floats]
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, recordings: Sequence[Floats], seed: int) -> Self:
        """Sets with as many recordings as each other are split into the same groups."""
        most = _MOST_GROUPS_IF_LONG if recordings[0].shape[1] > _LONG else _MOST_GROUPS
        number = jackknife_groups(len(recordings), seed=seed, most=most)
        groups = [
            np.concatenate([recordings[at] for at in np.flatnonzero(number == each).tolist()])
            for each in range(number.max() + 1)
        ]
        mean = np.sum([group.sum(axis=0) for group in groups], axis=0) / sum(map(len, groups))
        scatter = np.zeros((len(mean), len(mean)))
        for group in groups:
            group -= mean
            scatter += group.T @ group
        return cls(groups, mean, scatter)

    @property
    def can_spare_a_group(self) -> bool:
        return sum(map(len, self.groups)) - max(map(len, self.groups)) > 1

    def without(self, group: Floats | None) -> tuple[Floats, Floats]:
        gone = np.empty((0, len(self.mean))) if group is None else group
        count = sum(map(len, self.groups)) - len(gone)
        shift = -gone.sum(axis=0) / count
        scatter = self.scatter - gone.T @ gone - count * np.outer(shift, shift)
        return self.mean + shift, scatter / max(count - 1, 1)


def _with_root(mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    spread, axes = np.linalg.eigh(covariance)
    return mean, axes * np.sqrt(_above_rounding(spread))


def _distance(mean: Floats, covariance: Floats, other_mean: Floats, root: Floats) -> float:
    """Compare with a Gaussian whose covariance is `root @ root.T`."""
    shared = np.sqrt(_above_rounding(np.linalg.eigvalsh(root.T @ covariance @ root))).sum()
    apart = ((mean - other_mean) ** 2).sum()
    return max(0.0, float(apart + np.trace(covariance) + (root**2).sum() - 2 * shared))


def _above_rounding(eigenvalues: NDArray[Any]) -> Floats:
    return np.where(eigenvalues > eigenvalues.max() * 1e-15, np.abs(eigenvalues), 0)
