"""Fréchet and kernel audio distance between two sets of embeddings.

A set is a sequence of arrays, one per recording, with an embedding in each row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earbench.events import Floats
from earbench.synth.mmd import Estimate, jackknife, median_distance, squared_mmd

# Each group left out costs one eigendecomposition.
_MOST_GROUPS = 10


def kernel_audio_distance(
    reference: Sequence[Floats], output: Sequence[Floats], *, bandwidth_of: Sequence[Floats]
) -> Estimate:
    """Return 100 times the unbiased MMD², under a Gaussian kernel as wide as a set's median."""
    bandwidth = median_distance(np.concatenate(bandwidth_of), with_diagonal=False)
    if not bandwidth:
        return Estimate(None)
    return squared_mmd(reference, output, lambda x: 100 * np.exp(x * (-0.5 / bandwidth**2)))


def frechet_audio_distance(
    reference: Sequence[Floats], output: Sequence[Floats], *, seed: int = 0
) -> Estimate:
    """Return the squared Fréchet distance between Gaussians fitted to the two sets."""
    rng = np.random.default_rng(seed)
    sides = [_Fit.of(side, rng) for side in (reference, output)]
    left_out = []
    for side, other in zip(sides, reversed(sides), strict=True):
        mean, covariance = other.without(None)
        spread, axes = np.linalg.eigh(covariance)
        root = axes * np.sqrt(_above_rounding(spread))
        value = _distance(*side.without(None), mean, root)
        can_spare = sum(map(len, side.groups)) - max(map(len, side.groups)) > 1
        groups = side.groups if can_spare else []
        left_out.append(np.array([_distance(*side.without(x), mean, root) for x in groups]))
    estimate = jackknife(value, left_out)
    ends = estimate.interval
    return Estimate(value, ends and (max(0.0, ends[0]), ends[1]))


class _Fit(NamedTuple):
    """A set in random groups of recordings, centred, with the sum of its outer products."""

    groups: list[Floats]
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, recordings: Sequence[Floats], rng: np.random.Generator) -> Self:
        shares = np.array_split(
            rng.permutation(len(recordings)), min(len(recordings), _MOST_GROUPS)
        )
        groups = [np.concatenate([recordings[index] for index in share]) for share in shares]
        mean = np.sum([group.sum(axis=0) for group in groups], axis=0) / sum(map(len, groups))
        scatter = np.zeros((len(mean), len(mean)))
        for group in groups:
            group -= mean
            scatter += group.T @ group
        return cls(groups, mean, scatter)

    def without(self, group: Floats | None) -> tuple[Floats, Floats]:
        gone = np.empty((0, len(self.mean))) if group is None else group
        count = sum(map(len, self.groups)) - len(gone)
        shift = -gone.sum(axis=0) / count
        scatter = self.scatter - gone.T @ gone - count * np.outer(shift, shift)
        return self.mean + shift, scatter / max(count - 1, 1)


def _distance(mean: Floats, covariance: Floats, other_mean: Floats, root: Floats) -> float:
    """Compare with a Gaussian whose covariance is `root @ root.T`."""
    shared = np.sqrt(_above_rounding(np.linalg.eigvalsh(root.T @ covariance @ root))).sum()
    apart = ((mean - other_mean) ** 2).sum()
    return max(0.0, float(apart + np.trace(covariance) + (root**2).sum() - 2 * shared))


def _above_rounding(eigenvalues: NDArray[Any]) -> Floats:
    return np.where(eigenvalues > eigenvalues.max() * 1e-15, np.abs(eigenvalues), 0)
