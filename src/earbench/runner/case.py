"""A case: one recording, one condition, one tool, and what is expected."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from earbench.cache import data_digest
from earbench.events import Events
from earbench.expectations import Aliases, Expectation
from earbench.runs import CLEAN, CaseRecord
from earbench.scoring import Scoring
from earbench.tools.tool import Tool


@dataclass(frozen=True, eq=False)
class Oracle:
    """What is expected of a recording: written expectations, or a table of labels."""

    expectations: tuple[Expectation, ...] = ()
    aliases: Aliases = field(default_factory=dict)
    truth: Events | None = None
    scoring: Scoring = field(default_factory=Scoring)
    # Whether the table holds every call, and the range of time that it covers.
    exhaustive: bool = False
    annotated: tuple[float, float] | None = None
    # False when mistakes against the table count only in the measurements.
    truth_gates: bool = True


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
    condition: str = CLEAN
    target: str = "local"
    repeat: int = 0
    run_seed: int = 0
    # Recorded with the outcome: a digest of all that it depends on.
    inputs: str = ""
    # Names the tool in the cache of outputs. Without it, the cache is not used.
    cache_key: str | None = None
    # An earlier outcome with the same inputs, whose results are judged again instead of made.
    earlier: CaseRecord | None = None

    @cached_property
    def id(self) -> str:
        """The same in every run that has this case."""
        parts = self.suite, self.test_key, self.file, self.tool.name, self.condition, self.target
        return data_digest(*parts, self.repeat)[:16]

    @property
    def seed(self) -> int:
        """From the recording and the condition, never from the order or the tool."""
        return int(data_digest(self.run_seed, self.file, self.condition)[:8], 16)
