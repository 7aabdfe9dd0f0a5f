"""The difference between two systems on the same recordings, and how sure it is.

The p-value is from a permutation test, which swaps the systems' results recording by recording.
It is valid however few the recordings are. The interval is from the jackknife, which leaves each
recording out of both systems at once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earbench.commands.compare.significance import (
    every_sign,
    sign_flip_p_value,
    smallest_p_value,
)
from earbench.commands.compare.tallies import Key, TallyFigures
from earbench.core.events import Floats, Indices
from earbench.core.intervals import (
    Z_95,
    Interval,
    jackknife_groups,
    jackknife_variance,
    leave_out_weights,
    student_quantile,
)
from earbench.core.stats import Column, Tally, batch_sizes
from earbench.scoring.metrics.threshold_counts import sum_by

ROUNDING = 1e-12
_PERMUTATIONS = 2048
# Random permutations are too coarse for smaller p-values, which corrections for many labels need.
_FINEST_BY_PERMUTATION = 0.02
# A recording whose effect is below this share of the largest adds almost nothing to a test.
_SLIGHT_EFFECT = 0.1
_ROOM_PER_COLUMN = 8
# Recordings beyond this many are swapped in random groups, which is as valid and much quicker.
_MOST_SWAPPED = 2000


@dataclass(frozen=True)
class Paired:
    """One figure of both systems, over the recordings that both have. NaN is undefined."""

    before: float
    after: float
    recordings: int
    # How many of the recordings change the figure, and how many do so more than slightly.
    differing: int
    differing_clearly: int
    interval: Interval | None = None
    p_value: float | None = None
    # The p-value if every event were independent of the others. Only rates have one.
    p_value_by_events: float | None = None
    # About how many events were gained or lost on balance. Only rates have that.
    net_events: float = 0
    # How many of those that differ clearly do so in the direction of the whole difference.
    agreeing: int = 0

    @property
    def is_unanimous(self) -> bool:
        """Whether all recordings that differ clearly do so in one direction."""
        return self.agreeing == self.differing_clearly


def compare_tallies(before: Tally, after: Tally, *, seed: int) -> dict[Key, Paired]:
    """Compare every figure that two tallies of one formula give."""
    sides = aligned(before, after)
    if not (shared := sides[0].recordings):
        return {}
    old, new = (side.totals(np.ones((1, len(shared)))) for side in sides)
    figures = TallyFigures(sides[1])
    swaps = _Swaps(figures, (old + new) / 2, _changes(sides[0], sides[1], seed))
    values = figures(np.vstack([old, new]))
    differences = values[1] - values[0]
    reaches = _jackknife_reach(figures, sides, differences, seed)
    p_values = swaps.p_values(differences, seed)
    events = figures.events(swaps.middle)

    found = {}
    for at, (key, effects) in enumerate(zip(figures.keys, swaps.effects(), strict=True)):
        sizes, difference = np.abs(effects), float(differences[at])
        # An effect that is undefined is not slight.
        is_slight = sizes < _SLIGHT_EFFECT * sizes.max(initial=0)
        differing = max(len(effects), int(abs(difference) > ROUNDING))
        first, second = values[:, at].tolist()
        found[key] = Paired(
            first,
            second,
            len(shared),
            differing,
            differing - int(is_slight.sum()),
            p_value_by_events=_by_events(effects, events[key]) if key in events else None,
            net_events=abs(float(effects.sum())) * events.get(key, 0),
            agreeing=int((effects[~is_slight] * difference > 0).sum()),
        )
        if len(shared) < 2 or not math.isfinite(difference):
            continue
        p_value, reach = float(p_values[at]), float(reaches[at])
        if p_value < _FINEST_BY_PERMUTATION and np.isfinite(effects).all():
            p_value = min(sign_flip_p_value(effects), _FINEST_BY_PERMUTATION)
        if not reach > ROUNDING:
            # All recordings changed alike, or one alone defines the figure.
            reach = Z_95 * math.sqrt(effects @ effects)
        found[key] = replace(
            found[key],
            interval=(difference - reach, difference + reach) if math.isfinite(reach) else None,
            p_value=max(p_value, smallest_p_value(differing)),
        )
    return found


@dataclass(frozen=True)
class _Swaps:
    """What becomes of the figures when some recordings' results are swapped between the systems."""

    figures: TallyFigures
    # The mean of the two systems' totals, which no swap changes.
    middle: Floats
    # After minus before, for the recordings in which any count differs.
    changes: Tally

    def differences(self, changed: Floats) -> Floats:
        """Return the differences in all figures, for each row of differences in the totals."""
        return self.figures(self.middle + changed / 2) - self.figures(self.middle - changed / 2)

    def p_values(self, observed: Floats, seed: int) -> Floats:
        """Try every swap if there are few, and random ones otherwise."""
        count = len(self.changes.recordings)
        is_exact = count <= math.log2(_PERMUTATIONS)
        batches = [every_sign(count)] if is_exact else self._random_signs(seed)
        least = np.abs(observed) * (1 - 1e-9) - ROUNDING
        # Among random swaps, the observed arrangement counts as one more.
        tried = 0 if is_exact else 1
        as_extreme = np.full(len(observed), tried)
        for signs in batches:
            for part in _in_batches(len(signs), self._width):
                differences = self.differences(self.changes.totals(signs[part]))
                # A swap that leaves the figure undefined counts against a difference.
                as_extreme += (~(np.abs(differences) < least)).sum(axis=0)
            tried += len(signs)
        return np.asarray(as_extreme / tried)

    def effects(self) -> list[Floats]:
        """Return, for each figure, what each recording that changes it adds to the difference."""
        changes = self.changes
        is_defined = np.isfinite(self.figures(self.middle)[0])
        owners, effects = [np.empty(0, np.intp)], [np.empty(0)]
        for part in _in_batches(len(changes.recordings), self._width):
            changed = np.zeros((part.stop - part.start, len(changes.columns)))
            entries = slice(*changes.row.searchsorted([part.start, part.stop]))
            changed[changes.row[entries] - part.start, changes.column[entries]] = changes.count[
                entries
            ]
            differences = self.differences(changed)
            row, figure = (~(np.abs(differences) <= ROUNDING) & is_defined).nonzero()
            owners.append(figure)
            effects.append(differences[row, figure])
        owner = np.concatenate(owners)
        ends = np.bincount(owner, minlength=len(is_defined)).cumsum()
        return np.split(np.concatenate(effects)[owner.argsort(kind="stable")], ends[:-1])

    @property
    def _width(self) -> int:
        return _ROOM_PER_COLUMN * len(self.changes.columns)

    def _random_signs(self, seed: int) -> Iterator[Floats]:
        rng, count = np.random.default_rng([seed, 1]), len(self.changes.recordings)
        for rows in batch_sizes(_PERMUTATIONS, count):
            yield 1.0 - 2.0 * rng.integers(2, size=(rows, count), dtype=np.uint8)


