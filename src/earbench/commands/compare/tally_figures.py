"""All figures that a tally gives, as the columns of one table, so that they are tested at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.core.measurements import Where
from earbench.core.stats import Tally
from earbench.scoring.metrics.rates import MICRO, Rates, ratio
from earbench.scoring.metrics.resampling import formula_of

# A metric, and what tells it from others of that name.
Key = tuple[str, frozenset[tuple[str, object]]]
# A metric, where it holds (None for one column per label), and its values.
_Block = tuple[str, Where | None, Floats]


def key_of(metric: str, where: Where) -> Key:
    """Name a figure, whatever the case of its label."""
    return metric, frozenset(
        (k, str(v).casefold() if k == "label" else v) for k, v in where.items()
    )


class TallyFigures:
    """Turns rows of a tally's column sums into rows of figures, in the order of `keys`.

    Beside the formulas of scoring there is "ratio": sums of columns over sums of columns, or over
    one if the denominator names none.
    """

    def __init__(self, tally: Tally) -> None:
        self._ratios = tally.parameters["ratios"] if tally.formula == "ratio" else []
        self._formula = None if tally.formula == "ratio" else formula_of(tally)
        self._position = {name: at for at, name in enumerate(tally.columns)}
        labels = self._formula.labels if self._formula else []
        self.keys: list[Key] = []
        for metric, where, _ in self._blocks(np.zeros((1, len(tally.columns)))):
            if where is None:
                self.keys += [key_of(metric, {"label": label}) for label in labels]
            else:
                self.keys.append(key_of(metric, where))

    def __call__(self, totals: Floats) -> Floats:
        """Return a row of figures for each row of sums. NaN is undefined."""
        return np.column_stack([values for _, _, values in self._blocks(totals)])

    def events(self, totals: Floats) -> dict[Key, float]:
        """Return, for each rate, the number of events that would move it by a whole 1."""
        if isinstance(self._formula, Rates):
            by_label = self._formula.counts(totals)[:, 0]
            places = [MICRO, *({"label": label} for label in self._formula.labels)]
            columns = [by_label.sum(axis=1).tolist(), *by_label.T.tolist()]
            events: dict[Key, float] = {}
            for where, (truth, hit, _, detection) in zip(places, columns, strict=True):
                both = truth + detection
                # One more hit raises F1 by (2 - F1) / (true events + detections).
                for_f1 = both / max(2 - 2 * hit / both, 1) if both else 0
                counts = {"f1": for_f1, "recall": truth, "precision": detection}
                events |= {key_of(metric, where): count for metric, count in counts.items()}
            if ("clips",) in self._position:
                events[key_of("top1", {})] = float(self._sum(totals, [["clips"]])[0])
            return events
        return {
            key_of(part["metric"], part.get("where", {})): float(
                self._sum(totals, part["denominator"])[0]
            )
            for part in self._ratios
            if part["metric"] in ("tpr", "tnr", "pass_rate")
        }

    def _blocks(self, totals: Floats) -> Iterator[_Block]:
        for part in self._ratios:
            values = self._sum(totals, part["numerator"])
            if part["denominator"]:
                values = ratio(values, self._sum(totals, part["denominator"]))
            yield part["metric"], part.get("where", {}), values
        if self._formula:
            figures = self._formula(totals)
            yield from figures.overall
            for metric, table in figures.per_label.items():
                yield metric, None, table
        if isinstance(self._formula, Rates):
            truth, hit, false, detection = self._formula.counts(totals)
            counts = {
                "true_positives": hit,
                "false_negatives": truth - hit,
                "false_positives": false,
                "detections": detection,
            }
            for metric, table in counts.items():
                yield metric, {}, table.sum(axis=1)
                yield metric, None, table

    def _sum(self, totals: Floats, columns: Sequence[Sequence[str]]) -> Floats:
        present = [self._position[name] for name in map(tuple, columns) if name in self._position]
        return np.asarray(totals[:, present].sum(axis=1))
