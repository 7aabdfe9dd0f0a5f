"""The queue of events that may still become part of a match.

A `Search` gives a verdict on the oldest press: a match starts there, or none does. The buffer then
gives the events to the match, or passes the press through, and asks again. Events come as symbols
(see `rules`): `symbol >> 1` is the input, and `symbol & 1` is set for a release.
"""

from collections import deque

from earbench.patterns.held_inputs import HeldInputs, HeldToken
from earbench.patterns.outputs import Edge, InputEvent, Match, Output, Signal
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.search.rules import DONE, Entry
from earbench.patterns.search.tree import FAILED, UNDECIDED, Ending
from earbench.patterns.tokens import Kind

# Looked up once, since reading a member of an enum is slow.
_FAILED_THEN_FLUSH = (Signal.MATCH_FAILED, Signal.FLUSH)
_BEFORE_ACTION, _REINITIALISED = Signal.BEFORE_ACTION, Signal.REINITIALISED
_PRESS, _RELEASE, _NOTE = Kind.PRESS, Kind.RELEASE, Kind.NOTE


class Buffer:
    """Gives each event to a match, or passes it through, exactly once."""

    def __init__(self, patterns: PatternSet, layer: int, capacity: int, *, releases: bool) -> None:
        self.search = patterns.search(layer)
        self.held = HeldInputs()
        self.waiting: deque[Entry] = deque()
        """The first is always a press."""
        self._rules = patterns.rules
        self._max_pending = capacity
        self._releases = releases
        self._serial = 0
        # The outputs of events swallowed from within the buffer, by serial number, latest first.
        # They are held back within one call, to keep everything in the order of the events.
        self._deferred: list[tuple[int, list[Output]]] = []

    def add(self, event: InputEvent, symbol: int, outputs: list[Output]) -> None:
        """Take the next event."""
        if self.held.owners and (owner := self.held.owner_of(symbol)):
            self.held.swallow(owner, event, symbol, outputs)
            return
        if symbol & 1 and not self.waiting:
            outputs.append(event)
            return
        self._serial += 1
        self.waiting.append((event, symbol, self._serial))
        self.search.step(symbol, self._serial)
        self.apply_verdicts(outputs)

    def apply_verdicts(self, outputs: list[Output], expired: bool = False) -> None:
        """Act on every verdict that is known. If time has `expired`, all attempts are decided."""
        search, waiting = self.search, self.waiting
        while waiting:
            verdict = search.verdict()
            if verdict == UNDECIDED:
                if expired:
                    search.expire()
                elif len(waiting) > self._max_pending:
                    outputs.append(Signal.OVERFLOW)
                    search.give_up()
                else:
                    break
                continue
            if self._deferred:
                self._emit_deferred(waiting[0][2], outputs)
            if verdict == FAILED:
                outputs += _FAILED_THEN_FLUSH
                outputs.append(waiting.popleft()[0])
                self._pass_releases(outputs)
            else:
                self._consume(search.tree.endings[verdict], outputs)
        if self._deferred:
            self._emit_deferred(self._serial + 1, outputs)
        if not waiting:
            search.restart()
            outputs.append(_REINITIALISED)

    def flush(self, outputs: list[Output]) -> None:
        """Pass everything through."""
        outputs += [Signal.FLUSH, *(event for event, _, _ in self.waiting), _REINITIALISED]
        self.waiting.clear()
        self.search.restart()

    def _pass_releases(self, outputs: list[Output]) -> None:
        waiting = self.waiting
        while waiting and waiting[0][1] & 1:
            if self._deferred:
                self._emit_deferred(waiting[0][2], outputs)
            outputs.append(waiting.popleft()[0])

    def _consume(self, ending: Ending, outputs: list[Output]) -> None:
        """Take a match's events out of the buffer, token by token, and fire its actions."""
        pattern, length = ending
        fired = pattern.fired(length)
        match = Match(pattern, tuple(fired.values()), [])
        outputs.append(match)
        held, take = self.held, self.waiting.popleft
        presses = 0
        for position, token in enumerate(pattern.tokens[:length], 1):
            rule = self._rules[token]
            kind = rule.kind
            owner = HeldToken(rule, match)
            progress = 0
            while progress != DONE:
                event, symbol, serial = take()
                if self._deferred:
                    self._emit_deferred(serial, outputs)
                progress = rule.advance(progress, symbol)
                if not symbol & 1:
                    presses += 1
                    if kind is not _PRESS and self._releases:
                        held.press(symbol >> 1, owner)
                elif (presser := held.owners.get(symbol >> 1)) and presser.match is match:
                    held.release(symbol >> 1, event, outputs)
                elif kind is not _RELEASE:
                    outputs += Signal.FLUSH, event
                    continue
                match.events.append(event)
            if owner.down and kind is not _NOTE:
                held.groups.append(owner)
            if position in fired:
                owner.action = fired[position]
                outputs += _BEFORE_ACTION, Edge(owner.action, True, event)
                if not owner.down and kind is not _PRESS and self._releases:
                    outputs.append(Edge(owner.action, False, event))
        self.search.skip(presses - 1)
        if self.waiting:
            self._swallow_later_events(match, outputs)

    def _swallow_later_events(self, match: Match, outputs: list[Output]) -> None:
        """Make the buffer what it would be, had the match been decided at its last event."""
        waiting, held = self.waiting, self.held
        front: list[Entry] = []
        removed = set()
        while waiting and any(owner.match is match for owner in held.owners.values()):
            front.append(waiting.popleft())
            event, symbol, serial = front[-1]
            if (owner := held.owner_of(symbol)) and owner.match is match:
                removed.add(serial)
                self._deferred.append((serial, []))
                held.swallow(owner, event, symbol, self._deferred[-1][1])
        if removed:
            self._deferred.sort(key=lambda entry: -entry[0])
            self.search.remove(front, removed, waiting)
        waiting.extendleft(entry for entry in reversed(front) if entry[2] not in removed)
        if waiting and waiting[0][1] & 1:
            outputs.append(Signal.FLUSH)
            self._pass_releases(outputs)

    def _emit_deferred(self, serial: int, outputs: list[Output]) -> None:
        while self._deferred and self._deferred[-1][0] < serial:
            outputs += self._deferred.pop()[1]
