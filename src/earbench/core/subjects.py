"""A run's measurements and details, grouped by subject: one tool, on one target and condition."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from earbench.core.details.summary import Summary
from earbench.core.details.sweep import Sweep
from earbench.core.measurements import (
    CLEAN,
    QUERY_SECONDS,
    Detail,
    Measurement,
    Where,
    slice_of,
    subject_of,
)


@dataclass
class Subject:
    """One thing that was measured, with all that a run says about it."""

    where: Where
    measurements: list[Measurement] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)
    # What its `strength` is a value of, if it is a step of a sweep.
    parameter: str = ""

    @cached_property
    def summary(self) -> Summary:
        """What was declared of its metrics."""
        return Summary.joined(summary for _, summary in Summary.among(self.details))

    @property
    def is_clean(self) -> bool:
        """Whether the audio was left as it is."""
        return self.where.get("condition", CLEAN) == CLEAN

    @property
    def headline(self) -> Measurement | None:
        """The one figure that sums it up: the pooled one, if there is one."""
        found = (x for x in self.measurements if x.metric == self.summary.headline)
        return min(found, key=lambda x: not x.is_of_whole_subject, default=None)

    def overall(self, metric: str) -> Measurement | None:
        """Return the measurement of everything at once, as opposed to one label or file."""
        return next(
            (x for x in self.measurements if x.metric == metric and x.is_of_whole_subject), None
        )

    def value(self, metric: str) -> float | None:
        """Return the value of `overall`, or None if it is undefined or was not measured."""
        measurement = self.overall(metric)
        return measurement.value if measurement else None


def group_by_subject(
    measurements: Iterable[Measurement], details: Iterable[Detail], *, with_slices: bool = False
) -> list[Subject]:
    """Return the subjects in the order in which they were measured. Each slice is one too."""
    subjects: dict[object, Subject] = {}
    for measurement in measurements:
        where = subject_of(measurement.where)
        if (key := frozenset(where.items())) not in subjects:
            subjects[key] = Subject(where)
        subjects[key].measurements.append(measurement)
    for detail in details:
        if subject := subjects.get(frozenset(detail.where.items())):
            subject.details.append(detail)
    return [x for x in subjects.values() if with_slices or not slice_of(x.where)]


def from_mild_to_harsh(subjects: list[Subject]) -> list[Subject]:
    """Put the steps of each sweep in order of strength, and give them their `parameter`."""

    def without(subject: Subject, *keys: str) -> object:
        return frozenset(x for x in subject.where.items() if x[0] not in keys)

    # Where the length of queries is swept too, each strength keeps its lengths together.
    sweeps = {
        without(x, QUERY_SECONDS): sweep for x in subjects if (sweep := Sweep.first(x.details))
    }
    first_places: dict[object, int] = {}
    ranks = []
    for place, subject in enumerate(subjects):
        key = without(subject, "strength", QUERY_SECONDS)
        if "strength" in subject.where and (sweep := sweeps.get(key)):
            subject.parameter = sweep.parameter
            harshness = sweep.harshness(float(subject.where["strength"]))
            table = key, subject.summary.title
            ranks.append((first_places.setdefault(table, place), harshness, place))
        else:
            ranks.append((place, 0, place))
    return [subjects[place] for *_, place in sorted(ranks)]
