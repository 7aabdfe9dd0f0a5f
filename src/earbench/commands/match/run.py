"""`earbench match`: patterns found in annotations, MIDI files and streams of events."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

from earbench.commands.match.midi import read_midi, standard_name
from earbench.commands.match.stream import LineStream, first_record, is_instruction, read_head
from earbench.core.events import Events, fold, label_lists
from earbench.errors import EarbenchError, suggest
from earbench.formats import parse_annotations, read_annotations
from earbench.formats.corpus.joining import events_of_recording
from earbench.formats.music import midi
from earbench.formats.reading import read_whole
from earbench.patterns.detections.matching import Warn, match_events
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.scoring.matching.event_verdicts import with_frames_joined

_MOST_NAMES_WARNED_OF = 5


def match_file(
    patterns: PatternFile,
    path: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    recording: str | None = None,
    warn: Warn = lambda _: None,
) -> Iterator[Events]:
    """Match an annotation file, a MIDI file or JSON Lines; `-` is standard input.

    A file's matches come as one batch. JSON Lines from a pipe are matched as they arrive.

    >>> [found.label.tolist() for found in match_file(read_patterns("duet.yml"), "truth.txt")]
    [['duet']]
    """
    is_stdin = os.fspath(path) == "-"
    name = "standard input" if is_stdin else os.fspath(path)
    is_file = not is_stdin and Path(path).is_file()
    with nullcontext(sys.stdin.buffer) if is_stdin else Path(path).open("rb") as source:
        head = read_head(source.fileno())
        if (record := first_record(head)) is not None and (not is_file or is_instruction(record)):
            stream = LineStream(name, patterns, columns=columns, recording=recording, warn=warn)
            yield from stream.matches(source.fileno(), head)
            _warn_of_absent_names(patterns, stream.labels, warn)
            return
        is_midi = midi.is_midi(head)
        content = None if is_file and not is_midi else read_whole(source, name, head)
    if content is not None and is_midi:
        patterns = patterns.renamed(standard_name)
        events = read_midi(content, name, patterns.names())
    else:
        read = (
            read_annotations(name, columns=columns)
            if content is None
            else parse_annotations(content, name=name, columns=columns)
        )
        for note in read.notes:
            warn(note)
        events = read.events if recording is None else events_of_recording(read, name, recording)
    labels = {label for own in label_lists(events) for label in own or [""]}
    _warn_of_absent_names(patterns, labels, warn)
    try:
        yield match_events(patterns, with_frames_joined(events), warn=warn)
    except EarbenchError as error:
        raise EarbenchError(f"{name}: {error}") from None


def _warn_of_absent_names(patterns: PatternFile, labels: Collection[str], warn: Warn) -> None:
    present = set(map(fold, labels))
    absent = [name for name in patterns.names() if present and fold(name) not in present]
    for name in absent[:_MOST_NAMES_WARNED_OF]:
        warn(f"no event is labelled {name!r}. {suggest(name, filter(None, labels))}")
    if len(absent) > _MOST_NAMES_WARNED_OF:
        warn(f"{len(absent) - _MOST_NAMES_WARNED_OF:,} more of the patterns' names never occur.")
