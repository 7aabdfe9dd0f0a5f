"""Drawing charts: inline in the page, and as SVG and PDF files for papers."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter

from earbench.report import words
from earbench.report.blocks import Chart
from earbench.report.sections import sections_of
from earbench.runs import Run
from earbench.support import outputs

_INK, _GRID = "#1a1a1b", "#d9d9da"
# Okabe and Ito's colours, which suit most kinds of colour blindness and either background.
_COLOURS = ["#0a7fc4", "#d55e00", "#009e73", "#cc79a7", "#c99400", "#56b4e9", "#8a8a8a"]
_DASHES: list[Any] = ["-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (9, 3)), (0, (1, 3))]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=_COLOURS, linestyle=_DASHES, marker=list("os^Dv<>")),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "grid.color": _GRID,
    "grid.linewidth": 0.6,
    "font.size": 10.5,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
_LONGEST_LEGEND = 40


def inline_svg(chart: Chart, number: int) -> str:
    """Return a chart as an element that takes the page's colours. `number` keeps its ids apart."""
    text = io.StringIO()
    with _drawn(chart, salt=str(number)) as figure:
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=blank)
    svg = text.getvalue()
    box = re.search(r'viewBox="[^"]*"', svg)
    assert box
    body = svg[svg.index(">", box.end()) + 1 :]
    body = re.sub(r'<style[^>]*>.*?</style>|(?<=<g) id="[^"]*"', "", body)
    for colour, themed in ((_INK, "currentColor"), (_GRID, "var(--rule)")):
        body = re.sub(f"(fill|stroke): {colour}", rf"\1: {themed}", body)
    return f'<svg {box[0]} aria-hidden="true">{body}'


def chart_image(chart: Chart, title: str, image_format: str) -> bytes:
    """Return a chart as an image file, such as a PNG."""
    content = io.BytesIO()
    with _drawn(chart, salt=title) as figure:
        figure.axes[0].set_title(title)
        figure.savefig(content, format=image_format, dpi=200)
    return content.getvalue()


def write_figures(run: Run, folder: Path) -> list[Path]:
    """Write each chart of a run's report as SVG and PDF, and return the files."""
    blocks = (block for section in sections_of(run) for block in section.blocks)
    contents: dict[Path, bytes] = {}
    for chart in (block for block in blocks if isinstance(block, Chart)):
        stem = re.sub(r"[\W_]+", "-", chart.title.lower()).strip("-")[:60] or "chart"
        while folder / f"{stem}.svg" in contents:
            stem += "-2"
        with _drawn(chart, salt=stem) as figure:
            for suffix in ("svg", "pdf"):
                content = io.BytesIO()
                # The creator tells these files from the user's own when they are written again.
                figure.savefig(content, format=suffix, metadata={"Creator": "earbench"})
                contents[folder / f"{stem}.{suffix}"] = content.getvalue()
    with outputs.planned([(path, outputs.FIGURE) for path in contents], [folder]):
        for path, drawn in contents.items():
            outputs.write(path, drawn, outputs.FIGURE)
    return list(contents)


@contextmanager
def _drawn(chart: Chart, *, salt: str) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        # A label in a script that the font lacks is still right in SVG, and so is a tight layout.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(chart.size_inches, layout="constrained")
        axes = figure.add_subplot()
        chart.draw(axes)
        handles, labels = axes.get_legend_handles_labels()
        if handles and not axes.get_legend():
            names = [words.printable(words.shortened(x, _LONGEST_LEGEND)) for x in labels]
            columns = max(1, min(4, 50 // (max(map(len, names)) + 6)))
            figure.legend(handles, names, loc="outside lower center", ncols=columns)
        _write_powers_plainly(figure)
        yield figure


def _write_powers_plainly(figure: Figure) -> None:
    """Matplotlib labels a logarithmic axis in mathematics, which is switched off here."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        if isinstance(axis.get_minor_formatter(), LogFormatter):
            low, high = sorted(axis.get_view_interval())
            is_short = high < 10 * low
            axis.set_minor_formatter(
                FuncFormatter(lambda value, _: f"{value:g}") if is_short else NullFormatter()
            )
