"""A file's patterns found in events."""

from collections.abc import Callable

import numpy as np

from earbench.core.events import Event, Events, fold
from earbench.errors import EarbenchError
from earbench.patterns.detections.calls import timed_rows_by_file
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.patterns.detections.recording import Recording


def match_events(
    patterns: PatternFile,
    events: Events,
    *,
    warn: Callable[[str], None] = lambda _: None,
) -> Events:
    """Return an event per action fired: the box around its match, with the mean score.

    A label is an input, on while any of its events lasts. Each recording is matched by itself,
    and its end is a time-out. The order of the rows does not matter.
    """
    if untimed := int(np.isnan(events.start).sum()):
        if untimed == len(events):
            raise EarbenchError("patterns need times, and these events label whole recordings.")
        warn(f"{untimed:,} events label a whole recording, and are left out.")
    labels = [fold(label or "") for label in events.label.tolist()]
    starts, ends = events.start.tolist(), np.fmax(events.start, events.end).tolist()
    found: list[Event] = []
    for file, rows in timed_rows_by_file(events).items():
        rows.sort(key=lambda at: (starts[at], ends[at], labels[at]))
        matches: list[Event] = []
        recording = Recording(patterns, file, matches, warn)
        for event in events.select(np.array(rows)):
            recording.hear(event)
        recording.finish()
        found += sorted(matches, key=lambda event: event.start or 0)
    return Events.of(found)
