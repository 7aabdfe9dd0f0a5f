"""The metrics of scored events, and the columns of the table that sums them up."""

from collections.abc import Sequence
from dataclasses import replace

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.scoring.options import Scoring

# Their unit depends on the mode: events, segments or clips.
COUNTS = (
    Metric(
        "true_positives",
        "found",
        None,
        "higher",
        description="The true events, segments or clips that were found, in all and for each "
        "label.",
    ),
    Metric(
        "false_negatives",
        "missed",
        None,
        "lower",
        description="The true events, segments or clips that were missed, in all and for each "
        "label.",
    ),
    Metric(
        "false_positives",
        "false alarms",
        None,
        "lower",
        description="The detections that were wrong, in all and for each label.",
    ),
    Metric(
        "detections",
        "detections",
        description="All detections, right or wrong, in all and for each label.",
    ),
)
_OTHERS = (
    Metric(
        "f1",
        "F1",
        None,
        "higher",
        role="labels",
        description="The harmonic mean of precision and recall. It is 0 if nothing was detected, "
        "and null if nothing is true. It is given as a micro average, a macro "
        "average, and for each label.",
    ),
    Metric(
        "precision",
        "precision",
        None,
        "higher",
        description="The share of the detections that are right. It is null if nothing was "
        "detected. It is given as a micro average, a macro average, and for each "
        "label.",
    ),
    Metric(
        "recall",
        "recall",
        None,
        "higher",
        description="The share of the true events that were found. It is null if nothing is "
        "true. It is given as a micro average, a macro average, and for each label.",
    ),
    Metric(
        "psds",
        "PSDS",
        None,
        "higher",
        description="The polyphonic sound detection score: the area under a step curve of recall "
        "over false alarms per hour. It is the headline of psds mode.",
    ),
    Metric(
        "average_precision",
        "average precision",
        None,
        "higher",
        description="The precision at each threshold, weighted by the recall that the threshold "
        "gains. It has no interval with over 1,000 true labels, or where its counts "
        "for each recording, label and threshold exceed 300,000. It is given as a "
        "micro average, a macro average, and for each label.",
    ),
    Metric(
        "auroc",
        "AUROC",
        None,
        "higher",
        description="The area under the ROC curve, as in scikit-learn. Only segment and clip "
        "modes have the true negatives that it needs, and it is not given if the "
        "truth has unknown stretches. What was not detected ranks below every score. "
        "The macro average is over the labels that have one.",
    ),
    Metric(
        "best_f1",
        "best F1",
        None,
        "higher",
        description="The highest F1 at any threshold, as a micro average and for each label. It "
        "flatters the recordings that it was chosen on.",
    ),
    Metric(
        "best_threshold",
        "best threshold",
        description="The strictest threshold that gives `best_f1`. It is the shortest number "
        "between two neighbouring scores, so it gives that F1 as printed. A label "
        "that is detected but never right gets a threshold that keeps nothing: 1.1, "
        "or the next power of ten if its scores exceed 1.",
    ),
    Metric(
        "error_rate",
        "error rate",
        None,
        "lower",
        description="Misses plus false alarms, divided by the number of true events. In event, "
        "segment and clip modes the micro average counts a wrong label once. Where "
        "several matchings are equally large, that count depends on the order of the "
        "rows, as in sed_eval; precision, recall and F1 never do. It is null if nothing is true. "
        "It is given as a micro average, a macro average, and for each label.",
    ),
    Metric(
        "onset_bias",
        "onset bias",
        "s",
        description="The mean time by which detections start late. Several detections over one "
        "true event count as one.",
    ),
    Metric(
        "offset_bias",
        "offset bias",
        "s",
        description="The mean time by which detections end late. Several detections over one "
        "true event count as one.",
    ),
    Metric(
        "chance_f1",
        "chance F1",
        description="The F1 of a tool that reports every label of the truth all the time, under "
        "the same options. In clip mode with `--top K`, that tool names the K "
        "commonest labels.",
    ),
    Metric(
        "chance_top1",
        "chance top-1",
        description="In clip mode, the `top1` of always naming the commonest label.",
    ),
)
_TOP_K = Metric(
    "topK",
    "top-K",
    None,
    "higher",
    description="In clip mode, the share of labelled clips that have a true label among "
    "their K best. `top1`, the headline, and `top5` are always given, and `--top "
    "3` adds `top3`. They ignore `--threshold`.",
)
_PER_HOUR = Metric(
    "false_alarms_per_hour",
    "false alarms per hour",
    "events/h",
    "lower",
    description="False alarms divided by the hours of audio, in all and for each label. It "
    "needs the duration of every recording. In a suite it is null after any "
    "error.",
)


def scoring_metrics(scoring: Scoring) -> dict[str, Metric]:
    """Return, by name, every metric that can be measured with these options."""
    metrics = [
        *_OTHERS,
        *(replace(_TOP_K, name=f"top{k}", title=f"top-{k}") for k in (1, 5, scoring.top or 1)),
        *(replace(count, unit=scoring.unit) for count in COUNTS),
        replace(_PER_HOUR, unit=f"{scoring.unit}/h"),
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
