"""Turning the words of a command or a script into the paths that they may stand for."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product

from earbench.support.dependencies.scripts import Mentions

VIRTUAL = ("/dev/", "/proc/", "/sys/")
_SEPARATORS = re.compile(r"""[\s=:,;<>|&()'"@]+""")


class PathFinder:
    """Lists each folder once, so it serves for one survey only."""

    def __init__(self) -> None:
        self._listings: dict[str, frozenset[str]] = {}

    def existing(self, words: Iterable[str], bases: Sequence[str]) -> list[str]:
        """Return what the words may be: absolute paths, or paths from one of the `bases`."""
        paths = set()
        for word in words:
            relative = word.lstrip("/")
            if not relative or "\0" in word:
                continue
            if word[0] in "/~":
                paths.add(os.path.expanduser(word) if word[0] == "~" else f"/{relative}")
            first = relative.partition("/")[0]
            for base in bases:
                if base != "/" and (first in (".", "..") or first in self.names_in(base)):
                    paths.add(f"{base}/{relative}")
        normal = {os.path.normpath(path) for path in paths if path.startswith("/")}
        return sorted(x for x in normal if os.path.exists(x) and not f"{x}/".startswith(VIRTUAL))

    def computed(self, mentions: Mentions, script: str, bases: Sequence[str]) -> set[str]:
        """Return the files that a script may find by a pattern, or by its own name."""
        stem = os.path.splitext(script)[0]
        paths = {stem + word for word in mentions.words if script and word.startswith(".")}
        for base, pattern in product(bases, mentions.patterns):
            paths.update(f"{base}/{name}" for name in fnmatch.filter(self.names_in(base), pattern))
        return paths

    def names_in(self, folder: str) -> frozenset[str]:
        """Return the names in a folder, or none if it cannot be read."""
        if folder not in self._listings:
            self._listings[folder] = frozenset()
            with suppress(OSError):
                self._listings[folder] = frozenset(os.listdir(folder))
        return self._listings[folder]


def possible_paths(word: str, folder: str) -> list[str]:
    """A word may be a path, an option such as `--model=PATH`, or a shell script with paths."""
    # The suite's own folder may hold any of the separators.
    parts = _SEPARATORS.split(word.replace(f"{folder}/", " "))
    return list(filter(None, [word, word.partition("=")[2], *parts]))
