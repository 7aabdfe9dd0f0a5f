"""Figures over many pairs. Sums are pooled and divided last, so a long recording weighs more."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from earbench.core.details.synthesis import AudioFile, Preview, Synthesis, Worst, WorstPair
from earbench.core.events import Floats
from earbench.core.formulas import decibels
from earbench.core.intervals import pooled_estimate
from earbench.core.measurements import Better, Detail, Measurement, Where
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.support.cache import file_digest
from earbench.synth.measures.catalogue import with_improvements
from earbench.synth.measures.distance import DISTANCE, SI_SDR
from earbench.synth.measures.measure import Measure, Pair, PairMetric
from earbench.synth.measures.own import declared_metrics

_WORST_PAIRS = 4


@dataclass(frozen=True)
class Pooled:
    """The figures and details of many pairs, and the metrics that they turned out to have."""

    items: list[Measurement | Detail]
    metrics: list[PairMetric]
    # Whether most outputs have the waveform of their references, but for a gain and a delay.
    keeps_waveform: bool


def pool_pairs(
    pairs: Iterable[Pair],
    measures: Sequence[Measure],
    where: Where,
    *,
    seed: int = 0,
    per_file: bool = True,
) -> Pooled:
    """Return the measures' figures, with intervals by recording, and their details.

    Pairs with one name (repeats, channels) are one recording. Every share counts a broken output as
    wholly wrong, and one with no result as being as long as the longest of the others. A figure
    that has no worst value, such as an error, is then undefined. `per_file` adds a row of figures
    for each file, and the worst pairs.
    """
    table = _Table(measures)
    for name, result in pairs:
        channels = [result, *(result or {}).get("other_channels", ())]
        for number, channel in enumerate(channels, 1):
            table.add(name, f"{name} (channel {number})" if len(channels) > 1 else name, channel)
    metrics = {measure: table.metrics_of(measure) for measure in measures}
    declared = [metric for own in metrics.values() for metric in own]
    if not any(table.has_result):
        return Pooled([], declared, keeps_waveform=False)
    found: list[Measurement | Detail] = []
    ratios = []
    for measure, own in metrics.items():
        if measure.pool:
            found += measure.pool(list(zip(table.names, table.extras, strict=True)), where, seed)
            continue
        for metric in own:
            sums = table.sums(metric, table.names)
            found.append(_pooled(metric, sums, where))
            if sums.shape[1] == 2 and metric.pooling != "largest" and not np.isnan(sums).any():
                counts = sums[:, 1] if metric.pooling == "ratio" else None
                ratios.append(RatioCounts(metric.name, sums[:, 0], counts, in_db=metric.in_db))
    recordings = list(dict.fromkeys(table.names))
    if per_file:
        summed = [x for measure, own in metrics.items() if not measure.pool for x in own]
        columns = {x: x.values(table.sums(x, table.labels)).tolist() for x in summed}
        for row, label in enumerate(dict.fromkeys(table.labels)):
            about = {**where, "file": label}
            found += [_measured(metric, column[row], about) for metric, column in columns.items()]
        table.worst.pop(DISTANCE if table.keeps_waveform else SI_SDR, None)
        worst = {
            x.families[0]: Worst(x.metrics[0].name, [_shown(x, *pair) for _, *pair in ranked])
            for x, ranked in table.worst.items()
        }
        found.append(
            Synthesis(len(recordings), sum(table.is_broken), table.tracker, worst).at(where)
        )
    if ratios:
        found.append(tally_ratios(recordings, ratios).at(where))
    return Pooled(found, declared, table.keeps_waveform)


class _Table:
    """A row of sums for each pair. Only the few worst pairs are kept whole, with their previews."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self.names: list[str] = []
        self.labels: list[str] = []
        self.has_result: list[bool] = []
        self.is_broken: list[bool] = []
        self.extras: list[Mapping[str, Any] | None] = []
        self.tracker: str | None = None
        self._extra_keys = [x.extra_key for x in measures if x.extra_key]
        self._rows: dict[str, array[float]] = {}
        # The figures of users' measures, which are all listed with the first of those.
        self._declared: dict[str, Better] = {}
        self._users_measure = next((x for x in measures if not x.metrics), None)
        ranked = [x for x in measures if x.metrics and x.metrics[0].is_headline and not x.pool]
        self.worst: dict[Measure, list[Any]] = {measure: [] for measure in ranked}
        self._judged = self._kept = 0

    @property
    def keeps_waveform(self) -> bool:
        """Whether most of the outputs that have an SI-SDR also have a delay."""
        return 2 * self._kept > self._judged

    def add(self, name: str, label: str, result: Mapping[str, Any] | None) -> None:
        """Add the result of a pair's channel, or None if its tool broke."""
        result = result or {}
        is_broken, sums = result.get("broken", True), result.get("sums", {})
        for key, values in sums.items():
            rows = self._rows.setdefault(key, array("d"))
            rows.extend([0] * (len(self.names) * (len(values) or 2) - len(rows)))
            rows.extend(values or [np.nan] * 2)
        self.names.append(name)
        self.labels.append(label)
        self.has_result.append(bool(result))
        self.is_broken.append(is_broken)
        self.extras.append(None if is_broken else {x: result.get(x) for x in self._extra_keys})
        self.tracker = self.tracker or result.get("tracker")
        self._declared |= result.get("declared", {})
        if is_broken:
            return
        if sums.get("si_sdr_db", [0, 0])[1]:
            self._judged += 1
            self._kept += sums["delay_samples"][1]
        for measure, ranked in self.worst.items():
            if any(sums[measure.metrics[0].name][1:]):
                ranked.append((_goodness(measure, sums), label, result))
                ranked[:] = sorted(ranked, key=itemgetter(0))[:_WORST_PAIRS]

    def metrics_of(self, measure: Measure) -> list[PairMetric]:
        """Return a measure's metrics, with the improvements that some pair has."""
        is_users = measure is self._users_measure
        own = declared_metrics(self._declared) if is_users else measure.metrics
        return [x for x in with_improvements(own) if x in own or x.name in self._rows]

    def sums(self, metric: PairMetric, groups: Sequence[str]) -> Floats:
        """Pool the rows of each group. A broken pair has the worst share, and no other figure."""
        rows = np.zeros((len(groups), 6 if metric.scale == "correlation" else 2))
        known = self._rows.get(metric.same_as or metric.name, array("d"))
        rows.ravel()[: len(known)] = known
        is_broken = np.array(self.is_broken)
        if metric.scale == "share":
            rows[np.logical_not(self.has_result), 1] = rows[:, 1].max()
            rows[is_broken, 0] = rows[is_broken, 1] if metric.better == "lower" else 0
        else:
            rows[is_broken] = np.nan
        places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
        return _pool_rows(metric, rows, np.array([places[group] for group in groups]))


