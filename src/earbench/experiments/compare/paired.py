"""The difference between two systems on the same recordings, and how sure it is.

The p-value is from a permutation test, which swaps the systems' results recording by recording.
It is valid however few the recordings are. The interval is a paired bootstrap. That is too narrow
when few recordings differ, so it is widened to reach zero unless the test agrees.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earbench.events import Floats
from earbench.measurements import Where
from earbench.scoring import recompute
from earbench.scoring.rates import Rates, ratio
from earbench.stats import Tally, batch_sizes, bootstrap_weights, percentile_interval

LEVEL = 0.05
# With fewer, even a change in every one of them could be chance.
FEWEST_RECORDINGS = 6
_PERMUTATIONS = 2000
_ROOM_PER_COLUMN = 8
_ROUNDING = 1e-12

# A metric, and what tells it from others of that name.
Key = tuple[str, frozenset[tuple[str, object]]]


@dataclass(frozen=True)
class Paired:
    """One figure of both systems, over the recordings that both have. NaN is undefined."""

    before: float
    after: float
    recordings: int
    interval: tuple[float, float] | None
    p_value: float | None


def key_of(metric: str, where: Where) -> Key:
    """Name a figure, whatever the case of its label."""
    return metric, frozenset(
        (k, str(v).casefold() if k == "label" else v) for k, v in where.items()
    )


def compare_tallies(before: Tally, after: Tally, *, seed: int) -> dict[Key, Paired]:
    """Compare every figure that two tallies of one formula give."""
    theirs = set(after.recordings)
    shared = sorted(name for name in set(before.recordings) if name in theirs)
    count = len(shared)
    if not count:
        return {}
    both = _stack(before, after, shared)
    width = max(2 * count, _ROOM_PER_COLUMN * len(both.columns))

    def differences(first: Floats, second: Floats) -> Iterator[tuple[Key, Floats]]:
        """Evaluate two systems, each given as weights on the stacked recordings."""
        for key, values in _figures(both, np.vstack([first, second])):
            yield key, values[len(first) :] - values[: len(first)]

    ones, zeros = np.ones((1, count)), np.zeros((1, count))
    whole = dict(_figures(both, np.block([[ones, zeros], [zeros, ones]])))
    resampled: dict[Key, list[Floats]] = defaultdict(list)
    as_extreme: dict[Key, int] = defaultdict(int)
    if count > 1:
        for drawn in bootstrap_weights(count, seed=seed, width=width):
            none = np.zeros_like(drawn)
            for key, values in differences(np.hstack([drawn, none]), np.hstack([none, drawn])):
                resampled[key].append(values)
        rng = np.random.default_rng([seed, 1])
        for rows in batch_sizes(_PERMUTATIONS, width):
            kept = rng.integers(2, size=(rows, count), dtype=np.uint8).astype(float)
            for key, values in differences(
                np.hstack([kept, 1 - kept]), np.hstack([1 - kept, kept])
            ):
                observed = abs(whole[key][1] - whole[key][0])
                # A swap that leaves the figure undefined counts against a difference.
                as_extreme[key] += int(
                    (~(np.abs(values) < observed * (1 - 1e-9) - _ROUNDING)).sum()
                )
    return {
        key: _conclude(values, count, resampled.get(key), as_extreme[key])
        for key, values in whole.items()
    }


def _conclude(
    values: Floats, count: int, resampled: list[Floats] | None, as_extreme: int
) -> Paired:
    before, after = map(float, values)
    interval = percentile_interval(np.concatenate(resampled)) if resampled else None
    if interval is None or not np.isfinite(values).all():
        return Paired(before, after, count, None, None)
    p_value = (as_extreme + 1) / (_PERMUTATIONS + 1)
    if p_value > LEVEL:
        interval = min(interval[0], 0.0), max(interval[1], 0.0)
    return Paired(before, after, count, interval, p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false alarm among them stays at the level."""
    adjusted, highest = list(p_values), 0.0
    for rank, position in enumerate(np.argsort(p_values, kind="stable").tolist()):
        highest = max(highest, min(1.0, p_values[position] * (len(p_values) - rank)))
        adjusted[position] = highest
    return adjusted


def _stack(before: Tally, after: Tally, shared: list[str]) -> Tally:
    """Make one tally with a row for each shared recording before, then one for each after."""
    row_of = {name: row for row, name in enumerate(shared)}
    column_of = {
        name: at for at, name in enumerate(dict.fromkeys([*before.columns, *after.columns]))
    }
    rows, columns, counts = [], [], []
    for side, tally in enumerate((before, after)):
        row = np.array([row_of.get(name, -1) for name in tally.recordings], np.intp)[tally.row]
        column = np.array([column_of[name] for name in tally.columns], np.intp)[tally.column]
        rows.append(row[row >= 0] + side * len(shared))
        columns.append(column[row >= 0])
        counts.append(tally.count[row >= 0])
    entries = np.concatenate(rows), np.concatenate(columns), np.concatenate(counts)
    return Tally(after.formula, shared * 2, list(column_of), *entries, after.parameters)


def _figures(tally: Tally, weights: Floats) -> Iterator[tuple[Key, Floats]]:
    if tally.formula == "ratio":
        yield from _ratios(tally, tally.totals(weights))
        return
    for metric, where, values in recompute(tally, weights):
        yield key_of(metric, where), values
    if tally.formula == "counts":
        rates = Rates(tally)
        truth, hit, false, detection = rates.counts(tally.totals(weights))
        named = {"true_positives": hit, "false_negatives": truth - hit, "false_positives": false}
        for metric, table in (named | {"detections": detection}).items():
            yield key_of(metric, {}), table.sum(axis=1)
            for label, values in zip(rates.labels, table.T, strict=True):
                yield key_of(metric, {"label": label}), values


def _ratios(tally: Tally, totals: Floats) -> Iterator[tuple[Key, Floats]]:
    """The formula "ratio": sums of columns over sums of columns, or over one if there are none."""
    position = {name: at for at, name in enumerate(tally.columns)}

    def total(columns: Sequence[Sequence[str]]) -> Floats:
        present = [position[name] for name in map(tuple, columns) if name in position]
        return np.asarray(totals[:, present].sum(axis=1))

    for part in tally.parameters["ratios"]:
        values = total(part["numerator"])
        values = ratio(values, total(part["denominator"])) if part["denominator"] else values
        yield key_of(part["metric"], part.get("where", {})), values
