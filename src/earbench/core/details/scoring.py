"""The details of scored events: the rules, the confusion matrix, and curves over thresholds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from earbench.core.details import TypedDetail


@dataclass(frozen=True)
class ScoringRules(TypedDetail):
    """How detections were compared with the truth."""

    kind = "scoring"

    mode: str
    # Whether every true event is labelled. None if that was not stated.
    exhaustive: bool | None
    recordings: int
    # The rules in one sentence.
    description: str
    # The keywords of the `Scoring`, by which a view explains each mistake.
    options: dict[str, Any] | None = None


@dataclass(frozen=True)
class ExpectationCounts(TypedDetail):
    """What written expectations count and label tables cannot."""

    kind = "expectation_counts"

    true_negatives: int
    # Under the keys "tp", "fn", "fp" and "tn", if any expectation is about a segment.
    segments: dict[str, int]
    # The labels of results that count as neither right nor wrong. "" stands for no label.
    unjudged_labels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class UnmatchedRecordings(TypedDetail):
    """The recordings that only the truth or only the tool names. The lists may be cut short."""

    kind = "recordings"

    unannotated: list[str]
    without_output: list[str]
    unannotated_count: int
    without_output_count: int


class ConfusionCell(NamedTuple):
    """A count, by the positions of two labels. None stands for a false alarm or a miss."""

    true: int | None
    found: int | None
    amount: int


@dataclass(frozen=True)
class Confusion(TypedDetail):
    """What was taken for what, among the commonest labels."""

    kind = "confusion"

    labels: list[str]
    cells: list[ConfusionCell]
    unit: str
    labels_left_out: int


@dataclass(frozen=True)
class CurvePoints:
    """Exact counts and rates when the scores at or above each threshold are kept.

    The thresholds rise, and are short numbers between neighbouring scores.
    """

    thresholds: list[float]
    tp: list[int]
    fn: list[int]
    fp: list[int]
    detections: list[int]
    precision: list[float | None]
    recall: list[float | None]
    f1: list[float | None]
    # The threshold with the best F1, which is among those listed.
    best: float | None


@dataclass(frozen=True)
class PrecisionRecall(TypedDetail):
    """The curve of all labels together, and of the labels with the most true events."""

    kind = "pr_curve"

    # The threshold that the run used: one for all labels, or one for each.
    applied: float | dict[str, float | None] | None
    unit: str
    overall: CurvePoints
    labels: dict[str, CurvePoints]
    labels_left_out: int


@dataclass(frozen=True)
class LabelRoc:
    """One label's true positive rate against the effective false positives per hour."""

    efpr: list[float]
    tpr: list[float]


@dataclass(frozen=True)
class PsdRoc(TypedDetail):
    """The curve under which PSDS is the area. A value holds until the next point."""

    kind = "psd_roc"

    efpr: list[float]
    etpr: list[float]
    max_efpr: float
    labels: dict[str, LabelRoc]
    labels_left_out: int
