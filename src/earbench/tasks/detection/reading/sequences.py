"""Patterns in a suite: a `sequence` that is expected, and a tool's `patterns`."""

from typing import TYPE_CHECKING

from earbench.entries.loading import Loading
from earbench.errors import EarbenchError
from earbench.support.cache import file_digest
from earbench.tasks.detection.reading.keys import DetectorKeys, ExpectationSection, PatternSection
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.patterns.detections.sequences import Sequence


def read_sequence(section: ExpectationSection | PatternSection, key: str) -> "Sequence":
    """Read the pattern under `key`, with its `max_gap` and `strict`."""
    from earbench.patterns.detections.sequences import Sequence

    with section.place.blaming(key):
        return Sequence.parse(getattr(section, key), max_gap=section.max_gap, strict=section.strict)


def with_pattern_filter(tool: Tool, section: DetectorKeys, loading: Loading) -> Tool:
    """Give a tool its patterns as a last step, if it has any."""
    if not section.patterns:
        return tool
    from earbench.entries.pattern_files import read_patterns
    from earbench.tasks.detection.pattern_filters import FileFilter, SequenceFilter

    if not isinstance(section.patterns, str):
        sequences = tuple((x.action, read_sequence(x, "pattern")) for x in section.patterns)
        return SequenceFilter(tool, sequences)
    with section.place.blaming("patterns"):
        if not (path := loading.source(section.patterns, section)).is_file():
            raise EarbenchError(
                f"there is no file {path}. Name a file of patterns, or give each pattern a "
                'label: {duet: "(a) -> (b)"}.'
            )
        patterns = read_patterns(path)
    for warning in patterns.warnings:
        loading.warn(warning)
    return FileFilter(tool, patterns, file_digest(path))
