"""Pairing the tallies of two runs, and laying out all of a tally's figures as one table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.core.measurements import Where
from earbench.core.ratios import RATIO, RatioCounts, Ratios, tally_ratios
from earbench.core.stats import Tally
from earbench.scoring.metrics.resampling import formula_of

# A metric, and what tells it from others of that name.
Key = tuple[str, frozenset[tuple[str, object]]]


def key_of(metric: str, where: Where) -> Key:
    """Name a figure, whatever the case of its label."""
    return metric, frozenset(
        (k, str(v).casefold() if k == "label" else v) for k, v in where.items()
    )


class TallyFigures:
    """Turns rows of a tally's column sums into rows of figures, in the order of `keys`."""

    def __init__(self, tally: Tally) -> None:
        self._formula = formula = formula_of(tally)
        nothing = np.zeros((1, len(tally.columns)))
        self.keys: list[Key] = []
        for figures in (formula(nothing), formula.plain_counts(nothing)):
            self.keys += [key_of(metric, where) for metric, where, _ in figures.overall]
            for metric in figures.per_label:
                self.keys += [key_of(metric, {"label": label}) for label in formula.labels]

    def __call__(self, totals: Floats) -> Floats:
        """Return a row of figures for each row of sums. NaN is undefined."""
        columns = []
        for figures in (self._formula(totals), self._formula.plain_counts(totals)):
            columns += [values for _, _, values in figures.overall]
            columns += figures.per_label.values()
        return np.column_stack(columns)

    def events(self, totals: Floats) -> dict[Key, float]:
        """Return, for each rate of separate events, how many of them would move it by 1."""
        named = self._formula.events(totals).named(self._formula.labels)
        return {key_of(metric, where): float(values[0]) for metric, where, values in named}


def pair_tallies(
    before: Sequence[Tally], after: Sequence[Tally]
) -> Iterator[tuple[Tally, Tally | None]]:
    """Yield each of the baseline's tallies with the one that gives the same figures, or None."""
    for old in before:
        same = (x for x in after if (x.formula, x.parameters) == (old.formula, old.parameters))
        if new := next(same, None):
            yield old, new
        elif shared := list(_shared_ratios(old, after)):
            yield from shared
        else:
            yield old, None


def matching_names(names: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Shorten recordings' names by as many leading folders as makes most of them match `others`.

    A suite names a recording from its own folder, and a command from the folder that it is given.
    """
    known = set(others)
    best = shorter = {name: name for name in names}
    while len({name.partition("/")[:2] for name in shorter.values()}) == 1:
        shorter = {name: rest.partition("/")[2] for name, rest in shorter.items()}
        if not all(shorter.values()):
            break
        best = max(best, shorter, key=lambda x: len(known.intersection(x.values())))
    return best


def _shared_ratios(old: Tally, after: Sequence[Tally]) -> Iterator[tuple[Tally, Tally]]:
    """Tally anew the ratios that both sides have, which each may group and name in its own way."""
    first = _ratios_of(old)
    for new in after:
        second = _ratios_of(new)
        if shared := [key for key in first if key in second]:
            yield (
                tally_ratios(old.recordings, [first[key] for key in shared]),
                tally_ratios(new.recordings, [second[key] for key in shared]),
            )


def _ratios_of(tally: Tally) -> dict[Key, RatioCounts]:
    parts = Ratios(tally).parts(tally.by_recording()) if tally.formula == RATIO else ()
    return {key_of(part.metric, part.where): part for part in parts}