def _in_batches(rows: int, width: int) -> Iterator[slice]:
    first = 0
    for size in batch_sizes(rows, width):
        yield slice(first, first + size)
        first += size


def _jackknife_reach(
    figures: TallyFigures, sides: Sequence[Tally], differences: Floats, seed: int
) -> Floats:
    """Return how far the interval of each difference reaches to either side."""
    width = _ROOM_PER_COLUMN * len(sides[0].columns)
    left_out = np.concatenate(
        [
            figures(sides[1].totals(weights)) - figures(sides[0].totals(weights))
            for weights in leave_out_weights(len(sides[0].recordings), seed=seed, width=width)
        ]
    )
    # Recordings that have no part in a figure, as most have none in a rare label's, add no freedom.
    groups = (~(np.abs(left_out - differences) <= ROUNDING)).sum(axis=0)
    return student_quantile(groups - 1) * np.sqrt(jackknife_variance(left_out))


def _by_events(effects: Floats, events: float) -> float | None:
    """A sign test on the events gained and lost, with a correction for continuity."""
    net, moved = abs(float(effects.sum())) * events, float(np.abs(effects).sum()) * events
    return math.erfc(max(net - 1, 0) / math.sqrt(2 * moved)) if moved > 0 else None


def aligned(before: Tally, after: Tally) -> list[Tally]:
    """Return two tallies with the same columns, and only the recordings that both have."""
    shared = sorted(set(before.recordings) & set(after.recordings))
    columns = list(dict.fromkeys([*before.columns, *after.columns]))
    return [_rearranged(tally, shared, columns) for tally in (before, after)]


def _rearranged(tally: Tally, recordings: list[str], columns: list[Column]) -> Tally:
    """Return the tally with these recordings and columns, in this order."""
    row_of = {name: at for at, name in enumerate(recordings)}
    column_of = {name: at for at, name in enumerate(columns)}
    row: Indices = np.array([row_of.get(name, -1) for name in tally.recordings], np.intp)[tally.row]
    column = np.array([column_of[name] for name in tally.columns], np.intp)[tally.column]
    kept = row >= 0
    entries = row[kept], column[kept], tally.count[kept]
    return Tally(tally.formula, recordings, columns, *entries, tally.parameters)


def _changes(before: Tally, after: Tally, seed: int) -> Tally:
    """Subtract two tallies of one layout. The entries of the result are in the order of rows."""
    width = max(len(after.columns), 1)
    cells = np.concatenate([side.row * width + side.column for side in (before, after)])
    cell, change = sum_by(cells, np.concatenate([-before.count, after.count]))
    differing, row = np.unique(cell // width, return_inverse=True)
    group = jackknife_groups(len(differing), seed=seed, most=_MOST_SWAPPED)
    cell, change = sum_by(group[row] * width + cell % width, change)
    names = [str(number) for number in range(min(len(differing), _MOST_SWAPPED))]
    return replace(after, recordings=names, row=cell // width, column=cell % width, count=change)
