"""The events that wait for a verdict, and what each verdict does to them."""

from collections import deque

from earbench.patterns.held_inputs import Hold, Holds
from earbench.patterns.outputs import Edge, InputEvent, Match, Output, Signal
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.search.rules import DONE, Entry
from earbench.patterns.search.tree import FAILED, UNDECIDED, Ending
from earbench.patterns.tokens import Kind

# Reading a member of an enum is slow.
_FAILED_THEN_FLUSH = (Signal.MATCH_FAILED, Signal.FLUSH)
_BEFORE_ACTION, _REINITIALISED = Signal.BEFORE_ACTION, Signal.REINITIALISED
_PRESS, _RELEASE, _NOTE = Kind.PRESS, Kind.RELEASE, Kind.NOTE


class Buffer:
    """Gives each event to a match, or passes it through, exactly once."""

    def __init__(self, patterns: PatternSet, layer: int, most: int, *, releases: bool) -> None:
        self.search = patterns.search(layer)
        self.holds = Holds()
        self.waiting: deque[Entry] = deque()
        """The first is always a press."""
        self._rules = patterns.rules
        self._most = most
        self._releases = releases
        self._serial = 0
        # The outputs of events swallowed from amid the buffer, latest first, by serial number.
        # They are held back within one call, to keep everything in the order of the events.
        self._early: list[tuple[int, list[Output]]] = []

    def add(self, event: InputEvent, symbol: int, outputs: list[Output]) -> None:
        """Take the next event."""
        if self.holds.owners and (hold := self.holds.claimant(symbol)):
            self.holds.swallow(hold, event, symbol, outputs)
            return
        if symbol & 1 and not self.waiting:
            outputs.append(event)
            return
        self._serial += 1
        self.waiting.append((event, symbol, self._serial))
        self.search.step(symbol, self._serial)
        self.settle(outputs)

    def settle(self, outputs: list[Output], expired: bool = False) -> None:
        """Carry out every verdict that is due; if time has `expired`, all are."""
        search, waiting = self.search, self.waiting
        while waiting:
            verdict = search.verdict()
            if verdict == UNDECIDED:
                if expired:
                    search.expire()
                elif len(waiting) > self._most:
                    outputs.append(Signal.OVERFLOW)
                    search.give_up()
                else:
                    break
                continue
            if self._early:
                self._catch_up(waiting[0][2], outputs)
            if verdict == FAILED:
                outputs += _FAILED_THEN_FLUSH
                outputs.append(waiting.popleft()[0])
                self._pass_releases(outputs)
            else:
                self._consume(search.tree.endings[verdict], outputs)
        if self._early:
            self._catch_up(self._serial + 1, outputs)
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
            if self._early:
                self._catch_up(waiting[0][2], outputs)
            outputs.append(waiting.popleft()[0])

    def _consume(self, ending: Ending, outputs: list[Output]) -> None:
        """Walk the match's tokens over its events, to see which token takes which."""
        pattern, length = ending
        fired = pattern.fired(length)
        match = Match(pattern, tuple(fired.values()), [])
        outputs.append(match)
        holds, take = self.holds, self.waiting.popleft
        presses = 0
        for position, token in enumerate(pattern.tokens[:length], 1):
            rule = self._rules[token]
            kind = rule.kind
            hold = Hold(rule, match)
            progress = 0
            while progress != DONE:
                event, symbol, serial = take()
                if self._early:
                    self._catch_up(serial, outputs)
                progress = rule.advance(progress, symbol)
                if not symbol & 1:
                    presses += 1
                    if kind is not _PRESS and self._releases:
                        holds.press(symbol >> 1, hold)
                elif (owner := holds.owners.get(symbol >> 1)) and owner.match is match:
                    holds.release(symbol >> 1, event, outputs)
                elif kind is not _RELEASE:
                    outputs += Signal.FLUSH, event
                    continue
                match.events.append(event)
            if hold.down and kind is not _NOTE:
                holds.groups.append(hold)
            if position in fired:
                hold.action = fired[position]
                outputs += _BEFORE_ACTION, Edge(hold.action, True, event)
                if not hold.down and kind is not _PRESS and self._releases:
                    outputs.append(Edge(hold.action, False, event))
        self.search.skip(presses - 1)
        if self.waiting:
            self._tidy_rest(match, outputs)

    def _tidy_rest(self, match: Match, outputs: list[Output]) -> None:
        """Make the buffer what it would be, had the match been decided at its last event."""
        waiting, holds = self.waiting, self.holds
        front: list[Entry] = []
        removed = set()
        while waiting and any(hold.match is match for hold in holds.owners.values()):
            front.append(waiting.popleft())
            event, symbol, serial = front[-1]
            if (hold := holds.claimant(symbol)) and hold.match is match:
                removed.add(serial)
                self._early.append((serial, []))
                holds.swallow(hold, event, symbol, self._early[-1][1])
        if removed:
            self._early.sort(key=lambda entry: -entry[0])
            self.search.remove(front, removed, waiting)
        waiting.extendleft(entry for entry in reversed(front) if entry[2] not in removed)
        if waiting and waiting[0][1] & 1:
            outputs.append(Signal.FLUSH)
            self._pass_releases(outputs)

    def _catch_up(self, serial: int, outputs: list[Output]) -> None:
        while self._early and self._early[-1][0] < serial:
            outputs += self._early.pop()[1]
