"""The files that a tool's outputs depend on."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from earbench.support.dependencies.paths import possible_paths
from earbench.support.folders import walk

_SCRIPT_SUFFIXES = frozenset((".py", ".sh", ".r", ".jl", ".m", ".js", ".jar", ".pl", ".rb"))
# A folder that a command merely names may be a model, or a whole archive of recordings.
_MOST_FILES_OF_A_NAMED_FOLDER = 1000


@dataclass(frozen=True)
class ToolFiles:
    """`inputs` are surely read by the tool. What is only `named` may also be, say, its log."""

    inputs: tuple[Path, ...] = ()
    named: tuple[Path, ...] = ()
    # What they were gathered from, which `dependencies.survey` follows further.
    given: tuple[Path, ...] | None = None
    words: tuple[str, ...] = ()
    folder: Path = Path("/")

    @classmethod
    def gather(cls, inputs: Iterable[Path], words: Iterable[str], folder: Path) -> Self:
        """Add to `inputs` the files that `words` name, taken from `folder` if relative."""
        inputs, words = tuple(inputs), tuple(words)
        paths = [folder / part for word in words for part in possible_paths(word, str(folder))]
        named = dict.fromkeys(file for path in paths for file in _named_files(path, folder))
        scripts = [file for file in named if file.suffix.lower() in _SCRIPT_SUFFIXES]
        sure = dict.fromkeys([*(file for path in inputs for file in _files_in(path)), *scripts])
        others = tuple(file for file in named if file not in sure)
        return cls(tuple(sure), others, inputs, words, folder)

    @classmethod
    def of_all(cls, parts: Sequence[Self], more: Sequence[Path]) -> Self:
        """Join the files of a tool's several commands, and `more` inputs."""
        inputs = dict.fromkeys([*(path for part in parts for path in part.inputs), *more])
        named = dict.fromkeys(path for part in parts for path in part.named)
        given = dict.fromkeys([*(path for part in parts for path in part.given or ()), *more])
        words = tuple(word for part in parts for word in part.words)
        return cls(tuple(inputs), tuple(named), tuple(given), words, parts[0].folder)


def signature(path: Path) -> list[int] | None:
    """Return a file's size and time of change, which tell cheaply that it is as it was."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def bytes_on_disk(folder: Path, but: Sequence[Path] = ()) -> int:
    """Sum the files under a folder, without the holes that databases reserve in theirs."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    states = (path.lstat() for path in paths if path not in but)
    return sum(min(state.st_size, max(state.st_blocks, 8) * 512) for state in states)


def _named_files(path: Path, folder: Path) -> list[Path]:
    if signature(path) is None or folder.resolve().is_relative_to(path.resolve()):
        return []
    files = list(islice(_files_in(path), _MOST_FILES_OF_A_NAMED_FOLDER + 1))
    return files if len(files) <= _MOST_FILES_OF_A_NAMED_FOLDER else []


def _files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, names in walk(
        path,
        lambda error: None,
        skip=lambda folder: folder.name == "__pycache__",
        hidden_files=True,
        follow_links=False,
    ):
        yield from (file for name in names if (file := parent / name).is_file())
