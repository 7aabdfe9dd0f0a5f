"""What changed from one run to another: the detail of a run that `compare` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from earbench.core.details import TypedDetail
from earbench.core.measurements import CLEAN, Better, Where
from earbench.core.metrics import Metric

# "unclear" could be chance, and with "too few" not enough recordings differ for a test.
Change = Literal["better", "worse", "different", "unclear", "same", "too few", "untested"]
EventChangeKind = Literal["newly missed", "false alarm gained", "newly found", "false alarm lost"]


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


@dataclass(frozen=True, slots=True)
class HeardAudio:
    """A recording, or the part of it that a tool was given under some condition."""

    path: str
    digest: str | None = None
    part: tuple[float, float] | None = None
    condition: str = CLEAN
    condition_folder: str | None = None
    seed: int = 0
    duration: float = 0.0
    sample_rate: int = 0


@dataclass(frozen=True, slots=True)
class Box:
    """A labelled call or a detection. Whatever is not known is None."""

    label: str | None = None
    start: float | None = None
    end: float | None = None
    low: float | None = None
    high: float | None = None
    score: float | None = None


@dataclass(frozen=True, slots=True)
class EventChange:
    """A call that only one run found, or a false alarm that only one has."""

    suite: str
    test: str
    file: str
    tool: str
    condition: str
    change: EventChangeKind
    # The call, or the false alarm.
    event: Box
    # Of a call, each run's detection that found it or came closest.
    before: Box | None
    after: Box | None
    # Why it is a mistake, in the run in which it is one.
    reason: str
    # The label in the user's file, if the scoring gave it another name.
    original_label: str | None
    # What it changes in the counts: one, or its segments, or a long detection's false alarms.
    count: int
    heard: HeardAudio


@dataclass(frozen=True, slots=True)
class FileChange:
    """One recording's own figure in both runs."""

    file: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class MovedFiles:
    """The recordings of one subject in which a metric moved most, and in how many it moved."""

    where: Where
    metric: Metric
    count: int
    files: list[FileChange]


@dataclass(frozen=True)
class SettingChange:
    """A setting's value in both runs, and the suites that it changed in, if it is of suites."""

    name: str
    before: Any
    after: Any
    suites: list[str]


@dataclass(frozen=True)
class TriedCommit:
    """What `bisect` made of one commit, and why it was skipped, if it was."""

    id: str
    subject: str
    verdict: Literal["good", "bad", "skipped"]
    reason: str


@dataclass(frozen=True)
class Bisection:
    """The commits that were tried, in order, and those that may be the first that regresses."""

    tried: list[TriedCommit]
    first: list[TriedCommit]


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
    events: list[EventChange] = field(default_factory=list)
    files: list[MovedFiles] = field(default_factory=list)
    settings: list[SettingChange] = field(default_factory=list)
    bisection: Bisection | None = None
    # With `--against`: whether the later run has an error or an unmet requirement.
    fails_by_itself: bool = False
