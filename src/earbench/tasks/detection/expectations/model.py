"""Expectations as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from earbench.entries.values import Range
from earbench.tasks.detection.expectations.labels import LabelTest, first_name
from earbench.tasks.detection.expectations.when import When

if TYPE_CHECKING:
    from earbench.patterns.detections.sequences import Sequence


@dataclass(frozen=True)
class EventExpectation:
    """One result must pass all checks; or, with `match` false, none may."""

    # Keyed by the names in `results.UNITS`.
    ranges: Mapping[str, Range]
    labels: tuple[LabelTest, ...] = ()
    when: When | None = None
    match: bool = True
    name: str | None = None
    # Where it is written is no part of what it means.
    source: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        checks = [
            *map(str, self.labels),
            *(f"{name} {wanted.text}" for name, wanted in self.ranges.items()),
            *([f"when {self.when.text}"] if self.when else []),
        ]
        return self.name or ("" if self.match else "no ") + ", ".join(checks)

    @property
    def label(self) -> str | None:
        """The label that this is counted under."""
        return first_name(self.labels)


@dataclass(frozen=True)
class SegmentExpectation:
    """A claim about the whole recording, or about all its results with some label."""

    kind: Literal["no_events", "event_count", "no_other_events"]
    count: Range | None = None
    labels: tuple[LabelTest, ...] = ()
    match: bool = True
    name: str | None = None
    source: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        words = [self.kind, *([self.count.text] if self.count else []), *map(str, self.labels)]
        return self.name or ("" if self.match else "not ") + " ".join(words)


@dataclass(frozen=True)
class SequenceExpectation:
    """A pattern over the results' labels, and how often it occurs: by default at least once."""

    sequence: "Sequence"
    count: Range | None = None
    match: bool = True
    name: str | None = None
    source: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        parts = [
            f"{'' if self.match else 'no '}sequence {self.sequence.text}",
            self.sequence.strict and "strictly",
            self.sequence.max_gap is not None and f"gaps up to {self.sequence.max_gap:g} s",
            self.count and f"{self.count.text} times",
        ]
        return self.name or ", ".join(part for part in parts if isinstance(part, str))


Expectation = EventExpectation | SegmentExpectation | SequenceExpectation
