"""Any mix of tokens, searched by an automaton that is built as events need it.

Every buffered press starts an attempt, and all attempts advance together, so a failure needs no
second look at the buffer. Attempts that reach the same place are joined. A state lists the
distinct attempts, and its moves are cached.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from earbench.patterns.rules import BROKEN, DONE
from earbench.patterns.tree import FAILED, ROOT, UNDECIDED, Tree

# The cache is emptied when its states and moves have more parts than this: some tens of megabytes.
_MOST_CACHED = 200_000

# As a node's progress: it is complete, and none of its children has begun.
_BETWEEN = -3

# The undecided branches of one attempt, as (node, progress), highest rank first.
_Branches = tuple[tuple[int, int], ...]
_FRESH: _Branches = ((ROOT, _BETWEEN),)


@dataclass(slots=True, eq=False)
class _State:
    attempts: tuple[_Branches, ...]
    moves: dict[int, "_Move"] = field(default_factory=dict)


class _Move(NamedTuple):
    state: _State
    reached: tuple[tuple[int, int], ...]
    """The attempts that reach an ending, and the ending."""
    closed: tuple[tuple[int, int | None], ...]
    """The attempts that leave the list, last first, and the earlier one that each joins, if any."""


class Automaton:
    """The states and moves of one tree, which any number of streams share."""

    def __init__(self, tree: Tree, most_cached: int = _MOST_CACHED) -> None:
        self.tree = tree
        self.idle = _State(())
        self.cached = 0
        self.checks = 0
        self._most_cached = most_cached
        self._states = {self.idle.attempts: self.idle}
        self._children: dict[int, list[int]] = {}
        self._children_by_input: dict[tuple[int, int], list[int]] = {}
        self._heeding_strays = set()
        for node, rule in sorted(tree.rule.items(), key=lambda item: item[1].rank):
            parent = tree.parent[node]
            self._children.setdefault(parent, []).append(node)
            for number in rule.bits:
                self._children_by_input.setdefault((parent, number), []).append(node)
            if rule.heeds_strays:
                self._heeding_strays.add(parent)
        self.heeds_strays = bool(self._heeding_strays)

    def add_move(self, state: _State, symbol: int) -> _Move:
        """Work out a move, and cache it."""
        attempts = state.attempts if symbol & 1 else (*state.attempts, _FRESH)
        kept: dict[_Branches, int] = {}
        reached = []
        closed: list[tuple[int, int | None]] = []
        for index, before in enumerate(attempts):
            after, ending = self._advance(before, symbol)
            if ending is not None:
                reached.append((index, ending))
            if not after or after in kept:
                closed.append((index, kept.get(after)))
            else:
                kept[after] = index
        if self.cached > self._most_cached:
            self._empty_cache()
        if (following := self._states.get(key := tuple(kept))) is None:
            following = self._states[key] = _State(key)
            self.cached += 2 + len(key) + sum(map(len, key))
        self.cached += 2 + len(reached) + len(closed)
        state.moves[symbol] = _Move(following, tuple(reached), tuple(reversed(closed)))
        return state.moves[symbol]

    def ending_on_timeout(self, branches: _Branches) -> int | None:
        """Return what the best undecided branch with an action has reached."""
        for node, progress in branches:
            completed = node if progress == _BETWEEN else self.tree.parent[node]
            if completed in self.tree.on_timeout:
                return self.tree.on_timeout[completed]
        return None

    def _advance(self, branches: _Branches, symbol: int) -> tuple[_Branches, int | None]:
        """Return the branches still undecided, and the ending that shadows all the others."""
        tree = self.tree
        kept = []
        for place, progress in branches:
            if progress != _BETWEEN:
                nodes = [place]
            elif not symbol & 1:
                nodes, progress = self._children_by_input.get((place, symbol >> 1), []), 0
            elif place in self._heeding_strays:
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


class _Attempt:
    """What has become of the search from one press. Times are counts of events."""

    __slots__ = ("ending", "is_open", "joined", "joined_at", "reached_at")

    def __init__(self) -> None:
        self.is_open = True
        self.ending, self.reached_at = FAILED, 0
        self.joined: _Attempt | None = None
        self.joined_at = 0

    def outcome(self) -> tuple[int, bool]:
        """Return the best ending so far, and whether a better one may still come."""
        attempt, ending = self, self.ending
        while (earlier := attempt.joined) is not None:
            if earlier.reached_at > attempt.joined_at:
                ending = earlier.ending
            attempt = earlier
        return ending, attempt.is_open


class AutomatonSearch:
    """One stream's place in an `Automaton`."""

    def __init__(self, automaton: Automaton) -> None:
        self.tree = automaton.tree
        self.heeds_strays = automaton.heeds_strays
        self.checks = 0
        self._automaton = automaton
        self._state = automaton.idle
        self._events = 0
        self._distinct: list[_Attempt] = []
        self._by_press: deque[_Attempt] = deque()

    def step(self, symbol: int) -> None:
        self.checks += 1
        if (move := self._state.moves.get(symbol)) is None:
            self.checks -= self._automaton.checks
            move = self._automaton.add_move(self._state, symbol)
            self.checks += self._automaton.checks
        self._state, reached, closed = move
        self._events += 1
        distinct = self._distinct
        if not symbol & 1:
            distinct.append(_Attempt())
            self._by_press.append(distinct[-1])
        for index, ending in reached:
            distinct[index].ending, distinct[index].reached_at = ending, self._events
        for index, earlier in closed:
            attempt = distinct.pop(index)
            attempt.is_open = False
            if earlier is not None:
                attempt.joined, attempt.joined_at = distinct[earlier], self._events

    def verdict(self) -> int:
        ending, is_open = self._by_press[0].outcome()
        if is_open:
            return UNDECIDED
        self._by_press.popleft()
        return ending

    def skip(self, presses: int) -> None:
        for _ in range(presses):
            self._by_press.popleft()

    def expire(self) -> None:
        self._events += 1
        for attempt, branches in zip(self._distinct, self._state.attempts, strict=True):
            attempt.is_open = False
            if (ending := self._automaton.ending_on_timeout(branches)) is not None:
                attempt.ending, attempt.reached_at = ending, self._events
        self._state, self._distinct = self._automaton.idle, []

    def give_up(self) -> None:
        # Later attempts may have joined this one, so it goes on, and a closed one takes its place.
        closed = _Attempt()
        closed.ending, closed.is_open = self._by_press[0].outcome()[0], False
        self._by_press[0] = closed

    def restart(self) -> None:
        self._state = self._automaton.idle
        self._distinct.clear()
        self._by_press.clear()
