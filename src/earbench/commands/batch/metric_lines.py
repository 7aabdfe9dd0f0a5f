"""Metric lines, which any command may print, and their statistics."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

STATISTICS = ("mean", "p0", "p10", "p50", "p90", "p100", "stdev", "MAD", "cv")

_LINE = re.compile(rb"(?:PyTorch|Caffe2)Observer ([^\r\n]*)")
_PERCENTILE = re.compile(r"p(100|\d{1,2}(\.\d+)?)")
_DECODER = json.JSONDecoder()
_LONGEST_EXAMPLE = 200
# Sums and squares of anything larger could overflow.
_LARGEST = 1e50


@dataclass
class Observed:
    """What some commands reported. It is JSON data, through `vars`."""

    # By `TYPE METRIC`: {"units": [...], "values": [...], "summaries": [{statistic: value}]}.
    metrics: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    malformed: int = 0
    first_malformed: str = ""

    def read(self, output: bytes) -> None:
        """Take in the metric lines of a stream."""
        for found in _LINE.finditer(output):
            text = found[1].decode(errors="replace").strip()
            try:
                for name, unit, values, summaries in list(self._entries(text)):
                    self.add(name, [unit], values, summaries)
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
                self.malformed += 1
                self.first_malformed = self.first_malformed or text[:_LONGEST_EXAMPLE]

    def add(
        self, name: str, units: Sequence[str], values: Sequence[float], summaries: Sequence[Any]
    ) -> None:
        """Add to one metric."""
        metric = self.metrics.setdefault(name, {"units": [], "values": [], "summaries": []})
        metric["units"] += [unit for unit in units if unit not in metric["units"]]
        metric["values"] += values
        metric["summaries"] += summaries

    def merge(self, other: "Observed") -> None:
        """Add all that other commands reported."""
        for name, metric in other.metrics.items():
            self.add(name, **metric)
        self.texts |= other.texts
        self.malformed += other.malformed
        self.first_malformed = self.first_malformed or other.first_malformed

    def _entries(self, text: str) -> Iterator[tuple[str, str, list[float], list[Any]]]:
        data = _DECODER.raw_decode(text)[0]
        if isinstance(data.get("type"), str | int) and isinstance(data.get("metric"), str):
            entries = {f"{data['type']} {data['metric']}": data}
        else:
            entries = {f"{kind} {name}": x for kind in data for name, x in data[kind].items()}
        if not entries:
            raise ValueError(text)
        for name, entry in entries.items():
            unit = str(entry.get("unit") or "")
            if "info_string" in entry:
                self.texts[name] = str(entry["info_string"])
            if "value" in entry:
                yield name, unit, [_number(entry["value"])], []
            elif "summary" in entry:
                summary = {"num_runs": entry.get("num_runs", 1), **entry["summary"]}
                numbers = {key: _number(x) for key, x in summary.items() if x is not None}
                yield name, unit, [], [numbers]
            elif "info_string" not in entry:
                yield name, unit, [_number(x) for x in [*entry["values"].copy()]], []


def _number(value: Any) -> float:
    if isinstance(value, bool) or not abs(number := float(value)) < _LARGEST:
        raise ValueError(value)
    return number


def is_statistic(name: str) -> bool:
    """Whether a spec may ask for this."""
    return name in STATISTICS or bool(_PERCENTILE.fullmatch(name))


def total_of(metric: Mapping[str, list[Any]]) -> tuple[float, float]:
    """Return the sum of a metric's values, and their number."""
    total, count = float(sum(metric["values"])), float(len(metric["values"]))
    for summary in metric["summaries"]:
        runs = max(summary.get("num_runs", 1), 1)
        total, count = total + runs * summary.get("mean", math.nan), count + runs
    return total, count


def statistic(name: str, metric: Mapping[str, list[Any]]) -> float:
    """Return one statistic of a metric. It is NaN if summaries hide the values that it needs."""
    values, summaries = np.array(metric["values"], float), metric["summaries"]
    total, count = total_of(metric)
    if name == "mean" or not count:
        return total / count if count else math.nan
    if summaries:
        stated = [float(summary.get(name, math.nan)) for summary in summaries]
        if name in ("p0", "p100"):
            return float((np.min if name == "p0" else np.max)([*values, *stated]))
        return stated[0] if len(stated) == 1 and not len(values) else math.nan
    if name == "MAD":
        return float(np.median(np.abs(values - np.median(values))))
    if name == "stdev":
        return float(values.std())
    if name == "cv":
        return float(values.std()) * count / total if total else math.nan
    return float(np.percentile(values, float(name[1:])))
