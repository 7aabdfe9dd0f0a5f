"""A suite file after loading: includes and globs are expanded, and everything is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earbench.entries.gates import Gate
from earbench.suite.variants import Variant
from earbench.tasks.task import AnyTask, Test
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Condition
    from earbench.metadata.table import MetadataTable


@dataclass(frozen=True, eq=False)
class Part:
    """The tools of a suite that have one task, and the suite's tests as that task reads them."""

    task: AnyTask
    tests: list[Test[Any]]
    # Each tool, with the task as it judges that tool.
    tools: dict[Tool, AnyTask]


@dataclass(frozen=True, eq=False)
class Suite:
    """Tests, and the tools as this suite configures them. Most suites have one part."""

    name: str
    parts: list[Part]
    gates: list[Gate]
    # Empty, or clean and then the others.
    conditions: Sequence["Condition"] = ()
    # The tools that a `sweep` has made.
    variants: Sequence[Variant] = ()
    # The keys that its figures are sliced by, and what is known of its recordings.
    by: Sequence[str] = ()
    metadata: "MetadataTable | None" = None

    @property
    def tools(self) -> dict[Tool, AnyTask]:
        """Every tool, with the task that judges it."""
        return {tool: task for part in self.parts for tool, task in part.tools.items()}

    def task_of(self, tool_name: str) -> AnyTask:
        """Return the task that judges a tool."""
        return next(task for tool, task in self.tools.items() if tool.name == tool_name)


@dataclass(frozen=True, eq=False)
class SuiteFile:
    """`sources` are the files, other than audio and tools, that were read to make it."""

    path: Path
    suites: list[Suite]
    warnings: list[str]
    sources: list[Path]
