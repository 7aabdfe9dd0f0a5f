"""The figures of a pass."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from earbench.commands.batch.figures.accuracy import add_accuracy
from earbench.commands.batch.figures.collector import Collector
from earbench.commands.batch.journal import JUDGE, Journal, Notes
from earbench.commands.batch.metric_lines import Observed, statistic, total_of
from earbench.commands.batch.schedule import Pass
from earbench.commands.shared.costs import CPU_TIME, PEAK_MEMORY, TIME
from earbench.core.details.costs import Batches, ReportedMetrics
from earbench.core.details.summary import Summary
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Better, Where
from earbench.core.metrics import Metric
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.runs import CaseRecord, RecordingFacts, Run
from earbench.support.cache import data_digest
from earbench.targets.target import LOCAL

_TIME_UNITS = frozenset(("s", "sec", "second", "seconds", "ms", "us", "µs", "ns"))
_WHOLE_NET = "NET latency"
_MOST_TALLIED = 50
_REPORTED = Metric(
    "TYPE METRIC",
    "reported by a command",
    description="The mean of the values that any command printed. The line `PyTorchObserver "
    '{"type": "NET", "metric": "latency", "unit": "ms", "value": 12.5}` gives `NET latency`, and '
    "`Caffe2Observer` works too. Its interval takes the batch as its unit. The `statistic` values "
    "are mean, p0, p10, p50, p90, p100, stdev, MAD and cv, unless the test has its own "
    "`statistics`. A warning counts the malformed lines. It is null if a batch is missing.",
)
_ON_TARGET = Metric(
    "target_mb",
    "on target",
    "MB",
    "lower",
    role="cost",
    description="The most space that the model, the program and one batch's inputs and outputs "
    "took on the target.",
)
_BATCHES = Metric("batches", "batches", description="The number of batches, whole or missing.")
_MISSING = Metric(
    "missing_batches",
    "missing",
    None,
    "lower",
    description="The batches that failed, or were not run.",
)
_RETRIES = Metric(
    "retries",
    "retries",
    None,
    "lower",
    description="How often a batch was run again because its program died with the connection.",
)


def measure_pass(state: Pass, run: Run) -> set[str]:
    """Add a pass's figures, errors and warnings to the run. Return the digests of its items."""
    benchmark, journal = state.benchmark, state.host.journal
    where = state.subject
    stages = [notes for _, notes in sorted(journal.done.items())]
    found = Collector(run, where, stages, state.missing())
    if benchmark.metric == "accuracy":
        add_accuracy(found, state.host)
        _add_observed(found, state)
    else:
        _add_observed(found, state)
        add_accuracy(found, state.host)
    for notes in found.stages:
        for name, (value, unit) in notes.totals.items():
            found.measure(Metric(name, name, unit, "higher"), value)
    _add_costs(found, state)
    headline, title = found.metrics[0].name, benchmark.metric
    summary = Summary(found.metrics, headline, found.columns, found.notes, title)
    run.details += [summary.at(where), _by_batch(state).at(where)]
    run.cases += _errors(state, where)
    if 0 < len(found.missing) < state.host.batch_count:
        found.warnings.append(
            f"{len(found.missing):,} of {state.host.batch_count:,} batches are missing. "
            "Add --resume to go on from the whole ones."
        )
    said = [text for notes in found.stages for text in notes.warnings]
    said += [*state.host.warnings, *state.warnings, *found.warnings]
    place = benchmark.title if state.target == LOCAL else f"{benchmark.title} on {state.target}"
    run.warnings += [f"{place}: {text}" for text in dict.fromkeys(said)]
    return found.item_sets


