"""How each tool's speed, memory and index grow with what it stores, on logarithmic axes."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.runs import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 12
_SHORT_AXIS = 1000

# title: (step, metric, its axis, what its values are divided by)
_CHARTS = {
    "Store speed": ("store", "realtime_factor", "× real time", 1),
    "Query speed": ("query", "realtime_factor", "× real time", 1),
    "Memory of a query": ("query", "peak_rss_mb", "largest process, MB", 1),
    "Index size": ("store", "index_bytes", "MB", 1e6),
}
_Lines = dict[str, list[tuple[float, float]]]


def sections(run: Run) -> Iterator[Section]:
    """Yield a chart for each figure, with the tools side by side."""
    sized = [m for m in run.measurements if "size" in m.where]
    audio_s = {m.where["size"]: m.value or 0 for m in sized if m.metric == "audio_s"}
    charts = []
    for title, (step, metric, axis, divisor) in _CHARTS.items():
        lines: _Lines = {}
        for m in sized:
            if m.metric == metric and m.where.get("step") == step and m.value:
                point = audio_s[m.where["size"]], m.value / divisor
                lines.setdefault(words.tool_name(m.where), []).append(point)
        ends = "; ".join(
            f"{tool} from {words.number(line[0][1])} to {words.number(line[-1][1])}"
            for tool, line in lines.items()
        )
        if lines:
            charts.append(Chart(title, partial(_draw, lines, axis), f"{axis}: {ends}."))
    yield Section("Growth with the index", charts)


def _draw(lines: _Lines, axis: str, axes: "Axes") -> None:
    from matplotlib.ticker import LogLocator

    for tool, line in lines.items():
        axes.loglog([x / 3600 for x, _ in line], [y for _, y in line], label=tool)
    values = [y for line in lines.values() for _, y in line]
    # Room on both sides keeps noise from looking like growth.
    axes.set(xlabel="stored audio, hours", ylabel=axis, ylim=(min(values) / 2, max(values) * 2))
    for side in (axes.xaxis, axes.yaxis):
        low, high = side.get_view_interval()
        # Powers of ten alone would leave a short axis with one number.
        if high < _SHORT_AXIS * low:
            side.set_major_locator(LogLocator(subs=(1, 2, 5)))
