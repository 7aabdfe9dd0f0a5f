"""`earbench match`: patterns found in annotations, MIDI files and streams of events."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from earbench.commands.match.midi import have_no_octaves, is_midi, read_midi, standard_name
from earbench.commands.match.steps import Trace, match_steps
from earbench.commands.match.stream import LineStream, first_record, is_instruction, read_head
from earbench.core.events import Event, Events, fold, label_lists
from earbench.entries.pattern_files import read_patterns
from earbench.errors import EarbenchError, suggest
from earbench.formats import RecordingIndex, parse_annotations, read_annotations
from earbench.formats.corpus.joining import events_of_recording
from earbench.formats.reading import read_whole
from earbench.patterns.detections.matching import match_events
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.patterns.detections.recording import Recording
from earbench.scoring.matching.event_verdicts import with_frames_joined

__all__ = ["PatternFile", "Trace", "match_events", "match_file", "match_steps", "read_patterns"]

_MOST_NAMES_WARNED_OF = 5


def match_file(
    patterns: PatternFile,
    path: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    recording: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> Iterator[Events]:
    """Match an annotation file, a MIDI file or JSON Lines; `-` is standard input.

    A file's matches come as one batch. JSON Lines from a pipe are matched as they arrive.
    """
    is_stdin = os.fspath(path) == "-"
    name = "standard input" if is_stdin else os.fspath(path)
    is_file = not is_stdin and Path(path).is_file()
    with nullcontext(sys.stdin.buffer) if is_stdin else Path(path).open("rb") as source:
        head = read_head(source.fileno())
        if (record := first_record(head)) is not None and (not is_file or is_instruction(record)):

            def begin(file: str | None, found: list[Event]) -> Recording:
                return Recording(patterns, file, found, warn)

            @cache
            def wanted(file: str | None) -> bool:
                return recording is None or bool(file and RecordingIndex([file]).find(recording))

            stream = LineStream(name, patterns, begin, columns=columns, wanted=wanted)
            yield from stream.matches(source.fileno(), head)
            _warn_of_absent_names(patterns, stream.labels, warn)
            return
        content = None if is_file and not is_midi(head) else read_whole(source, name, head)
    if content is not None and is_midi(content):
        patterns = patterns.renamed(standard_name)
        events = read_midi(content, name, octaves=not have_no_octaves(patterns.names()))
    else:
        events = _read(name, content, columns, recording, warn)
    heard = {label for labels in label_lists(events) for label in labels or [""]}
    _warn_of_absent_names(patterns, heard, warn)
    try:
        yield match_events(patterns, with_frames_joined(events), warn=warn)
    except EarbenchError as error:
        raise EarbenchError(f"{name}: {error}") from None


def _read(
    name: str,
    content: bytes | None,
    columns: Mapping[str, str] | None,
    recording: str | None,
    warn: Callable[[str], None],
) -> Events:
    if content is None:
        read = read_annotations(name, columns=columns)
    else:
        read = parse_annotations(content, name=name, columns=columns)
    for note in read.notes:
        warn(note)
    if recording is None:
        return read.events
    return events_of_recording(read, name, recording)


def _warn_of_absent_names(
    patterns: PatternFile, labels: Collection[str], warn: Callable[[str], None]
) -> None:
    heard = set(map(fold, labels))
    absent = [name for name in patterns.names() if heard and fold(name) not in heard]
    for name in absent[:_MOST_NAMES_WARNED_OF]:
        warn(f"no event is labelled {name!r}. {suggest(name, filter(None, labels))}")
    if len(absent) > _MOST_NAMES_WARNED_OF:
        warn(f"{len(absent) - _MOST_NAMES_WARNED_OF:,} more of the patterns' names never occur.")
