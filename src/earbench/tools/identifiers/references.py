"""The recordings that an identifier may store, and the labels that its answers get."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from earbench.core.events import Events
from earbench.targets.target import mirrored

# A reference's length is not known at set-up, and only decides the time-out.
USUAL_REFERENCE_S = 300
PRIVATE_INDEX = "An identifier's private index"


def as_printed(name: str) -> str:
    """Return a file's name as it reads in a tool's output, which differs if it is not UTF-8."""
    return os.fsencode(name).decode(errors="replace")


@dataclass(frozen=True, eq=False)
class References:
    """A label is a reference's path from `folder`, so that it holds wherever the folder lies."""

    paths: tuple[Path, ...] = ()
    folder: Path = Path("/")
    # Where a tool that cannot read a reference is given a decoded copy of it.
    copies: Path | None = None
    # The folder on a device under which the tool is given them.
    device_folder: str | None = None
    # Whether the tool is given every reference among the copies, with a number for its name.
    are_numbered: bool = False

    def __bool__(self) -> bool:
        return bool(self.paths)

    def label(self, path: Path) -> str:
        """Name a reference."""
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def copy_of(self, path: Path, suffix: str = ".wav") -> Path:
        """Return where the decoded copy of a reference goes, or a link with its own `suffix`."""
        assert self.copies
        number = self._numbers[path]
        if self.are_numbered:
            return self.copies / f"{number + 1}{suffix.lower()}"
        return self.copies / str(number) / f"{path.stem}{suffix}"

    def relabel(self, events: Events) -> Events:
        """Give each answer its reference's label. One that fits none, or several, is kept."""
        known = self._labels
        labels = [known.get(x) or known.get(str(x).rpartition("/")[2], x) for x in events.label]
        return replace(events, label=np.array(labels, dtype=object))

    @cached_property
    def _numbers(self) -> dict[Path, int]:
        return {path: number for number, path in enumerate(self.paths)}

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Tools answer with the path that they were given, the real one, or only the name."""
        meanings: dict[str, set[str]] = defaultdict(set)
        exact = {}
        for path in self.paths:
            label = self.label(path)
            suffixes = {".wav", path.suffix} if self.are_numbered else {".wav"}
            copies = [self.copy_of(path, suffix) for suffix in suffixes] if self.copies else []
            for given in [path, *copies]:
                exact[str(given)] = exact[label] = label
                for spelling in (os.path.realpath(given), given.name, given.stem):
                    meanings[spelling].add(label)
                meanings[as_printed(str(given))].add(label)
                if self.device_folder:
                    meanings[as_printed(self.device_folder + mirrored(given))].add(label)
        return {name: min(labels) for name, labels in meanings.items() if len(labels) == 1} | exact
