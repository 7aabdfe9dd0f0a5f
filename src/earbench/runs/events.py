"""A run's detections, or its mistakes, as one table of events."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from earbench.core.events import Events, constant, is_frame
from earbench.errors import EarbenchError
from earbench.runs.cases import Cases
from earbench.runs.record import CaseRecord

MISSED, FALSE_ALARM = "missed", "false alarm"
_PLACE = ("suite", "tool", "condition", "target")


def detections_of(cases: Cases) -> Events:
    """Return all that the tools found. A column says where, if the cases differ in that."""
    # Frame scores are kept beside the events that were made of them.
    return _table(cases, ((case, case.found.select(~is_frame(case.found))) for case in cases))


def mistakes_of(cases: Cases) -> Events:
    """Return each missed call and each false alarm, with its kind in the column `mistake`."""
    if cases and all(marks is None for (marks,) in cases.values("marks.hit")):
        raise EarbenchError("This run has no label tables, so it has no mistakes to list.")
    return _table(cases, ((case, events) for case in cases for events in mistakes_in(case)))


def mistakes_in(case: CaseRecord) -> Iterator[Events]:
    """Yield a case's missed calls, and then its false alarms, as they were judged."""
    for side, is_right, kind in (("truth", "hit", MISSED), ("found", "right", FALSE_ALARM)):
        if case.marks:
            wrong = Events.from_json(case.marks[side]).select(~np.array(case.marks[is_right], bool))
            yield replace(wrong, extra={"mistake": constant(kind, len(wrong))})


def _table(cases: Cases, parts: Iterable[tuple[CaseRecord, Events]]) -> Events:
    if not cases:
        raise EarbenchError("This run keeps no events. `score` does so if it is given --audio.")
    varying = [key for key in _PLACE if len(cases.grouped(key)) > 1]
    tables = []
    for case, events in parts:
        if len(events):
            place = {key: constant(getattr(case, key), len(events)) for key in varying}
            offset = case.excerpt[0] if case.excerpt else 0
            moved = replace(events, start=events.start + offset, end=events.end + offset)
            tables.append(
                replace(moved.with_text("file", case.file), extra={**events.extra, **place})
            )
    return Events.concatenate(tables)
