"""A case: one recording, one condition, one tool, and what is expected."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from earbench.runner.evidence import Tracking
from earbench.runs import CLEAN, RecordingFacts
from earbench.support.cache import data_digest
from earbench.tasks.task import AnyTask
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Condition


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
    # The task judges the tool's result against the truth, which only the task understands.
    task: AnyTask
    truth: Any
    uri: str | None = None
    checksum: str | None = None
    # Another file that the result depends on, such as the sound that the output should be.
    companion: Path | None = None
    # The recording's row in the table of metadata.
    metadata: Mapping[str, str] | None = None
    # None for clean.
    change: "Condition | None" = None
    excerpt: tuple[float, float] | None = None
    # Whether the tool must not learn which recording its excerpt is from, as that is the answer.
    is_anonymous: bool = False
    # What the case is for, in a plan that has several steps, such as "warm-up".
    step: str | None = None
    # The tool's method that gets the recording. Any other than "run" changes the tool's state.
    method: str = "run"
    # Which checks fail the case. Where a suite requires a metric, mistakes against the truth
    # count only through that metric, and in a benchmark no mistake fails a case.
    fails_on: Literal["any check", "written checks", "nothing"] = "any check"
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
    # It is a pickled `CaseRecord`, which takes far less memory while the case waits.
    earlier: bytes | None = None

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
        scope = self.tool.traits.seed_scope
        if scope is None:
            return None
        return self.run_seed % (1 << 64) if scope == "run" else self.seed


@dataclass(frozen=True)
class LazyCases:
    """Cases that are made anew, and alike, each time they are iterated over. None is kept."""

    make: Callable[[], Iterable[Case]]

    def __iter__(self) -> Iterator[Case]:
        return iter(self.make())
