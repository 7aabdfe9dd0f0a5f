"""The figures of `scale`: each size's costs, and how they grow."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate

from earbench.commands.shared.costs import realtime_factor, total_timing
from earbench.commands.shared.leaks import measure_leaks
from earbench.commands.shared.placement import Placement, name_of
from earbench.commands.shared.uncertainty import growth_exponent, ratio_tally
from earbench.core.measurements import Better, Detail, Measurement, Where
from earbench.errors import ToolError
from earbench.runs import CaseRecord, Requirement, Run
from earbench.targets.target import Limits
from earbench.tools.tool import Identifier, Workspace

MEMORY_STEP = "memory"

_LEAST_RIGHT = 0.5
_METRICS: dict[str, tuple[str | None, Better]] = {
    "realtime_factor": ("x", "higher"), "wall_s": ("s", "lower"), "cpu_s": ("s", "lower"),
    "peak_rss_mb": ("MB", "lower"), "net_peak_rss_mb": ("MB", "lower"),
    "tree_rss_mb": ("MB", "lower"), "index_bytes": ("bytes", "lower"), "audio_s": ("s", None),
    "tpr": (None, "higher"), "errors": ("cases", "lower"),
}  # fmt: skip
_BY_SIZE = [
    ["audio", "audio_s", None], ["speed", "realtime_factor", None], ["CPU time", "cpu_s", None],
    ["peak memory", "peak_rss_mb", None], ["net", "net_peak_rss_mb", None],
    ["index", "index_bytes", None], ["right", "tpr", None], ["errors", "errors", None],
]  # fmt: skip
_GROWING = [
    ["time", "growth_exponent", "wall_s"], ["CPU time", "growth_exponent", "cpu_s"],
    ["memory", "growth_exponent", "peak_rss_mb"], ["index", "growth_exponent", "index_bytes"],
    ["leaked bytes", "leaked_bytes", None],
]  # fmt: skip
_NOTES = {
    "store": "A size is in files. Speed and time are of the files that each step adds.",
    "query": "Memory is the largest process of one query, and net is without an empty program's.",
    "growth": "Each figure grows as the stored audio to this power: 0 is constant, and 1 is "
    "linear. The time of store is the total so far.",
}

_Figures = dict[str, float | None]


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

    def stored(self, size: int, audio_s: float, run: Run, records: list[CaseRecord]) -> None:
        """Measure one step of storing."""
        self._audio_s[size] = audio_s
        for subject, cases in self.placement.by_subject(records):
            timing = total_timing(cases)
            figures = _times(cases) | {"peak_rss_mb": timing.peak_rss_mb if timing else None}
            figures["index_bytes"] = self._index_bytes(cases[0])
            self._add(run, subject, "store", size, figures, cases)

    def queried(self, size: int, run: Run, records: list[CaseRecord], *, is_last: bool) -> None:
        """Measure the queries at one size, and after the last one, the growth."""
        for subject, cases in self.placement.by_subject(records):
            timed = [case for case in cases if case.step != MEMORY_STEP]
            memory = total_timing([case for case in cases if case.step == MEMORY_STEP])
            peak = memory.peak_rss_mb if memory else None
            empty = self._empty_program_mb.get(cases[0].target)
            right = sum(case.status == "passed" for case in timed)
            figures = _times(timed) | {
                "peak_rss_mb": peak,
                "net_peak_rss_mb": max(peak - empty, 0.0) if peak and empty else None,
                "tree_rss_mb": memory.tree_rss_mb if memory else None,
                "tpr": right / len(timed),
            }
            where = self._add(run, subject, "query", size, figures, timed)
            if right < _LEAST_RIGHT * len(timed):
                reason = "is too low: the speed of wrong answers says nothing"
                run.requirements.append(
                    Requirement(
                        "tpr", f">={_LEAST_RIGHT}", right / len(timed), False, where, reason
                    )
                )
            elif right < len(timed):
                run.warnings.append(
                    f"{name_of(subject)} answered only {right} of {len(timed)} queries rightly "
                    f"at size {size}."
                )
        if is_last:
            self._fit(run, [subject for subject, _ in self.placement.by_subject(records)])

    def traced(self, run: Run, records: list[CaseRecord]) -> None:
        """Measure the leaks of each tool's steps."""
        for subject, cases in self.placement.by_subject(records):
            for step in ("store", "query", "delete"):
                where = {**subject, "step": step}
                if chosen := [case for case in cases if case.step == step]:
                    _sum_up_growth(run, where, measure_leaks(chosen, where, run))
                else:
                    run.warnings.append(f"{name_of(subject)} has no `{step}` to trace for leaks.")
        self._order_by_tool(run)

    def _index_bytes(self, case: CaseRecord) -> int | None:
        if opened := self._indexes.get((case.tool, case.target)):
            with suppress(ToolError):
                return opened[0].index_bytes(opened[1])
        return None

    def _add(
        self,
        run: Run,
        subject: Where,
        step: str,
        size: int,
        figures: _Figures,
        cases: list[CaseRecord],
    ) -> Where:
        where: Where = {**subject, "step": step, "size": size}
        figures |= {"audio_s": self._audio_s[size], "errors": sum(bool(x.error) for x in cases)}
        self._series.setdefault((name_of(subject), step), []).append(figures)
        run.measurements += [
            Measurement(metric, value, *_METRICS[metric], None, where)
            for metric, value in figures.items()
        ]
        summary = {"title": step.capitalize(), "columns": _BY_SIZE, "notes": [_NOTES[step]]}
        run.details.append(Detail("summary", where, summary))
        # The files of one start share its time, and would look like many agreeing samples.
        if figures["wall_s"] and len({case.command for case in cases}) == len(cases):
            columns = {
                "wall_s": [case.timing.wall_s for case in cases if case.timing],
                "audio_s": [case.duration or 0 for case in cases],
            }
            rows = [f"{case.file} {case.excerpt}" for case in cases]
            ratios: list[tuple[str, str, str | None, Where]] = [
                ("realtime_factor", "audio_s", "wall_s", {}),
                ("wall_s", "wall_s", None, {}),
            ]
            run.details.append(ratio_tally(where, rows, columns, ratios))
        return where

    def _fit(self, run: Run, subjects: list[Where]) -> None:
        for subject in subjects:
            for step, last in (("store", "index_bytes"), ("query", "peak_rss_mb")):
                where = {**subject, "step": step}
                for metric in ("wall_s", "cpu_s", last):
                    series = self._series[name_of(subject), step]
                    values = [figures[metric] or 0 for figures in series]
                    is_total = step == "store" and metric != last and all(values)
                    values = list(accumulate(values)) if is_total else values
                    exponent, interval = growth_exponent(list(self._audio_s.values()), values)
                    # Running totals are not independent, which an interval would need.
                    interval = None if step == "store" else interval
                    place = {**where, "statistic": metric}
                    run.measurements.append(
                        Measurement("growth_exponent", exponent, None, "lower", interval, place)
                    )
                _sum_up_growth(run, where, [])
        self._order_by_tool(run)

    def _order_by_tool(self, run: Run) -> None:
        run.measurements.sort(key=lambda x: self.tool_names.index(str(x.where["tool"])))


def _sum_up_growth(run: Run, where: Where, notes: list[str]) -> None:
    summary = {"title": "Growth", "columns": _GROWING, "notes": [_NOTES["growth"], *notes]}
    run.details = [x for x in run.details if (x.kind, x.where) != ("summary", where)]
    run.details.append(Detail("summary", where, summary))


def _times(cases: list[CaseRecord]) -> _Figures:
    timing = total_timing(cases)
    times = {metric: getattr(timing, metric, None) for metric in ("wall_s", "cpu_s")}
    return {"realtime_factor": realtime_factor(cases), **times}
