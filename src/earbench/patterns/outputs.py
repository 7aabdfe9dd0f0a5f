"""What a matcher returns: an object for each output, or from `BulkMatcher` a `Batch`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any, NamedTuple, Self

import numpy as np

from earbench.core.events import Indices, Mask, Objects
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
    """An action turning on or off, and the event that caused it."""

    action: str
    on: bool
    event: InputEvent


class Signal(Enum):
    """A change in the matcher's own state."""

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


@dataclass(frozen=True, eq=False)
class Batch:
    """A matcher's outputs as columns. Events are numbered from the start of the stream."""

    passed: Indices
    """The events passed through."""
    match_firsts: Indices
    match_lasts: Indices
    """The first event of each match, and the one that completed it."""
    edge_actions: Objects
    edge_on: Mask
    edge_events: Indices
    """Each edge's action, whether it turns on, and the event that caused it."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join batches, of which there is at least one, end to end."""
        columns = ([getattr(part, column.name) for part in parts] for column in fields(cls))
        return cls(*map(np.concatenate, columns))
