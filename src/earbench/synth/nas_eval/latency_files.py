"""nas-eval's two files of latency: each test's statistics, and the log of every trial."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earbench.support import outputs
from earbench.synth.latency import figures
from earbench.synth.latency.trials import Method, Trials

RESULTS = outputs.Kind("a file of latency results", (rb'"missed_trials":\s*\d+,\s*"negative_tr',))
LOG = outputs.Kind("a log of trials", (rb'\A\{\s*"[^"]+":\s*\{\s*"latency":\s*\[',))


def results(tests: Mapping[str, Trials], method: Method) -> dict[str, Any]:
    """Return nas-eval's results. New figures lie within each test, so old scripts still work."""
    by_test: dict[str, Any] = {
        name: {
            "latency": figures.statistics(trials.latency),
            **({"offset": figures.statistics(trials.offset)} if method.offsets else {}),
            "xcorr_latency": figures.statistics(figures.trusted_lags(trials)),
            "trials": len(trials.latency),
            "missed_trials": trials.latency.count(None),
            "negative_trials": figures.negatives(trials.latency),
            "legacy": method.legacy,
        }
        for name, trials in tests.items()
    }
    return by_test | {"sample_rate": method.sample_rate}


def log(tests: Mapping[str, Trials]) -> dict[str, dict[str, list[Any]]]:
    """Return nas-eval's log of every trial."""
    by_test = {}
    for name, trials in tests.items():
        lists: dict[str, list[Any]] = {
            "latency": trials.latency,
            "offset_latency": trials.offset,
            "signal": trials.facts,
        }
        by_test[name] = {key: values for key, values in lists.items() if values}
    return by_test


def write(layout: Mapping[str, Any], path: str | os.PathLike[str], kind: outputs.Kind) -> None:
    """Write the results of latency, or its log."""
    outputs.write(Path(path), json.dumps(layout, indent=4).encode(), kind)
