"""The figures of a pass.

Its detail "batches" has a list for each of "index", "target", "wall_s" and "top1", with an entry
for every whole batch. Its detail "observed" has "units", "counts" and "texts", by metric.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from earbench.commands.batch.figures.accuracy import add_accuracy
from earbench.commands.batch.figures.collector import Sheet
from earbench.commands.batch.journal import JUDGE, Journal, Notes
from earbench.commands.batch.metric_lines import Observed, statistic, total_of
from earbench.commands.batch.schedule import Pass
from earbench.commands.shared.uncertainty import ratio_tally
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Better, Detail, Where
from earbench.runs import CaseRecord, RecordingFacts, Run
from earbench.support.cache import data_digest
from earbench.targets.target import LOCAL

_TIME_UNITS = frozenset(("s", "sec", "second", "seconds", "ms", "us", "µs", "ns"))
_WHOLE_NET = "NET latency"
_MOST_TALLIED = 50


def measure_pass(state: Pass, run: Run) -> None:
    """Add a pass's figures, errors and warnings to the run."""
    benchmark, journal = state.benchmark, state.host.journal
    where = {"suite": benchmark.identifier, **run.entrant(benchmark.name, state.target)}
    sheet = Sheet(run, where, [notes for _, notes in sorted(journal.done.items())], state.missing())
    # The first figure is the headline.
    if benchmark.metric == "accuracy":
        add_accuracy(sheet, state.host)
        _add_observed(sheet, state)
    else:
        _add_observed(sheet, state)
        add_accuracy(sheet, state.host)
    for notes in sheet.stages:
        for metric, (value, unit) in notes.totals.items():
            sheet.measure(metric, value, unit, "higher")
    _add_costs(sheet, state)
    summary = {"title": benchmark.metric, "columns": sheet.columns, "notes": sheet.notes}
    run.details += [Detail("summary", where, summary), Detail("batches", where, _by_batch(state))]
    run.cases += _errors(state, where)
    if 0 < len(sheet.missing) < state.host.batch_count:
        sheet.doubts.append(
            f"{len(sheet.missing):,} of {state.host.batch_count:,} batches are missing. "
            "Add --resume to go on from the whole ones."
        )
    said = [text for notes in sheet.stages for text in notes.warnings]
    said += [*state.host.warnings, *state.warnings, *sheet.doubts]
    place = benchmark.title + f" on {state.target}" * (state.target != LOCAL)
    run.warnings += [f"{place}: {text}" for text in dict.fromkeys(said)]


def _add_observed(sheet: Sheet, state: Pass) -> None:
    observed, statistics = Observed(), state.benchmark.statistics
    for notes in sheet.stages:
        observed.merge(notes.observed)
    names = sorted(observed.metrics, key=lambda name: name != _WHOLE_NET)
    totals = _totals_by_batch(state.host.journal)
    units, counts = {}, {}
    for rank, name in enumerate(names):
        metric = observed.metrics[name]
        unit = units[name] = "/".join(metric["units"])
        counts[name] = int(total_of(metric)[1])
        if len(metric["units"]) > 1:
            sheet.doubts.append(f"{name} has no figures, since it comes in the units {unit}.")
        is_sound = len(metric["units"]) == 1 and not sheet.missing
        better: Better = "lower" if unit.lower() in _TIME_UNITS else None
        figures = {x: statistic(x, metric) if is_sound else None for x in ("mean", *statistics)}
        interval = _spread(sheet, name, totals[name], rank < _MOST_TALLIED) if is_sound else None
        heading = None if sheet.columns else name + f" ({unit})" * (unit not in ("", "s", "MB"))
        sheet.measure(name, figures["mean"], unit or None, better, interval, heading=heading)
        for each in statistics:
            own_unit = None if each == "cv" else unit or None
            sheet.measure(name, figures[each], own_unit, better, own={"statistic": each})
    if names or observed.texts:
        data = {"units": units, "counts": counts, "texts": observed.texts}
        sheet.run.details.append(Detail("observed", sheet.where, data))
    if names and sheet.missing:
        sheet.notes.append("With batches missing, the commands' own metrics have no figures.")
    if observed.malformed:
        sheet.doubts.append(
            f"{observed.malformed:,} malformed metric lines were skipped. The first is: "
            f"{observed.first_malformed}"
        )
    if state.benchmark.metric == "delay" and not names and not sheet.missing:
        sheet.doubts.append("No command printed a metric line, so only whole runs are timed.")


def _totals_by_batch(journal: Journal) -> dict[str, dict[int, Any]]:
    """Return, for each metric and batch, the sum of the values and their number."""
    totals: dict[str, dict[int, Any]] = {}
    for (_, index), notes in journal.done.items():
        for name, metric in notes.observed.metrics.items():
            own = totals.setdefault(name, {})
            own[index] = np.add(own.get(index, 0), total_of(metric))
    return totals


def _spread(
    sheet: Sheet, name: str, totals: dict[int, Any], with_tally: bool
) -> tuple[float, float] | None:
    """Return the interval of a mean. Values of one batch are not independent of each other."""
    sums, counts = np.array(list(totals.values())).T
    if len(totals) < 2 or not np.isfinite(sums).all():
        return None
    if with_tally:
        rows, columns = [f"batch {index}" for index in totals], {"sum": sums, "count": counts}
        tally = ratio_tally(sheet.where, rows, columns, [(name, "sum", "count", {})])
        sheet.run.details.append(tally)
    return ratio_interval(sums, counts, "positive") if (sums > 0).all() else None


def _add_costs(sheet: Sheet, state: Pass) -> None:
    spent = [notes.spent for notes in state.host.journal.batches(JUDGE).values()]
    missing = len(sheet.missing)
    for metric, heading, unit, combine in (
        ("wall_s", "time", "s", sum),
        ("cpu_s", None, "s", sum),
        ("peak_rss_mb", "peak memory", "MB", max),
        ("target_mb", "on target", "MB", max),
    ):
        values: Any = [each.get(metric) for each in spent]
        is_known = values and None not in values and not missing
        sheet.measure(metric, combine(values) if is_known else None, unit, "lower", heading=heading)
    sheet.measure("batches", len(spent) + missing, heading="batches")
    sheet.measure("missing_batches", missing, None, "lower", heading="missing" if missing else None)
    sheet.measure("retries", sum(each["attempts"] - 1 for each in spent), None, "lower")
    shares = Counter(each["target"] for each in spent)
    if len(shares) > 1:
        split = " and ".join(f"{count:,} on {target}" for target, count in shares.items())
        sheet.notes.append(f"Every figure pools the batches of all targets: {split}.")
    if state.has_overlapped and LOCAL in shares:
        sheet.notes.append(
            "Batches were prepared while this machine ran others. To time it, add --no-overlap."
        )
    elif state.host.why_in_turn and state.host.batch_count > 1:
        sheet.notes.append(f"Batches went strictly in turn: {state.host.why_in_turn}.")


def _by_batch(state: Pass) -> dict[str, Any]:
    judged = state.host.journal.batches(JUDGE)
    return {
        "index": list(judged),
        **{name: [x.spent[name] for x in judged.values()] for name in ("target", "wall_s")},
        "top1": [_top1(notes) for notes in judged.values()],
        "overlapped": state.has_overlapped,
    }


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
