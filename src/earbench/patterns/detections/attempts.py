"""Trying one pattern from each call of a recording in turn.

A call is a stretch for which a label is on. Failed attempts are yielded too, so that a test can
say how far the pattern got.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from earbench.core.events import fold
from earbench.patterns.detections.calls import DECIMALS, Call, edges_of
from earbench.patterns.tokens import Kind, Token

# The folded labels that a call counts as.
Names = tuple[str, ...]


@dataclass(slots=True)
class Attempt:
    """How far the pattern got from one call, and what stopped it."""

    latest_end: float
    """The latest end of the calls taken. Silence counts from here."""
    calls: list[Call[Names]] = field(default_factory=list)
    completed: int = 0
    partial: set[str] = field(default_factory=set)
    """The members that had occurred of the token that it was in."""
    broken_by: tuple[Call[Names], bool] | None = None
    """The press or release that broke it."""
    silence: float | None = None

    @property
    def progress(self) -> tuple[int, int]:
        """Higher for an attempt that got further."""
        return self.completed, len(self.partial)

    def members(self) -> list[int]:
        """Return the positions of the events taken."""
        return [at for call in self.calls for at in call.members]


class Scan:
    """The attempts of one pattern on the calls of one recording."""

    def __init__(self, tokens: Sequence[Token], calls: Sequence[Call[Names]], max_gap: float):
        self._steps = [(token, frozenset(map(fold, token.inputs))) for token in tokens]
        self._edges = edges_of(calls)
        self._release = {call: at for at, (call, _) in enumerate(self._edges)}
        self._max_gap = max_gap
        # Calls of earlier matches, which later attempts do not see.
        self._swallowed: set[Call[Names]] = set()
        # The states, by edge, in which an attempt has been and then failed. A chord can wait for
        # any number of calls, and these keep each later start from walking them all again.
        self._dead_ends: dict[int, set[Hashable]] = {}

    def attempts(self) -> Iterator[Attempt]:
        """Yield every match, and every failed attempt that took a call and is not a repeat."""
        resume = 0
        for at, (call, pressed) in enumerate(self._edges):
            self._dead_ends.pop(at - 1, None)
            if at < resume or not pressed or call in self._swallowed:
                continue
            if self._steps[0][1].isdisjoint(call.input):
                continue
            attempt = Attempt(call.end)
            if (stop := self._follow(attempt, at)) is not None:
                if attempt.completed == len(self._steps):
                    resume = stop
                yield attempt

    def _follow(self, attempt: Attempt, first: int) -> int | None:
        """Return the edge after the attempt's last, or None if it met an earlier one's path."""
        sounding: set[Call[Names]] = set()
        taken: list[list[Call[Names]]] = [[]]
        visited: list[tuple[int, Hashable]] = []
        stop: int | None = len(self._edges)
        for at in range(first, len(self._edges)):
            call, pressed = self._edges[at]
            if call in self._swallowed:
                continue
            token, inputs = self._steps[attempt.completed]
            gap = call.start - attempt.latest_end
            if pressed and round(gap, DECIMALS) > self._max_gap:
                attempt.silence = round(gap, DECIMALS)
                break
            if not pressed and not token.is_explicit:
                sounding.discard(call)
                continue
            if inputs.isdisjoint(call.input) or pressed == (token.kind is Kind.RELEASE):
                attempt.broken_by = call, pressed
                break
            if pressed:
                attempt.calls.append(call)
                attempt.latest_end = max(attempt.latest_end, call.end)
                taken[-1].append(call)
                sounding.add(call)
            attempt.partial |= inputs.intersection(call.input)
            heard = attempt.partial
            if token.kind is Kind.CHORD:
                heard = {name for each in sounding for name in each.input}
            if inputs <= heard:
                attempt.completed += 1
                attempt.partial, sounding = set(), set()
                if attempt.completed == len(self._steps):
                    self._swallow(attempt, taken, at + 1)
                    return at + 1
                taken.append([])
            else:
                state = attempt.completed, frozenset(heard), frozenset(sounding), attempt.latest_end
                if state in self._dead_ends.get(at, ()):
                    stop = None
                    break
                visited.append((at, state))
        for at, seen in visited:
            self._dead_ends.setdefault(at, set()).add(seen)
        return stop

    def _swallow(self, match: Attempt, taken: list[list[Call[Names]]], first: int) -> None:
        """Hide the match's calls, and give a chord or cluster its members' calls while it lasts."""
        owned: set[Call[Names]] = set()
        held = []
        for (token, inputs), calls in zip(self._steps, taken, strict=True):
            sounding = {call for call in calls if self._release[call] >= first}
            if not token.is_explicit:
                owned |= sounding
            if token.is_group:
                held.append((inputs, sounding))
        self._swallowed |= owned
        at = first
        while owned:
            call, pressed = self._edges[at]
            # What an earlier attempt saw from here on is no longer what a later one sees.
            self._dead_ends.pop(at, None)
            at += 1
            for inputs, sounding in reversed(held):
                if not pressed:
                    sounding.discard(call)
                elif sounding and call not in self._swallowed and inputs.intersection(call.input):
                    match.calls.append(call)
                    for calls_on in (sounding, owned, self._swallowed):
                        calls_on.add(call)
            if not pressed:
                owned.discard(call)
