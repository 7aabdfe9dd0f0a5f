"""Areas under curves, from tallies of the formulas "average_precision" and "psds".

A column (kind, label, level) holds what that label's count gains when the threshold falls to the
level. A cross-trigger's is ("cross", label, level, other label). The label "" pools all labels.
PSDS also has ("seconds",), ("untimed",) and ("truth_seconds", label). Where segments or clips are
counted, the first formula gives the AUROC too. For that, ("cases",) holds how many there are, and
("seen:" + label,) tells where a label is true or detected, since the pool has cases for each.

A tally keeps a limited number of levels. What that takes from an area is put back through the
column ("correction", label) or ("auroc_correction", label), shared out over recordings, so that the
whole set gives the exact figure and resamples scatter around it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from earbench.core.details.scoring import LabelRoc, PsdRoc
from earbench.core.events import Floats, Indices
from earbench.core.formulas import Figures, Formula, ratio
from earbench.core.stats import Column, Tally
from earbench.scoring.labels import label_key, number_labels
from earbench.scoring.metrics.curves import MOST_LABELS, auroc, average_precision
from earbench.scoring.metrics.rates import (
    MACRO,
    MICRO,
    mean_of_defined,
    sum_columns,
    time_columns,
)
from earbench.scoring.metrics.threshold_counts import (
    KINDS,
    Kind,
    ThresholdCounts,
    entries,
    smallest_type,
    sum_by,
)
from earbench.scoring.metrics.thresholds import MOST_THRESHOLDS, pick_evenly
from earbench.scoring.prepared import Prepared
from earbench.scoring.spans import packed, run_starts

_POOLED = ""
_SEEN = "seen:"
_CORRECTIONS = {"average_precision": "correction", "auroc": "auroc_correction"}
_LEVELS_PER_TALLY = 4000
_FEWEST_LEVELS = 10
# Beyond these, average precision has no interval: its tally would dwarf the rest of the run.
_MOST_LABELS = 1000
_MOST_ENTRIES = 300_000
_PSDS_OPTIONS = ("alpha_ct", "alpha_st", "max_efpr")


@dataclass(frozen=True, eq=False)
class _Steps:
    """Changes of counts, arranged as the steps of curves: each label's levels, falling."""

    kind: Indices
    step: Indices
    # The number of steps. The last is an extra that changes nothing, and pads the rows of `blocks`.
    count: int
    # Labels with about as many steps as each other, and a row of steps for each.
    blocks: list[tuple[Indices, Indices]]

    @classmethod
    def of(cls, kind: Indices, label: Indices, level: Floats) -> "_Steps":
        order = np.lexsort((-level, smallest_type(label)))
        new = run_starts(label[order]) | run_starts(level[order])
        step = np.empty(len(order), dtype=np.intp)
        step[order] = new.cumsum() - 1
        labels, first, count = np.unique(label[order][new], return_index=True, return_counts=True)
        padding = int(new.sum())
        blocks = []
        size_class = np.frexp(count)[1]
        for alike in (size_class == size for size in np.unique(size_class)):
            steps = np.arange(count[alike].max())
            rows = np.where(steps < count[alike, None], first[alike, None] + steps, padding)
            blocks.append((labels[alike], rows))
        return cls(kind, step, padding + 1, blocks)

    def changes(self, totals: Floats) -> Floats:
        """Arrange the totals of these columns by kind, resample and step."""
        plain = self.kind < len(KINDS)
        into = self.kind[plain] * self.count + self.step[plain]
        cells = sum_columns(totals[:, plain], into, len(KINDS) * self.count)
        return cells.reshape(len(totals), len(KINDS), self.count).swapaxes(0, 1)


