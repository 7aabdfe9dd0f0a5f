"""Telling the files that a program writes, such as its log, from inputs that someone replaces.

Both change while the program runs, and the system does not say who changed them. A file counts as
an output only on evidence: its name, or that every start of the program changes it.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from earbench.support.dependencies import kinds
from earbench.support.dependencies.states import Stamp, size_of

# An input that is changed and changed back is rewritten twice.
_LEAST_REWRITES = 3
_LEAST_APPENDS = 2


class Change(NamedTuple):
    """The stamps of one file before and after one start of a program."""

    name: str
    before: Stamp
    after: Stamp


class OutputFinder:
    """Gathers the evidence of one run. `known` and `rewrites` come from the run before."""

    def __init__(self, known: Iterable[str], rewrites: dict[str, int], stems: Collection[str]):
        self.outputs, self.rewrites = set(known), dict(rewrites)
        self.starts = 0
        self._stems = stems
        self._changes: dict[str, list[Change]] = defaultdict(list)
        self._steady: set[str] = set()
        self._earlier = dict(rewrites)

    def observe(self, changes: Sequence[Change]) -> None:
        """Record how one start changed the files that the command or a script names."""
        self.starts += 1
        for change in changes:
            name = change.name
            if change.before == change.after:
                self._steady.add(name)
                self.rewrites.pop(name, None)
                if name in self.outputs and not kinds.is_named_like_output(os.path.basename(name)):
                    self.outputs.remove(name)
            elif name not in self._steady and name not in self.outputs:
                self._changes[name].append(change)
                self._judge(name, self._changes[name])

    def is_output_by_name(self, path: str) -> bool:
        """Whether a file that has changed is named like a log, or after one of the recordings."""
        if kinds.is_named_like_output(path):
            return True
        name = os.path.basename(path)
        starts = (name[:at] for at, character in enumerate(name) if at and character in "._-")
        return not kinds.is_code(path) and any(start in self._stems for start in starts)

    def _judge(self, name: str, changes: list[Change]) -> None:
        # Starts that run side by side all see one edit, so they count once.
        count = self._earlier.get(name, 0) + len({change.before for change in changes})
        self.rewrites[name] = count
        was_empty = not size_of(changes[0].before)
        has_grown = all(size_of(change.after) > size_of(change.before) for change in changes)
        is_regular = count >= (_LEAST_APPENDS if has_grown else _LEAST_REWRITES)
        if was_empty or is_regular or self.is_output_by_name(name):
            self.outputs.add(name)
