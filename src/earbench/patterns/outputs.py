"""What a matcher gives back."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from earbench.patterns.definitions import Pattern


class InputEvent(NamedTuple):
    """A press or release. Among the outputs, it is one that is passed through."""

    name: str
    pressed: bool
    time: float
    data: Any = None
    """Whatever the caller attached."""


@dataclass(slots=True, eq=False)
class Match:
    """A decided match, and the events that it consumed. Its edges follow it."""

    pattern: Pattern
    actions: tuple[str, ...]
    events: list[InputEvent]


class Swallowed(NamedTuple):
    """An event consumed after its match was decided. The abort input's press has no match."""

    event: InputEvent
    match: Match | None


class Edge(NamedTuple):
    """An action turning on or off, and the event that it is due to."""

    action: str
    on: bool
    event: InputEvent


class Signal(Enum):
    """News of the matcher's own state."""

    ABORT = "abort"
    TIMEOUT = "timeout"
    OVERFLOW = "overflow"
    """The buffer was full, so its oldest attempt was given up."""
    MATCH_FAILED = "match failed"
    """No pattern starts at the oldest buffered press."""
    FLUSH = "flush"
    """Events passed through from the buffer follow."""
    BEFORE_ACTION = "before action"
    """An on edge follows."""
    REINITIALISED = "reinitialised"
    """The buffer has been emptied."""


Output = InputEvent | Match | Swallowed | Edge | Signal
