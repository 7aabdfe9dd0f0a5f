"""What a suite expects of a tool's results, and the verdicts on them."""

from earbench.entries.values import (
    EXACT_WITHIN,
    Range,
    parse_count,
    parse_range,
)
from earbench.tasks.detection.expectations.judge import Judgement, judge, without_results
from earbench.tasks.detection.expectations.labels import Aliases, LabelTest
from earbench.tasks.detection.expectations.model import (
    EventExpectation,
    Expectation,
    SegmentExpectation,
    SequenceExpectation,
)
from earbench.tasks.detection.expectations.results import UNITS, describe_event
from earbench.tasks.detection.expectations.when import When

__all__ = [
    "EXACT_WITHIN",
    "UNITS",
    "Aliases",
    "EventExpectation",
    "Expectation",
    "Judgement",
    "LabelTest",
    "Range",
    "SegmentExpectation",
    "SequenceExpectation",
    "When",
    "describe_event",
    "judge",
    "parse_count",
    "parse_range",
    "without_results",
]
