"""The metrics of scored events, and the columns of the table that sums them up."""

from collections.abc import Sequence
from dataclasses import replace

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.scoring.options import Scoring

# Their unit depends on the mode: events, segments or clips.
COUNTS = (
    Metric("true_positives", "found", None, "higher"),
    Metric("false_negatives", "missed", None, "lower"),
    Metric("false_positives", "false alarms", None, "lower"),
    Metric("detections", "detections"),
)
_OTHERS = (
    Metric("f1", "F1", None, "higher", role="labels"),
    Metric("precision", "precision", None, "higher"),
    Metric("recall", "recall", None, "higher"),
    Metric("psds", "PSDS", None, "higher"),
    Metric("average_precision", "average precision", None, "higher"),
    Metric("auroc", "AUROC", None, "higher"),
    Metric("best_f1", "best F1", None, "higher"),
    Metric("best_threshold", "best threshold"),
    Metric("error_rate", "error rate", None, "lower"),
    Metric("onset_bias", "onset bias", "s"),
    Metric("offset_bias", "offset bias", "s"),
    Metric("chance_f1", "chance F1"),
    Metric("chance_top1", "chance top-1"),
)


def scoring_metrics(scoring: Scoring) -> dict[str, Metric]:
    """Return, by name, every metric that can be measured with these options."""
    metrics = [
        *_OTHERS,
        *(Metric(f"top{k}", f"top-{k}", None, "higher") for k in (1, 5, scoring.top or 1)),
        *(replace(count, unit=scoring.unit) for count in COUNTS),
        Metric("false_alarms_per_hour", "false alarms per hour", f"{scoring.unit}/h", "lower"),
    ]
    headline = {"psds": "psds", "clip": "top1"}.get(scoring.mode, "f1")
    return {x.name: replace(x, is_headline=x.name == headline) for x in metrics}


def declare_scores(measurements: Sequence[Measurement], scoring: Scoring, where: Where) -> Detail:
    """Record the metrics of one tool's scores, and the columns of its table."""
    metrics = scoring_metrics(scoring)
    [headline] = (name for name, metric in metrics.items() if metric.is_headline)
    overall = {x.metric: x.value or 0 for x in measurements if x.is_overall}
    found, _, false, detections = (overall.get(count.name, 0) for count in COUNTS)
    shown = [*(count.name for count in COUNTS), "precision", "recall", headline]
    # One detection may find several calls, and only then is its count needed to give precision.
    if found + false == detections:
        shown.remove("detections")
    if headline == "f1":
        shown.append("chance_f1")
    elif headline == "top1":
        shown = [headline, "chance_top1", "top5"]
    columns = [Column.of(metrics[name], headline) for name in shown]
    # F1 is undefined on recordings without calls.
    stand_ins = ["pass_rate", "false_positives"]
    return declare(list(metrics.values()), where, stand_ins=stand_ins, columns=columns)
