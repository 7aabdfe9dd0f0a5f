"""Squared maximum mean discrepancy between two sets of vectors, in blocks.

A set is a sequence of arrays, one per recording, with a vector in each row. Time grows with the
square of the number of vectors, and memory only with their number.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.core.intervals import jackknife_spread, student_quantile
from earbench.errors import EarbenchError
from earbench.support.parallel import stop_if_abandoned

# Two sets of this size take some minutes.
_MOST_VECTORS = 100_000

_BLOCK = 256
_MOST_COLLECTED = 1 << 21
_SAMPLED_PAIRS = 1 << 18


class Estimate(NamedTuple):
    """A figure and its 95% interval, either of which may be undefined."""

    value: float | None
    interval: tuple[float, float] | None = None
    # The figure for each output recording alone, NaN where it has too few vectors.
    each: Sequence[float] = ()
    # For each independent set, the figure without each of its recordings.
    left_out: Sequence[Floats] = ()


def require_few_enough(count: int, what: str, *, where: object) -> None:
    """Refuse a set that would take hours."""
    if count > _MOST_VECTORS:
        raise EarbenchError(
            f"{where} gives {count:,} {what}. Each is compared with every other, so the limit is "
            f"{_MOST_VECTORS:,}. Take a sample of the files, or the start of each with --maxlen."
        )


def timbre_mmd(
    reference: Sequence[Floats], output: Sequence[Floats], *, paired: bool = False
) -> Estimate:
    """Return nas-eval's figure: unbiased MMD² with the kernel exp(-distance / median distance).

    With `paired`, recording `i` of both sets comes from one source. It is undefined for a set of
    fewer than two vectors, or more than `_MOST_VECTORS`.
    """
    if not all(2 <= sum(map(len, side)) <= _MOST_VECTORS for side in (reference, output)):
        return Estimate(None)
    bandwidth = median_distance(np.concatenate([*reference, *output]), with_diagonal=True)
    if not bandwidth:
        return Estimate(None)

    def kernel(squared: Floats) -> Floats:
        np.sqrt(squared, out=squared)
        squared *= -1 / bandwidth
        return np.exp(squared, out=squared)

    return squared_mmd(reference, output, kernel, paired=paired)


def squared_mmd(
    reference: Sequence[Floats],
    output: Sequence[Floats],
    kernel: Callable[[Floats], Floats],
    *,
    paired: bool = False,
) -> Estimate:
    """Return the unbiased estimate. `kernel` maps squared distances, and may overwrite them."""
    x, y = np.concatenate(reference), np.concatenate(output)
    centre = x.mean(axis=0)
    x, y = x - centre, y - centre
    x_sizes, y_sizes = (np.array([len(one) for one in side]) for side in (reference, output))
    x_owner, y_owner = (np.repeat(np.arange(len(sizes)), sizes) for sizes in (x_sizes, y_sizes))
    xx, x_loss, _ = _within(x, x_owner, len(x_sizes), kernel)
    yy, y_loss, y_own = _within(y, y_owner, len(y_sizes), kernel)
    x_cross, y_cross, own_cross = np.zeros(len(x)), np.zeros(len(y)), np.zeros(len(x))
    for rows, columns, squared in _squared_distances(x, y):
        values = kernel(squared)
        x_cross[rows] += values.sum(axis=1)
        y_cross[columns] += values.sum(axis=0)
        if paired:
            own_cross[rows] += _same_owner_sums(values, x_owner[rows], y_owner[columns])
    xy = x_cross.sum()

    def without(x_gone: Floats | int, y_gone: Floats | int, losses: Sequence[Any]) -> Floats:
        m, n = np.float64(len(x)) - x_gone, np.float64(len(y)) - y_gone
        with np.errstate(divide="ignore", invalid="ignore"):
            within = (xx - losses[0]) / (m * (m - 1)) + (yy - losses[1]) / (n * (n - 1))
            return np.asarray(within - 2 * (xy - losses[2]) / (m * n))

    x_lost = np.bincount(x_owner, x_cross, len(x_sizes))
    y_lost = np.bincount(y_owner, y_cross, len(y_sizes))
    if paired:
        lost = x_lost + y_lost - np.bincount(x_owner, own_cross, len(x_sizes))
        left_out = [without(x_sizes, y_sizes, (x_loss, y_loss, lost))]
    else:
        left_out = [
            without(x_sizes, 0, (x_loss, 0, x_lost)),
            without(0, y_sizes, (0, y_loss, y_lost)),
        ]
    with np.errstate(divide="ignore", invalid="ignore"):
        each = y_own / (y_sizes * (y_sizes - 1)) - 2 * y_lost / (len(x) * y_sizes)
    each += xx / (len(x) * (len(x) - 1))
    return jackknife(float(without(0, 0, (0, 0, 0))), left_out)._replace(each=each.tolist())


def jackknife(value: float, left_out: Sequence[Floats]) -> Estimate:
    """Add an interval, given for each independent set the figure without each of its recordings.

    A bootstrap would not do: a recording drawn twice resembles itself, which raises a distance.
    """
    if any(len(values) < 2 or not np.isfinite(values).all() for values in left_out):
        return Estimate(value)
    error, freedom = jackknife_spread(left_out)
    reach = float(student_quantile(freedom)) * error
    interval = (value - reach, value + reach) if reach else None
    return Estimate(value, interval, left_out=list(left_out))


def median_distance(points: Floats, *, with_diagonal: bool) -> float:
    """Return the exact lower median of the distances: of the whole matrix, or of all pairs."""
    points = points - points.mean(axis=0)
    count = len(points)
    pairs = count * (count - 1) // 2
    # In the whole matrix the zeros of the diagonal come first, and each pair stands twice.
    rank = ((count * count - 1) // 2 - count) // 2 if with_diagonal else (pairs - 1) // 2
    if rank < 0:
        return 0.0
    squared = _ranked_squared_distance(points, rank, pairs)
    rounding = 1e-13 * float(np.einsum("ij,ij->i", points, points).max())
    return math.sqrt(squared) if squared > rounding else 0.0


def _ranked_squared_distance(points: Floats, rank: int, pairs: int) -> float:
    """Select by narrowing a bracket, which a sample of the pairs places well at the first try."""
    low, high = -1.0, math.inf
    guess = _guess_bracket(points, rank / pairs) if pairs > _MOST_COLLECTED else (low, high)
    while True:
        below = at_low = inside = 0
        stride, kept = 1, [np.empty(0)]
        for rows, columns, squared in _squared_distances(points):
            values = squared[np.triu_indices(len(squared), 1)] if rows == columns else squared
            reaches = values >= guess[0]
            below += values.size - int(np.count_nonzero(reaches))
            within = values[reaches & (values < guess[1])]
            above_low = within[within > guess[0]]
            at_low += len(within) - len(above_low)
            kept.append(above_low[-inside % stride :: stride].copy())
            inside += len(above_low)
            if inside > stride * _MOST_COLLECTED:
                stride, kept = 2 * stride, [np.concatenate(kept)[::2].copy()]
        place = rank - below - at_low
        if rank < below:
            guess = low, (high := guess[0])
        elif place < 0:
            return guess[0]
        elif place >= inside:
            guess = (low := guess[1]), high
        elif stride == 1:
            return float(np.partition(np.concatenate(kept), place)[place])
        else:
            low, high = guess
            guess = _bracket(np.concatenate(kept), place / inside)


def _guess_bracket(points: Floats, share: float) -> tuple[float, float]:
    # The draw decides only how soon the exact answer is found.
    rng = np.random.default_rng(0)
    wanted = min(_SAMPLED_PAIRS, 64 * len(points))
    draws = (rng.integers(len(points), size=(2, _BLOCK)) for _ in range(wanted // _BLOCK))
    sample = [((points[one] - points[other]) ** 2).sum(axis=1) for one, other in draws]
    return _bracket(np.concatenate(sample), share)


def _bracket(sample: Floats, share: float) -> tuple[float, float]:
    margin = 2 / math.sqrt(len(sample))
    shares = np.clip([share - margin, share + margin], 0, 1)
    low, high = np.quantile(sample, shares, method="nearest")
    return float(low), float(high if high > low else np.nextafter(low, math.inf))


def _within(
    points: Floats, owner: Indices, owners: int, kernel: Callable[[Floats], Floats]
) -> tuple[float, Floats, Floats]:
    """Sum the kernel off the diagonal: in all, on pairs that touch a recording, and within it."""
    sums, own = np.zeros(len(points)), np.zeros(len(points))
    for rows, columns, squared in _squared_distances(points):
        values = kernel(squared)
        if rows == columns:
            np.fill_diagonal(values, 0)
        else:
            sums[columns] += values.sum(axis=0)
        sums[rows] += values.sum(axis=1)
        same = _same_owner_sums(values, owner[rows], owner[columns])
        own[rows] += same if rows == columns else 2 * same
    rows_sum, own_sum = (np.bincount(owner, x, owners).astype(np.float64) for x in (sums, own))
    return float(sums.sum()), 2 * rows_sum - own_sum, own_sum


def _same_owner_sums(values: Floats, row_owner: Indices, column_owner: Indices) -> Floats:
    if row_owner[-1] < column_owner[0] or column_owner[-1] < row_owner[0]:
        return np.zeros(len(values))
    return np.asarray((values * (row_owner[:, None] == column_owner)).sum(axis=1))


def _squared_distances(x: Floats, y: Floats | None = None) -> Iterator[tuple[slice, slice, Floats]]:
    """Yield blocks of the matrix. For one set, only those on and above the diagonal."""

    def norms(points: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", points, points))

    other = x if y is None else y
    left = np.column_stack([x, norms(x), np.ones(len(x))])
    right = np.column_stack([-2 * other, np.ones(len(other)), norms(other)])
    for row in range(0, len(left), _BLOCK):
        stop_if_abandoned()
        for column in range(row if y is None else 0, len(right), _BLOCK):
            rows, columns = slice(row, row + _BLOCK), slice(column, column + _BLOCK)
            squared = left[rows] @ right[columns].T
            yield rows, columns, np.abs(squared, out=squared)
