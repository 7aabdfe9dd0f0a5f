"""Giving the subjects of a version 1 run the summaries that later versions record.

Version 1 kept titles, columns and the choice of the headline in the code of its views. The tables
here are a fixed copy of those. A new metric is never added to them.
"""

from dataclasses import replace
from typing import Any

from earbench.core.details.costs import ReportedMetrics
from earbench.core.details.summary import Column, Summary
from earbench.core.details.sweep import Sweep
from earbench.core.measurements import Detail, Measurement
from earbench.core.metrics import Metric, Role
from earbench.core.subjects import Subject, group_by_subject

_TITLES = {
    "f1": "F1", "psds": "PSDS", "top1": "top-1", "top5": "top-5", "best_f1": "best F1",
    "true_positives": "found", "false_negatives": "missed", "false_positives": "false alarms",
    "realtime_factor": "speed", "wall_s": "time", "cpu_s": "CPU time", "peak_rss_mb": "peak memory",
    "tpr": "TPR", "tnr": "TNR", "chance_f1": "chance F1", "chance_top1": "chance top-1",
    "auroc": "AUROC",
}  # fmt: skip
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("tpr", "tnr"), "guard"),
    **dict.fromkeys(("breaking_point", "growth_exponent"), "derived"),
    **dict.fromkeys(("wall_s", "cpu_s"), "cost"),
    **dict.fromkeys(("rpa_0.5", "rpa_1.0", "rpa_2.0", "pva", "fpr", "fnr", "accuracy"), "legacy"),
    **dict.fromkeys(("mae_masked_output", "mae_masked_ref", "mae_masked_both"), "legacy"),
    **dict.fromkeys(("mae", "pitch_mae", "loudness_mae"), "legacy"),
    **dict.fromkeys(("ncc", "pitch_ncc", "loudness_ncc"), "legacy"),
    "f1": "labels",
}
_COUNTS = ("true_positives", "false_negatives", "false_positives")
_STAND_INS = ["pass_rate", "false_positives", "loudness_accuracy", "stft_distance"]


def add_summaries(run: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a version 1 run with its details as version 2 has them."""
    details = [_with_event_counts(Detail(**x)) for x in run["details"]]
    subjects = group_by_subject((Measurement(**x) for x in run["measurements"]), details)
    kept = [detail for detail in details if detail.kind != Summary.kind]
    summaries = [_summary(subject).at(subject.where) for subject in subjects]
    return run | {"details": [vars(detail) for detail in (*kept, *summaries)]}


def _with_event_counts(detail: Detail) -> Detail:
    if detail.kind != "tally" or detail.data["formula"] != "ratio":
        return detail
    ratios = [
        {"counts_events": ratio["metric"] in ("tpr", "tnr", "pass_rate"), **ratio}
        for ratio in detail.data["parameters"]["ratios"]
    ]
    return replace(detail, data={**detail.data, "parameters": {"ratios": ratios}})


def _summary(subject: Subject) -> Summary:
    names = {x.metric: x for x in reversed(subject.measurements)}
    stated = (x.data["headline"] for x in subject.details if x.kind == "scoring")
    headline = next(stated, subject.measurements[0].metric)
    reported = ReportedMetrics.first(subject.details)
    metrics = [version_1_metric(measured, reported) for measured in names.values()]
    summary = replace(subject.summary, metrics=metrics, headline=headline, stand_ins=_STAND_INS)
    if sweep := Sweep.first(subject.details):
        swept = version_1_metric(Measurement(sweep.metric, None), None)
        return replace(summary, metrics=[*metrics, swept], title="Breaking points")
    if summary.columns:
        return replace(summary, columns=[_upgraded(column) for column in summary.columns])
    shown = [headline, "chance_top1", "top5"]
    if headline in ("f1", "psds"):
        found, false, detections = (subject.value(x) or 0 for x in (*_COUNTS[::2], "detections"))
        extra = [] if found + false == detections else ["detections"]
        shown = [*_COUNTS, *extra, "precision", "recall", headline, "chance_f1"]
    columns = [
        Column(summary.title_of(x), x, None, "measured", "always" if x == headline else "wide")
        for x in shown
    ]
    columns += [_upgraded(Column(summary.title_of(x), x)) for x in ("realtime_factor", "errors")]
    return replace(
        summary,
        columns=columns,
        sampled="trials" if "trials" in names else "recordings",
        in_full="errors" not in names and "mode" not in subject.where,
    )


def version_1_metric(measured: Measurement, reported: ReportedMetrics | None) -> Metric:
    """Return the declaration that version 1 implied for a measurement."""
    name, role = measured.metric, _ROLES.get(measured.metric)
    if reported and name in reported.units:
        role = "cost" if measured.better or measured.unit in ("MB", "x") else None
    elif measured.unit in ("MB", "x"):
        role = role or "cost"
    title = _TITLES.get(name, name.replace("_", " "))
    return Metric(name, title, measured.unit, measured.better, role=role)


def _upgraded(column: Column) -> Column:
    return column._replace(
        needs="nonzero" if column.metric in ("errors", "timeouts") else "defined",
        interval="never" if column.metric in ("cpu_s", "realtime_factor") else "always",
        in_megabytes=column.metric == "index_bytes",
    )
