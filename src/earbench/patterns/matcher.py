"""The streaming matcher, which takes one event at a time and returns what follows from it."""

import math
from collections.abc import Callable, Iterable
from time import monotonic

from earbench.core.events import fold
from earbench.errors import EarbenchError
from earbench.patterns.buffer import Buffer
from earbench.patterns.definitions import Pattern
from earbench.patterns.outputs import InputEvent, Output, Signal, Swallowed
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.search.rules import OTHER

MAX_PENDING = 4096

# A silence exactly as long as the time-out is allowed, even if rounding makes it a little longer.
_ROUNDING_S = 5e-7


class StreamError(EarbenchError):
    """An event that cannot follow those before it. The matcher is as it was before the event."""


def silence_limit(timeout: float | None) -> float:
    """Return the longest silence that is not a time-out."""
    if timeout is not None and not timeout >= 0:
        raise EarbenchError(f"a time-out cannot be {timeout:g} s. Give 0 or more, or none.")
    return math.inf if timeout is None else timeout + _ROUNDING_S


def alternation_problem(name: str, pressed: bool) -> str:
    """Say what is wrong with a press or release that does not alternate."""
    what = "pressed twice without a release" if pressed else "released without a press"
    return f"{name!r} is {what}. An input's presses and releases must alternate."


class Matcher:
    """Matches patterns in one stream of presses and releases.

    Every method that moves the stream on returns what follows from it, in the order of the
    events. Times are seconds; where none is given, `clock` is read.

    With `releases=False` the stream has only presses, and actions never turn off. When more than
    `max_pending` events wait for a verdict, the oldest attempt is given up.

    >>> def fired(outputs):
    ...     return [x.action for x in outputs if isinstance(x, Edge) and x.on]
    >>> matcher = Matcher([tap_dance("(A)", {1: "play", 2: "stop"})], timeout=0.2)
    >>> fired(matcher.press("A", 0.0) + matcher.release("A", 0.1))
    []
    >>> fired(matcher.poll(0.5))  # No second tap has come in time.
    ['play']
    >>> fired(matcher.feed(InputEvent("A", True, 1.0)) + matcher.finish())
    ['play']
    >>> fired(matcher.release("A", 1.1) + matcher.press("A", 2.0) + matcher.abort())
    []
    >>> matcher.set_layer(1), matcher.set_enabled(False)  # No events are waiting.
    ([], [])
    """

    def __init__(
        self,
        patterns: PatternSet | Iterable[Pattern],
        *,
        timeout: float | None = None,
        layer: int = 0,
        abort_input: str | None = None,
        clock: Callable[[], float] = monotonic,
        releases: bool = True,
        max_pending: int = MAX_PENDING,
    ) -> None:
        self._patterns = patterns if isinstance(patterns, PatternSet) else PatternSet(patterns)
        self._inputs = self._patterns.inputs
        self._limit = silence_limit(timeout)
        self._layer = layer
        self._abort_input = None if abort_input is None else fold(abort_input)
        self._clock = clock
        self._releases = releases
        self._buffer = Buffer(self._patterns, layer, max_pending, releases=releases)
        self._down: set[str] = set()
        self._last_time = -math.inf
        self._enabled = True

    @property
    def layer(self) -> int:
        """The current layer."""
        return self._layer

    @property
    def pending(self) -> list[InputEvent]:
        """The events that wait for a verdict."""
        return [event for event, _, _ in self._buffer.waiting]

    @property
    def deadline(self) -> float | None:
        """The time after which `poll` has something to do, if there is one."""
        due = self._last_time + self._limit
        return due if self._buffer.waiting and due < math.inf else None

    @property
    def checks(self) -> int:
        """How often an event has been looked up in a node or checked against a token."""
        return self._buffer.search.checks

    def press(self, name: str, time: float | None = None, data: object = None) -> list[Output]:
        """Turn an input on."""
        return self.feed(InputEvent(name, True, self._clock() if time is None else time, data))

    def release(self, name: str, time: float | None = None, data: object = None) -> list[Output]:
        """Turn an input off."""
        return self.feed(InputEvent(name, False, self._clock() if time is None else time, data))

    def feed(self, event: InputEvent) -> list[Output]:
        """Take the next event, after any time-out before it. Raise `StreamError` if illegal."""
        name, pressed, time, _ = event
        key = fold(name)
        if not self._last_time <= time < math.inf:
            raise StreamError(
                f"{name!r} is at {time:.10g} s, and the event before it at "
                f"{self._last_time:.10g} s. Give events in order of time."
            )
        if pressed == (key in self._down):
            raise StreamError(alternation_problem(name, pressed))
        if not pressed:
            self._down.remove(key)
        elif self._releases:
            self._down.add(key)
        outputs = self.poll(time) if time - self._last_time > self._limit else []
        self._last_time = time
        symbol = 2 * self._inputs.get(key, OTHER) + (not pressed)
        if not self._enabled:
            if not pressed and (owner := self._buffer.held.owner_of(symbol)):
                self._buffer.held.swallow(owner, event, symbol, outputs)
        elif pressed and key == self._abort_input:
            outputs += *self.abort(), Swallowed(event, None)
        else:
            self._buffer.add(event, symbol, outputs)
        return outputs

    def poll(self, time: float | None = None) -> list[Output]:
        """Time out, if events wait and the silence is longer than the limit."""
        now = self._clock() if time is None else time
        return self.finish() if now - self._last_time > self._limit else []

    def finish(self) -> list[Output]:
        """Time out now, as at the end of a recording. The stream may go on afterwards."""
        if not self._buffer.waiting:
            return []
        outputs: list[Output] = [Signal.TIMEOUT]
        self._buffer.apply_verdicts(outputs, expired=True)
        return outputs

    def abort(self) -> list[Output]:
        """Pass the waiting events through, and fire nothing."""
        if not self._buffer.waiting:
            return []
        outputs: list[Output] = [Signal.ABORT]
        self._buffer.flush(outputs)
        return outputs

    def set_layer(self, layer: int) -> list[Output]:
        """Go to a layer. A change aborts."""
        if layer == self._layer:
            return []
        outputs, checks = self.abort(), self.checks
        self._layer = layer
        self._buffer.search = self._patterns.search(layer)
        self._buffer.search.checks = checks
        return outputs

    def set_enabled(self, enabled: bool) -> list[Output]:
        """Disabling aborts. Events are then discarded, except that actions still turn off."""
        self._enabled = enabled
        return [] if enabled else self.abort()
