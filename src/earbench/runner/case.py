"""A case: one recording, one condition, one tool, and what is expected."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from earbench.core.events import NO_EVENTS, Events
from earbench.runner.evidence import Tracking
from earbench.runs import CLEAN, CaseRecord, Check, RecordingFacts
from earbench.scoring import Scoring
from earbench.support.cache import data_digest
from earbench.tasks.detection.expectations import Aliases, Expectation
from earbench.tools.tool import Tool, seed_scope

if TYPE_CHECKING:
    from earbench.conditions import Condition


@dataclass(frozen=True)
class Answer:
    """What an identifier's first match must be: any of `labels` or, without any, nothing."""

    labels: tuple[str, ...] = ()

    def check(self, found: Events) -> Check:
        """Judge an identifier's matches."""
        name = f"{self.labels[0]} as the first match" if self.labels else "no match"
        label = self.labels[0] if self.labels else None
        if not len(found):
            return Check(name, "event", not label, "found nothing" if label else "", label=label)
        is_right = found.label[0] in self.labels
        reason = "" if is_right else f"answered {found.label[0]}"
        return Check(name, "event", is_right, reason, label=label, results=[0])


@dataclass(frozen=True, eq=False)
class Oracle:
    """What is expected of a recording: written expectations, or a table of labels."""

    expectations: tuple[Expectation, ...] = ()
    aliases: Aliases = field(default_factory=dict)
    truth: Events | None = None
    scoring: Scoring = field(default_factory=Scoring)
    # Whether the table holds every call, and the ranges of time that it covers.
    exhaustive: bool = False
    annotated: tuple[float, ...] | None = None
    unjudged: Events = NO_EVENTS
    # False when mistakes against the table count only in the measurements.
    truth_gates: bool = True
    # False when no mistake fails a case, as in a benchmark.
    gates: bool = True
    answer: Answer | None = None
    # Whether the threshold of `scoring` is the tool's own, which holds for expectations too.
    has_own_threshold: bool = False


@dataclass(frozen=True, eq=False)
class Case:
    """One thing to run and judge."""

    suite: str
    # `test` is for reading. `test_key` stays the same when other tests come and go.
    test: str
    test_key: str
    file: str
    # Where the audio is or, with a `uri`, will be once it is downloaded.
    path: Path
    tool: Tool
    oracle: Oracle
    uri: str | None = None
    checksum: str | None = None
    # None for clean.
    change: "Condition | None" = None
    excerpt: tuple[float, float] | None = None
    # "store" and "delete" change an identifier's index. Any other step runs the tool.
    step: str | None = None
    # Given if the plan has measured the recording already.
    facts: RecordingFacts | None = None
    target: str = "local"
    repeat: int = 0
    run_seed: int = 0
    # Recorded with the outcome: a digest of its settings, and the snapshots of its files.
    inputs: str = ""
    # Without it, the outcome is never reused.
    tracking: Tracking | None = None
    # An earlier outcome with the same inputs, whose results are judged again instead of made.
    earlier: CaseRecord | None = None

    @property
    def condition(self) -> str:
        """The condition's one proper spelling."""
        return self.change.text if self.change else CLEAN

    @property
    def condition_folder(self) -> str | None:
        """The folder that the condition's files are relative to, if it has any."""
        if not self.change:
            return None
        from earbench.conditions.condition import File

        for value in (value for step in self.change.steps for _, value in step.settings):
            if isinstance(value, File) and not value.written.startswith(("/", "~")):
                return str(value.path.parents[len(Path(value.written).parts) - 1])
        return None

    @cached_property
    def id(self) -> str:
        """The same in every run that has this case."""
        parts = self.suite, self.test_key, self.file, self.tool.name, self.condition, self.target
        return data_digest(*parts, self.repeat, *filter(None, [self.excerpt, self.step]))[:16]

    @property
    def seed(self) -> int:
        """From the recording and the condition, never from the order or the tool."""
        return int(data_digest(self.run_seed, self.file, self.condition, self.excerpt)[:8], 16)

    @property
    def tool_seed(self) -> int | None:
        """The seed that the tool is given, if it takes one."""
        scope = seed_scope(self.tool)
        if scope is None:
            return None
        return self.run_seed % (1 << 64) if scope == "run" else self.seed
