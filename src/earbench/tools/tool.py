"""What the runner asks of any tool.

A tool knows how to start a program, a function or a model. It does not know what the output means:
it hands that to a reader (`tools.reading`), which its task supplies.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

from earbench.core.details.costs import Leak
from earbench.runs import Problem, Timing
from earbench.targets.local import LocalTarget
from earbench.targets.target import Target
from earbench.tools.files import ToolFiles
from earbench.tools.identifiers.references import References

if TYPE_CHECKING:
    from earbench.conditions import Condition
    from earbench.targets.device import Device
    from earbench.tools.programs.halving import History


@dataclass(frozen=True)
class Clip:
    """Audio that is ready for a tool, or another file if the tool does not take audio."""

    path: Path
    duration: float
    # Made for this case alone. `original` is then the recording, if that lines up with it.
    is_temporary: bool = False
    original: Path | None = None
    # The recording that it was made from, and that one's row in the table of metadata.
    source: Path | None = None
    metadata: Mapping[str, str] | None = field(default=None, hash=False)
    # See `Case.companion`.
    companion: Path | None = None
    # For a tool that is seeded: see `Traits.seed_scope`.
    seed: int = 0
    # The recording's sample rate and number of channels, where they are known.
    layout: tuple[int | None, int | None] = (None, None)
    # For a tool that does not take audio: the condition for the audio that it makes, and its seed.
    change: "tuple[Condition, int] | None" = None
    # The file's content, for a program or a function that is given text.
    text: str | None = None


@dataclass(frozen=True)
class Output:
    """What a tool made of one clip. `result` is what its reader made of the output."""

    result: Any = None
    timing: Timing | None = None
    command: str | None = None
    version: str | None = None
    warnings: tuple[str, ...] = ()
    error: Problem | None = None
    leaks: list[Leak] | None = None


@dataclass(frozen=True)
class Traits:
    """What the runner must know of a tool in order to place it, seed it and reuse its outputs."""

    # A program can run on a device, and under valgrind.
    is_program: bool = False
    # Whether it is no program, but starts one, whose files its outputs depend on.
    starts_program: bool = False
    # If not, its input is neither decoded nor changed, and it applies `Clip.change` itself.
    takes_audio: bool = True
    # Saved results were made elsewhere, so they are neither timed nor cached.
    is_saved: bool = False
    # False for results that are read when the suite loads, where reuse would save nothing.
    is_reusable: bool = True
    # Whether its code comes from an installed package, whose files its outputs then depend on.
    is_plugin: bool = False
    # Whether it sees a recording's path, and not only its samples.
    sees_path: bool = True
    # Whether it is given hard links to recordings, which change their time stamps.
    links_recordings: bool = False
    # Whether it gets the run's own seed, one that is derived for each case, or none.
    seed_scope: Literal["run", "case"] | None = None
    # The folder that its process starts in, which every machine that runs it must have.
    working_folder: Path | None = None
    # What it writes under EARBENCH_HOME, as a message names it. A cluster must share that folder.
    kept_in_home: str | None = None


class Resident(Protocol):
    """Something that a tool keeps alive between its clips."""

    def close(self) -> None:
        """Let it go."""
        ...


@dataclass
class Workspace:
    """What one worker lends to the tools that it runs, one at a time."""

    host: LocalTarget
    # Whether to measure peak memory, which costs a program about a millisecond.
    measure_memory: bool = False
    # Whether to trace the tool for leaks, which makes its timings worthless.
    leaks: bool = False
    # The folder for results that are files, such as audio. Whoever sets it also removes it.
    result_folder: str | None = None
    residents: dict[str, Resident] = field(default_factory=dict)
    # By snapshot and resident, how much of what the resident has used was reported.
    reported: dict[tuple[str, str], int] = field(default_factory=dict)
    # By program and target, what its batches have shown.
    histories: "dict[str, History]" = field(default_factory=dict)
    # Where programs run, if not on the host.
    device: "Device | None" = None

    @property
    def target(self) -> Target:
        """Where programs run."""
        return self.device.target if self.device else self.host

    def new_result_file(self, suffix: str) -> Path:
        """Return an unused path in `result_folder`."""
        assert self.result_folder
        return Path(self.result_folder, os.urandom(8).hex() + suffix)

    def close(self) -> None:
        """End what the tools kept alive."""
        self.reported.clear()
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

    @property
    def traits(self) -> Traits:
        """How it may be run."""
        ...

    def definition(self) -> dict[str, Any]:
        """Return, as JSON data, all else that its outputs depend on."""
        ...

    def set_up(self, workspace: Workspace) -> Self:
        """Do what is needed once before any clip, and return the tool as it then is."""
        ...

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Return an output for each clip. A failure is an output with an `error`."""
        ...

    def tear_down(self, workspace: Workspace) -> None:
        """Undo what `set_up` did, after the last clip."""
        ...


class Identifier(Tool, Protocol):
    """A tool that stores references. `run` queries them, and `set_up` stores them all."""

    @property
    def references(self) -> References:
        """All that it may be asked to store."""
        ...

    @property
    def index(self) -> Path | None:
        """Its private folder, once it has one."""
        ...

    @property
    def can_delete(self) -> bool:
        """Whether `delete` may be called."""
        ...

    def with_references(self, references: References) -> Self:
        """Return the tool for other references."""
        ...

    def with_empty_index(self, workspace: Workspace) -> Self:
        """Return the tool with a private index that holds nothing."""
        ...

    def store(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Add references to the index, and return an output without a result for each."""
        ...

    def delete(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Take references out of the index, and return an output without a result for each."""
        ...

    def index_bytes(self, workspace: Workspace) -> int:
        """Return the size of the index."""
        ...


def share_output(start: Output, clips: Sequence[Clip]) -> list[Output]:
    """Give each clip of one start a share of its time, by their lengths."""
    if len(clips) == 1 or not (timing := start.timing):
        return [start] * len(clips)
    total = sum(clip.duration for clip in clips)
    shares = [clip.duration / total if total else 1 / len(clips) for clip in clips]
    wall_s, cpu_s = timing.wall_s, timing.cpu_s
    timings = [replace(timing, wall_s=wall_s * x, cpu_s=cpu_s and cpu_s * x) for x in shares]
    return [replace(start, timing=share) for share in timings]