class _Area(Formula):
    """Reads the columns that both formulas share. The pool is the label after the last."""

    def __init__(self, tally: Tally) -> None:
        self._options = tally.parameters
        columns = tally.columns
        named = (label for name in columns for label in name[1::2] if label != _POOLED)
        self.labels, number = number_labels(named)
        number[_POOLED] = len(self.labels)
        self._stepped = [at for at, name in enumerate(columns) if len(name) > 2]
        steps = [columns[at] for at in self._stepped]
        kinds = [
            Kind.CROSS + number[name[3]] if name[3:] else KINDS.index(name[0]) for name in steps
        ]
        self._steps = _Steps.of(
            np.array(kinds, dtype=np.intp),
            np.array([number[name[1]] for name in steps], dtype=np.intp),
            np.array([float(name[2]) for name in steps]),
        )
        self._flat: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for at, name in enumerate(columns):
            if len(name) <= 2:
                self._flat[name[0]].append((at, number[name[1] if name[1:] else _POOLED]))

    def _per_label(self, totals: Floats, wanted: str) -> Floats:
        at, label = np.array(self._flat[wanted], dtype=np.intp).reshape(-1, 2).T
        return sum_columns(totals[:, at], label, len(self.labels) + 1)


class AveragePrecision(_Area):
    """The formula "average_precision"."""

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._seen = [at for at, name in enumerate(tally.columns) if name[0].startswith(_SEEN)]
        self._has_cases = "cases" in self._flat

    def __call__(self, totals: Floats) -> Figures:
        return area_figures({name: x.clip(0, 1) for name, x in self.areas(totals).items()})

    def areas(self, totals: Floats) -> dict[str, Floats]:
        """Return each metric by resample and label, with the pool last."""
        changes = self._steps.changes(totals[:, self._stepped])
        shape = (len(totals), len(self.labels) + 1)
        truth = np.zeros(shape)
        areas = {"average_precision": np.full(shape, np.nan)}
        if self._has_cases:
            areas["auroc"] = np.full(shape, np.nan)
            cases = self._per_label(totals, "cases")[:, -1:].repeat(shape[1], axis=1)
            cases[:, -1] *= (totals[:, self._seen] > 0).sum(axis=1)
        for labels, rows in self._steps.blocks:
            counts = changes[:, :, rows].cumsum(axis=-1)
            truth[:, labels] = counts[Kind.TRUTH, ..., -1]
            areas["average_precision"][:, labels] = average_precision(counts, self._options["mode"])
            if self._has_cases:
                areas["auroc"][:, labels] = auroc(counts, cases[:, labels])
        return {
            name: area + ratio(self._per_label(totals, _CORRECTIONS[name]), truth)
            for name, area in areas.items()
        }


def area_figures(areas: Mapping[str, Floats]) -> Figures:
    """Name the areas of each metric, which have a column per label and a last one for the pool."""
    overall = []
    for name, values in areas.items():
        overall += [(name, MICRO, values[:, -1]), (name, MACRO, mean_of_defined(values[:, :-1]))]
    return Figures(overall, {name: values[:, :-1] for name, values in areas.items()})


def tally_areas(
    data: Prepared,
    counts: ThresholdCounts,
    true_labels: Sequence[str],
    exact: Mapping[str, Floats],
    cases: Floats | None,
) -> Tally | None:
    """Tally a sweep, or return None if the tally would be too large.

    `exact` has each metric's areas for the true labels, and then for the pool. `cases` is the
    number of segments or clips in each recording.
    """
    counts = counts.without_cross_triggers()
    labels = [*data.labels, _POOLED]
    if len(true_labels) > _MOST_LABELS or len((seen := counts.summed(0)).kind) > _MOST_ENTRIES:
        return None
    pool = replace(counts, label=np.broadcast_to(len(data.labels), len(counts.label)))
    counts = ThresholdCounts.join([_thinned(_with_truth(counts)), _thinned(pool)])
    if len(counts.kind) > _MOST_ENTRIES:
        return None
    tally = _tally("average_precision", data.names, labels, counts, {"mode": data.scoring.mode})
    if cases is not None:
        seen = replace(seen, kind=np.zeros_like(seen.kind)).summed(0)
        used, column = np.unique(seen.label, return_inverse=True)
        columns = [(_SEEN + label_key(labels[label]),) for label in used.tolist()]
        tally = tally.with_entries(columns, seen.recording, column, np.ones(len(column)))
        tally = tally.with_columns({("cases",): cases})
    formula = AveragePrecision(tally)
    for metric, areas in formula.areas(tally.totals(np.ones((1, len(data.names))))).items():
        rough = dict(zip([*formula.labels, _POOLED], areas[0], strict=True))
        true = dict(zip([*true_labels, _POOLED], exact[metric], strict=True))
        errors = np.array([true[name] - rough[name] if name in rough else 0 for name in labels])
        truth = counts.select((counts.kind == Kind.TRUTH) & (np.abs(errors[counts.label]) > 1e-13))
        shares = replace(truth, amount=truth.amount * errors[truth.label])
        tally = _with_per_label(tally, _CORRECTIONS[metric], labels, shares)
    return tally


