"""What is true of one recording, for a detector."""

from dataclasses import dataclass
from pathlib import Path

from earbench.core.events import NO_EVENTS, Events
from earbench.tasks.detection.expectations.model import Expectation


@dataclass(frozen=True, eq=False, slots=True)
class Expected:
    """Written expectations, or the events of a label table. With neither, any result will do."""

    expectations: tuple[Expectation, ...] = ()
    events: Events | None = None
    # Whether the table holds every call, so that any other detection is a mistake.
    exhaustive: bool = False
    # The only ranges that were labelled, as starts and ends in turn.
    annotated: tuple[float, ...] | None = None
    # Stretches where the annotators could not tell.
    unjudged: Events = NO_EVENTS
    # The files that `events` were read from, and the format of the first.
    tables: tuple[Path, ...] = ()
    table_format: str = ""
    # Whether it is taken to have no calls because exhaustive labels do not mention it.
    is_unlisted: bool = False
