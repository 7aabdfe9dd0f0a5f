"""Each tool's score against the strength of a condition, with its breaking point."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from earbench.core.measurements import Detail
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 10
# Strengths that span more than this factor, such as bit rates, get a logarithmic axis.
_WIDE = 12


def sections(run: Run) -> Iterator[Section]:
    """Yield a chart for each sweep, with the tools side by side."""
    sweeps: dict[str, list[Detail]] = {}
    for detail in run.details:
        if detail.kind == "sweep":
            names = [
                str(detail.where[key]) for key in ("suite", "condition") if key in detail.where
            ]
            sweeps.setdefault(": ".join(names), []).append(detail)
    charts = [
        Chart(f"{name} sweep", partial(_draw, curves), _describe(curves))
        for name, curves in sweeps.items()
    ]
    yield Section("Where the tools break", charts)


def _describe(curves: list[Detail]) -> str:
    said = []
    for curve in curves:
        for point in curve.data["breaking_points"]:
            found = f"breaks at {point['strength']:.4g}" if not point["reason"] else point["reason"]
            said.append(f"{words.entrant(curve.where)}: {found}")
    rule = "A cross marks the fall to half of the clean score."
    if any(curve.data.get("chance") for curve in curves):
        rule = "A cross marks the fall halfway from the clean score to chance, the dashed line."
    return f"{rule} {'; '.join(said)}."


def _draw(curves: list[Detail], axes: "Axes") -> None:
    for curve in curves:
        points = [point for point in curve.data["points"] if point[1] is not None]
        strengths, scores = [point[0] for point in points], [point[1] for point in points]
        [line] = axes.plot(strengths, scores, label=words.entrant(curve.where), clip_on=False)
        colour = line.get_color()
        if points and all(point[2] for point in points):
            low, high = zip(*(point[2] for point in points), strict=True)
            axes.fill_between(strengths, low, high, color=colour, alpha=0.12, linewidth=0)
        if chance := curve.data.get("chance", 0):
            axes.axhline(chance, color="grey", linewidth=1, linestyle="--", marker="")
        for point in curve.data["breaking_points"]:
            if point["strength"] is not None:
                half = (curve.data["clean"] + chance) / 2
                axes.vlines(point["strength"], 0, half, colors=colour, linewidth=1, linestyle=":")
                axes.scatter([point["strength"]], [half], 90, colour, marker="x", zorder=3)
    data = curves[0].data
    least, most = data["points"][0][0], data["points"][-1][0]
    if least > 0 and most > _WIDE * least and not data["parameter"].endswith("db"):
        axes.set_xscale("log")
    sides = [point["side"] for point in data["breaking_points"]]
    # Harsher is to the right, as in an audiogram.
    if sides == ["lower"]:
        axes.invert_xaxis()
    axes.set_xlabel(data["parameter"] + (" (harsher →)" if len(sides) == 1 else ""))
    axes.set(ylabel=words.metric_title(data["metric"]), ylim=(0, 1.02))
