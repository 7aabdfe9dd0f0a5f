"""Per-label tables, curves, confusion matrices and the threshold slider."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from earbench.core.details.scoring import Confusion, CurvePoints, PrecisionRecall, PsdRoc
from earbench.core.measurements import Detail, Where
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Chart, Section, Slider
from earbench.report.tables import Cell, Table, label_table, subject_groups
from earbench.runs import CLEAN, Run

ORDER = 30
_MOST_SUBJECTS = 12
_MOST_TABLE_ROWS = 200
_MOST_CURVES = 7
_MOST_CONFUSED = 20
_LONGEST_NAME = 22
_IN_CURVES = {"true_positives": "tp", "false_negatives": "fn", "false_positives": "fp"} | {
    name: name for name in ("detections", "precision", "recall", "f1")
}


def sections(run: Run) -> Iterator[Section]:
    """Yield the tables by label and the details of scoring, for the clean audio."""
    clean = [
        (title, subject)
        for title, group in subject_groups(run).items()
        for subject in group
        if subject.is_clean and any("label" in x.where for x in subject.measurements)
    ]
    shown = [subject for _, subject in clean[:_MOST_SUBJECTS]]
    notes = []
    if left_out := len(clean) - len(shown):
        notes.append(f"{left_out:,} more tools and suites are left out of the sections below.")
    tables = (label_table(subject, most=_MOST_TABLE_ROWS, is_wide=True) for subject in shown)
    yield Section("By label", [*notes, *filter(None, tables)])
    by_group: dict[str, list[Detail]] = {}
    for title, subject in clean[:_MOST_SUBJECTS]:
        by_group.setdefault(title, []).extend(subject.details)
    charts = [chart for group in by_group.items() for chart in _curve_charts(*group)]
    details = [detail for subject in shown for detail in subject.details]
    sliders = [
        Slider(words.subject_title(where), curves, _as_run(subject))
        for subject in shown
        for where, curves in PrecisionRecall.among(subject.details)
        if curves.overall.thresholds
    ]
    yield Section("Thresholds", [*charts, *sliders])
    confusions = [
        _confusion_chart(where, x, has_examples=bool(run.cases))
        for where, x in Confusion.among(details)
        if x.cells
    ]
    yield Section("Confusion", confusions)


def _as_run(subject: Subject) -> dict[str, dict[str, float | None]]:
    figures: dict[str, dict[str, float | None]] = {}
    for x in subject.measurements:
        if x.metric in _IN_CURVES and (x.is_of_whole_subject or "label" in x.where):
            figures.setdefault(str(x.where.get("label", "")), {})[_IN_CURVES[x.metric]] = x.value
    return figures


def _curve_charts(title: str, details: list[Detail]) -> Iterator[Chart]:
    scored = list(PrecisionRecall.among(details))
    if scored:
        curves = {words.subject_name(where): found.overall for where, found in scored}
        description = "Each point is a threshold. The marker is the one with the best F1."
        name = words.joined(title, "precision and recall")
        yield Chart(name, partial(_draw_precision, curves), description)
    for where, found in scored:
        truths = {name: x.tp[0] + x.fn[0] for name, x in found.labels.items() if x.tp}
        commonest = sorted((x for x in truths if truths[x]), key=lambda name: -truths[name])
        if len(commonest) > 1:
            curves = {name: found.labels[name] for name in commonest[:_MOST_CURVES]}
            description = f"The {len(curves)} commonest of {len(commonest)} labels with detections."
            name = f"{words.subject_title(where)}: precision and recall by label"
            yield Chart(name, partial(_draw_precision, curves), description, (5.2, 4.2))
    if rocs := {words.subject_name(where): roc for where, roc in PsdRoc.among(details)}:
        description = "PSDS is the area under this curve, as a share of the whole."
        yield Chart(words.joined(title, "PSD-ROC"), partial(_draw_roc, rocs), description)


def _draw_precision(curves: Mapping[str, CurvePoints], axes: Axes) -> None:
    for name, curve in curves.items():
        recall, precision = np.array([curve.recall, curve.precision], float)
        best = None if curve.best is None else [curve.thresholds.index(curve.best)]
        # A label that starts with an underscore would be left out of the legend.
        label = f" {name}" if name.startswith("_") else name
        axes.plot(recall, precision, label=label, markevery=best, markersize=7, clip_on=False)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))


def _draw_roc(curves: Mapping[str, PsdRoc], axes: Axes) -> None:
    for name, roc in curves.items():
        axes.step(roc.efpr, roc.etpr, where="post", label=name, marker="")
        axes.set_xlim(0, roc.max_efpr)
    axes.set(
        xlabel="effective false alarms per hour", ylabel="effective true positive rate", ylim=(0, 1)
    )


def _confusion_chart(where: Where, confusion: Confusion, *, has_examples: bool) -> Chart:
    margin = len(confusion.labels)
    counts = np.zeros((margin + 1, margin + 1), np.int64)
    for true, found, count in confusion.cells:
        counts[margin if true is None else true, margin if found is None else found] = count
    uses = (counts.sum(axis=0) + counts.sum(axis=1))[:margin]
    kept = sorted(np.argsort(-uses, kind="stable")[:_MOST_CONFUSED].tolist())
    names = [words.printable(words.shortened(confusion.labels[at], _LONGEST_NAME)) for at in kept]
    description = "Rows are the truth, and columns what the tool said."
    if margin > 1:
        description += " A call that got another label is in that label's column, not the margins."
    if (total := margin + confusion.labels_left_out) > len(kept):
        description += f" These are the {len(kept)} commonest of {total:,} labels."
    counts = counts[np.ix_([*kept, margin], [*kept, margin])]
    labels = [*(confusion.labels[at] for at in kept), None]
    title = f"{words.subject_title(where)}: confusion"
    place = {key: str(where[key]) for key in ("suite", "tool") if key in where}
    rows = [[Cell(label or "(false alarm)")] for label in labels]
    for row, column in np.ndindex(counts.shape):
        count = int(counts[row, column])
        filters = {**place, "condition": CLEAN, "cell": words.cell_key(labels[row], labels[column])}
        is_linked = has_examples and count and row != column
        rows[row].append(
            Cell(
                f"{count:,}" if count else "", examples=tuple(filters.items()) if is_linked else ()
            )
        )
    table = Table(title, ["true \\ found", *(x or "(missed)" for x in labels)], rows, [description])
    side = 1.9 + 0.42 * len(kept)
    size = max(5.2, side + 1), side
    return Chart(title, partial(_draw_confusion, counts, names), description, size, table)


def _draw_confusion(counts: Any, names: list[str], axes: Axes) -> None:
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
