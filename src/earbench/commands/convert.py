"""`earbench convert` and `munging`: how a file of annotations is understood."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from earbench.core.events import ALL_LABELS, Events
from earbench.errors import EarbenchError, some
from earbench.formats import Annotations, parse_annotations, read_annotations
from earbench.formats.corpus.joining import events_of_recording
from earbench.formats.reading import read_whole
from earbench.scoring.labels import label_key
from earbench.tasks.detection.scoring_files import read_threshold


def read_file(file: Path, columns: Mapping[str, str], warn: Callable[[str], None]) -> Annotations:
    """Read a file or a folder of annotations, or standard input if its name is `-`."""
    if str(file) == "-":
        content = read_whole(sys.stdin.buffer, "standard input")
        read = parse_annotations(content, name="standard input", columns=columns)
    elif file.is_dir():
        from earbench.commands.score.inputs import read_as_one_table

        read = read_as_one_table(file, columns, is_truth=True)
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


def above_threshold(
    events: Events, threshold: float | Mapping[str, float] | None, *, others: float = -math.inf
) -> Events:
    """Keep the events that reach their label's threshold, or `others` if it has none."""
    if threshold is None:
        return events
    if not isinstance(threshold, Mapping):
        return events.select(~(events.score < threshold))
    known = {label_key(label): value for label, value in threshold.items()}
    of_label = {x: known.get(label_key(x), others) for x in set(events.label.tolist())}
    least = np.fromiter(map(of_label.get, events.label.tolist()), float, len(events))
    return events.select(~(events.score < least))


def apply_thresholds(events: Events, text: str, warn: Callable[[str], None]) -> Events:
    """Apply a number, or a file with a threshold for each label. Other labels keep nothing."""
    threshold = read_threshold(text)
    if np.isnan(events.score).any():
        raise EarbenchError("--threshold: some events have no score. Name it: --column score=NAME.")
    if isinstance(threshold, Mapping):
        known = set(map(label_key, threshold))
        if others := sorted(
            str(x) for x in set(events.label.tolist()) if label_key(x) not in known
        ):
            warn(f"{text} has no threshold for {some(others)}, so those are left out.")
    return above_threshold(events, threshold, others=math.inf)
