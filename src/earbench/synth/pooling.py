"""Figures over many pairs. Sums are pooled and divided last, so a long recording weighs more."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from earbench.core.details.synthesis import AudioFile, Preview, Synthesis, Worst, WorstPair
from earbench.core.events import Floats
from earbench.core.intervals import pooled_estimate
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.support.cache import file_digest
from earbench.synth.measures.measure import Measure, Pair, PairMetric

_WORST_PAIRS = 4


def pool_pairs(
    pairs: Iterable[Pair],
    measures: Sequence[Measure],
    where: Where,
    *,
    seed: int = 0,
    per_file: bool = True,
) -> list[Measurement | Detail]:
    """Return the measures' figures, with intervals by recording, and their details.

    Pairs with one name (repeats, channels) are one recording. Every share counts a broken output as
    wholly wrong, and one with no result as being as long as the longest of the others. A figure
    that has no worst value, such as an error, is then undefined. `per_file` adds a row of figures
    for each file, and the worst pairs.
    """
    table = _Table(measures)
    for name, result in pairs:
        table.add(name, result)
    if not any(table.has_result):
        return []
    found: list[Measurement | Detail] = []
    ratios = []
    for measure in measures:
        if measure.pool:
            found += measure.pool(list(zip(table.names, table.extras, strict=True)), where, seed)
            continue
        for metric in measure.metrics:
            sums = table.sums(metric, table.names)
            if np.isnan(sums).any():
                found.append(metric.measured(None, where))
                continue
            sizes = sums[:, 0 if metric.scale == "correlation" else 1]
            value, interval = pooled_estimate(sums, partial(_values, metric), sizes, metric.scale)
            found.append(metric.measured(value, where, interval))
            if metric.scale != "correlation":
                ratios.append(RatioCounts(metric.name, sums[:, 0], sums[:, 1]))
    recordings = list(dict.fromkeys(table.names))
    if per_file:
        columns = {x: _values(x, table.sums(x, table.labels)).tolist() for x in table.rows}
        for row, label in enumerate(dict.fromkeys(table.labels)):
            about = {**where, "file": label}
            found += [metric.measured(column[row], about) for metric, column in columns.items()]
        worst = {
            x.families[0]: Worst(x.metrics[0].name, [_shown(x, *pair) for _, *pair in ranked])
            for x, ranked in table.worst.items()
        }
        found.append(Synthesis(len(recordings), table.broken, table.tracker, worst).at(where))
    return [*found, tally_ratios(recordings, ratios).at(where)] if ratios else found


class _Table:
    """A row of sums for each pair. Only the few worst pairs are kept whole, with their previews."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self.names: list[str] = []
        self.labels: list[str] = []
        self.has_result: list[bool] = []
        self.extras: list[Mapping[str, Any] | None] = []
        self.broken = 0
        self.tracker: str | None = None
        self._extra_keys = [x.extra_key for x in measures if x.extra_key]
        summed = [measure for measure in measures if not measure.pool]
        self.rows = {metric: array("d") for measure in summed for metric in measure.metrics}
        self.worst: dict[Measure, list[Any]] = {x: [] for x in summed if x.metrics[0].is_headline}

    def add(self, name: str, result: Mapping[str, Any] | None) -> None:
        """Add a pair's result, or None if its tool broke. A broken pair has the worst share."""
        result = result or {}
        label = f"{name} (channel {result['channel']})" if "channel" in result else name
        is_broken = result.get("broken", True)
        self.names.append(name)
        self.labels.append(label)
        self.has_result.append(bool(result))
        self.extras.append(None if is_broken else {x: result.get(x) for x in self._extra_keys})
        self.broken += is_broken
        self.tracker = self.tracker or result.get("tracker")
        for metric, rows in self.rows.items():
            sums = result["sums"][metric.same_as or metric.name] if result else [0, 0]
            if is_broken and metric.scale == "share":
                sums = [sums[1] if metric.better == "lower" else 0, sums[1]]
            elif is_broken:
                sums = [np.nan] * (6 if metric.scale == "correlation" else 2)
            rows.extend(sums)
        for measure, ranked in self.worst.items():
            if not is_broken and result["sums"][measure.metrics[0].name][1]:
                ranked.append((_goodness(measure, result["sums"]), label, result))
                ranked[:] = sorted(ranked, key=itemgetter(0))[:_WORST_PAIRS]

    def sums(self, metric: PairMetric, groups: Sequence[str]) -> Floats:
        """Add up the rows of each group."""
        rows = np.array(self.rows[metric]).reshape(len(groups), -1)
        if metric.scale == "share":
            longest = rows[:, 1].max()
            wrong = longest if metric.better == "lower" else 0
            rows[np.logical_not(self.has_result)] = wrong, longest
        places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
        sums = np.zeros((len(places), rows.shape[1]))
        np.add.at(sums, [places[group] for group in groups], rows)
        return sums


def _values(metric: PairMetric, sums: Floats) -> Floats:
    """Return the figure for each row of sums, or NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.scale != "correlation":
            return np.asarray(sums[:, 0] / sums[:, 1])
        x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1]).T
        x_spread, y_spread = xx - x * x, yy - y * y
        is_flat = (x_spread <= 1e-12 * xx) | (y_spread <= 1e-12 * yy)
        correlation = np.clip((xy - x * y) / np.sqrt(x_spread * y_spread), -1, 1)
    return np.where(is_flat, 0 if metric.zero_if_flat else np.nan, correlation)


def _goodness(measure: Measure, sums: Mapping[str, list[float]]) -> list[float]:
    """Rank a pair by the headline, and then by the first column beside it, undefined first."""
    ranks = []
    for metric in measure.metrics:
        if metric.is_headline or metric.name in measure.file_columns[:1]:
            total, count = sums[metric.name]
            sign = 1 if metric.better == "higher" else -1
            ranks.append(sign * total / count if count else -np.inf)
    return ranks


def _shown(measure: Measure, label: str, result: Mapping[str, Any]) -> WorstPair:
    total, count = result["sums"][measure.metrics[0].name]
    paths = (Path(path or "").absolute() for path in result["files"])
    files = [AudioFile(str(x), file_digest(x)) if x.is_file() else None for x in paths]
    preview = result["previews"].get(measure.families[0])
    return WorstPair(label, total / count, files, preview and Preview(**preview))
