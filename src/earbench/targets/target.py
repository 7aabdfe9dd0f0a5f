"""What every target can do: put, run, get and remove."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, Protocol

from earbench.errors import EarbenchError, ToolError

LOCAL = "local"
Ending = Literal["exited", "timeout", "flood"]


class TargetLostError(ToolError):
    """A program died with the connection to its target or, `for_good`, the target stays away."""

    def __init__(self, message: str, for_good: bool = False) -> None:
        super().__init__(message)
        self.for_good = for_good


@dataclass(frozen=True)
class Limits:
    """When a program is stopped: `stream_bytes` holds for stdout and for stderr."""

    timeout_s: float
    stream_bytes: int
    folder_bytes: int | None = None


@dataclass(frozen=True)
class Outcome:
    """How a program ended. `status` is negative for a signal; what is not measured is None."""

    ending: Ending
    status: int
    stdout: bytes
    stderr: bytes
    wall_s: float | None
    cpu_s: float | None
    peak_rss_mb: float | None
    tree_rss_mb: float | None = None


class Target(Protocol):
    """A machine that runs programs. Paths given as text are the target's own."""

    name: str

    def make_folder(self) -> str:
        """Create an empty folder that is removed, at the latest, when the target closes."""
        ...

    def free_bytes(self) -> int | None:
        """Return the free space where its folders are, if it can tell."""
        ...

    def put(self, files: Mapping[str, Path], folder: str) -> None:
        """Make files of this machine appear in `folder` by these names, to be read only."""
        self.push(files, folder)

    def push(self, files: Mapping[str, Path], folder: str, *, verify: bool = False) -> None:
        """Copy files into `folder` by these relative paths. `verify` compares their digests."""
        ...

    def pull(self, folder: str, names: Sequence[str], into: Path) -> list[str]:
        """Copy files out of `folder`, and return the relative paths of those that were there."""
        ...

    def run(
        self,
        words: Sequence[str],
        folder: str,
        limits: Limits,
        *,
        measure_memory: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Run a program in `folder`, without a shell, and leave none of its processes behind.

        With `measure_memory`, its peak memory is measured too. `environment` holds more variables.
        Raises `ToolError` if it cannot start.
        """
        ...

    def get(
        self, folder: str, wanted: Callable[[str], object], limit_bytes: int
    ) -> Iterator[tuple[str, bytes]]:
        """Yield the relative path and content of each file under `folder` with a wanted name."""
        ...

    def remove(self, folder: str) -> None:
        """Delete a folder that `make_folder` made."""
        ...

    def stop(self) -> None:
        """Make calls that are under way in other threads, and later ones, end at once."""
        ...

    def close(self) -> None:
        """End whatever still runs, and remove all that was made."""
        ...


def require_inside(name: str) -> str:
    """Return a relative path in its plain spelling, or refuse one that leaves its folder."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise EarbenchError(f"{name!r} is not the name of a file inside its folder.")
    return str(path)


def mirrored(path: Path) -> str:
    """Return the path that a file has on a device, below the folder for its kind."""
    return str(path.parent.resolve() / path.name)


def too_many_results(limit_bytes: int) -> ToolError:
    """Return the error for results that exceed their limit."""
    return ToolError(
        f"wrote more than {limit_bytes / 1e6:g} MB of results. "
        "If that is meant, raise the tool's `max_output_mb`."
    )
