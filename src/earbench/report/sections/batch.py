"""What the commands of a spec reported, and how each batch went."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from earbench.core.details.costs import Batches, ReportedMetrics
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import Cell, Table, subject_groups
from earbench.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 15

_MOST_METRICS = 500
_MOST_CHARTS = 8
_MOST_MARKED = 50
_FIGURES = {
    "wall_s": ("time", "time, s", "A rising time may be a device that heats up or fills up."),
    "top1": ("top-1", "top-1", "A step in accuracy may be data that was not shuffled."),
}

# For each line, its batches and their values.
_Lines = Mapping[str, Sequence[tuple[int, float]]]


def sections(run: Run) -> Iterator[Section]:
    """Yield the metrics that commands printed, and the course of time and accuracy."""
    yield Section("Reported by the commands", list(reported_tables(run, _MOST_METRICS)))
    yield Section("Batch by batch", list(_charts(run))[:_MOST_CHARTS])


def reported_tables(run: Run, most: int) -> Iterator[Table]:
    """Give a row to each metric line's name, for up to `most` names of each model and target."""
    if not ReportedMetrics.first(run.details):
        return
    for title, group in subject_groups(run).items():
        for subject in group:
            if reported := ReportedMetrics.first(subject.details):
                name = f"{title}, {words.subject_name(subject.where)}"
                yield _reported_table(name, subject, reported, most)


def _reported_table(title: str, subject: Subject, reported: ReportedMetrics, most: int) -> Table:
    figures = {
        (m.metric, str(m.where["statistic"])): m.value
        for m in subject.measurements
        if "statistic" in m.where
    }
    statistics = list(dict.fromkeys(name for _, name in figures))
    rows = [
        [
            name,
            unit,
            f"{reported.counts[name]:,}",
            *(words.number(figures[name, x]) for x in statistics),
        ]
        for name, unit in list(reported.units.items())[:most]
    ]
    notes = [f"{name}: {words.shortened(text, 200)}" for name, text in reported.texts.items()][
        :most
    ]
    if left_out := len(reported.units) - len(rows):
        notes.append(f"{words.plural(left_out, 'more metric')} left out; --format json has all.")
    cells = [[Cell(text) for text in row] for row in rows]
    return Table(title, ["metric", "unit", "values", *statistics], cells, notes, 2)


def _charts(run: Run) -> Iterator[Chart]:
    for title, group in subject_groups(run).items():
        for metric, (quantity, axis, description) in _FIGURES.items():
            lines: dict[str, list[tuple[int, float]]] = {}
            for subject in group:
                for where, batches in Batches.among(subject.details):
                    values = getattr(batches, metric)
                    for index, target, value in zip(
                        batches.index, batches.target, values, strict=True
                    ):
                        name = words.tool_name({**where, "target": target})
                        if value is not None:
                            lines.setdefault(name, []).append((index, value))
            if any(len(points) > 1 for points in lines.values()):
                name = f"{title}: {quantity} by batch"
                yield Chart(name, partial(_draw, lines, axis), description)


def _draw(lines: _Lines, axis: str, axes: "Axes") -> None:
    for name, points in lines.items():
        style: Any = {"marker": "", "linewidth": 0.8} if len(points) > _MOST_MARKED else {}
        axes.plot(*zip(*points, strict=True), label=name, **style)
    highest = max(value for points in lines.values() for _, value in points)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="batch", ylabel=axis, ylim=(0, 1.1 * highest or 1))
