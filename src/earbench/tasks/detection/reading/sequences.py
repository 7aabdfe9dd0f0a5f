"""Patterns in a suite: a `sequence` that is expected, and a tool's `patterns`."""

from pathlib import Path
from typing import TYPE_CHECKING

from earbench.entries.globs import local_path
from earbench.errors import EarbenchError
from earbench.suite.schema import ExpectationSection, SongSection, ToolSection
from earbench.support.cache import file_digest
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.patterns.detections.sequences import Sequence


def read_sequence(section: ExpectationSection | SongSection, key: str) -> "Sequence":
    """Read the pattern under `key`, with its `max_gap` and `strict`."""
    from earbench.patterns.detections.sequences import Sequence

    with section.place.blaming(key):
        return Sequence.parse(getattr(section, key), max_gap=section.max_gap, strict=section.strict)


def with_songs(
    tool: Tool, section: ToolSection, sources: dict[Path, None], warnings: dict[str, str]
) -> Tool:
    """Give a tool its patterns as a last step, if it has any."""
    if not section.patterns:
        return tool
    if isinstance(section.patterns, str):
        from earbench.entries.pattern_files import read_patterns
        from earbench.tools.pattern_file import PatternMatcher

        with section.place.blaming("patterns"):
            if not (path := local_path(section.patterns, section.place.path.parent)).is_file():
                raise EarbenchError(
                    f"there is no file {path}. Name a file of patterns, or give each pattern a "
                    'label: {duet: "(a) -> (b)"}.'
                )
            patterns = read_patterns(path)
        sources[path] = None
        warnings.update({warning: warning for warning in patterns.warnings})
        return PatternMatcher(tool, patterns, file_digest(path))
    from earbench.tasks.detection.pattern_filters import SongFinder

    return SongFinder(
        tool, tuple((x.action, read_sequence(x, "pattern")) for x in section.patterns)
    )
