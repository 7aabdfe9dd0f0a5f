"""Each tool's score against the strength of a condition, with its breaking point."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from matplotlib.axes import Axes

from earbench.core.details.sweep import Sweep
from earbench.core.measurements import QUERY_SECONDS
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import subject_groups
from earbench.runs import Run

ORDER = 10
# Strengths that span more than this factor, such as bit rates, get a logarithmic axis.
_WIDE = 12

# By the name of the tool.
_Sweeps = dict[str, Sweep]


def sections(run: Run) -> Iterator[Section]:
    """Yield a chart for each sweep, with the tools side by side."""
    # Tools share a chart only if the same metric was followed for them.
    by_chart: dict[tuple[str, str], _Sweeps] = {}
    for subject in chain.from_iterable(subject_groups(run).values()):
        for where, sweep in Sweep.among(subject.details):
            condition = words.condition_name(where, subject.parameter)
            if sweep.parameter == QUERY_SECONDS:
                condition += ": length"
            name = words.joined(str(where.get("suite", "")), condition)
            metric = subject.summary.title_of(sweep.metric)
            by_chart.setdefault((name, metric), {})[words.tool_name(where)] = sweep
    charts = [
        Chart(f"{name} sweep", partial(_draw, sweeps, metric), _describe(sweeps))
        for (name, metric), sweeps in by_chart.items()
    ]
    yield Section("Where the tools break", charts)


def _describe(sweeps: _Sweeps) -> str:
    outcomes = [
        f"{tool}: {point.reason or f'breaks at {point.strength:.4g}'}"
        for tool, sweep in sweeps.items()
        for point in sweep.breaking_points
    ]
    legend = f"A cross marks where the score {words.breaking_rule(sweeps.values())}."
    if any(sweep.chance for sweep in sweeps.values()):
        rises = all(sweep.rises for sweep in sweeps.values())
        legend += f" The dashed line is {'the worst score' if rises else 'chance'}."
    return f"{legend} {'; '.join(outcomes)}."


def _draw(sweeps: _Sweeps, metric: str, axes: Axes) -> None:
    all_scores = []
    for tool, sweep in sweeps.items():
        points = [point for point in sweep.points if point.score is not None]
        strengths, scores = [x.strength for x in points], [x.score or 0 for x in points]
        all_scores += scores
        [line] = axes.plot(strengths, scores, label=tool, clip_on=False)
        colour = line.get_color()
        intervals = [point.interval for point in points if point.interval]
        if points and len(intervals) == len(points):
            low, high = zip(*intervals, strict=True)
            axes.fill_between(strengths, low, high, color=colour, alpha=0.12, linewidth=0)
        if sweep.chance:
            axes.axhline(sweep.chance, color="grey", linewidth=1, linestyle="--", marker="")
        level = ((sweep.clean or 0) + sweep.chance) / 2
        for strength in (point.strength for point in sweep.breaking_points):
            if strength is not None:
                axes.vlines(strength, 0, level, colors=colour, linewidth=1, linestyle=":")
                axes.scatter([strength], [level], 90, colour, marker="x", zorder=3)
    first = next(iter(sweeps.values()))
    least, most = first.points[0].strength, first.points[-1].strength
    if least > 0 and most > _WIDE * least and not first.parameter.endswith("db"):
        axes.set_xscale("log")
    sides = [point.side for point in first.breaking_points]
    # Harsher is to the right, as in an audiogram.
    if sides == ["lower"]:
        axes.invert_xaxis()
    axes.set(xlabel=first.parameter + (" (harsher →)" if len(sides) == 1 else ""), ylabel=metric)
    # A share gets its whole range. An error rate or a distance may exceed 1.
    if all(0 <= score <= 1 for score in all_scores):
        axes.set_ylim(0, 1.02)
