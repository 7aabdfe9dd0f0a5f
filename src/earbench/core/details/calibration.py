"""What `calibrate` found for each label."""

from dataclasses import dataclass, field
from typing import Literal

from earbench.core.details import TypedDetail

Outcome = Literal["found", "too few verdicts", "never right", "out of reach", "no scores"]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. An end that the verdicts do not bound is None."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Both ends, if there are two."""
        return None if self.low is None or self.high is None else (self.low, self.high)


@dataclass(frozen=True)
class Curve:
    """The chance of being right at some rising scores, with the ends of its 95% interval."""

    scores: list[float]
    chances: list[float]
    lows: list[float]
    highs: list[float]


@dataclass(frozen=True)
class Calibration(TypedDetail):
    """One label's verdicts and its threshold. Without a threshold, `remark` says why."""

    kind = "calibration"

    label: str
    outcome: Outcome
    right: int
    wrong: int
    unsure: int
    remark: str = ""
    # Whether more verdicts would change little.
    is_enough: bool = False
    threshold: Estimate | None = None
    # Of the detections that the threshold keeps.
    precision: Estimate | None = None
    kept_share: Estimate | None = None
    # How many the label has, if that is known.
    detections: int | None = None
    curve: Curve | None = None
    right_scores: list[float] = field(default_factory=list)
    wrong_scores: list[float] = field(default_factory=list)
