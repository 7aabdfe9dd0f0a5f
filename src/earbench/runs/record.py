"""The record of one case, and its form as JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

from earbench.core.details.costs import Leak
from earbench.core.events import NO_EVENTS, Events
from earbench.core.measurements import CLEAN
from earbench.errors import ExitCode
from earbench.runs.validation import require_types

# A case is "scored" when it has mistakes that count in the measurements but gate nothing.
CaseStatus = Literal["passed", "scored", "failed", "error"]

_T = TypeVar("_T")


@dataclass(frozen=True)
class Check:
    """The verdict on one expectation, or on one way in which a tool differed from the labels."""

    name: str
    kind: Literal["event", "segment", "truth"]
    passed: bool
    reason: str = ""
    # Where the suite states it, as `file:line`.
    source: str | None = None
    label: str | None = None
    # The expected [start, end, low, high], as far as they are stated.
    box: list[float | None] | None = None
    # Positions in the case's `found`: the paired or nearest result, or the unwanted ones.
    results: list[int] = field(default_factory=list)
    # If it failed for want of an event, or because of an unwanted one.
    fault: Literal["miss", "false alarm"] | None = None


@dataclass(frozen=True)
class Problem:
    """Why a case has no verdict: its `input` was unusable, or the `tool` broke."""

    blame: Literal["input", "tool"]
    message: str
    stderr: str = ""
    timed_out: bool = False
    # The target went away, which says nothing of the tool: resuming runs the case again.
    is_lost: bool = False
    # The tool works on no recording, so this one problem stands for many cases.
    cannot_start: bool = False


@dataclass(frozen=True)
class RecordingFacts:
    """The audio that a case was given. All but the path are None if it was unreadable."""

    path: str
    digest: str | None = None
    duration: float | None = None
    sample_rate: int | None = None
    channels: int | None = None


@dataclass(frozen=True)
class Timing:
    """What the tool spent on one case. What could not be measured truly is None."""

    wall_s: float
    cpu_s: float | None = None
    peak_rss_mb: float | None = None
    tree_rss_mb: float | None = None


@dataclass(frozen=True)
class CaseRecord:
    """One recording, condition and tool: what was found, what was true, and the verdict.

    Attributes:
        id: The same in every run that has this suite, test, file, excerpt, tool, condition, target
            and repeat.
        status: "passed", "failed", "error", or "scored" if it has mistakes that count in the
            figures but do not fail the run.
        audio: The recording's `path`, SHA-256 `digest`, `duration`, `sample_rate` and `channels`.
        condition: Applied with `seed` to all channels, it remakes what the tool was given.
        condition_folder: The folder that the condition's files are relative to, if it has any.
        excerpt: The start and end that were cut out before the condition was applied. All other
            times count from that start.
        step: What the tool was doing, if there are several steps, such as "store" or "warm-up".
        inputs: A digest of all that the outcome depends on, which tells whether it can be reused.
        checks: For each expectation, its `name`, whether it `passed`, the `reason`, its `source`
            in the suite, and the positions in `found` of the `results` that it concerns.
        error: Why there is no verdict. `blame` is "input" or "tool". It also has `message`,
            `stderr`, `timed_out`, `is_lost` if the device went away, and `cannot_start` if the tool
            works on no recording.
        command: What was started.
        timing: `wall_s`, `cpu_s`, `peak_rss_mb` and `tree_rss_mb`. None if the output was `cached`.
        leaks: None unless the tool was traced for leaks.
        found: The tool's events, at the times and frequencies of the original recording. In JSON,
            events are columns, and a column without any value is left out.
        truth: The events of the test's label table.
        label_files: The files that the label table was read from.
        annotated: What the label table covers, if not all of the recording, as starts and ends.
        unjudged: Stretches where its annotators could not tell.
        exhaustive: Whether every result had to be expected.
        marks: The labels and the detections as they were judged, after relabelling, thresholds and
            merging, with `hit`, `right` and `partner`.
        counts: What the case adds to the totals that metrics are made of.
        task: The task that judged it: "events", "matches", "audio", "text", "speakers", "speech",
            or that of a plug-in.
        result: What the tool returned, for a task that is not about events.
        expected: The truth, for such a task.
        made: The sound that a voice made. The condition was applied to this, and `audio` has its
            duration.
        alignment: For words, stretches of what was said. Each comes with what was heard, or with
            None if that is the same.
    """

    id: str
    suite: str
    test: str
    file: str
    tool: str
    status: CaseStatus
    audio: RecordingFacts
    condition: str = CLEAN
    condition_folder: str | None = None
    excerpt: list[float] | None = None
    target: str = "local"
    step: str | None = None
    repeat: int = 0
    seed: int = 0
    inputs: str = ""
    checks: list[Check] = field(default_factory=list)
    error: Problem | None = None
    warnings: list[str] = field(default_factory=list)
    command: str | None = None
    tool_version: str | None = None
    timing: Timing | None = None
    leaks: list[Leak] | None = None
    cached: bool = False
    found: Events = NO_EVENTS
    truth: Events | None = None
    label_files: list[str] = field(default_factory=list)
    annotated: list[float] | None = None
    unjudged: Events | None = None
    exhaustive: bool = False
    marks: Mapping[str, Any] | None = None
    counts: Mapping[str, Any] = field(default_factory=dict)
    task: str = "events"
    result: Any = None
    expected: Any = None
    made: RecordingFacts | None = None
    alignment: list[list[str | None]] | None = None

    @property
    def duration(self) -> float | None:
        """The length of the excerpt, or else of the recording."""
        return self.excerpt[1] - self.excerpt[0] if self.excerpt else self.audio.duration

    @property
    def reached_tool(self) -> bool:
        """Whether its input could be read, so that the tool was tried on it."""
        return bool(self.duration or (self.error and self.error.blame == "tool"))

    @property
    def exit_code(self) -> ExitCode:
        """The exit code that this case alone would earn."""
        return exit_code_of(self.status, self.error.blame if self.error else None)

    def to_json(self) -> dict[str, Any]:
        """Return the case as JSON data."""
        return vars(self) | {
            "audio": vars(self.audio),
            "made": _unless_none(vars, self.made),
            "checks": [vars(check) for check in self.checks],
            "error": _unless_none(vars, self.error),
            "timing": _unless_none(vars, self.timing),
            "leaks": None if self.leaks is None else [vars(leak) for leak in self.leaks],
            "found": self.found.to_json(),
            "truth": _unless_none(Events.to_json, self.truth),
            "unjudged": _unless_none(Events.to_json, self.unjudged),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        require_types(cls, data)
        if data.get("excerpt") and len(data["excerpt"]) != 2:
            raise ValueError("an `excerpt` must have a start and an end")
        parts = {
            "audio": RecordingFacts(**data["audio"]),
            "made": data.get("made") and RecordingFacts(**data["made"]),
            "checks": [Check(**check) for check in data["checks"]],
            "error": data["error"] and Problem(**data["error"]),
            "timing": data["timing"] and Timing(**data["timing"]),
            "leaks": data.get("leaks") and [Leak(**leak) for leak in data["leaks"]],
            "found": Events.from_json(data["found"]),
            "truth": _unless_none(Events.from_json, data["truth"]),
            "unjudged": _unless_none(Events.from_json, data.get("unjudged")),
        }
        return cls(**{**data, **parts})


def exit_code_of(status: str, blame: str | None) -> ExitCode:
    """Return the exit code that a case earns by its status and the blame for its error."""
    if blame:
        return ExitCode.BROKEN if blame == "tool" else ExitCode.BAD_INPUT
    return ExitCode.FAILED if status == "failed" else ExitCode.OK


def _unless_none(convert: Callable[[Any], _T], value: Any) -> _T | None:
    return None if value is None else convert(value)
