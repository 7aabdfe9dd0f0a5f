"""Annotation files and detector outputs: reading them, writing them, joining them by recording."""

from earbench.formats.annotations import Annotations
from earbench.formats.corpus.folders import find_annotation_files, is_side_file
from earbench.formats.corpus.joining import RecordingIndex, join_recordings
from earbench.formats.corpus.recordings import recording_name, split_by_recording
from earbench.formats.dialects.wildlife import read_as_estimate
from earbench.formats.fields.columns import COLUMN_FIELDS
from earbench.formats.fields.records import events_from_records
from earbench.formats.reading import parse_annotations, read_annotations, read_rows
from earbench.formats.spreadsheets import spreadsheet_safe
from earbench.formats.tables.numbers import parse_number
from earbench.formats.writing import write_events

__all__ = [
    "COLUMN_FIELDS",
    "Annotations",
    "RecordingIndex",
    "events_from_records",
    "find_annotation_files",
    "is_side_file",
    "join_recordings",
    "parse_annotations",
    "parse_number",
    "read_annotations",
    "read_as_estimate",
    "read_rows",
    "recording_name",
    "split_by_recording",
    "spreadsheet_safe",
    "write_events",
]
