"""The figures of `scale`: each size's costs, and how they grow."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from earbench.commands.shared import costs
from earbench.commands.shared.costs import CPU_TIME, ERRORS, LEAKED, PEAK_MEMORY, SPEED, TIME
from earbench.commands.shared.leaks import measure_leaks
from earbench.commands.shared.placement import Placement, name_of
from earbench.core.details.summary import Column, Summary
from earbench.core.intervals import Interval, student_quantile
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.errors import ToolError
from earbench.runs import CaseRecord, Cases, Requirement, Run
from earbench.targets.target import Limits
from earbench.tasks.identification.queries import TPR
from earbench.tools.tool import Identifier, Workspace

MEMORY_STEP = "memory"

_LEAST_RIGHT = 0.5
_NET_MEMORY = Metric(
    "net_peak_rss_mb",
    "net peak memory",
    "MB",
    "lower",
    role="cost",
    description="The peak memory of one query, less that of the program `true`.",
)
_INDEX = Metric(
    "index_bytes",
    "index size",
    "bytes",
    "lower",
    description="The size of the files in the index, not counting the holes of sparse files.",
)
_AUDIO = Metric("audio_s", "stored audio", "s", description="How much audio the index holds.")
_EXPONENT = Metric(
    "growth_exponent",
    "growth exponent",
    None,
    "lower",
    True,
    "derived",
    description="The slope of a straight line through the logarithms of a figure and of `audio_s`: "
    "0 is constant, and 1 is linear. It has no `size`, and its `statistic` names the figure: "
    "`wall_s`, `cpu_s`, and `index_bytes` or `peak_rss_mb`. For `store`, the times are the totals "
    "so far. For `query`, three sizes or more give an interval.",
)
_BY_SIZE = [
    Column("audio", _AUDIO.name),
    costs.SPEED_COLUMN,
    Column(CPU_TIME.title, CPU_TIME.name, interval="never"),
    Column(PEAK_MEMORY.title, PEAK_MEMORY.name),
    Column("net", _NET_MEMORY.name),
    Column("index", _INDEX.name, in_megabytes=True),
    Column("right", TPR.name),
    costs.ERRORS_COLUMN,
]
_GROWING = {TIME: "time", CPU_TIME: "CPU time", PEAK_MEMORY: "memory", _INDEX: "index"}
_NOTES = {
    "store": "A size is in files. Speed and time are of the files that each step adds.",
    "query": "Memory is the largest process of one query, and net is without an empty program's.",
    "growth": "Each figure grows as the stored audio to this power: 0 is constant, and 1 is "
    "linear. The time of store is the total so far.",
}

_Figures = dict[Metric, float | None]


@dataclass
class Growth:
    """Gathers the figures as the stages end."""

    tool_names: list[str]
    placement: Placement
    # By the names of the tool and of the target.
    _indexes: dict[tuple[str, str], tuple[Identifier, Workspace]] = field(default_factory=dict)
    _empty_program_mb: dict[str, float | None] = field(default_factory=dict)
    _audio_s: dict[int, float] = field(default_factory=dict)
    _series: dict[tuple[str, str], list[_Figures]] = field(default_factory=dict)

    def watch(self, tool: Identifier, workspace: Workspace) -> None:
        """Remember a tool's index, and measure the memory of a program that does nothing."""
        target = workspace.target
        self._indexes[tool.name, target.name] = tool, workspace
        if target.name not in self._empty_program_mb:
            empty = target.run(
                ["true"], target.make_folder(), Limits(60, 1000), measure_memory=True
            )
            self._empty_program_mb[target.name] = empty.peak_rss_mb

    def stored(self, size: int, audio_s: float, run: Run, records: Cases) -> None:
        """Measure one step of storing."""
        self._audio_s[size] = audio_s
        for subject, cases in self.placement.by_subject(records):
            timing = costs.total_timing(cases)
            figures = _times(cases) | {PEAK_MEMORY: timing.peak_rss_mb if timing else None}
            figures[_INDEX] = self._index_bytes(cases[0])
            self._add(run, {**subject, "step": "store", "size": size}, figures, cases)

    def queried(self, size: int, run: Run, records: Cases, *, is_last: bool) -> None:
        """Measure the queries at one size, and after the last one, the growth."""
        for subject, cases in self.placement.by_subject(records):
            timed = cases.where(step="query")
            memory = costs.total_timing(cases.where(step=MEMORY_STEP))
            peak = memory.peak_rss_mb if memory else None
            empty = self._empty_program_mb.get(cases[0].target)
            right = len(timed.where(status="passed"))
            figures = _times(timed) | {
                PEAK_MEMORY: peak,
                _NET_MEMORY: max(peak - empty, 0.0) if peak and empty else None,
                costs.TREE_MEMORY: memory.tree_rss_mb if memory else None,
                TPR: right / len(timed),
            }
            where: Where = {**subject, "step": "query", "size": size}
            self._add(run, where, figures, timed)
            if right < _LEAST_RIGHT * len(timed):
                reason = "is too low: the speed of wrong answers says nothing"
                gate = Requirement(
                    TPR.name, f">={_LEAST_RIGHT}", figures[TPR], False, where, reason
                )
                run.requirements.append(gate)
            elif right < len(timed):
                run.warnings.append(
                    f"{name_of(subject)} answered only {right} of {len(timed)} queries rightly "
                    f"at size {size}."
                )
        if is_last:
            for subject, _ in self.placement.by_subject(records):
                self._fit(run, subject, "store", _INDEX)
                self._fit(run, subject, "query", PEAK_MEMORY)
            self._order_by_tool(run)

    def traced(self, run: Run, records: Cases) -> None:
        """Measure the leaks of each tool's steps."""
        for subject, cases in self.placement.by_subject(records):
            for step in ("store", "query", "delete"):
                where = {**subject, "step": step}
                if chosen := cases.where(step=step):
                    run.add(measure_leaks(chosen, where))
                    # Deleting has no growth, so its leaks are its headline.
                    run.details.append(Summary(headline=LEAKED.name, title="Growth").at(where))
                else:
                    run.warnings.append(f"{name_of(subject)} has no `{step}` to trace for leaks.")
        self._order_by_tool(run)

    def _index_bytes(self, case: CaseRecord) -> int | None:
        if opened := self._indexes.get((case.tool, case.target)):
            with suppress(ToolError):
                return opened[0].index_bytes(opened[1])
        return None

    def _add(self, run: Run, where: Where, figures: _Figures, cases: Cases) -> None:
        step, size = str(where["step"]), int(where["size"])
        figures |= {_AUDIO: self._audio_s[size], ERRORS: sum(bool(x.error) for x in cases)}
        self._series.setdefault((name_of(where), step), []).append(figures)
        run.measurements += [metric.measured(value, where) for metric, value in figures.items()]
        summary = Summary([*figures], SPEED.name, _BY_SIZE, [_NOTES[step]], step.capitalize())
        run.details.append(summary.at(where))
        # The files of one start share its time, and would look like many agreeing samples.
        if figures[TIME] and len({case.command for case in cases}) == len(cases):
            wall_s = [case.timing.wall_s for case in cases if case.timing]
            audio_s = [case.duration or 0 for case in cases]
            parts = [RatioCounts(SPEED.name, audio_s, wall_s), RatioCounts(TIME.name, wall_s)]
            rows = [f"{case.file} {case.excerpt}" for case in cases]
            run.details.append(tally_ratios(rows, parts).at(where))

    def _fit(self, run: Run, subject: Where, step: str, space: Metric) -> None:
        """Measure the growth of a step's times, and of the `space` that it takes."""
        where = {**subject, "step": step}
        for metric in (TIME, CPU_TIME, space):
            values = [figures[metric] or 0 for figures in self._series[name_of(subject), step]]
            if step == "store" and metric != space and all(values):
                values = list(accumulate(values))
            exponent, interval = growth_exponent(list(self._audio_s.values()), values)
            # Running totals are not independent, which an interval would need.
            interval = None if step == "store" else interval
            place = {**where, "statistic": metric.name}
            run.measurements.append(_EXPONENT.measured(exponent, place, interval))
        columns = [Column(heading, _EXPONENT.name, x.name) for x, heading in _GROWING.items()]
        summary = Summary([_EXPONENT], _EXPONENT.name, columns, [_NOTES["growth"]], "Growth")
        run.details.append(summary.at(where))

    def _order_by_tool(self, run: Run) -> None:
        run.measurements.sort(key=lambda x: self.tool_names.index(str(x.where["tool"])))


def growth_exponent(sizes: ArrayLike, values: ArrayLike) -> tuple[float | None, Interval | None]:
    """Fit `values ∝ sizes ** exponent` by least squares on the logarithms."""
    x, y = np.asarray(sizes, float), np.asarray(values, float)
    if len(x) < 2 or not (y > 0).all():
        return None, None
    x, y = np.log(x) - np.log(x).mean(), np.log(y) - np.log(y).mean()
    slope = float(x @ y / (x @ x))
    if len(x) < 3:
        return slope, None
    error = math.sqrt(float(np.square(y - slope * x).sum() / (len(x) - 2) / (x @ x)))
    reach = float(student_quantile(len(x) - 2)) * error
    return slope, (slope - reach, slope + reach)


def _times(cases: Cases) -> _Figures:
    timing = costs.total_timing(cases)
    times = {metric: getattr(timing, metric.name, None) for metric in (TIME, CPU_TIME)}
    return {SPEED: costs.realtime_factor(cases), **times}
