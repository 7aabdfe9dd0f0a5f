"""The figures of a pass.

Its detail "batches" has a list for each of "index", "target", "wall_s" and "top1", with an entry
for every whole batch. Its detail "observed" has "units", "counts" and "texts", by metric.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from earbench.cache import data_digest
from earbench.experiments.batch.classification import NO_RANK
from earbench.experiments.batch.observers import Observed, statistic, total_of
from earbench.experiments.batch.record import JUDGE, Notes
from earbench.experiments.batch.schedule import Pass
from earbench.experiments.uncertainty import rate_interval, ratio_interval, ratio_tally
from earbench.measurements import Better, Detail, Measurement, Where
from earbench.runs import CaseRecord, RecordingFacts, Run
from earbench.targets import LOCAL

_USUAL_TOPS = (1, 5)
_TIME_UNITS = frozenset(("s", "sec", "second", "seconds", "ms", "us", "µs", "ns"))
_WHOLE_NET = "NET latency"
_MOST_TALLIED = 50


@dataclass
class _Classified:
    """The items that one model was judged on: which were right, for each K."""

    items: list[str] = field(default_factory=list)
    hits: dict[int, Any] = field(default_factory=dict)


def measure_pass(state: Pass, run: Run) -> None:
    """Add a pass's figures, errors and warnings to the run."""
    _Scores(state, run).add()