def _add_observed(found: Collector, state: Pass) -> None:
    observed, statistics = Observed(), state.benchmark.statistics
    for notes in found.stages:
        observed.merge(notes.observed)
    names = sorted(observed.metrics, key=lambda name: name != _WHOLE_NET)
    totals = _totals_by_batch(state.host.journal)
    units, counts = {}, {}
    for rank, name in enumerate(names):
        metric = observed.metrics[name]
        unit = units[name] = "/".join(metric["units"])
        counts[name] = int(total_of(metric)[1])
        if len(metric["units"]) > 1:
            found.warnings.append(f"{name} has no figures, since it comes in the units {unit}.")
        is_valid = len(metric["units"]) == 1 and not found.missing
        better: Better = "lower" if unit.lower() in _TIME_UNITS else None
        figures = {x: statistic(x, metric) if is_valid else None for x in ("mean", *statistics)}
        interval = (
            _mean_interval(found, name, totals[name], rank < _MOST_TALLIED) if is_valid else None
        )
        title = name if unit in ("", "s", "MB") else f"{name} ({unit})"
        is_cost = better or unit in ("MB", "x")
        declared = replace(_REPORTED, name=name, title=title, unit=unit or None, better=better)
        declared = replace(declared, role="cost") if is_cost else declared
        found.measure(declared, figures["mean"], interval, shown=not found.columns)
        for each in statistics:
            own = replace(declared, unit=None) if each == "cv" else declared
            place = {**found.where, "statistic": each}
            found.run.measurements.append(own.measured(figures[each], place))
    if names or observed.texts:
        found.run.details.append(ReportedMetrics(units, counts, observed.texts).at(found.where))
    if names and found.missing:
        found.notes.append("With batches missing, the commands' own metrics have no figures.")
    if observed.malformed:
        found.warnings.append(
            f"{observed.malformed:,} malformed metric lines were skipped. The first is: "
            f"{observed.first_malformed}"
        )
    if state.benchmark.metric == "delay" and not names and not found.missing:
        found.warnings.append("No command printed a metric line, so only whole runs are timed.")


def _totals_by_batch(journal: Journal) -> dict[str, dict[int, Any]]:
    """Return, for each metric and batch, the sum of the values and their number."""
    totals: dict[str, dict[int, Any]] = {}
    for (_, index), notes in journal.done.items():
        for name, metric in notes.observed.metrics.items():
            own = totals.setdefault(name, {})
            own[index] = np.add(own.get(index, 0), total_of(metric))
    return totals


def _mean_interval(
    found: Collector, name: str, totals: dict[int, Any], with_tally: bool
) -> tuple[float, float] | None:
    """Return the interval of a mean. Values of one batch are not independent of each other."""
    sums, counts = np.array(list(totals.values())).T
    if len(totals) < 2 or not np.isfinite(sums).all():
        return None
    if with_tally:
        tally = tally_ratios([f"batch {x}" for x in totals], [RatioCounts(name, sums, counts)])
        found.run.details.append(tally.at(found.where))
    return ratio_interval(sums, counts, "positive") if (sums > 0).all() else None


def _add_costs(found: Collector, state: Pass) -> None:
    spent = [notes.spent for notes in state.host.journal.batches(JUDGE).values()]
    missing = len(found.missing)
    for metric, combine in ((TIME, sum), (CPU_TIME, sum), (PEAK_MEMORY, max), (_ON_TARGET, max)):
        values: Any = [each.get(metric.name) for each in spent]
        is_known = values and None not in values and not missing
        found.measure(metric, combine(values) if is_known else None, shown=metric != CPU_TIME)
    found.measure(_BATCHES, len(spent) + missing, shown=True)
    found.measure(_MISSING, missing, shown=missing > 0)
    found.measure(_RETRIES, sum(each["attempts"] - 1 for each in spent))
    shares = Counter(each["target"] for each in spent)
    if len(shares) > 1:
        split = " and ".join(f"{count:,} on {target}" for target, count in shares.items())
        found.notes.append(f"Every figure pools the batches of all targets: {split}.")
    if state.has_overlapped and LOCAL in shares:
        found.notes.append(
            "Batches were prepared while this machine ran others. To time it, add --no-overlap."
        )
    elif state.host.why_in_turn and state.host.batch_count > 1:
        found.notes.append(f"Batches went strictly in turn: {state.host.why_in_turn}.")


def _by_batch(state: Pass) -> Batches:
    judged = state.host.journal.batches(JUDGE)
    targets, wall_s = ([x.spent[name] for x in judged.values()] for name in ("target", "wall_s"))
    top1 = [_top1(notes) for notes in judged.values()]
    return Batches(list(judged), targets, wall_s, top1, state.has_overlapped)


def _top1(notes: Notes) -> float | None:
    ranks = next((each["ranks"] for each in notes.compared.values()), None)
    return ranks.count(0) / len(ranks) if ranks else None


def _errors(state: Pass, where: Where) -> Iterator[CaseRecord]:
    for failure in state.failures:
        yield CaseRecord(
            id=data_digest(where, failure.stage, failure.index)[:16],
            suite=state.benchmark.identifier,
            test="all batches" if failure.index is None else f"batch {failure.index}",
            file=failure.stage,
            tool=state.benchmark.name,
            status="error",
            audio=RecordingFacts(str(state.benchmark.spec)),
            target=state.target,
            error=failure.error.problem,
            command=failure.error.command,
        )
