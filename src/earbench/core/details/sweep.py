"""A score against the strength of a condition."""

from dataclasses import dataclass
from typing import NamedTuple

from earbench.core.details import TypedDetail


class Point(NamedTuple):
    """The score at one strength."""

    strength: float
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class BreakingPoint:
    """The strength at which a tool breaks, or the reason why there is none."""

    # "lower" or "higher": the direction in which the strengths get harsher.
    side: str
    strength: float | None
    reason: str = ""


@dataclass(frozen=True)
class Sweep(TypedDetail):
    """One subject's `metric` as a condition's `parameter` changes, by rising strength."""

    kind = "sweep"

    parameter: str
    metric: str
    clean: float | None
    points: list[Point]
    breaking_points: list[BreakingPoint]
    # What a useless tool scores. A tool breaks halfway from its clean score to this.
    chance: float = 0
    # Whether lower is better, so that the score rises as the tool breaks.
    rises: bool = False

    def harshness(self, strength: float) -> float:
        """Return a number that grows from mild to harsh. A sweep with two harsh ends just rises."""
        return -strength if [x.side for x in self.breaking_points] == ["lower"] else strength


@dataclass(frozen=True)
class SettingSweep(TypedDetail):
    """The tools of a suite that differ only in the settings of one tool's `sweep`."""

    kind = "setting_sweep"

    tool: str
    # By the name of each variant, its settings. The first of those is the axis of the curve.
    variants: dict[str, dict[str, str]]
