"""How a tool hands over what it produced, without knowing what that means.

Each task supplies a reader. A program gives it what was printed or written, and a Python tool gives
it the value that was returned.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from earbench.errors import EarbenchError
from earbench.tools.tool import Output, Workspace


@dataclass(frozen=True)
class Written:
    """What one start of a program printed and wrote."""

    # The names under which the program was given its recordings.
    recordings: list[str]
    # Whether it was given a folder, which may happen to hold only one recording.
    per_folder: bool
    # The name and content of the stream that holds results, if one does.
    stream: tuple[str, bytes] | None
    # The tool's `result_pattern`, and whether a file's name fits it.
    pattern: str | None
    is_result: Callable[[str], bool]
    # Yields the path and content of each written file whose name is wanted.
    fetch: Callable[[Callable[[str], bool]], Iterator[tuple[str, bytes]]]


class Reader(Protocol):
    """Turns a tool's raw output into its task's result. It must be picklable."""

    @property
    def conversion(self) -> Callable[[Any], Any]:
        """A function that runs in a Python tool's process, on the value that the tool returned.

        It makes the value fit to be sent back. Its module should import little, since that
        process's memory counts as the tool's.
        """
        ...

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the results, as JSON data."""
        ...

    def read_value(self, value: Any) -> Any:
        """Return the result for what `conversion` gave, or raise `EarbenchError`."""
        ...

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Return an output for each recording, or raise `EarbenchError`."""
        ...


class UnattributedResultsError(EarbenchError):
    """Results do not say which recording they belong to, so a smaller batch would not help."""


def unreadable(error: EarbenchError) -> str:
    """Word the error of a reader as a fault of the tool."""
    return f"the tool's results cannot be read: {error}"
