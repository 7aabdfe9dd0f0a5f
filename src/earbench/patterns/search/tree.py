"""The patterns of one layer as a prefix tree. Equal tokens share a node, unless they are final."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from earbench.patterns.definitions import Pattern
from earbench.patterns.search.rules import Rule
from earbench.patterns.tokens import Token

ROOT = 0

# A search's verdict on its oldest attempt is the index of an ending, or one of these.
FAILED = -1
UNDECIDED = -2


class Ending(NamedTuple):
    """A way to match: all of a pattern's tokens, or its first few."""

    pattern: Pattern
    length: int


class Tree:
    """Nodes are numbers. Among siblings of one kind, the lower number ranks higher."""

    def __init__(self, patterns: Iterable[Pattern], rules: Mapping[Token, Rule]) -> None:
        self.parent = [ROOT]
        self.depth = [0]
        self.rule: dict[int, Rule] = {}
        self.endings: list[Ending] = []
        self.leaves: dict[int, int] = {}
        """The ending of each final token."""
        self.on_timeout: dict[int, int] = {}
        """The ending that fires when time runs out after this node."""
        self.on_interruption: dict[int, int] = {}
        """The ending that fires when all of this node's branches fail."""
        shared: dict[tuple[int, Rule], int] = {}
        for pattern in sorted(patterns, key=lambda pattern: -pattern.layer):
            node = ROOT
            *inner, last = map(rules.__getitem__, pattern.tokens)
            for rule in inner:
                if (child := shared.get((node, rule))) is None:
                    child = shared[node, rule] = self._add(node, rule)
                node = child
                if pattern.token_actions:
                    self._add_early_ending(node, pattern)
            self.leaves[self._add(node, last)] = len(self.endings)
            self.endings.append(Ending(pattern, len(pattern.tokens)))

    def _add(self, parent: int, rule: Rule) -> int:
        node = len(self.parent)
        self.parent.append(parent)
        self.depth.append(self.depth[parent] + 1)
        self.rule[node] = rule
        return node

    def _add_early_ending(self, node: int, pattern: Pattern) -> None:
        if pattern.fired(self.depth[node]):
            self.on_timeout.setdefault(node, len(self.endings))
            if pattern.interruptible:
                self.on_interruption.setdefault(node, len(self.endings))
            self.endings.append(Ending(pattern, self.depth[node]))
