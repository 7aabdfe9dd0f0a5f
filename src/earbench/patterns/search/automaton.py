"""Any mix of tokens, searched by an automaton that is built as events need it.

Every buffered press starts an attempt, and all attempts advance together, so a failure needs no
second look at the buffer. Attempts that reach the same place are joined. A state lists the
distinct attempts, and its moves are cached.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from earbench.patterns.search.rules import BROKEN, DONE
from earbench.patterns.search.tree import ROOT, Tree

# The cache is emptied when its states and moves have more parts than this: some tens of megabytes.
_MOST_CACHED = 200_000

# As a node's progress: it is complete, and none of its children has begun.
_BETWEEN = -3

# The undecided branches of one attempt, as (node, progress), highest rank first.
Branches = tuple[tuple[int, int], ...]
FRESH: Branches = ((ROOT, _BETWEEN),)


@dataclass(slots=True, eq=False)
class State:
    """The distinct attempts under way, oldest first."""

    attempts: tuple[Branches, ...]
    moves: dict[int, "Move"] = field(default_factory=dict)


class Move(NamedTuple):
    """What one symbol does to a state's attempts. A press adds one at the end."""

    state: State
    reached: tuple[tuple[int, int], ...]
    """The attempts that reach an ending, and the ending."""
    closed: tuple[tuple[int, int | None], ...]
    """The attempts that leave the list, last first, and the earlier one that each joins, if any."""


class Automaton:
    """The states and moves of one tree, which any number of streams share."""

    def __init__(self, tree: Tree, most_cached: int = _MOST_CACHED) -> None:
        self.tree = tree
        self.idle = State(())
        self.cached = 0
        self.checks = 0
        self._most_cached = most_cached
        self._states = {self.idle.attempts: self.idle}
        self._children: dict[int, list[int]] = {}
        self._children_by_input: dict[tuple[int, int], list[int]] = {}
        self._seeing_stray_releases = set()
        for node, rule in sorted(tree.rule.items(), key=lambda item: item[1].rank):
            parent = tree.parent[node]
            self._children.setdefault(parent, []).append(node)
            for number in rule.bits:
                self._children_by_input.setdefault((parent, number), []).append(node)
            if rule.sees_stray_releases:
                self._seeing_stray_releases.add(parent)
        self.sees_stray_releases = bool(self._seeing_stray_releases)
        """Whether taking a release out of the buffer can change a verdict."""

    def add_move(self, state: State, symbol: int) -> Move:
        """Work out a move, and cache it."""
        attempts = state.attempts if symbol & 1 else (*state.attempts, FRESH)
        kept: dict[Branches, int] = {}
        reached = []
        closed: list[tuple[int, int | None]] = []
        for index, before in enumerate(attempts):
            after, ending = self.advance(before, symbol)
            if ending is not None:
                reached.append((index, ending))
            if not after or after in kept:
                closed.append((index, kept.get(after)))
            else:
                kept[after] = index
        if self.cached > self._most_cached:
            self._empty_cache()
        if (following := self._states.get(key := tuple(kept))) is None:
            following = self._states[key] = State(key)
            self.cached += 2 + len(key) + sum(map(len, key))
        self.cached += 2 + len(reached) + len(closed)
        state.moves[symbol] = Move(following, tuple(reached), tuple(reversed(closed)))
        return state.moves[symbol]

    def ending_on_timeout(self, branches: Branches) -> int | None:
        """Return what the best undecided branch with an action has reached."""
        for node, progress in branches:
            completed = node if progress == _BETWEEN else self.tree.parent[node]
            if completed in self.tree.on_timeout:
                return self.tree.on_timeout[completed]
        return None

    def advance(self, branches: Branches, symbol: int) -> tuple[Branches, int | None]:
        """Return the branches still undecided, and any ending that outranks all the others."""
        tree = self.tree
        kept = []
        for place, progress in branches:
            if progress != _BETWEEN:
                nodes = [place]
            elif not symbol & 1:
                nodes, progress = self._children_by_input.get((place, symbol >> 1), []), 0
            elif place in self._seeing_stray_releases:
                nodes, progress = self._children[place], 0
            else:
                kept.append((place, progress))
                continue
            for node in nodes:
                self.checks += 1
                after = tree.rule[node].advance(progress, symbol)
                if after == DONE:
                    if node in tree.leaves:
                        return tuple(kept), tree.leaves[node]
                    kept.append((node, _BETWEEN))
                    if node in tree.on_interruption:
                        return tuple(kept), tree.on_interruption[node]
                elif after != BROKEN:
                    kept.append((node, after))
        return tuple(kept), None

    def _empty_cache(self) -> None:
        for state in self._states.values():
            state.moves.clear()
        self._states = {self.idle.attempts: self.idle}
        self.cached = 0
