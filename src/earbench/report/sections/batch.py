"""What the commands of a spec reported, and how each batch went."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import Cell, Contestant, Table, arenas
from earbench.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 15

_MOST_METRICS = 500
_MOST_CHARTS = 8
_MOST_MARKED = 50
_FIGURES = {
    "wall_s": ("time, s", "A rising time may be a device that heats up or fills up."),
    "top1": ("top-1", "A step in accuracy may be data that was not shuffled."),
}

# For each line, its batches and their values.
_Lines = Mapping[str, Sequence[tuple[int, float]]]


def sections(run: Run) -> Iterator[Section]:
    """Yield the sections of a run of `batch`."""
    if run.kind == "batch":
        yield Section("Reported by the commands", list(observed_tables(run, _MOST_METRICS)))
        yield Section("Batch by batch", list(_charts(run))[:_MOST_CHARTS])


def observed_tables(run: Run, most: int) -> Iterator[Table]:
    """Give a row to each metric line's name, for up to `most` names of each model and target."""
    for title, group in arenas(run).items():
        for contestant in (each for each in group if "observed" in each.details):
            yield _observed_table(f"{title}, {contestant.name}", contestant, most)


def _observed_table(title: str, contestant: Contestant, most: int) -> Table:
    data = contestant.details["observed"]
    figures = {
        (m.metric, str(m.where["statistic"])): m.value
        for m in contestant.measurements
        if "statistic" in m.where
    }
    statistics = list(dict.fromkeys(name for _, name in figures))
    rows = [
        [
            name,
            unit,
            f"{data['counts'][name]:,}",
            *(words.number(figures[name, x]) for x in statistics),
        ]
        for name, unit in list(data["units"].items())[:most]
    ]
    notes = [f"{name}: {words.shortened(text, 200)}" for name, text in data["texts"].items()][:most]
    if left_out := len(data["units"]) - len(rows):
        notes.append(f"{words.plural(left_out, 'more metric')} left out; --format json has all.")
    cells = [[Cell(text) for text in row] for row in rows]
    return Table(title, ["metric", "unit", "values", *statistics], cells, notes, 2)


def _charts(run: Run) -> Iterator[Chart]:
    for title, group in arenas(run).items():
        for metric, (axis, description) in _FIGURES.items():
            lines: dict[str, list[tuple[int, float]]] = {}
            for contestant in group:
                data: Any = contestant.details["batches"]
                for index, target, value in zip(
                    data["index"], data["target"], data[metric], strict=True
                ):
                    name = words.contestant({"tool": contestant.where["tool"], "target": target})
                    if value is not None:
                        lines.setdefault(name, []).append((index, value))
            if any(len(points) > 1 for points in lines.values()):
                name = f"{title}: {words.metric_title(metric)} by batch"
                yield Chart(name, partial(_draw, lines, axis), description)


def _draw(lines: _Lines, axis: str, axes: "Axes") -> None:
    for name, points in lines.items():
        style: Any = {"marker": "", "linewidth": 0.8} if len(points) > _MOST_MARKED else {}
        axes.plot(*zip(*points, strict=True), label=name, **style)
    highest = max(value for points in lines.values() for _, value in points)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="batch", ylabel=axis, ylim=(0, 1.1 * highest or 1))
