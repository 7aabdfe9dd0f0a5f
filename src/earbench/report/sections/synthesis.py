"""A synthesizer's figures, its worst pairs with their tracks and players, and the MMD matrix."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from earbench.core.measurements import Measurement
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Block, Chart, Section, Sound
from earbench.report.tables import Cell, Table, subject_groups
from earbench.runs import Run
from earbench.synth.metrics import NAS_EVAL_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 44

_MMD = "mmd_squared"
_MOST_FILES = 200
_MOST_IN_OVERVIEW = 12
_MOST_SECONDS = 30.0
# The columns of a table of files, by the headline that leads them.
_FILE_COLUMNS = {
    "raw_pitch_accuracy": ("pitch_error_cents", "voicing_recall", "pitch_lag_s"),
    "loudness_accuracy": ("loudness_error_db", "lufs_difference", "loudness_lag_s"),
    "activation_accuracy": ("activation_error_db", "lufs_difference", "loudness_lag_s"),
    "stft_distance": ("mel_distance", "si_sdr_db", "lufs_difference", "waveform_lag_s"),
    _MMD: ("texture_windows",),
}
_PANELS = {
    "raw_pitch_accuracy": "pitch accuracy ↑",
    "loudness_accuracy": "loudness accuracy ↑",
    _MMD: "timbre, MMD² ↓",
    "stft_distance": "STFT distance ↓",
    "latency_ms": "latency (ms) ↓",
}
_AXES = {
    "raw_pitch_accuracy": "pitch (MIDI number)",
    "loudness_accuracy": "A-weighted level (dB)",
    "activation_accuracy": "rise in level (dB)",
}
_NAS_EVAL_NOTE = (
    "These keep nas-eval's definitions, in which silence that both sides share counts as a match."
)
_KEYS_NOTES = {
    "pitch": f"Of all measurements, rpa, ncc, mae, pva, fpr and fnr are old keys. {_NAS_EVAL_NOTE}",
    "loudness": f"Of all measurements, accuracy, mae and ncc are old keys. {_NAS_EVAL_NOTE}",
}
_MMD_NOTE = (
    "Squared MMD of MFCC texture windows, under an exponential kernel. Lower is more alike. The "
    "estimate can fall a little below zero."
)


def sections(run: Run) -> Iterator[Section]:
    """Yield an overview, the MMD matrix, and for each synthesizer a section per family."""
    groups = subject_groups(run)
    subjects = [one for group in groups.values() for one in group]
    if overviews := list(filter(None, starmap(_overview, groups.items()))):
        yield Section("Synthesizers", overviews)
    # Two each of several synthesizers are as many as anyone listens to.
    most_pairs = 2 if sum(bool(_synthesis(one)) for one in subjects) > 1 else None
    if chart := mmd_chart(run):
        table = _file_table(subjects[0], _MMD, _MOST_FILES) if len(subjects) == 1 else None
        yield Section("Timbre", [chart, table] if table else [chart])
    for subject in subjects:
        summary = _synthesis(subject)
        for family, worst in summary.get("worst", {}).items():
            table = _file_table(subject, worst["metric"], _MOST_FILES)
            blocks: list[Block] = [table] if table else []
            if family == "pitch":
                blocks.insert(0, f"Tracker: {summary['tracker']}.")
            title = f"{family.capitalize()} of {words.subject_title(subject.where)}"
            for pair in worst["pairs"][:most_pairs]:
                blocks += _pair(
                    pair,
                    worst["metric"],
                    f"{family.capitalize()} of {words.subject_name(subject.where)}",
                )
            if family != "distance":
                blocks.append(_KEYS_NOTES[family])
            yield Section(title, blocks)


def summary_tables(run: Run, *, most_files: int) -> Iterator[Table]:
    """Yield a folder comparison's corrected figures, its worst files, and nas-eval's keys."""
    groups = list(subject_groups(run).values())
    if run.kind == "timbre":
        yield _mmd_table(run)
    else:
        yield from filter(None, (_figures(group, legacy=False) for group in groups))
    if len(groups) == 1:
        for subject in groups[0]:
            headline = subject.measurements[0].metric
            if headline in _FILE_COLUMNS and len(groups[0]) == 1:
                yield from filter(None, [_file_table(subject, headline, most_files)])
        yield from filter(None, [_figures(groups[0], legacy=True)])


def _file_table(subject: Subject, headline: str, most: int) -> Table | None:
    """List files from the worst on, if there are several."""
    rows: dict[str, dict[str, Measurement]] = {}
    for one in subject.measurements:
        if "file" in one.where:
            rows.setdefault(str(one.where["file"]), {})[one.metric] = one
    rows = {
        name: row
        for name, row in rows.items()
        if {headline, _FILE_COLUMNS[headline][0]} <= row.keys()
    }
    if len(rows) < 2:
        return None

    metrics = [headline, *_FILE_COLUMNS[headline]]

    def goodness(name: str) -> list[float]:
        """Rank by the headline, and then by the column beside it."""
        return [
            undefined if one.value is None else one.value * (1 if one.better == "higher" else -1)
            for one, undefined in zip(
                (rows[name][x] for x in metrics), (np.inf, -np.inf), strict=False
            )
        ]

    cells = [
        [Cell(name), *(Cell(words.figure(rows[name].get(metric))) for metric in metrics)]
        for name in sorted(rows, key=goodness)[:most]
    ]
    left_out = len(rows) - len(cells)
    notes = [f"{words.plural(left_out, 'more file')} left out; --format json has all."]
    return Table("Files, worst first", ["file", *metrics], cells, notes if left_out else [])


def mmd_chart(run: Run) -> Chart | None:
    """Draw every squared MMD of a run, with a row for each set of references."""
    rows, columns, cells = _mmd_cells(run)
    values = np.array([[one.value if one else None for one in row] for row in cells], float)
    if not np.isfinite(values).any():
        return None
    size = (max(5.2, 2.4 + 0.9 * len(columns)), 1.9 + 0.55 * len(rows))
    description = _MMD_NOTE + " The lowest of each column is outlined." * (len(rows) > 1)
    return Chart("MMD matrix", partial(_draw_matrix, rows, columns, values), description, size)


def _overview(title: str, group: list[Subject]) -> Chart | None:
    """Put synthesizers side by side, in a panel for each family that was measured."""
    tools = [one for one in group if _synthesis(one)][:_MOST_IN_OVERVIEW]
    panels = {name: [one.overall(metric) for one in tools] for metric, name in _PANELS.items()}
    panels = {name: row for name, row in panels.items() if any(map(_is_defined, row))}
    if len(panels) < 2:
        return None
    description = "Bars are 95% intervals, by recording. Each arrow points to the better end."
    draw = partial(_draw_panels, [words.subject_name(one.where) for one in tools], panels)
    size = 1 + 1.9 * len(panels), 0.8 + 0.36 * len(tools)
    return Chart(f"{title}: overview".strip(": "), draw, description, size)


def _synthesis(subject: Subject) -> Mapping[str, Any]:
    return next((x.data for x in subject.details if x.kind == "synthesis"), {})


def _is_defined(measurement: Measurement | None) -> TypeGuard[Measurement]:
    return measurement is not None and measurement.value is not None


def _figures(group: list[Subject], *, legacy: bool) -> Table | None:
    columns = [
        {
            m.metric: m
            for m in one.measurements
            if m.is_overall and (m.metric in NAS_EVAL_NAMES) == legacy
        }
        for one in group
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[Cell(name), *(Cell.of(column.get(name)) for column in columns)] for name in names]
    header = ["measure", *(words.subject_name(one.where) for one in group)]
    if legacy:
        return Table("nas-eval's keys", header, rows, [_NAS_EVAL_NOTE]) if rows else None
    tracker = _synthesis(group[0]).get("tracker")
    return Table(
        "", header, rows, [*([f"Tracker: {tracker}."] if tracker else []), *_intervals(rows)]
    )


def _mmd_table(run: Run) -> Table:
    rows, columns, cells = _mmd_cells(run)
    lines = [[Cell(x), *(Cell.of(row[at]) for row in cells)] for at, x in enumerate(columns)]
    return Table(
        "", [_MMD, *(f"against {x}" for x in rows)], lines, [_MMD_NOTE, *_intervals(lines)]
    )


def _intervals(rows: list[list[Cell]]) -> list[str]:
    if any(cell.interval for row in rows for cell in row):
        return ["Intervals are 95%, by recording."]
    return []


def _mmd_cells(run: Run) -> tuple[list[str], list[str], list[list[Measurement | None]]]:
    found = {
        (str(one.where.get("suite", "")), words.subject_name(one.where)): one
        for one in run.measurements
        if one.metric == _MMD and one.is_overall
    }
    rows, columns = (list(dict.fromkeys(place[axis] for place in found)) for axis in (0, 1))
    return rows, columns, [[found.get((row, column)) for column in columns] for row in rows]


def _pair(pair: Mapping[str, Any], metric: str, topic: str) -> Iterator[Block]:
    name, score = pair["file"], f"{words.metric_title(metric)} {words.number(pair['value'])}"
    if preview := pair["preview"]:
        lag = f" The output's lag of {1000 * preview['lag_s']:+.0f} ms is taken out."
        description = f"{name}: {score}.{lag if preview['lag_s'] else ''}"
        draw = partial(_draw_tracks, preview, _AXES[metric])
        yield Chart(f"{topic}: {name}", draw, description, (10.4, 2.8))
    else:
        yield f"{name}: {score}."
    for side, file in zip(("Reference", "Output"), pair["files"], strict=True):
        if file:
            yield Sound(f"{side}: {name}", file["path"], end=_MOST_SECONDS, digest=file["digest"])


def _draw_panels(
    names: Sequence[str], panels: Mapping[str, Sequence[Measurement | None]], axes: "Axes"
) -> None:
    figure = axes.figure
    figure.delaxes(axes)
    row = figure.subplots(1, len(panels), sharey=True)
    for panel, (quantity, measurements) in zip(row, panels.items(), strict=True):
        for place, one in enumerate(measurements):
            # Drawn even if undefined, so that a tool has one colour in all panels.
            value = one.value if _is_defined(one) else np.nan
            [dot] = panel.plot([value], [place], markersize=7, clip_on=False, in_layout=False)
            if one and one.interval:
                panel.hlines(place, *one.interval, color=dot.get_color(), linewidth=2)
        low, high = panel.get_xlim()
        ends = (0, 1) if "accuracy" in quantity else (min(0, 1.1 * low), max(0, 1.1 * high))
        panel.set(xlabel=quantity, xlim=ends, ylim=(len(names) - 0.5, -0.5))
        panel.locator_params(axis="x", nbins=3)
        panel.grid(axis="y", visible=False)
    row[0].set_yticks(range(len(names)), [words.printable(words.shortened(x, 30)) for x in names])


def _draw_tracks(preview: Mapping[str, Any], quantity: str, axes: "Axes") -> None:
    for side in ("reference", "output"):
        track = np.array(preview[side], float)
        label = f"{side} (unvoiced)" if np.isnan(track).all() else side
        axes.plot(np.arange(len(track)) * preview["period_s"], track, marker="", label=label)
    axes.set(xlabel="time (s)", ylabel=quantity)
    axes.set_xlim(0, len(preview["reference"]) * preview["period_s"])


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
