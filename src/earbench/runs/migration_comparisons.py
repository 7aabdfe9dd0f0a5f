"""Giving a version 1 run what `compare` and its views now read: the rules, and figures' titles.

The tables here are a fixed copy of what version 1 kept in its code.
"""

from typing import Any

from earbench.core.measurements import Measurement
from earbench.runs.migration_summaries import version_1_metric

_Json = dict[str, Any]

_RULES = (
    "mode", "collar", "length_fraction", "onset_only", "resolution", "min_overlap", "iou", "boxes",
    "dtc", "gtc", "cttc", "alpha_ct", "alpha_st", "max_efpr", "reach", "shots",
)  # fmt: skip


def add_what_compare_reads(run: _Json) -> _Json:
    """Return a run with its rules of scoring or, if it is a comparison, with whole figures."""
    if run["kind"] == "compare":
        return run | {"details": [_with_titles(detail) for detail in run["details"]]}
    settings = run["settings"]
    if run["kind"] == "score":
        scorings = {"": settings}
    elif run["kind"] == "test":
        scorings = {name: x.get("scoring", {}) for name, x in settings.get("suites", {}).items()}
    else:
        return run
    rules = {name: {x: own[x] for x in _RULES if x in own} for name, own in scorings.items()}
    return run | {"settings": settings | {"rules": rules}}


def _with_titles(detail: _Json) -> _Json:
    figures = []
    for figure in detail["data"]["figures"]:
        metric = version_1_metric(Measurement(figure["metric"], None), None)
        is_rate = metric.name in ("f1", "precision", "recall")
        is_listed = is_rate if "label" in figure["where"] else metric.role != "legacy"
        figures.append(figure | {"title": metric.title, "is_listed": is_listed or figure["gates"]})
    return detail | {"data": detail["data"] | {"figures": figures}}
