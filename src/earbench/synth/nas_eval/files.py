"""The files of nas-eval's `--output` and `--save`: their names, their keys and their layouts."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from earbench.core.details.synthesis import Folder
from earbench.core.measurements import subject_of
from earbench.errors import EarbenchError
from earbench.runs import Run
from earbench.support.cache import is_stream
from earbench.support.outputs import Kind
from earbench.synth.measures.timbre import MMD
from earbench.synth.nas_eval.keys import SHORT_NAMES

_FORMAT_VERSION = 1
_IMAGE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")

RESULTS = Kind("a file of results", (rb'"settings":\s*\{\s*"format_version":\s*\d+,\s*"run":',))
PLOT = Kind("a plot")
MATRIX = Kind("a matrix")


def result_keys(name: str, references: Path, outputs: Mapping[str, Path]) -> list[str]:
    """Return the key of the references against themselves, and then against each named folder.

    nas-eval calls a folder after its parent. Where that would give two one key, their names do.
    """
    parents = [path.parent.name for path in outputs.values()]
    others = parents if len(set(parents)) == len(parents) else list(outputs)
    own = f"{name} (self)" if references.parent.name in others else references.parent.name
    return [f"{name}->{other}" for other in (own, *others)]


def results_path(given: Path | None, kind: str, matrix: str | None, *, legacy: bool) -> Path | None:
    """Return where a command writes its results, if it does. `legacy` replaces any ending."""
    if given is None:
        named = f"_{matrix.replace('/', '-')}" if matrix else ""
        return Path(f"{kind}_results{named}.json") if kind in ("pitch", "loudness") else None
    is_named_freely = given.is_dir() or is_stream(given) or (given.suffix and not legacy)
    return given if is_named_freely else given.with_suffix(".json")


def matrix_path(given: Path) -> Path:
    """Return where the matrix is saved."""
    return given if given.suffix == ".npy" or given.is_dir() else Path(f"{given}.npy")


def plot_path(given: Path) -> Path:
    """Return where the matrix is drawn."""
    if given.is_dir() or given.suffix.lower() in _IMAGE_SUFFIXES:
        return given
    if given.suffix:
        raise EarbenchError(f"--plot {given}: end the name with .png, .svg, .pdf or .jpg.")
    return given.with_suffix(".png")


def results_json(run: Run) -> bytes:
    """Return an entry per comparison: its figures in lists of one, then its files and settings."""
    results = {}
    for where, folder in Folder.among(run.details):
        entry: dict[str, Any] = {}
        intervals = {}
        rows: dict[object, dict[str, Any]] = {}
        for one in run.measurements:
            if subject_of(one.where) != where or one.metric in SHORT_NAMES:
                continue
            if name := one.where.get("file"):
                rows.setdefault(name, {"file": name})[one.metric] = one.value
            else:
                entry[one.metric], intervals[one.metric] = [one.value], one.interval
        results[folder.key] = entry | {
            "eval_order": folder.files,
            "intervals": intervals,
            "per_file": list(rows.values()),
            "settings": {"format_version": _FORMAT_VERSION, "run": run.id, **run.settings},
        }
    return f"{json.dumps(results, indent=2, allow_nan=False)}\n".encode()


def matrix_npy(run: Run) -> bytes:
    """Return a timbre run's matrix of squared MMDs as a NumPy file."""
    values = [x.value for x in run.measurements if x.metric == MMD.name and x.is_overall]
    rows = 1 if run.settings["matrix"] is None else 2
    content = io.BytesIO()
    np.save(content, np.array(values, np.float64).reshape(rows, -1))
    return content.getvalue()
