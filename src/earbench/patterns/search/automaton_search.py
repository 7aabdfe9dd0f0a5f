"""The state of one stream in an `Automaton`. See `Search` for what the methods do."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import chain

from earbench.patterns.search.automaton import FRESH, Automaton
from earbench.patterns.search.rules import Entry
from earbench.patterns.search.tree import FAILED, UNDECIDED


class _Attempt:
    """What has become of the search from one press. Times are serial numbers of events."""

    __slots__ = ("ending", "is_open", "joined", "joined_at", "reached_at")

    def __init__(self, is_open: bool = True) -> None:
        self.is_open = is_open
        self.ending = FAILED
        self.reached_at: float = 0
        self.joined: _Attempt | None = None
        """The attempt whose outcome it shares from `joined_at` on."""
        self.joined_at = 0

    def outcome(self) -> tuple[int, bool]:
        """Return the best ending so far, and whether a better one may still come."""
        attempt, ending, since = self, self.ending, 0
        while attempt.joined is not None:
            attempt, since = attempt.joined, max(since, attempt.joined_at)
            if attempt.reached_at > since:
                ending = attempt.ending
        return ending, attempt.is_open


class AutomatonSearch:
    """A `Search` over any tokens."""

    def __init__(self, automaton: Automaton) -> None:
        self.tree = automaton.tree
        self.checks = 0
        self._automaton = automaton
        self._state = automaton.idle
        self._distinct: list[_Attempt] = []
        self._by_press: deque[_Attempt] = deque()

    def step(self, symbol: int, serial: int) -> None:
        self.checks += 1
        if (move := self._state.moves.get(symbol)) is None:
            self.checks -= self._automaton.checks
            move = self._automaton.add_move(self._state, symbol)
            self.checks += self._automaton.checks
        self._state, reached, closed = move
        distinct = self._distinct
        if not symbol & 1:
            distinct.append(_Attempt())
            self._by_press.append(distinct[-1])
        for index, ending in reached:
            distinct[index].ending, distinct[index].reached_at = ending, serial
        for index, earlier in closed:
            attempt = distinct.pop(index)
            attempt.is_open = False
            if earlier is not None:
                attempt.joined, attempt.joined_at = distinct[earlier], serial

    def remove(self, front: list[Entry], removed: set[int], rest: deque[Entry]) -> None:
        """Only attempts that start in the front saw those events, so only they are made again.

        If that would cost more than a search of the whole buffer, the whole is searched.
        """
        presses = [at for at, (_, symbol, _) in enumerate(front) if not symbol & 1]
        if not self._automaton.sees_stray_releases and all(
            front[at][2] not in removed for at in presses
        ):
            return
        checks_before = self._automaton.checks
        most_checks = checks_before + len(front) + len(rest)
        attempts: list[_Attempt | None] = []
        for at in presses:
            old = self._by_press.popleft()
            if front[at][2] not in removed:
                events = chain(front[at:], rest)
                attempts.append(self._redo(old, events, removed, front[-1][2], most_checks))
                if attempts[-1] is None:
                    break
        self.checks += self._automaton.checks - checks_before
        if None not in attempts:
            self._by_press.extendleft(filter(None, reversed(attempts)))
            return
        self.restart()
        for _, symbol, serial in chain(front, rest):
            if serial not in removed:
                self.step(symbol, serial)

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
        for attempt, branches in zip(self._distinct, self._state.attempts, strict=True):
            attempt.is_open = False
            if (ending := self._automaton.ending_on_timeout(branches)) is not None:
                attempt.ending, attempt.reached_at = ending, math.inf
        self._state, self._distinct = self._automaton.idle, []

    def give_up(self) -> None:
        # Later attempts may have joined this one, so it goes on, and a closed one takes its place.
        closed = _Attempt(is_open=False)
        closed.ending = self._by_press[0].outcome()[0]
        self._by_press[0] = closed

    def restart(self) -> None:
        self._state = self._automaton.idle
        self._distinct.clear()
        self._by_press.clear()

    def _redo(
        self, old: _Attempt, events: Iterable[Entry], removed: set[int], last: int, most_checks: int
    ) -> _Attempt | None:
        """Follow an attempt without the removed events, until it ends or rejoins its old path."""
        automaton, new = self._automaton, _Attempt(is_open=False)
        with_them = without = FRESH
        for _, symbol, serial in events:
            with_them = automaton.advance(with_them, symbol)[0]
            if serial not in removed:
                without, ending = automaton.advance(without, symbol)
                if ending is not None:
                    new.ending, new.reached_at = ending, serial
            if not without:
                return new
            if serial >= last and without == with_them:
                new.joined, new.joined_at = old, serial
                return new
            if automaton.checks > most_checks:
                break
        return None
