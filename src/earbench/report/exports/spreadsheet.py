"""A run as CSV: Egret's table of counts and rates, or a row for each measurement."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from earbench.core.details.scoring import ExpectationCounts, ScoringRules
from earbench.core.details.sweep import Sweep
from earbench.core.subjects import Subject
from earbench.formats import spreadsheet_safe
from earbench.report import words
from earbench.report.tables import subject_groups
from earbench.runs import Run

_COUNTS = ("true_positives", "false_negatives", "false_positives", "true_negatives")
_COLUMNS = (
    "suite", "tool", "type", "basis", *_COUNTS, "precision", "recall", "f1", "specificity",
    "negative_predictive_value", "false_negative_rate", "false_positive_rate",
    "false_discovery_rate", "false_omission_rate", "prevalence", "accuracy", "exhaustive", "errors",
    "time_taken_s", "config_path",
)  # fmt: skip


def render_csv(run: Run) -> str:
    """Return the table of counts for cases whose events were counted, or else all measurements."""
    subjects = [subject for group in subject_groups(run).values() for subject in group]
    declared = [x.summary.metrics for x in subjects if not Sweep.first(x.details)]
    has_counts = all({x.name for x in each} >= {*_COUNTS[:3], "precision"} for each in declared)
    return _counts_csv(run, subjects) if run.cases and has_counts else _measurements_csv(run)


def _counts_csv(run: Run, subjects: list[Subject]) -> str:
    """Return a row for each suite, tool, and `Events` or `Segments`."""

    def names(subject: Subject) -> tuple[object, str]:
        return subject.where.get("suite"), words.subject_name(subject.where)

    # Written expectations that stand beside label tables share the costs of those.
    with_costs = {names(subject): subject for subject in subjects if subject.overall("errors")}
    rows = []
    for subject in subjects:
        costs = with_costs.get(names(subject), subject)
        rules = ScoringRules.first(subject.details)
        shared = {
            "suite": subject.where.get("suite"),
            "tool": words.subject_name(subject.where),
            "basis": rules and rules.mode,
            "exhaustive": rules and rules.exhaustive,
            "errors": costs.value("errors"),
            "time_taken_s": costs.value("wall_s"),
            "config_path": run.subject,
        }
        rows += [shared | row for row in _count_rows(subject)]
    return _csv(_COLUMNS, rows)


def _measurements_csv(run: Run) -> str:
    """Return a row for each measurement."""
    keys = list(dict.fromkeys(key for measurement in run.measurements for key in measurement.where))
    rows = (
        {**m.where, "metric": m.metric, "value": m.value, "unit": m.unit}
        | dict(zip(("interval_low", "interval_high"), m.interval or (), strict=False))
        for m in run.measurements
    )
    return _csv([*keys, "metric", "value", "interval_low", "interval_high", "unit"], rows)


def _count_rows(subject: Subject) -> Iterator[dict[str, Any]]:
    written = ExpectationCounts.first(subject.details)
    found, missed, wrong = map(subject.value, _COUNTS[:3])
    if found is None or missed is None or wrong is None:
        yield {"type": "Events"}
        return
    # The run's own rates stand, since one detection may find several calls.
    rates = {name: subject.value(name) for name in ("precision", "recall", "f1")}
    rates["false_discovery_rate"] = None if rates["precision"] is None else 1 - rates["precision"]
    true_negatives = written.true_negatives if written else None
    yield {"type": "Events"} | _rates(found, missed, wrong, true_negatives) | rates
    if written and (segments := written.segments):
        yield {"type": "Segments"} | _rates(*(segments[key] for key in ("tp", "fn", "fp", "tn")))


def _rates(tp: float, fn: float, fp: float, tn: float | None) -> dict[str, Any]:
    fractions = {
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "false_negative_rate": (fn, tp + fn),
        "false_discovery_rate": (fp, tp + fp),
    }
    # A label table has no true negatives to count.
    if tn is not None:
        fractions |= {
            "specificity": (tn, tn + fp),
            "negative_predictive_value": (tn, tn + fn),
            "false_positive_rate": (fp, tn + fp),
            "false_omission_rate": (fn, tn + fn),
            "prevalence": (tp + fn, tp + fn + fp + tn),
            "accuracy": (tp + tn, tp + fn + fp + tn),
        }
    rates = {name: part / whole for name, (part, whole) in fractions.items() if whole}
    return dict(zip(_COUNTS, (tp, fn, fp, tn), strict=True)) | rates


def _csv(columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {
                key: spreadsheet_safe(words.printable(cell)) if isinstance(cell, str) else cell
                for key, cell in row.items()
            }
        )
    return text.getvalue()