class Psds(_Area):
    """The formula "psds"."""

    def __call__(self, totals: Floats) -> Figures:
        seconds = self._per_label(totals, "seconds")[:, -1]
        seconds[self._per_label(totals, "untimed")[:, -1] > 0] = np.nan
        true_seconds = self._per_label(totals, "truth_seconds")
        roc = _Roc(self._steps, totals[:, self._stepped], seconds, true_seconds, self._options)
        area = roc.area() + ratio(self._per_label(totals, "correction")[:, -1], seconds)
        return Figures([("psds", {}, area.clip(0, 1))], {})


class _Roc:
    """The PSD-ROC of Bilen and others (2020), for every resample at once."""

    def __init__(
        self,
        steps: _Steps,
        totals: Floats,
        seconds: Floats,
        true_seconds: Floats,
        options: Mapping[str, Any],
    ) -> None:
        self._limit = options["max_efpr"]
        classes = (true_seconds > 0).sum(axis=1)[:, None]
        self._defined = (seconds > 0) & (classes[:, 0] > 0)
        changes = steps.changes(totals)
        cross = steps.kind >= Kind.CROSS
        cross_rates = ratio(
            totals[:, cross] * 3600, true_seconds[:, steps.kind[cross] - Kind.CROSS]
        )
        cross_rates = sum_columns(np.nan_to_num(cross_rates), steps.step[cross], steps.count)
        cross_rates *= options["alpha_ct"] / np.maximum(classes - 1, 1)

        # Each label's own curve, for the first resample.
        self.of_label: dict[int, tuple[Floats, Floats]] = {}
        points = [np.zeros((3, len(totals), 1))]
        for labels, rows in steps.blocks:
            truth, hit, false = changes[: Kind.DETECTION, :, rows].cumsum(axis=-1)
            efpr = ratio(false * 3600, seconds[:, None, None]) + cross_rates[:, rows].cumsum(-1)
            order = efpr.argsort(kind="stable")
            efpr = np.take_along_axis(efpr, order, axis=-1).clip(0)
            tpr = np.take_along_axis(np.nan_to_num(ratio(hit, truth[..., -1:])), order, axis=-1)
            tpr = np.maximum.accumulate(tpr, axis=-1)
            self.of_label |= zip(labels.tolist(), zip(efpr[0], tpr[0], strict=True), strict=True)
            gains = (np.diff(values, prepend=0) for values in (tpr, tpr**2))
            points.append(np.array([efpr, *gains]).reshape(3, len(totals), -1))

        merged = np.concatenate(points, axis=2)
        merged = np.take_along_axis(merged, merged[:1].argsort(axis=2, kind="stable"), axis=2)
        mean, square = merged[1:].cumsum(axis=2) / np.maximum(classes, 1)
        variance = square - mean**2
        # A root would magnify the rounding error of a variance that is truly zero.
        deviation = np.sqrt(np.where(variance > 1e-13, variance, 0))
        self.efpr, self.etpr = merged[0], (mean - options["alpha_st"] * deviation).clip(0)

    def area(self) -> Floats:
        widths = np.diff(np.minimum(self.efpr, self._limit), axis=1, append=self._limit)
        return np.where(self._defined, (widths * self.etpr).sum(axis=1) / self._limit, np.nan)

    def corners(self, efpr: Floats, rate: Floats) -> tuple[list[float], list[float]]:
        """Return a curve, thinned, from 0 to the limit."""
        x, y = np.append(0, efpr), np.append(0, rate)
        last_at_x = np.append(x[1:] != x[:-1], True) & (x <= self._limit)
        x, y = x[last_at_x], y[last_at_x]
        kept = pick_evenly(run_starts(y).nonzero()[0], MOST_THRESHOLDS)
        return [*x[kept].tolist(), self._limit], [*y[kept].tolist(), float(y[-1])]


