"""Patterns in a suite: a `sequence` that is expected, and a tool's `patterns`."""

from typing import TYPE_CHECKING

from earbench.suite.schema import ExpectationSection, SongSection, ToolSection
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.patterns.sequences import Sequence


def read_sequence(section: ExpectationSection | SongSection, key: str) -> "Sequence":
    """Read the pattern under `key`, with its `max_gap` and `strict`."""
    from earbench.patterns.sequences import Sequence

    with section.place.blaming(key):
        return Sequence.parse(getattr(section, key), max_gap=section.max_gap, strict=section.strict)


def with_songs(tool: Tool, section: ToolSection) -> Tool:
    """Give a tool its patterns as a last step, if it has any."""
    if not section.patterns:
        return tool
    from earbench.tools.songs import SongFinder

    return SongFinder(
        tool, tuple((x.action, read_sequence(x, "pattern")) for x in section.patterns)
    )
