"""Giving a version 1 run what `compare` and its views now read: its rules, and whole comparisons.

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
        return run | {"details": [_whole_comparison(x, run) for x in run["details"]]}
    settings = run["settings"]
    if run["kind"] == "score":
        scorings = {"": settings}
    elif run["kind"] == "test":
        scorings = {name: x.get("scoring", {}) for name, x in settings.get("suites", {}).items()}
    else:
        return run
    rules = {name: {x: own[x] for x in _RULES if x in own} for name, own in scorings.items()}
    return run | {"settings": settings | {"rules": rules}}


def _whole_comparison(detail: _Json, run: _Json) -> _Json:
    gate = run["status"] if run["requirements"] else None
    unsaid: _Json = {"max_drop": None, "conditions": [], "gate": gate, "same_truth": True}
    figures = [_whole_figure(figure) for figure in detail["data"]["figures"]]
    return detail | {"data": unsaid | detail["data"] | {"figures": figures}}


def _whole_figure(figure: _Json) -> _Json:
    """At first only the primary measurement gated, and only by a test."""
    regression = None
    if figure["primary"] and figure["change"] == "worse":
        regression = "is a significant loss"
    elif figure["primary"] and figure["after"] is None and figure["before"] is not None:
        regression = "it is no longer defined"
    figure = {"gates": figure["primary"], "regression": regression, "differing": None} | figure
    metric = version_1_metric(Measurement(figure["metric"], None), None)
    is_rate = metric.name in ("f1", "precision", "recall")
    is_listed = is_rate if "label" in figure["where"] else metric.role != "legacy"
    return figure | {"title": metric.title, "is_listed": is_listed or figure["gates"]}
