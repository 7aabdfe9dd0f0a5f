"""What every target can do: put, run, get and remove."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

Ending = Literal["exited", "timeout", "flood"]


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
    wall_s: float
    cpu_s: float | None
    peak_rss_mb: float | None
    tree_rss_mb: float | None = None


class Target(Protocol):
    """A machine that runs programs. Paths given as text are the target's own."""

    name: str

    def make_folder(self) -> str:
        """Create an empty folder that is removed, at the latest, when the target closes."""
        ...

    def reach(self, path: Path) -> str:
        """Return where the target's programs can read a file of this machine."""
        ...

    def put(self, path: Path, folder: str, name: str) -> None:
        """Make a file of this machine appear in `folder` as `name`."""
        ...

    def run(
        self,
        words: Sequence[str],
        folder: str,
        limits: Limits,
        *,
        weigh: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Run a program in `folder`, without a shell, and leave none of its processes behind.

        With `weigh`, its peak memory is measured too. `environment` holds more variables.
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

    def close(self) -> None:
        """End whatever still runs, and remove all that was made."""
        ...
