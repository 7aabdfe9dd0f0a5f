"""What the runner asks of any tool."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from earbench.events import NO_EVENTS, Events
from earbench.runs import Problem, Timing
from earbench.targets import LocalTarget
from earbench.tools.files import ToolFiles


@dataclass(frozen=True)
class Clip:
    """Audio that is ready for a tool."""

    path: Path
    duration: float


@dataclass(frozen=True)
class Output:
    """What a tool made of one clip. With an `error`, there are no events."""

    events: Events = NO_EVENTS
    timing: Timing | None = None
    command: str | None = None
    version: str | None = None
    warnings: tuple[str, ...] = ()
    error: Problem | None = None


class Resident(Protocol):
    """Something that a tool keeps alive between its clips."""

    def close(self) -> None:
        """Let it go."""
        ...


@dataclass
class Workspace:
    """What one worker lends to the tools that it runs, one at a time."""

    target: LocalTarget
    # Whether to measure peak memory, which costs a program about a millisecond.
    weigh: bool = False
    residents: dict[str, Resident] = field(default_factory=dict)

    def close(self) -> None:
        """End what the tools kept alive."""
        while self.residents:
            self.residents.popitem()[1].close()


class Tool(Protocol):
    """A system under test, as picklable data. It is hashed by identity."""

    @property
    def name(self) -> str:
        """What the suite calls it."""
        ...

    @property
    def batch_size(self) -> int:
        """How many clips `run` should be given at once."""
        ...

    @property
    def files(self) -> ToolFiles:
        """The files that its outputs depend on."""
        ...

    def definition(self) -> dict[str, Any]:
        """Return as JSON data all else that its outputs depend on; `kind` says what it is."""
        ...

    def set_up(self, workspace: Workspace) -> Self:
        """Do what is needed once before any clip, and return the tool as it then is."""
        ...

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Return an output for each clip. A failure is an output with an `error`."""
        ...