def tally_psds(data: Prepared, counts: ThresholdCounts) -> tuple[Tally, PsdRoc | None]:
    """Tally a sweep, and return its curve too, if there is one."""
    options = {name: data.scoring.option(name) for name in _PSDS_OPTIONS}
    counts = _with_truth(counts.select(counts.kind != Kind.DETECTION))
    truth, seconds = data.truth, data.seconds
    true_s = truth.end - truth.start
    lengths = entries(Kind.TRUTH, truth.recording, truth.label, 0, true_s).summed(0)
    tally = _tally("psds", data.names, data.labels, _thinned(counts), options)
    tally = _with_per_label(tally, "truth_seconds", data.labels, lengths)
    tally = tally.with_columns({(name,): values for name, values in time_columns(seconds).items()})

    steps = _Steps.of(counts.kind, counts.label, counts.level)
    true_seconds = np.bincount(lengths.label, lengths.amount, len(data.labels)).astype(float)
    roc = _Roc(steps, counts.amount[None], seconds.sum()[None], true_seconds[None], options)
    exact = roc.area()[0]
    if np.isnan(exact):
        return tally, None
    error = exact - Psds(tally)(tally.totals(np.ones((1, len(seconds))))).overall[0][2][0]
    if abs(error) > 1e-13:
        tally = tally.with_columns({("correction", _POOLED): seconds * error})
    shown = sorted(sorted(roc.of_label, key=lambda label: -true_seconds[label])[:MOST_LABELS])
    labels = {data.labels[one]: LabelRoc(*roc.corners(*roc.of_label[one])) for one in shown}
    efpr, etpr = roc.corners(roc.efpr[0], roc.etpr[0])
    return tally, PsdRoc(efpr, etpr, options["max_efpr"], labels, len(roc.of_label) - len(shown))


def _with_truth(counts: ThresholdCounts) -> ThresholdCounts:
    """Drop the labels that are never true, which have no curve."""
    return counts.select(np.isin(counts.label, counts.label[counts.kind == Kind.TRUTH]))


def _thinned(counts: ThresholdCounts) -> ThresholdCounts:
    """Move each entry down to one of few levels, spread over the hits, and sum what coincides."""
    labels = np.count_nonzero(np.bincount(counts.label))
    most = min(MOST_THRESHOLDS, max(_FEWEST_LEVELS, _LEVELS_PER_TALLY // max(int(labels), 1)))
    parts = [counts.select(np.empty(0, dtype=np.intp))]
    for label, part in counts.by_label():
        levels = np.unique(part.level)
        if len(levels) > most:
            of_hits = pick_evenly(np.unique(part.level[part.kind == Kind.HIT]), most)
            levels = np.union1d(of_hits, levels[[0, -1]])
        step = levels.searchsorted(part.level, "right") - 1
        shape = (part.recording.max() + 1, part.kind.max() + 1, len(levels))
        cell = np.ravel_multi_index((part.recording, part.kind, step), shape)
        cells, amount = sum_by(cell, part.amount)
        recording, kind, step = np.unravel_index(cells, shape)
        parts.append(entries(kind, recording, np.full(len(cells), label), levels[step], amount))
    return ThresholdCounts.join(parts)


def _tally(
    formula: str,
    names: Sequence[str],
    labels: Sequence[str],
    counts: ThresholdCounts,
    options: Mapping[str, Any],
) -> Tally:
    cell = packed(_Steps.of(counts.kind, counts.label, counts.level).step, counts.kind)
    _, first, column = np.unique(cell, return_index=True, return_inverse=True)
    heads = counts.select(first)
    columns: list[Column] = []
    for kind, label, level in zip(heads.kind, heads.label, heads.level.tolist(), strict=True):
        if kind < len(KINDS):
            columns.append((KINDS[kind], labels[label], repr(level)))
        else:
            columns.append(("cross", labels[label], repr(level), labels[kind - len(KINDS)]))
    return Tally(formula, names, columns, counts.recording, column, counts.amount, options)


def _with_per_label(tally: Tally, name: str, labels: Sequence[str], more: ThresholdCounts) -> Tally:
    used, column = np.unique(more.label, return_inverse=True)
    columns = [(name, labels[label]) for label in used.tolist()]
    return tally.with_entries(columns, more.recording, column, more.amount)
