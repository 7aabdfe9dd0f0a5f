"""Compiling patterns, and the interface of the two searches that `buffer` drives."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from typing import Protocol

from earbench.core.events import fold
from earbench.patterns.definitions import Pattern
from earbench.patterns.search.automaton import Automaton
from earbench.patterns.search.automaton_search import AutomatonSearch
from earbench.patterns.search.note_lines import Lines, LineSearch, is_made_of_lines
from earbench.patterns.search.rules import Entry, Rule
from earbench.patterns.search.tree import Tree
from earbench.patterns.tokens import Token

_MOST_LAYERS_KEPT = 32


class Search(Protocol):
    """Decides, for each buffered press in turn, whether a match starts there."""

    tree: Tree
    checks: int

    def step(self, symbol: int, serial: int) -> None:
        """See one more event. Serial numbers rise."""

    def remove(self, front: list[Entry], removed: set[int], rest: deque[Entry]) -> None:
        """Forget some events, by serial number, from the front part of the buffer."""

    def verdict(self) -> int:
        """Return the oldest press's ending or `FAILED`, and move on; or else `UNDECIDED`."""

    def skip(self, presses: int) -> None:
        """Move past the other presses of a match."""

    def expire(self) -> None:
        """Decide at least the oldest attempt, as time has run out."""

    def give_up(self) -> None:
        """Decide the oldest attempt as though all its undecided branches had failed."""

    def restart(self) -> None:
        """Forget every event."""


class PatternSet:
    """Patterns in order of definition, compiled once for any number of matchers."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self.patterns = tuple(patterns)
        self.inputs: dict[str, int] = {}
        """The number of each folded name, from 1."""
        self.rules: dict[Token, Rule] = {}
        equal: dict[object, Rule] = {}
        for token in dict.fromkeys(token for each in self.patterns for token in each.tokens):
            numbers = [
                self.inputs.setdefault(fold(name), len(self.inputs) + 1) for name in token.inputs
            ]
            key = token.kind, frozenset(numbers), token.pedantic, token.no_release
            self.rules[token] = equal.setdefault(key, Rule(token, numbers))
        # The layers at which some pattern begins or ceases to apply.
        self._boundaries = sorted({abs(each.layer) for each in self.patterns})
        self._compiled: dict[int, Lines | Automaton] = {}

    def compiled(self, layer: int) -> Lines | Automaton:
        """Return the searchable form of the patterns that apply on a layer."""
        key = bisect_right(self._boundaries, layer)
        if key not in self._compiled:
            if len(self._compiled) == _MOST_LAYERS_KEPT:
                del self._compiled[next(iter(self._compiled))]
            tree = Tree((each for each in self.patterns if each.applies_on(layer)), self.rules)
            symbols = 2 * (len(self.inputs) + 1)
            self._compiled[key] = (
                Lines(tree, symbols) if is_made_of_lines(tree) else Automaton(tree)
            )
        return self._compiled[key]

    def search(self, layer: int) -> Search:
        """Begin a search on a layer."""
        compiled = self.compiled(layer)
        return LineSearch(compiled) if isinstance(compiled, Lines) else AutomatonSearch(compiled)

    def count_nodes(self, layer: int = 0) -> int:
        """Count the tokens in a layer's tree."""
        return len(self.compiled(layer).tree.rule)
