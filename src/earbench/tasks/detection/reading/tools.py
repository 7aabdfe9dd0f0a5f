"""From a `tools` entry to a tool that returns events."""

from earbench.entries.loading import Loading
from earbench.entries.tools import (
    ToolEntry,
    build_running_tool,
    existing_paths,
    read_regex,
    require_kind,
)
from earbench.errors import EarbenchError, suggest
from earbench.formats import COLUMN_FIELDS, find_annotation_files
from earbench.formats.corpus.folders import passed_over
from earbench.support.globs import is_glob
from earbench.tasks.detection.reading.keys import DetectorKeys
from earbench.tasks.detection.reading.sequences import with_pattern_filter
from earbench.tasks.detection.results import EventReader
from earbench.tasks.detection.saved import load_saved_events
from earbench.tools.tool import Tool

# The kinds of tool that take each key.
_KINDS = {
    "columns": ("executable", "python", "results", "query"),
    "label": ("executable", "python", "results", "builtin", "query"),
    "result_regex": ("executable", "results", "query"),
}


def build_detector(entry: ToolEntry, loading: Loading) -> Tool:
    """Make a detector of any kind."""
    reader = event_reader(entry.section, entry.kind)
    if entry.kind == "results":
        with entry.section.place.blaming("results"):
            tool: Tool = _saved_results(entry, reader)
    else:
        tool = build_running_tool(entry, reader)
    return with_pattern_filter(tool, entry.section, loading)


def event_reader(section: DetectorKeys, kind: str) -> EventReader:
    """Return the reader that a tool's keys describe."""
    for key in section.given(*_KINDS):
        require_kind(section, key, kind, _KINDS[key])
    for field in section.columns:
        if field.casefold() not in COLUMN_FIELDS:
            message = f"no field is {field!r}. {suggest(field, COLUMN_FIELDS)}"
            raise section.place.error("columns", message)
    regex = read_regex(section, "result_regex")
    if regex and not regex.groupindex:
        message = r"this needs named groups, such as (?P<start>[\d.]+)."
        raise section.place.error("result_regex", message)
    return EventReader(section.columns, regex, section.label)


def _saved_results(entry: ToolEntry, reader: EventReader) -> Tool:
    paths = list(existing_paths([entry.section.results], entry.folder))
    first, is_named = paths[0], not is_glob(entry.section.results, entry.folder)
    if first.is_dir() and not (paths := find_annotation_files(first)):
        raise EarbenchError(f"{first} holds no result files. To read other endings, use a glob.")
    return load_saved_events(
        entry.name,
        paths,
        reader,
        entry.recordings,
        is_one_file=is_named and first.is_file(),
        passed_over=passed_over(first) if is_named and first.is_dir() else None,
    )