def _pool_rows(metric: PairMetric, rows: Floats, places: Any) -> Floats:
    sums = np.zeros((places.max() + 1, rows.shape[1]))
    np.add.at(sums, places, rows)
    if metric.pooling == "largest":
        rising = np.argsort(np.abs(rows[:, 0]))
        largest = dict(zip(places[rising].tolist(), rows[rising, 0].tolist(), strict=True))
        sums[list(largest), 0] = list(largest.values())
    return sums


def _pooled(metric: PairMetric, sums: Floats, where: Where) -> Measurement:
    """Return a figure of all recordings, given a row of sums for each."""
    if np.isnan(sums).any():
        return metric.measured(None, where)
    if metric.pooling != "ratio":
        total = _pool_rows(metric, sums, np.zeros(len(sums), int))
        return _measured(metric, float(metric.values(total)[0]), where)
    sizes = sums[:, 0 if metric.scale == "correlation" else 1]
    value, ends = pooled_estimate(sums, replace(metric, in_db=False).values, sizes, metric.scale)
    if metric.in_db:
        value, ends = float(decibels(value)), ends and tuple(decibels(ends).tolist())
    return metric.measured(value, where, ends and (ends[0], min(ends[1], metric.highest)))


def _measured(metric: PairMetric, value: float, where: Where) -> Measurement:
    return metric.measured(int(value) if metric.is_whole and value.is_integer() else value, where)


def _value(metric: PairMetric, sums: Mapping[str, list[float]]) -> float:
    return float(metric.values(np.array([sums[metric.name] or [0, 0]]))[0])


def _goodness(measure: Measure, sums: Mapping[str, list[float]]) -> list[float]:
    """Rank a pair by the headline, and then by the first column beside it, undefined first."""
    ranks = []
    for metric in measure.metrics:
        if metric.is_headline or metric.name in measure.file_columns[:1]:
            value = _value(metric, sums) * (1 if metric.better == "higher" else -1)
            ranks.append(-np.inf if np.isnan(value) else value)
    return ranks


def _shown(measure: Measure, label: str, result: Mapping[str, Any]) -> WorstPair:
    files: list[AudioFile | None] = []
    for file in result["files"]:
        path = Path(file["path"] or "").absolute()
        played = file["start"], file.get("offset", 0)
        files.append(AudioFile(str(path), file_digest(path), *played) if path.is_file() else None)
    preview = result["previews"].get(measure.families[0])
    value = _value(measure.metrics[0], result["sums"])
    peak = max(file["peak"] for file in result["files"])
    return WorstPair(label, value, files, preview and Preview(**preview), peak)
