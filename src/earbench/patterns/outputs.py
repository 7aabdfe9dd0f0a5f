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
    """A change in the matcher's own state.

    `ABORT` and `TIMEOUT` say that the waiting events were aborted or timed out, and `OVERFLOW` that
    there were too many. `MATCH_FAILED` says that no pattern starts at the oldest waiting press.
    `FLUSH` comes before events that are passed through, and `BEFORE_ACTION` before an action turns
    on. `REINITIALISED` says that no events are waiting any more.
    """

    ABORT = "abort"
    TIMEOUT = "timeout"
    OVERFLOW = "overflow"
    MATCH_FAILED = "match failed"
    FLUSH = "flush"
    BEFORE_ACTION = "before action"
    REINITIALISED = "reinitialised"


Output = InputEvent | Match | Swallowed | Edge | Signal


@dataclass(frozen=True, eq=False)
class Batch:
    """A matcher's outputs as columns. Events are numbered from the start of the stream.

    `passed` has the events that were passed through. `match_firsts` and `match_lasts` have the
    first event of each match, and the one that completed it. The last three have each edge's
    action, whether it turns on, and the event that caused it.
    """

    passed: Indices
    match_firsts: Indices
    match_lasts: Indices
    edge_actions: Objects
    edge_on: Mask
    edge_events: Indices

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join batches, of which there is at least one, end to end."""
        columns = ([getattr(part, column.name) for part in parts] for column in fields(cls))
        return cls(*map(np.concatenate, columns))
