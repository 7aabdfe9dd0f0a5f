"""Precision, recall, F1 and the other rates, from a tally of the formula "counts".

Columns per label: (kind, label), where the kind is "truth", "hit" (true events found), "false"
(false alarms) or "detection". Columns for all labels: ("substitution",), ("seconds",), ("untimed",)
for recordings of unknown length, ("timed",) with the sums ("onset_bias",) and ("offset_bias",),
and ("clips",) with ("top1",) and the like.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.core.formulas import Figures, Formula, ratio
from earbench.core.measurements import Where
from earbench.core.stats import Column, Tally
from earbench.scoring.labels import number_labels
from earbench.scoring.metrics.threshold_counts import (
    KINDS,
    Kind,
    ThresholdCounts,
)

MICRO: Where = {"average": "micro"}
MACRO: Where = {"average": "macro"}


def mean_of_defined(values: Floats) -> Floats:
    """Average each row's defined values."""
    return ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))


def precision_recall_f1(
    truth: Floats, hit: Floats, false: Floats, detection: Floats, mode: str
) -> tuple[Floats, Floats, Floats]:
    """Return the three rates. F1 is 0 if all was missed, and undefined if nothing is true."""
    # psds_eval counts the true events found, however many detections it took.
    right = hit if mode == "psds" else detection - false
    precision, recall = ratio(right, right + false), ratio(hit, truth)
    f1 = ratio(2 * right * hit, right * truth + hit * (right + false))
    # For scikit-learn, a class that is predicted and never true has an F1 too.
    defined = truth + detection if mode == "clip" else truth
    return precision, recall, np.where((hit == 0) & (defined > 0), 0.0, f1)


def tally_counts(
    names: Sequence[str],
    labels: Sequence[str],
    counts: ThresholdCounts,
    overall: Mapping[str, Floats],
    parameters: Mapping[str, Any],
) -> Tally:
    """Tally the counts of all levels together. `overall` adds columns that have no label."""
    counts = counts.without_cross_triggers().summed(0)
    used, column = np.unique(counts.label * len(KINDS) + counts.kind, return_inverse=True)
    columns: list[Column] = [
        (KINDS[cell % len(KINDS)], labels[cell // len(KINDS)]) for cell in used.tolist()
    ]
    tally = Tally("counts", names, columns, counts.recording, column, counts.amount, parameters)
    return tally.with_columns({(name,): values for name, values in overall.items()})


class Rates(Formula):
    """The formula "counts"."""

    def __init__(self, tally: Tally) -> None:
        self._mode = tally.parameters["mode"]
        self._legacy = tally.parameters["legacy"]
        columns = tally.columns
        self.labels, number = number_labels(name[1] for name in columns if len(name) == 2)
        self._plain = {name[0]: at for at, name in enumerate(columns) if len(name) == 1}
        self._labelled = [at for at, name in enumerate(columns) if len(name) == 2]
        cells = [
            KINDS.index(columns[at][0]) * len(self.labels) + number[columns[at][1]]
            for at in self._labelled
        ]
        self._cells = np.array(cells, dtype=np.intp)
        self.truth_columns = [at for at in self._labelled if columns[at][0] == KINDS[Kind.TRUTH]]

    def counts(self, totals: Floats) -> Floats:
        """Arrange totals by kind, resample and label."""
        cells = sum_columns(totals[:, self._labelled], self._cells, len(KINDS) * len(self.labels))
        return cells.reshape(len(totals), len(KINDS), len(self.labels)).swapaxes(0, 1)

    def __call__(self, totals: Floats) -> Figures:
        counts = self.counts(totals)
        pooled = counts.sum(axis=2)
        plain = {name: totals[:, at] for name, at in self._plain.items()}
        micro = self._rates(pooled, plain.get("substitution", 0))
        per_label = self._rates(counts, 0)
        overall: list[tuple[str, Where, Floats]] = [
            (name, {}, ratio(hits, plain["clips"]))
            for name, hits in plain.items()
            if name.startswith("top")
        ]
        overall += [(name, MICRO, values) for name, values in micro.items()]
        macro = [(name, MACRO, self._macro(name, per_label[name], counts)) for name in per_label]
        if "seconds" in plain:
            hours = np.where(plain["untimed"] > 0, np.nan, plain["seconds"] / 3600)
            overall.append(("false_alarms_per_hour", {}, ratio(pooled[Kind.FALSE], hours)))
            per_label["false_alarms_per_hour"] = ratio(counts[Kind.FALSE], hours[:, None])
        overall += [
            (name, {}, ratio(seconds, plain["timed"]))
            for name, seconds in plain.items()
            if name.endswith("_bias")
        ]
        return Figures(overall + macro, per_label)

    def plain_counts(self, totals: Floats) -> Figures:
        """Return the numbers of hits, misses, false alarms and detections."""
        truth, hit, false, detection = self.counts(totals)
        per_label = {
            "true_positives": hit,
            "false_negatives": truth - hit,
            "false_positives": false,
            "detections": detection,
        }
        return Figures([(name, {}, x.sum(axis=1)) for name, x in per_label.items()], per_label)

    def events(self, totals: Floats) -> Figures:
        """Return how many events would move each rate by 1."""
        counts = self.counts(totals)
        overall = [(name, MICRO, x) for name, x in _events_per_unit(counts.sum(axis=2)).items()]
        if "clips" in self._plain:
            overall.append(("top1", {}, totals[:, self._plain["clips"]]))
        return Figures(overall, _events_per_unit(counts))

    def _rates(self, counts: Floats, substitutions: Floats | int) -> dict[str, Floats]:
        truth, hit, false, detection = counts
        precision, recall, f1 = precision_recall_f1(truth, hit, false, detection, self._mode)
        if self._legacy:
            f1 = np.where(detection > 0, f1, np.nan)
        rates = {"f1": f1, "precision": precision, "recall": recall}
        if self._mode is not None:
            rates["error_rate"] = ratio(truth - hit + false - substitutions, truth)
        return rates

    def _macro(self, name: str, values: Floats, counts: Floats) -> Floats:
        if name != "error_rate" and not self._legacy:
            # As in scikit-learn, each label that is true or detected counts in all three means.
            present = counts[Kind.TRUTH] + counts[Kind.DETECTION] > 0
            values = np.where(present & np.isnan(values), 0.0, values)
        return mean_of_defined(values)


def _events_per_unit(counts: Floats) -> dict[str, Floats]:
    truth, hit, _, detection = counts
    # One more hit raises F1 by (2 - F1) / (true events + detections).
    f1 = np.nan_to_num(ratio(2 * hit, truth + detection))
    for_f1 = (truth + detection) / np.maximum(2 - f1, 1)
    return {"f1": for_f1, "recall": truth, "precision": detection}


def sum_columns(values: Floats, into: Indices, width: int) -> Floats:
    """Add column i of `values` to column `into[i]` of a new table."""
    cell = into + width * np.arange(len(values))[:, None]
    sums = np.bincount(cell.ravel(), values.ravel(), len(values) * width)
    return sums.astype(float, copy=False).reshape(len(values), width)


def time_columns(seconds: Floats) -> dict[str, Floats]:
    """Return the columns that give the length of all recordings, or tell that it is unknown."""
    return {"seconds": np.nan_to_num(seconds), "untimed": np.isnan(seconds).astype(float)}