class _Scores:
    def __init__(self, state: Pass, run: Run) -> None:
        self._state, self._run, self._benchmark = state, run, state.benchmark
        self._stages = [notes for _, notes in sorted(state.host.journal.done.items())]
        self._judged = state.host.journal.batches(JUDGE)
        self._missing = state.missing()
        benchmark = state.benchmark
        self._where = {
            "suite": benchmark.identifier,
            "tool": benchmark.name,
            "target": state.target,
        }
        self._columns: list[list[str | None]] = []
        self._notes: list[str] = []
        self._doubts: list[str] = []

    def add(self) -> None:
        run, state = self._run, self._state
        observed = Observed()
        for notes in self._stages:
            observed.merge(notes.observed)
        if self._benchmark.metric == "accuracy":
            self._add_accuracy()
            self._add_observed(observed)
        else:
            self._add_observed(observed)
            self._add_accuracy()
        for notes in self._stages:
            for metric, (value, unit) in notes.totals.items():
                self._measure(metric, value, unit, "higher")
        self._add_costs()
        summary = {"title": self._benchmark.metric, "columns": self._columns, "notes": self._notes}
        run.details += [Detail("summary", self._where, summary), self._by_batch()]
        run.cases += self._errors()
        if self._missing and self._judged:
            self._doubts.append(
                f"{len(self._missing):,} of {len(self._missing) + len(self._judged):,} batches "
                "are missing. Add --resume to go on from the whole ones."
            )
        said = [text for notes in self._stages for text in notes.warnings]
        said += [*state.host.warnings, *state.warnings, *self._doubts]
        place = self._benchmark.title + f" on {state.target}" * (state.target != LOCAL)
        run.warnings += [f"{place}: {text}" for text in dict.fromkeys(said)]

    def _measure(
        self,
        metric: str,
        value: float | None,
        unit: str | None = None,
        better: Better = None,
        interval: tuple[float, float] | None = None,
        *,
        heading: str | None = None,
        own: Where | None = None,
    ) -> None:
        where = {**self._where, **(own or {})}
        self._run.measurements.append(Measurement(metric, value, unit, better, interval, where))
        if heading:
            self._columns.append([heading, metric, None])

    def _add_accuracy(self) -> None:
        models = self._classified()
        for name, model in models.items():
            prefix = f"{name} " if len(models) > 1 else ""
            judged = len(next(iter(model.hits.values())))
            lacking = self._items_lacking(name, judged)
            total = None if lacking is None else judged + lacking
            for top, hits in model.hits.items():
                right = int(hits.sum())
                # Missing items are not a sample of anything, so no interval speaks for them.
                interval = None if self._missing else rate_interval(hits, np.ones(judged))
                metric, value = f"{prefix}top{top}", right / total if total else None
                self._measure(metric, value, None, "higher", interval, heading=f"{prefix}top-{top}")
            self._measure(f"{prefix}items", total, heading=f"{prefix}items")
            if not self._missing:
                self._tally(prefix, model, judged)
            self._check_coverage(model, judged)
        if models and not self._missing:
            self._notes.append("Intervals are Wilson's 95%, taking the items as independent.")
        elif models:
            self._notes.append(
                "The items of a missing batch count as wrong. If their number is not known, "
                "there is no accuracy."
            )

    def _classified(self) -> dict[str, _Classified]:
        compared: dict[str, list[dict[str, Any]]] = {}
        for each in (each for notes in self._stages for each in notes.compared.values()):
            compared.setdefault(each["name"], []).append(each)
        models = {}
        for name, parts in compared.items():
            ranks = np.concatenate([part["ranks"] for part in parts])
            tops = sorted({*_USUAL_TOPS, *(top for part in parts for top in part["tops"])})
            items = [item for part in parts for item in part["items"]]
            models[name] = _Classified(items, {top: ranks < top for top in tops})
            if undefined := int((ranks == NO_RANK).sum()):
                self._doubts.append(f"{undefined:,} items have a NaN score, and count as wrong.")
            classes = {notes.classes for notes in self._stages if notes.classes}
            if classes and parts[0]["width"] not in classes:
                self._doubts.append(
                    f"The program gives {parts[0]['width']:,} scores an item, and {max(classes):,} "
                    "classes are listed. Unless they are its first ones, the accuracy is wrong: "
                    "list all of the model's classes, in its order, with --classes."
                )
        # Results that the user's own program wrote are known only from pooling them.
        for each in (
            x for notes in self._stages for x in notes.pooled if x["name"] not in compared
        ):
            model = models.setdefault(each["name"], _Classified())
            model.hits[each["top"]] = np.array(each["hits"], bool)
        return models

    def _items_lacking(self, name: str, judged: int) -> int | None:
        """Count the items of the missing batches, if that can be known."""
        lacking = 0
        for index in self._missing:
            if (due := self._state.host.items_due(index)) is None or name not in due:
                break
            lacking += due[name]
        else:
            return lacking
        if cut_from := next((notes.cut_from for notes in self._stages if notes.cut_from), None):
            return cut_from - judged if cut_from > judged else None
        # A spec may list more than it uses. It does not if its batches, so far, add up to the list.
        listed = next((notes.listed for notes in self._stages if notes.listed), 0)
        repeat = self._benchmark.repeat
        is_all_used = self._judged and abs(judged / len(self._judged) * repeat - listed) < repeat
        return listed - judged if is_all_used and listed > judged else None

    def _check_coverage(self, model: _Classified, judged: int) -> None:
        listed = [notes.listed for notes in self._stages if notes.listed]
        if len(listed) == 1 and listed[0] != judged and not self._missing:
            self._doubts.append(f"{listed[0]:,} items were listed, and {judged:,} were judged.")
        counts = Counter(filter(None, model.items))
        if again := [item for item, count in counts.items() if count > 1]:
            self._doubts.append(
                f"{len(again):,} items, such as {again[0]}, were judged more than once, so the "
                "interval is too narrow. Does each batch have labels of its own?"
            )

    def _tally(self, prefix: str, model: _Classified, judged: int) -> None:
        """Let `compare` pair the items, by the ends of their paths."""
        names = ["/".join(item.rsplit("/", 2)[-2:]) for item in model.items]
        names = names if len(set(names)) == judged else model.items
        if len(set(names)) == judged:
            columns = {f"top{top}": hits for top, hits in model.hits.items()}
            ratios: Any = [(prefix + metric, metric, "items", {}) for metric in columns]
            columns["items"] = np.ones(judged)
            self._run.details.append(ratio_tally(self._where, names, columns, ratios))

    def _add_observed(self, observed: Observed) -> None:
        names = sorted(observed.metrics, key=lambda name: name != _WHOLE_NET)
        units, counts = {}, {}
        for rank, name in enumerate(names):
            metric = observed.metrics[name]
            unit = units[name] = "/".join(metric["units"])
            counts[name] = int(total_of(metric)[1])
            if len(metric["units"]) > 1:
                self._doubts.append(f"{name} has no figures, since it comes in the units {unit}.")
            is_sound = len(metric["units"]) == 1 and not self._missing
            better: Better = "lower" if unit.lower() in _TIME_UNITS else None
            figures = {
                each: statistic(each, metric) if is_sound else None
                for each in ("mean", *self._benchmark.statistics)
            }
            interval = self._spread(name, rank < _MOST_TALLIED) if is_sound else None
            heading = None if self._columns else name + f" ({unit})" * (unit not in ("", "s", "MB"))
            self._measure(name, figures["mean"], unit or None, better, interval, heading=heading)
            for each in self._benchmark.statistics:
                own_unit = None if each == "cv" else unit or None
                self._measure(name, figures[each], own_unit, better, own={"statistic": each})
        if names or observed.texts:
            data = {"units": units, "counts": counts, "texts": observed.texts}
            self._run.details.append(Detail("observed", self._where, data))
        if names and self._missing:
            self._notes.append("With batches missing, the commands' own metrics have no figures.")
        if observed.malformed:
            self._doubts.append(
                f"{observed.malformed:,} malformed metric lines were skipped. The first is: "
                f"{observed.first_malformed}"
            )
        if self._benchmark.metric == "delay" and not names and not self._missing:
            self._doubts.append("No command printed a metric line, so only whole runs are timed.")

    def _spread(self, name: str, with_tally: bool) -> tuple[float, float] | None:
        """Return the interval of a mean. Values of one batch are not independent of each other."""
        totals: dict[int, Any] = {}
        for (_, index), notes in self._state.host.journal.done.items():
            if name in notes.observed.metrics:
                totals[index] = np.add(totals.get(index, 0), total_of(notes.observed.metrics[name]))
        sums, counts = np.array(list(totals.values())).T
        if len(totals) < 2 or not np.isfinite(sums).all():
            return None
        if with_tally:
            rows, columns = [f"batch {index}" for index in totals], {"sum": sums, "count": counts}
            self._run.details.append(
                ratio_tally(self._where, rows, columns, [(name, "sum", "count", {})])
            )
        return ratio_interval(sums, counts) if (sums > 0).all() else None

    def _add_costs(self) -> None:
        spent = [notes.spent for notes in self._judged.values()]
        for metric, heading, unit, combine in (
            ("wall_s", "time", "s", sum),
            ("cpu_s", None, "s", sum),
            ("peak_rss_mb", "peak memory", "MB", max),
            ("target_mb", "on target", "MB", max),
        ):
            values: Any = [each.get(metric) for each in spent]
            is_known = values and None not in values and not self._missing
            value = combine(values) if is_known else None
            self._measure(metric, value, unit, "lower", heading=heading)
        self._measure("batches", len(spent) + len(self._missing), heading="batches")
        missing = len(self._missing)
        self._measure(
            "missing_batches", missing, None, "lower", heading="missing" if missing else None
        )
        self._measure("retries", sum(each["attempts"] - 1 for each in spent), None, "lower")
        shares = Counter(each["target"] for each in spent)
        if len(shares) > 1:
            split = " and ".join(f"{count:,} on {target}" for target, count in shares.items())
            self._notes.append(f"Every figure pools the batches of all targets: {split}.")
        if self._state.has_overlapped and LOCAL in shares:
            self._notes.append(
                "Batches were prepared while this machine ran others. To time it, add --no-overlap."
            )
        elif self._state.host.shared and self._benchmark.repeat > 1:
            self._notes.append(f"Batches went strictly in turn: {self._state.host.shared}.")

    def _by_batch(self) -> Detail:
        judged = self._judged.values()
        data: Mapping[str, Any] = {
            "index": list(self._judged),
            **{name: [notes.spent[name] for notes in judged] for name in ("target", "wall_s")},
            "top1": [_top1(notes) for notes in judged],
            "overlapped": self._state.has_overlapped,
        }
        return Detail("batches", self._where, data)

    def _errors(self) -> Iterator[CaseRecord]:
        for failure in self._state.failures:
            place = "all batches" if failure.index is None else f"batch {failure.index}"
            yield CaseRecord(
                id=data_digest(self._where, failure.stage, failure.index)[:16],
                suite=self._benchmark.identifier,
                test=place,
                file=failure.stage,
                tool=self._benchmark.name,
                status="error",
                audio=RecordingFacts(str(self._benchmark.spec)),
                target=self._state.target,
                error=failure.error.problem,
                command=failure.error.command,
            )


def _top1(notes: Notes) -> float | None:
    ranks = next((each["ranks"] for each in notes.compared.values()), None)
    return ranks.count(0) / len(ranks) if ranks else None
