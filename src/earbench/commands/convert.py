"""`earbench convert` and `munging`: how a file of annotations is understood."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from earbench.core.events import ALL_LABELS, Events
from earbench.formats import Annotations, parse_annotations, read_annotations
from earbench.formats.corpus.joining import events_of_recording
from earbench.formats.reading import read_whole


def read_file(file: Path, columns: Mapping[str, str], warn: Callable[[str], None]) -> Annotations:
    """Read a file of annotations, or standard input if its name is `-`."""
    if str(file) == "-":
        content = read_whole(sys.stdin.buffer, "standard input")
        read = parse_annotations(content, name="standard input", columns=columns)
    else:
        read = read_annotations(file, columns=columns)
    for note in read.notes:
        warn(note)
    return read


def events_to_convert(
    file: Path,
    file_format: str,
    *,
    columns: Mapping[str, str],
    recording: str | None,
    warn: Callable[[str], None],
) -> Events:
    """Return a file's events, and warn of all that writing them in this format would lose."""
    read = read_file(file, columns, warn)
    if read.format == "uem" and len(read.annotated):
        warn(f"{file}: these are the stretches to score, and no events. Give it to --annotated.")
        read = replace(read, events=read.annotated)
    elif len(read.annotated) or len(read.unjudged):
        warn(
            f"{file}: it also says which stretches are not judged, and that is not written. "
            "Score against the original."
        )
    events = read.events if recording is None else events_of_recording(read, str(file), recording)
    several = sum(map(bool, events.extra.get(ALL_LABELS, ())))
    if several and file_format == "audacity":
        warn(
            f"{file}: {several:,} of its events have several labels, and Audacity holds only the "
            "first. Any other format keeps them all."
        )
    if recording is None and len(read.recordings) > 1 and (silent := count_silent(read)):
        warn(
            f"{file}: {silent:,} of its recordings have no events, and so are not written. "
            "Score against the original, where they count as negatives."
        )
    return events


def count_silent(read: Annotations) -> int:
    """Count the recordings that a file names, but has no events for."""
    return len(set(read.recordings) - set(read.events.file.tolist()))
