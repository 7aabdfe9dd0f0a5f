"""`Annotations`, the result of reading a file of labels or detections."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError


@dataclass(frozen=True)
class Annotations:
    """The events of one file, and how the file was understood.

    Attributes:
        events: The labels or detections, in the file's order.
        format: The name of the format that was recognised.
        recordings: Every recording that the file names, as written and in order, even those
            without events.
        columns: The column that each field was read from.
        notes: Warnings for the user. Each names the file.
        unjudged: Stretches where nobody could tell, so that a detection there is neither right
            nor wrong. A stretch with a label is about that label alone.
        annotated: The only stretches that were annotated, for each recording that has any here.
        doubtful_texts: If the file is not Unicode, the note that says so, and the texts that may
            be misread.
    """

    events: Events
    format: str
    recordings: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unjudged: Events = NO_EVENTS
    annotated: Events = NO_EVENTS
    doubtful_texts: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def with_note(self, note: str) -> Self:
        """Return the same annotations with one more warning."""
        return replace(self, notes=(*self.notes, note))


class UnknownFormatError(EarbenchError):
    """The content is in no known format, as opposed to a known one with a bad row."""
