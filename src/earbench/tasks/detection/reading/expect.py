"""From an `expect` entry to an expectation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from earbench.errors import EarbenchError
from earbench.formats.yaml_files import Place
from earbench.suite.schema import ExpectationSection
from earbench.tasks.detection.expectations import (
    EXACT_WITHIN,
    UNITS,
    EventExpectation,
    Expectation,
    LabelTest,
    Range,
    SegmentExpectation,
    SequenceExpectation,
    When,
    parse_count,
    parse_range,
)
from earbench.tasks.detection.reading.sequences import read_sequence

_PLACES = ("bounds", "centroid", "time")
_NUMBERS = ("duration", "bandwidth", "index", "score")
_TOLERANCE_KEYS = {"s": "seconds", "Hz": "hertz"}


@dataclass(frozen=True)
class ValueReader:
    """Reads values as one suite means them. `warnings` has one message for each topic."""

    tolerance: Mapping[str, float] = field(default_factory=dict)
    epsilon: float | None = None
    warnings: dict[str, str] = field(default_factory=dict)

    def read(self, name: str, text: str, place: Place, key: str) -> Range:
        """Read the value of the field `name`, written under `key`."""
        tolerance = self.tolerance.get(_TOLERANCE_KEYS.get(UNITS.get(name, ""), ""), EXACT_WITHIN)
        epsilon = self.epsilon or EXACT_WITHIN
        try:
            if name == "count":
                wanted = parse_count(text, epsilon=epsilon)
            else:
                wanted = parse_range(text, tolerance=tolerance, epsilon=epsilon)
        except EarbenchError as error:
            raise place.error(key, str(error)) from error
        if wanted.uses_epsilon and self.epsilon is None:
            self.warnings.setdefault(
                "ε",
                f"{place.at(key)}: ε is {EXACT_WITHIN} here, but Egret took it as 0.5. "
                "Set the suite's `epsilon` to say which you mean.",
            )
        return wanted


def build_expectation(entry: ExpectationSection, values: ValueReader) -> Expectation | None:
    """Return what an entry expects, or None, with a warning, if it checks nothing."""
    place = entry.place
    if entry.sequence is not None:
        return _sequence(entry, values)
    for key in entry.given("max_gap", "strict"):
        raise place.error(key, "this belongs with `sequence`.")
    labels = []
    for key in entry.given("label", "any_label"):
        with place.blaming(key):
            written = getattr(entry, key)
            labels.append(LabelTest.parse([written] if key == "label" else written))
    if entry.segment_with:
        return _segment(entry, tuple(labels), values)
    if entry.count is not None:
        raise place.error("count", "this belongs with `segment_with: event_count`, or `sequence`.")
    places = entry.given(*_PLACES)
    if len(places) > 1:
        raise place.error(places[1], f"give only one of {' and '.join(places)}.")
    ranges = {
        name: values.read(name, text, place, key)
        for key in places
        for name, text in getattr(entry, key).items()
    }
    for key in entry.given(*_NUMBERS):
        ranges[key] = values.read(key, getattr(entry, key), place, key)
    when = None
    if entry.when is not None:
        with place.blaming("when"):
            when = When(entry.when)
    if not (ranges or labels or when):
        values.warnings[place.at()] = f"{place.at()}: this expectation checks nothing."
        return None
    return EventExpectation(ranges, tuple(labels), when, entry.match, entry.name, place.at())


def _sequence(entry: ExpectationSection, values: ValueReader) -> SequenceExpectation:
    place = entry.place
    for key in entry.given(*_PLACES, *_NUMBERS, "label", "any_label", "when", "segment_with"):
        raise place.error(key, "this does not go with `sequence`.")
    count = None if entry.count is None else values.read("count", entry.count, place, "count")
    sequence = read_sequence(entry, "sequence")
    return SequenceExpectation(sequence, count, entry.match, entry.name, place.at())


def _segment(
    entry: ExpectationSection, labels: tuple[LabelTest, ...], values: ValueReader
) -> SegmentExpectation:
    place, kind = entry.place, entry.segment_with
    assert kind
    counts = kind == "event_count"
    for key in entry.given(*_PLACES, *_NUMBERS, "when", *(() if counts else ["count"])):
        raise place.error(key, f"this does not go with `segment_with: {kind}`.")
    if counts and entry.count is None:
        raise place.error("segment_with", "event_count needs a `count`.")
    count = None if entry.count is None else values.read("count", entry.count, place, "count")
    kind = "no_other_events" if kind == "no_extra_events" else kind
    return SegmentExpectation(kind, count, labels, entry.match, entry.name, place.at())
