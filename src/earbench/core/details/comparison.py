"""What changed from one run to another: the detail of a run that `compare` returns."""

from dataclasses import dataclass
from typing import Literal

from earbench.core.details import TypedDetail
from earbench.core.measurements import Better, Where

# "unclear" could be chance, and with "too few" not enough recordings differ for a test.
Change = Literal["better", "worse", "different", "unclear", "same", "too few", "untested"]


@dataclass(frozen=True)
class Side:
    """One of the two runs, and the tool that was taken from it, if only one was."""

    id: str
    name: str | None
    tool: str | None
    started: str


@dataclass(frozen=True)
class Difference:
    """One measurement in both runs."""

    metric: str
    title: str
    where: Where
    unit: str | None
    better: Better
    before: float | None
    after: float | None
    # After minus before.
    difference: float | None
    interval: tuple[float, float] | None
    p_value: float | None
    change: Change
    # Why it is a regression, if it is.
    regression: str | None
    # How many recordings it was tested on, and how many of them change it.
    recordings: int | None
    differing: int | None
    primary: bool
    gates: bool
    # Whether a change in it belongs in the tables, and not only in the JSON.
    is_listed: bool


@dataclass(frozen=True, slots=True)
class CaseChange:
    """A case, with its status in each run. `before` is None if the baseline lacks it."""

    suite: str
    test: str
    file: str
    tool: str
    condition: str
    before: str | None
    after: str


@dataclass(frozen=True, slots=True)
class NewFailure(CaseChange):
    """An expectation that a case meets no longer."""

    expectation: str
    reason: str


@dataclass(frozen=True)
class Comparison(TypedDetail):
    """The figures are in the order of the comparison's measurements."""

    kind = "comparison"

    before: Side
    after: Side
    seed: int
    # None in a comparison that was made before there was such a limit.
    max_drop: float | None
    conditions: list[str]
    figures: list[Difference]
    # "passed" or "failed", or None if no gate was asked for.
    gate: str | None
    same_truth: bool
    fixed: list[CaseChange]
    broken: list[CaseChange]
    regressions: list[NewFailure]
