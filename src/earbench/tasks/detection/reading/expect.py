"""From an `expect` entry to an expectation."""

from earbench.entries.loading import Loading
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import (
    EventExpectation,
    Expectation,
    SegmentExpectation,
    SequenceExpectation,
)
from earbench.tasks.detection.expectations.results import UNITS
from earbench.tasks.detection.expectations.when import When
from earbench.tasks.detection.reading.keys import ExpectationSection
from earbench.tasks.detection.reading.sequences import read_sequence

_PLACES = ("bounds", "centroid", "time")
_NUMBERS = ("duration", "bandwidth", "index", "score")


def build_expectation(entry: ExpectationSection, loading: Loading) -> Expectation | None:
    """Return what an entry expects, or None, with a warning, if it checks nothing."""
    place = entry.place
    if entry.sequence is not None:
        return _sequence(entry, loading)
    entry.refuse(["max_gap", "strict"], "this belongs with `sequence`.")
    labels = []
    for key in entry.given("label", "any_label"):
        with place.blaming(key):
            written = getattr(entry, key)
            labels.append(LabelTest.parse([written] if key == "label" else written))
    if entry.segment_with:
        return _segment(entry, tuple(labels), loading)
    if entry.count is not None:
        raise place.error("count", "this belongs with `segment_with: event_count`, or `sequence`.")
    places = entry.given(*_PLACES)
    if len(places) > 1:
        raise place.error(places[1], f"give only one of {' and '.join(places)}.")
    ranges = {
        name: loading.read_range(text, place, key, unit=UNITS[name])
        for key in places
        for name, text in getattr(entry, key).items()
    }
    for key in entry.given(*_NUMBERS):
        ranges[key] = loading.read_range(getattr(entry, key), place, key, unit=UNITS[key])
    when = None
    if entry.when is not None:
        with place.blaming("when"):
            when = When(entry.when)
    if not (ranges or labels or when):
        loading.warn(f"{place.at()}: this expectation checks nothing.")
        return None
    return EventExpectation(ranges, tuple(labels), when, entry.match, entry.name, place.at())


def _sequence(entry: ExpectationSection, loading: Loading) -> SequenceExpectation:
    place = entry.place
    others = [*_PLACES, *_NUMBERS, "label", "any_label", "when", "segment_with"]
    entry.refuse(others, "this does not go with `sequence`.")
    count = None if entry.count is None else loading.read_count(entry.count, place, "count")
    sequence = read_sequence(entry, "sequence")
    return SequenceExpectation(sequence, count, entry.match, entry.name, place.at())


def _segment(
    entry: ExpectationSection, labels: tuple[LabelTest, ...], loading: Loading
) -> SegmentExpectation:
    place, kind = entry.place, entry.segment_with
    assert kind
    counts = kind == "event_count"
    others = [*_PLACES, *_NUMBERS, "when"]
    if not counts:
        others.append("count")
    entry.refuse(others, f"this does not go with `segment_with: {kind}`.")
    if counts and entry.count is None:
        raise place.error("segment_with", "event_count needs a `count`.")
    count = None if entry.count is None else loading.read_count(entry.count, place, "count")
    kind = "no_other_events" if kind == "no_extra_events" else kind
    return SegmentExpectation(kind, count, labels, entry.match, entry.name, place.at())
