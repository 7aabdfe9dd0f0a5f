"""The answer: tools side by side, and what changed since the previous run."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from earbench.commands.compare import changes_since_previous
from earbench.core.details.comparison import Comparison
from earbench.core.details.sweep import Sweep
from earbench.core.measurements import QUERY_SECONDS, Measurement
from earbench.report import words
from earbench.report.blocks import Block, Changes, Chart, Section
from earbench.report.comparison import (
    answer,
    comparison_of,
    comparison_tables,
    figure_subject,
    side_name,
)
from earbench.report.tables import headline_table, subject_groups
from earbench.runs import Run

ORDER = 0
_MOST_CHARTS = 6
_MOST_ROWS = 30
_LONGEST_NAME = 30

_Row = tuple[str, Measurement]


def sections(run: Run) -> Iterator[Section]:
    """Yield the first things that a reader wants to know."""
    if comparison := Comparison.first(run.details):
        yield Section("From A to B", list(_differences(comparison, run.measurements)))
        yield from _events(comparison)
        return
    yield Section("Side by side", list(_side_by_side(run)))
    if changes := changes_since_previous(run):
        data = comparison_of(changes)
        lead = f"{answer(data)} A is run {side_name(data.before)}, and B is this one."
        is_same = not (data.fixed or data.broken or data.settings)
        is_same &= all(figure.change == "same" for figure in data.figures)
        tables = () if is_same else comparison_tables(data, with_events=False)
        yield Section("Since the previous run", [lead, *changes.warnings, *tables])
        yield from _events(data)


def _events(data: Comparison) -> Iterator[Section]:
    if data.events:
        yield Section("Changes, event by event", [Changes(data.events)])


def _side_by_side(run: Run) -> Iterator[Block]:
    charts = []
    for title, subjects in subject_groups(run).items():
        yield headline_table(title, subjects, is_wide=True)
        summary = subjects[0].summary
        metric = summary.title_of(summary.headline or "")
        # A sweep has a chart of its own.
        rows = [
            (words.subject_name(subject.where), headline)
            for subject in subjects
            if subject.where.keys().isdisjoint(("strength", QUERY_SECONDS))
            if not Sweep.first(subject.details)
            if (headline := subject.headline) and headline.value is not None
            if headline.metric == summary.headline
        ]
        if 0 < len(rows) <= _MOST_ROWS:
            charts.append((rows, _chart(words.joined(title, metric), metric, rows)))
    # A lone dot says no more than its table does.
    telling = [chart for rows, chart in charts if any(words.interval(m.interval) for _, m in rows)]
    yield from (telling or [chart for _, chart in charts[-1:]])[:_MOST_CHARTS]


def _differences(data: Comparison, measurements: list[Measurement]) -> Iterator[Block]:
    yield f"A is {side_name(data.before)}, and B is {side_name(data.after)}."
    yield from comparison_tables(data, with_events=False)
    rows = [
        (figure_subject(figure), measurement)
        for figure, measurement in zip(data.figures, measurements, strict=True)
        if figure.primary and measurement.value is not None
    ]
    if rows:
        yield _chart("Change in the primary measurement", "B − A", rows[:_MOST_ROWS])


def _chart(title: str, axis: str, rows: Sequence[_Row]) -> Chart:
    said = (f"{name} {words.figure(m)} {words.interval(m.interval)}".strip() for name, m in rows)
    description = words.shortened("; ".join(said), 300)
    return Chart(title, partial(_draw, axis, rows), description, (5.2, 0.9 + 0.36 * len(rows)))


def _draw(axis: str, rows: Sequence[_Row], axes: Axes) -> None:
    for position, (_, measurement) in enumerate(rows):
        [dot] = axes.plot([measurement.value or 0], [position], markersize=8, clip_on=False)
        if measurement.interval:
            axes.hlines(position, *measurement.interval, color=dot.get_color(), linewidth=2)
    names = [words.printable(words.shortened(name, _LONGEST_NAME)) for name, _ in rows]
    axes.set_yticks(range(len(rows)), names)
    axes.set(xlabel=axis, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=4)
    if axis == "B − A":
        axes.axvline(0, color="grey", linewidth=1)
    elif all(m.unit is None and 0 <= (m.value or 0) <= 1 for _, m in rows):
        axes.set_xlim(0, 1)
