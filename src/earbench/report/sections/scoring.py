"""Per-label tables, curves, confusion matrices and the threshold slider."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from earbench.report import words
from earbench.report.blocks import Chart, Section, Slider
from earbench.report.tables import Contestant, arenas, label_table
from earbench.runs import CLEAN, Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER = 30
_MOST_CONTESTANTS = 12
_MOST_TABLE_ROWS = 200
_MOST_CURVES = 7
_MOST_CONFUSED = 20
_LONGEST_NAME = 22

_Curves = Sequence[tuple[str, Mapping[str, Any]]]


def sections(run: Run) -> Iterator[Section]:
    """Yield what scoring says beyond its headline, for the clean audio."""
    if run.kind == "compare":
        return
    clean = [
        (title, contestant)
        for title, group in arenas(run).items()
        for contestant in group
        if contestant.where.get("condition", CLEAN) == CLEAN and "scoring" in contestant.details
    ]
    shown = [contestant for _, contestant in clean[:_MOST_CONTESTANTS]]
    left_out = len(clean) - len(shown)
    note = [f"{left_out:,} more tools and suites are left out of the sections below."] * bool(
        left_out
    )
    tables = (label_table(c, most=_MOST_TABLE_ROWS, every_interval=True) for c in shown)
    yield Section("By label", [*note, *filter(None, tables)])
    by_arena: dict[str, list[Contestant]] = {}
    for title, contestant in clean[:_MOST_CONTESTANTS]:
        by_arena.setdefault(title, []).append(contestant)
    charts = [chart for arena in by_arena.items() for chart in _curve_charts(*arena)]
    sliders = [
        Slider(c.title, curves)
        for c in shown
        if (curves := c.details.get("pr_curve")) and curves["overall"]["thresholds"]
    ]
    yield Section("Thresholds", [*charts, *sliders])
    yield Section("Confusion", list(filter(None, map(_confusion_chart, shown))))


def _curve_charts(arena: str, contestants: list[Contestant]) -> Iterator[Chart]:
    prefix = f"{arena}: " if arena else ""
    scored = [(c, c.details["pr_curve"]) for c in contestants if "pr_curve" in c.details]
    if scored:
        curves = [(c.name, data["overall"]) for c, data in scored]
        description = "Each point is a threshold. The marker is the one with the best F1."
        yield Chart(f"{prefix}precision and recall", partial(_draw_precision, curves), description)
    for contestant, data in scored:
        true = {
            name: x for name, x in data["labels"].items() if x["tp"] and x["tp"][0] + x["fn"][0]
        }
        commonest = sorted(true, key=lambda name: -true[name]["tp"][0] - true[name]["fn"][0])
        if len(commonest) > 1:
            curves = [(name, true[name]) for name in commonest[:_MOST_CURVES]]
            description = f"The {len(curves)} commonest of {len(commonest)} labels with detections."
            title = f"{contestant.title}: precision and recall by label"
            yield Chart(title, partial(_draw_precision, curves), description, (5.2, 4.2))
    if rocs := [(c.name, c.details["psd_roc"]) for c in contestants if "psd_roc" in c.details]:
        description = "PSDS is the area under this curve, as a share of the whole."
        yield Chart(f"{prefix}PSD-ROC", partial(_draw_roc, rocs), description)


def _draw_precision(curves: _Curves, axes: "Axes") -> None:
    for name, curve in curves:
        recall, precision = (np.array(curve[key], float) for key in ("recall", "precision"))
        best = [curve["thresholds"].index(curve["best"])] if curve["best"] is not None else None
        # A label that starts with an underscore would be left out of the legend.
        label = f" {name}" if name.startswith("_") else name
        axes.plot(recall, precision, label=label, markevery=best, markersize=7, clip_on=False)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))


def _draw_roc(curves: _Curves, axes: "Axes") -> None:
    for name, roc in curves:
        x, y = [*roc["efpr"], roc["max_efpr"]], [*roc["etpr"], *(roc["etpr"][-1:] or [0])]
        axes.step(x, y, where="post", label=name, marker="")
        axes.set_xlim(0, roc["max_efpr"])
    axes.set(
        xlabel="effective false alarms per hour", ylabel="effective true positive rate", ylim=(0, 1)
    )


def _confusion_chart(contestant: Contestant) -> Chart | None:
    data = contestant.details.get("confusion")
    if not data or not data["cells"]:
        return None
    margin = len(data["labels"])
    counts = np.zeros((margin + 1, margin + 1), np.int64)
    for true, found, count in data["cells"]:
        counts[margin if true is None else true, margin if found is None else found] = count
    uses = (counts.sum(axis=0) + counts.sum(axis=1))[:margin]
    kept = sorted(np.argsort(-uses, kind="stable")[:_MOST_CONFUSED].tolist())
    names = [words.printable(words.shortened(data["labels"][at], _LONGEST_NAME)) for at in kept]
    description = "Rows are the truth, and columns what the tool said."
    if margin > 1:
        description += " A call that got another label is in that label's column, not the margins."
    if (total := margin + data["labels_left_out"]) > len(kept):
        description += f" These are the {len(kept)} commonest of {total:,} labels."
    draw = partial(_draw_confusion, counts[np.ix_([*kept, margin], [*kept, margin])], names)
    side = 1.9 + 0.42 * len(kept)
    return Chart(f"{contestant.title}: confusion", draw, description, (max(5.2, side + 1), side))


def _draw_confusion(counts: Any, names: list[str], axes: "Axes") -> None:
    from matplotlib.patches import Rectangle

    for (row, column), count in np.ndenumerate(counts):
        if count:
            shade = 0.1 + 0.5 * np.sqrt(count / counts.max())
            colour = "C0" if row == column else "C1"
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc=colour, alpha=shade))
            axes.text(column, row, str(count), ha="center", va="center", size=9)
    places = range(len(counts))
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(names) > 2 else {}
    axes.set_xticks(places, [*names, "(missed)"], **slant)
    axes.set_yticks(places, [*names, "(false alarm)"])
    axes.set(
        xlim=(-0.5, len(names) + 0.5), ylim=(len(names) + 0.5, -0.5), xlabel="found", ylabel="true"
    )
    axes.grid(visible=False)
