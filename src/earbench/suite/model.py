"""A suite file after loading: includes and globs are expanded, and everything is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from earbench.core.events import NO_EVENTS, Events
from earbench.scoring import Scoring
from earbench.tasks.detection.expectations import Aliases, Expectation, Range
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Condition

# What a gate may also ask of a model.
LATENCY_UNITS = {"latency_samples": "samples", "latency_ms": "ms"}


@dataclass(frozen=True, eq=False)
class Test:
    """One recording, with written expectations or a table of labels."""

    __test__ = False

    path: Path
    name: str | None = None
    uri: str | None = None
    checksum: str | None = None
    expectations: tuple[Expectation, ...] = ()
    truth: Events | None = None
    # The files that `truth` was read from.
    tables: tuple[Path, ...] = ()
    # The format of the first of them.
    table_format: str = ""
    exhaustive: bool = False
    # The only ranges that were labelled, as starts and ends in turn.
    annotated: tuple[float, ...] | None = None
    unjudged: Events = NO_EVENTS
    # The name as written, which unlike `name` has no number of a glob's match.
    written_name: str | None = None
    # Whether it is taken to have no calls because exhaustive labels do not mention it.
    is_unlisted: bool = False


@dataclass(frozen=True)
class Gate:
    """A measurement that `require` demands."""

    metric: str
    wanted: Range
    where: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Suite:
    """Tests, and the tools as this suite configures them."""

    name: str
    tests: list[Test]
    tools: list[Tool]
    aliases: Aliases
    scoring: Scoring
    gates: list[Gate]
    # Empty, or clean and then the others.
    conditions: Sequence["Condition"] = ()
    # For each tool that has a `threshold` of its own, `scoring` with that threshold.
    own_scorings: Mapping[str, Scoring] = field(default_factory=dict)

    def scoring_of(self, tool: str) -> Scoring:
        """Return how one tool's results are scored."""
        return self.own_scorings.get(tool, self.scoring)

    @property
    def has_tables(self) -> bool:
        """Whether any test is judged by `scoring`."""
        return any(test.truth is not None for test in self.tests)


@dataclass(frozen=True, eq=False)
class SuiteFile:
    """`sources` are the files, other than audio and tools, that were read to make it."""

    path: Path
    suites: list[Suite]
    warnings: list[str]
    sources: list[Path]
