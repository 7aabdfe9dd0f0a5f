"""Time and memory: how they grow with an index, each round and batch, and what leaked."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from earbench.core.details.costs import Batches, Leaks, Rounds
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import Table, reported_tables, subject_groups
from earbench.runs import Run

ORDER = 12

_MOST_METRICS = 500
_MOST_BATCH_CHARTS = 8
_MOST_MARKED = 50
# Times further apart than this factor get a logarithmic axis.
_WIDE = 20
_SHORT_AXIS = 1000
# title: (step, metric, its axis, what its values are divided by)
_GROWTH = {
    "Store speed": ("store", "realtime_factor", "× real time", 1),
    "Query speed": ("query", "realtime_factor", "× real time", 1),
    "Memory of a query": ("query", "peak_rss_mb", "largest process, MB", 1),
    "Index size": ("store", "index_bytes", "MB", 1e6),
}
_BY_BATCH = {
    "wall_s": ("time", "time, s", "A rising time may be a device that heats up or fills up."),
    "top1": ("top-1", "top-1", "A step in accuracy may be data that was not shuffled."),
}
_BY_ROUND = "Each round in order. A slope is drift, and a spike that all tools share is noise."
_LEAKS = "Bytes lost in one start of a program, or kept by each call of a Python tool."

# The points of each line, by its name.
_Lines = dict[str, list[tuple[float, float]]]


def sections(run: Run) -> Iterator[Section]:
    """Yield the charts and tables of whichever costs were measured."""
    yield Section("Growth with the index", list(_growth_charts(run)))
    yield Section("Timings", list(_round_charts(run)))
    rows = [
        [words.subject_name(where), leak.origin, f"{leak.size_bytes:,}"]
        for where, leaks in Leaks.among(run.details)
        for leak in leaks.origins
    ]
    if rows:
        yield Section("Leaks", [Table.of_text("", ["tool", "origin", "bytes"], rows, [_LEAKS], 2)])
    yield Section("Reported by the commands", list(reported_tables(run, _MOST_METRICS)))
    yield Section("Batch by batch", list(_batch_charts(run))[:_MOST_BATCH_CHARTS])


def _growth_charts(run: Run) -> Iterator[Chart]:
    sized = [m for m in run.measurements if "size" in m.where]
    hours = {m.where["size"]: (m.value or 0) / 3600 for m in sized if m.metric == "audio_s"}
    for title, (step, metric, axis, divisor) in _GROWTH.items():
        lines: _Lines = defaultdict(list)
        for m in sized:
            if m.metric == metric and m.where.get("step") == step and m.value:
                lines[words.tool_name(m.where)].append((hours[m.where["size"]], m.value / divisor))
        if ends := "; ".join(
            f"{tool} from {words.number(line[0][1])} to {words.number(line[-1][1])}"
            for tool, line in lines.items()
        ):
            yield Chart(title, partial(_draw_growth, lines, axis), f"{axis}: {ends}.")


def _round_charts(run: Run) -> Iterator[Chart]:
    charts: dict[tuple[object, str], _Lines] = defaultdict(dict)
    for where, rounds in Rounds.among(run.details):
        for figure, values in (("time", rounds.wall_s), ("CPU time", rounds.cpu_s)):
            if values:
                charts[where["suite"], figure][words.tool_name(where)] = [*enumerate(values, 1)]
    for (suite, figure), lines in charts.items():
        draw = partial(_draw_series, lines, "round", f"{figure}, s", may_be_logarithmic=True)
        yield Chart(f"{suite}: {figure} by round", draw, _BY_ROUND)


def _batch_charts(run: Run) -> Iterator[Chart]:
    for title, group in subject_groups(run).items():
        for field, (figure, axis, description) in _BY_BATCH.items():
            lines: _Lines = defaultdict(list)
            for where, batches in Batches.among(x for subject in group for x in subject.details):
                points = zip(batches.index, getattr(batches, field), strict=True)
                for target, point in zip(batches.target, points, strict=True):
                    if point[1] is not None:
                        lines[words.tool_name({**where, "target": target})].append(point)
            if any(len(points) > 1 for points in lines.values()):
                draw = partial(_draw_series, lines, "batch", axis)
                yield Chart(f"{title}: {figure} by batch", draw, description)


def _draw_series(
    lines: _Lines, step: str, axis: str, axes: Axes, *, may_be_logarithmic: bool = False
) -> None:
    for name, points in lines.items():
        style: Any = {"marker": "", "linewidth": 0.8} if len(points) > _MOST_MARKED else {}
        axes.plot(*zip(*points, strict=True), label=name, **style)
    values = [value for points in lines.values() for _, value in points]
    if may_be_logarithmic and 0 < _WIDE * min(values) < max(values):
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * max(values) or 1)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel=step, ylabel=axis)


def _draw_growth(lines: _Lines, axis: str, axes: Axes) -> None:
    for tool, points in lines.items():
        axes.loglog(*zip(*points, strict=True), label=tool)
    values = [value for points in lines.values() for _, value in points]
    # Room on both sides keeps noise from looking like growth.
    axes.set(xlabel="stored audio, hours", ylabel=axis, ylim=(min(values) / 2, max(values) * 2))
    for side in (axes.xaxis, axes.yaxis):
        low, high = side.get_view_interval()
        # Powers of ten alone would leave a short axis with one number.
        if high < _SHORT_AXIS * low:
            side.set_major_locator(LogLocator(subs=(1, 2, 5)))
