"""Problems that earbench explains to its user, and the exit codes that they earn."""

from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    """Why a command ended. When several apply, the highest wins."""

    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    BROKEN = 3
    INTERRUPTED = 130


class EarbenchError(Exception):
    """A problem the user can fix. The message says where, what, and what to try."""

    exit_code = ExitCode.BAD_INPUT


class AudioError(EarbenchError):
    """A recording is missing, empty or cannot be decoded."""


class ToolError(EarbenchError):
    """A tool under test, or the target that it runs on, broke."""

    exit_code = ExitCode.BROKEN


class WorkerLostError(ToolError):
    """One piece of work killed a cluster's workers again and again."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the near spelling of `word`, or else lists the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in known}
    if near := get_close_matches(word[:100].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    choices = sorted(by_folded.values())
    if not choices:
        return "There are none."
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"


def some(names: Iterable[str], most: int = 5) -> str:
    """Quote the first few names, for a message."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(repr(name) for name in listed[:most]) + more


def require_extra(needer: str, extra: str, *modules: str) -> None:
    """Refuse, with the command that installs an extra, if one of its modules is missing."""
    from importlib.util import find_spec

    for module in modules:
        if not find_spec(module):
            raise EarbenchError(
                f"{needer} needs {module}, which is not installed. "
                f'In the earbench checkout, run: pip install ".[{extra}]"'
            )
