"""A run's figures, grouped by what they are of: one tool in one suite, under one condition."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from earbench.commands.compare.cases import compares_targets, cost_tally
from earbench.commands.compare.tally_figures import Key, key_of
from earbench.core.measurements import Measurement, Where, split_average, subject_of
from earbench.core.stats import Tally
from earbench.runs import CLEAN, CaseRecord, Run
from earbench.support.cache import data_digest

# What a `where` leaves unsaid.
_USUAL = {"condition": CLEAN, "target": "local"}
# These are derived from the figures of several subjects, which gate for them.
_SUMMARIES = ("breaking_point", "growth_exponent")
# What stands in for a headline that is undefined, as F1 is on recordings without calls.
_STAND_INS = ("pass_rate", "false_positives", "loudness_accuracy", "stft_distance")


@dataclass
class Subject:
    """One tool in one suite, under one condition."""

    where: Where
    measurements: list[Measurement] = field(default_factory=list)
    tallies: list[Mapping[str, Any]] = field(default_factory=list)
    jackknives: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    cases: list[CaseRecord] = field(default_factory=list)
    headline: str | None = None

    @property
    def is_clean(self) -> bool:
        """Whether the audio was left as it is."""
        return self.where.get("condition", CLEAN) == CLEAN

    @cached_property
    def figures(self) -> dict[Key, Measurement]:
        """The measurements, but for those of single files."""
        return {
            key_of(m.metric, {k: v for k, v in m.where.items() if k not in self.where}): m
            for m in self.measurements
            if "file" not in m.where
        }

    @cached_property
    def keyed_tallies(self) -> dict[object, Tally]:
        """The tallies, keyed by what they measure, so that only like is compared with like."""
        tallies = [Tally.from_json(data) for data in self.tallies]
        if self.cases:
            tallies.append(cost_tally(self.cases))
        keyed: dict[object, Tally] = {}
        for tally in tallies:
            ratios = tally.parameters.get("ratios")
            kind = ratios[0]["metric"] if ratios else data_digest(tally.parameters)
            keyed.setdefault((tally.formula, kind), tally)
        return keyed

    def find(self, name: str) -> Key | None:
        """Return the key of an overall figure, named as in `f1` or `macro_f1`."""
        metric, average = split_average(name)
        for key, found in self.figures.items():
            is_wanted = found.metric == metric and average.items() <= found.where.items()
            if is_wanted and "label" not in found.where:
                return key
        return None

    def headline_key(self) -> Key | None:
        """Return the key of the figure that sums this subject up, if there is one."""
        name = self.headline or self.measurements[0].metric
        if name in _SUMMARIES:
            return None
        for key in filter(None, map(self.find, (name, *_STAND_INS))):
            if self.figures[key].value is not None:
                return key
        return self.find(name)


def subjects_of(run: Run, tool: str | None) -> dict[object, Subject]:
    """Group the figures of one tool, or of all, under keys that pair them with another run's."""
    unsaid = {"tool"} if tool else set()
    unsaid |= set() if compares_targets(run) else {"target"}

    def key(where: Where) -> object:
        said = ((k, v) for k, v in where.items() if _USUAL.get(k) != v)
        return frozenset((k, v) for k, v in said if k not in unsaid)

    subjects: dict[object, Subject] = {}
    for measurement in run.measurements:
        if tool in (None, measurement.where.get("tool")):
            where = subject_of(measurement.where)
            subjects.setdefault(key(where), Subject(where)).measurements.append(measurement)
    for detail in run.details:
        if tool in (None, detail.where.get("tool")) and (
            subject := subjects.get(key(detail.where))
        ):
            if detail.kind == "tally":
                subject.tallies.append(detail.data)
            elif detail.kind == "jackknife":
                subject.jackknives[detail.data["metric"]] = detail.data
            elif detail.kind == "scoring":
                subject.headline = detail.data["headline"]
    for case in run.cases if run.kind == "test" else ():
        where = {"suite": case.suite, "condition": case.condition}
        where |= run.entrant(case.tool, case.target)
        if tool in (None, case.tool) and (subject := subjects.get(key(where))):
            subject.cases.append(case)
    return subjects
