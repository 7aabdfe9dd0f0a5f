"""A run in the layouts of nas-eval's `--output` and `--save`."""

import io
import json
from typing import Any

import numpy as np

from earbench.core.measurements import subject_of
from earbench.runs import Run

_FORMAT_VERSION = 1


def results_json(run: Run) -> bytes:
    """Return an entry per comparison: its figures in lists of one, then its files and settings."""
    results = {}
    for folder in (detail for detail in run.details if detail.kind == "folder"):
        entry: dict[str, Any] = {}
        intervals = {}
        rows: dict[object, dict[str, Any]] = {}
        for one in run.measurements:
            if subject_of(one.where) != folder.where:
                continue
            if name := one.where.get("file"):
                rows.setdefault(name, {"file": name})[one.metric] = one.value
            else:
                entry[one.metric], intervals[one.metric] = [one.value], one.interval
        results[folder.data["key"]] = entry | {
            "eval_order": folder.data["files"],
            "intervals": intervals,
            "per_file": list(rows.values()),
            "settings": {"format_version": _FORMAT_VERSION, "run": run.id, **run.settings},
        }
    return f"{json.dumps(results, indent=2, allow_nan=False)}\n".encode()


def matrix_npy(run: Run) -> bytes:
    """Return a timbre run's matrix of squared MMDs as a NumPy file."""
    matrix = next(detail.data for detail in run.details if detail.kind == "mmd_matrix")
    content = io.BytesIO()
    np.save(content, np.array(matrix["values"], np.float64))
    return content.getvalue()
