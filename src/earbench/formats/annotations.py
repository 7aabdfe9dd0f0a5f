"""`Annotations`, the result of reading a file of labels or detections."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError


@dataclass(frozen=True)
class Annotations:
    """The events of one file, and how the file was understood."""

    events: Events
    format: str
    recordings: tuple[str, ...] = ()
    """Every recording that the file names, as written and in order, even those without events."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The source column of each field."""
    notes: tuple[str, ...] = ()
    """Warnings for the user. Each names the file."""
    unjudged: Events = NO_EVENTS
    """Stretches where nobody could tell, so that a detection there is neither right nor wrong.

    A stretch with a label is about that label alone.
    """
    annotated: Events = NO_EVENTS
    """The only stretches that were annotated, for each recording that has any here."""
    doubtful_texts: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """If the file is not Unicode: the note that says so, and the texts that may be misread."""

    def with_note(self, note: str) -> Self:
        """Return the same annotations with one more warning."""
        return replace(self, notes=(*self.notes, note))


class UnknownFormatError(EarbenchError):
    """The content is in no known format, as opposed to a known one with a bad row."""
