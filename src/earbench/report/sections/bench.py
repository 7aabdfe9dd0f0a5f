"""Each round's time, and where memory leaked."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from earbench.core.details.costs import Leaks, Rounds
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import Cell, Table
from earbench.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 14

# Tools further apart than this factor get a logarithmic axis.
_WIDE = 20


def sections(run: Run) -> Iterator[Section]:
    """Yield a chart of the rounds for each suite, and a table of the leaks."""
    series: dict[tuple[str, str], dict[str, list[float]]] = {}
    for where, rounds in Rounds.among(run.details):
        for figure, values in (("time", rounds.wall_s), ("CPU time", rounds.cpu_s)):
            if values:
                series.setdefault((str(where["suite"]), figure), {})[words.tool_name(where)] = (
                    values
                )
    description = (
        "Each round in order. A slope is drift, and a spike that all tools share is noise."
    )
    charts = [
        Chart(f"{suite}: {figure} by round", partial(_draw, tools, figure), description)
        for (suite, figure), tools in series.items()
    ]
    yield Section("Timings", charts)
    rows = [
        [Cell(words.subject_name(where)), Cell(leak.origin), Cell(f"{leak.size_bytes:,}")]
        for where, leaks in Leaks.among(run.details)
        for leak in leaks.origins
    ]
    notes = ["Bytes lost in one start of a program, or kept by each call of a Python tool."]
    yield Section("Leaks", [Table("", ["tool", "origin", "bytes"], rows, notes, 2)] if rows else [])


def _draw(tools: Mapping[str, list[float]], figure: str, axes: "Axes") -> None:
    for tool, values in tools.items():
        axes.plot(range(1, len(values) + 1), values, label=tool)
    pooled = [value for values in tools.values() for value in values]
    if min(pooled) > 0 and max(pooled) > _WIDE * min(pooled):
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(xlabel="round", ylabel=f"{figure}, s")
