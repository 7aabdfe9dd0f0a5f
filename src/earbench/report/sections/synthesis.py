"""A synthesizer's figures, its worst pairs with their tracks and players, and the MMD matrix."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.core.details.synthesis import Preview, Synthesis, WorstPair
from earbench.core.measurements import Measurement
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section, Sound
from earbench.report.tables import Cell, Table, subject_groups
from earbench.runs import Run
from earbench.synth.measures.catalogue import MEASURES
from earbench.synth.measures.distance import SI_SDR
from earbench.synth.measures.latency import IN_MS, LATENCY
from earbench.synth.measures.measure import Measure
from earbench.synth.measures.timbre import MMD, TIMBRE
from earbench.synth.nas_eval import keys

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 44

_MOST_FILES = 200
_MOST_IN_OVERVIEW = 12
_BY_HEADLINE = {x.metrics[0].name: x for x in MEASURES if x.metrics[0].is_headline}
_MMD_NOTE = (
    "Squared MMD of MFCC texture windows, under an exponential kernel. Lower is more alike. The "
    "estimate can fall a little below zero."
)


def sections(run: Run) -> Iterator[Section]:
    """Yield an overview, the MMD matrix, and for each synthesizer a section per family."""
    groups = subject_groups(run)
    subjects = [one for group in groups.values() for one in group]
    if overviews := list(filter(None, starmap(_overview, groups.items()))):
        yield Section("Overview", overviews)
    if chart := mmd_chart(run):
        table = _file_table(subjects[0], TIMBRE, _MOST_FILES) if len(subjects) == 1 else None
        yield Section("Timbre", [chart, table] if table else [chart])
    paired = [(x, synthesis) for x in subjects if (synthesis := Synthesis.first(x.details))]
    # Two each of several synthesizers are as many as anyone listens to.
    most_pairs = 2 if len(paired) > 1 else None
    for subject, synthesis in paired:
        for family, worst in synthesis.worst.items():
            measure, topic = _BY_HEADLINE[worst.metric], family.capitalize()
            topic = measure.metrics[0].title if family == worst.metric else topic
            blocks: list[Block] = [f"Tracker: {synthesis.tracker}."] if family == "pitch" else []
            blocks += filter(None, [_file_table(subject, measure, _MOST_FILES)])
            for pair in worst.pairs[:most_pairs]:
                blocks += _pair(pair, measure, f"{topic} of {words.subject_name(subject.where)}")
            if family in keys.NOTES:
                blocks.append(keys.NOTES[family])
            yield Section(f"{topic} of {words.subject_title(subject.where)}", blocks)


def summary_tables(run: Run, *, most_files: int) -> Iterator[Table]:
    """Yield a folder comparison's corrected figures, its worst files, and nas-eval's keys."""
    subjects = [one for group in subject_groups(run).values() for one in group]
    summary = subjects[0].summary
    old_keys = [x.name for x in summary.metrics if x.role == "legacy"]
    if summary.headline == MMD.name:
        yield _mmd_table(run)
    else:
        synthesis = Synthesis.first(run.details)
        notes = [f"Tracker: {synthesis.tracker}."] if synthesis and synthesis.tracker else []
        names = [x.metric for x in run.measurements if x.metric not in old_keys]
        yield _figures("", subjects, names, notes)
    if len(subjects) == 1 and (measure := _BY_HEADLINE.get(summary.headline or "")):
        yield from filter(None, [_file_table(subjects[0], measure, most_files)])
    measured = (x.metric for x in subjects[0].measurements if x.metric not in keys.SHORT_NAMES)
    if names := [name for name in measured if name in old_keys]:
        yield _figures(keys.TITLE, subjects, names, [keys.NOTE])


def _file_table(subject: Subject, measure: Measure, most: int) -> Table | None:
    """List files from the worst on, if there are several."""
    metrics = [measure.metrics[0].name, *measure.file_columns]
    rows: dict[str, dict[str, Measurement]] = {}
    for one in subject.measurements:
        if "file" in one.where:
            rows.setdefault(str(one.where["file"]), {})[one.metric] = one
    rows = {name: row for name, row in rows.items() if metrics[0] in row}
    metrics = [metric for metric in metrics if any(metric in row for row in rows.values())]
    if len(rows) < 2:
        return None

    def goodness(name: str) -> list[float]:
        """Rank by the headline, undefined last, and then by the next column, undefined first."""
        return [
            undefined if one.value is None else one.value * (1 if one.better == "higher" else -1)
            for metric, undefined in zip(metrics, (np.inf, -np.inf), strict=False)
            if (one := rows[name].get(metric))
        ]

    cells = [
        [Cell(name), *(Cell(words.figure(rows[name].get(metric))) for metric in metrics)]
        for name in sorted(rows, key=goodness)[:most]
    ]
    notes = words.left_out(len(rows) - len(cells), "more file")
    return Table("Files, worst first", ["file", *metrics], cells, notes)


def mmd_image(run: Run, image_format: str) -> bytes:
    """Return the heat map of a timbre run as an image file."""
    from earbench.report.figures import chart_image

    chart = mmd_chart(run)
    assert chart, "a timbre run has a figure, or fails"
    return chart_image(chart, "Squared MMD", image_format)


def mmd_chart(run: Run) -> Chart | None:
    """Draw every squared MMD of a run, with a row for each set of references."""
    rows, columns, cells = _mmd_cells(run)
    values = np.array([[one.value if one else None for one in row] for row in cells], float)
    if not np.isfinite(values).any():
        return None
    size = (max(5.2, 2.4 + 0.9 * len(columns)), 1.9 + 0.55 * len(rows))
    description = (
        f"{_MMD_NOTE} The lowest of each column is outlined." if len(rows) > 1 else _MMD_NOTE
    )
    return Chart("MMD matrix", partial(_draw_matrix, rows, columns, values), description, size)


def _overview(title: str, group: list[Subject]) -> Chart | None:
    """Put synthesizers side by side, in a panel for each family that was measured."""
    tools = [one for one in group if Synthesis.first(one.details)][:_MOST_IN_OVERVIEW]
    panels = {}
    for measure in _BY_HEADLINE.values():
        family, metric = measure.families[0], IN_MS if measure is LATENCY else measure.metrics[0]
        if measure is SI_SDR and all(one.summary.headline != metric.name for one in tools):
            continue
        label = f"{family}, {metric.title}" if measure is TIMBRE else metric.title
        label += " ↑" if metric.better == "higher" else " ↓"
        if any(one.value(metric.name) is not None for one in tools):
            panels[label] = [one.overall(metric.name) for one in tools]
    if len(panels) < 2:
        return None
    description = "Bars are 95% intervals, by recording. Each arrow points to the better end."
    draw = partial(_draw_panels, [words.subject_name(one.where) for one in tools], panels)
    size = 1 + 1.9 * len(panels), 0.8 + 0.36 * len(tools)
    return Chart(f"{title}: overview".strip(": "), draw, description, size)


def _figures(title: str, subjects: list[Subject], names: list[str], notes: list[str]) -> Table:
    rows = [[Cell(x), *(Cell.of(y.overall(x)) for y in subjects)] for x in dict.fromkeys(names)]
    header = ["measure", *(words.subject_name(one.where) for one in subjects)]
    return Table(title, header, rows, notes if title else [*notes, *_intervals(rows)])


def _mmd_table(run: Run) -> Table:
    rows, columns, cells = _mmd_cells(run)
    lines = [[Cell(x), *(Cell.of(row[at]) for row in cells)] for at, x in enumerate(columns)]
    return Table(
        "", [MMD.name, *(f"against {x}" for x in rows)], lines, [_MMD_NOTE, *_intervals(lines)]
    )


def _intervals(rows: list[list[Cell]]) -> list[str]:
    if any(cell.interval for row in rows for cell in row):
        return ["Intervals are 95%, by recording."]
    return []


def _mmd_cells(run: Run) -> tuple[list[str], list[str], list[list[Measurement | None]]]:
    found = {
        (str(one.where.get("suite", "")), words.subject_name(one.where)): one
        for one in run.measurements
        if one.metric == MMD.name and one.is_overall
    }
    rows, columns = (list(dict.fromkeys(place[axis] for place in found)) for axis in (0, 1))
    return rows, columns, [[found.get((row, column)) for column in columns] for row in rows]


def _pair(pair: WorstPair, measure: Measure, topic: str) -> Iterator[Block]:
    name, score = pair.file, f"{measure.metrics[0].title} {words.number(pair.value)}"
    if preview := pair.preview:
        lag = f" The output's lag of {1000 * preview.lag_s:+.0f} ms is taken out."
        description = f"{name}: {score}.{lag if preview.lag_s else ''}"
        draw = partial(_draw_tracks, preview, measure.track_title)
        yield Chart(f"{topic}: {name}", draw, description, (10.4, 2.8))
    else:
        yield f"{name}: {score}."
    for side, file in zip(("Reference", "Output"), pair.files, strict=True):
        if file:
            yield Sound(
                f"{side}: {name}", file.path, file.start, None, file.digest, file.offset, pair.peak
            )


def _draw_panels(
    names: Sequence[str], panels: Mapping[str, Sequence[Measurement | None]], axes: "Axes"
) -> None:
    figure = axes.figure
    figure.delaxes(axes)
    row = figure.subplots(1, len(panels), sharey=True)
    for panel, (quantity, measurements) in zip(row, panels.items(), strict=True):
        for place, one in enumerate(measurements):
            # Drawn even if undefined, so that a tool has one colour in all panels.
            value = one.value if one and one.value is not None else np.nan
            [dot] = panel.plot([value], [place], markersize=7, clip_on=False, in_layout=False)
            if one and one.interval:
                panel.hlines(place, *one.interval, color=dot.get_color(), linewidth=2)
        low, high = panel.get_xlim()
        ends = (0, 1) if "accuracy" in quantity else (min(0, 1.1 * low), max(0, 1.1 * high))
        panel.set(xlabel=quantity, xlim=ends, ylim=(len(names) - 0.5, -0.5))
        panel.locator_params(axis="x", nbins=3)
        panel.grid(axis="y", visible=False)
    row[0].set_yticks(range(len(names)), [words.printable(words.shortened(x, 30)) for x in names])


def _draw_tracks(preview: Preview, quantity: str, axes: "Axes") -> None:
    for side, points in (("reference", preview.reference), ("output", preview.output)):
        track = np.array(points, float)
        label = f"{side} (unvoiced)" if np.isnan(track).all() else side
        axes.plot(np.arange(len(track)) * preview.period_s, track, marker="", label=label)
    axes.set(
        xlabel="time (s)", ylabel=quantity, xlim=(0, len(preview.reference) * preview.period_s)
    )


def _draw_matrix(rows: Sequence[str], columns: Sequence[str], values: Any, axes: "Axes") -> None:
    from matplotlib.patches import Rectangle

    top = max(float(np.nanmax(values)), 0.1)
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    axes.pcolormesh(*edges, np.ma.masked_invalid(values), cmap="viridis", vmin=0, vmax=top)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            # Not plain black and white, which a page may recolour for its theme.
            ink = "#101011" if value > 0.6 * top else "#fffffe"
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=ink)
            if len(rows) > 1 and value == np.nanmin(values[:, column]):
                corner = column - 0.46, row - 0.44
                axes.add_patch(Rectangle(corner, 0.92, 0.88, fill=False, edgecolor=ink, lw=2))
    slant: dict[str, Any] = {"rotation": 25, "ha": "right"} if len(columns) > 2 else {}
    axes.set_xticks(range(len(columns)), [words.printable(x) for x in columns], **slant)
    axes.set_yticks(range(len(rows)), [words.printable(x) for x in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), ylabel="references")
    axes.grid(visible=False)
