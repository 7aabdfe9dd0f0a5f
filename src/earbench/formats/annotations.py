"""What reading a file gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from earbench.errors import EarbenchError
from earbench.events import Events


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


class UnknownFormatError(EarbenchError):
    """The content is in no known format, as opposed to a known one with a bad row."""
