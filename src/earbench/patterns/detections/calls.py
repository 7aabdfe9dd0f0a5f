"""Turning detected events into calls. Overlapping events of one label make one call."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from earbench.core.events import Events

_Input = TypeVar("_Input", bound=Hashable)

# Times are compared to the nanosecond, so that 0.1 + 0.2 ends where 0.3 starts.
DECIMALS = 9


@dataclass(slots=True, eq=False)
class Call(Generic[_Input]):
    """One stretch of time for which an input is on, and the positions of its events."""

    input: _Input
    start: float
    end: float
    members: list[int]

    def overlaps(self, start: float) -> bool:
        """Whether an event that starts no earlier is part of this call. One that abuts is not."""
        return start < self.end or start == self.start


def merge_calls(events: Events, inputs: Iterable[tuple[int, _Input]]) -> list[Call[_Input]]:
    """Join the overlapping events of each input, given as (position, input), in order of start.

    Calls that start together are ordered by end and then by input, never by row.
    """
    starts = events.start.round(DECIMALS).tolist()
    ends = np.fmax(events.start, events.end).round(DECIMALS).tolist()
    calls: list[Call[_Input]] = []
    latest: dict[_Input, Call[_Input]] = {}
    for at, name in sorted(inputs, key=lambda pair: (starts[pair[0]], ends[pair[0]])):
        if (call := latest.get(name)) and call.overlaps(starts[at]):
            call.end = max(call.end, ends[at])
            call.members.append(at)
        else:
            latest[name] = Call(name, starts[at], ends[at], [at])
            calls.append(latest[name])
    calls.sort(key=lambda call: (call.start, call.end, call.input))
    return calls


def edges_of(calls: Sequence[Call[_Input]]) -> list[tuple[Call[_Input], bool]]:
    """Return each call's press (True) and release, in order of time.

    At one instant, what had lasted ends; then everything starts; then points end. So calls that
    abut are never on together, and points at the same time are.
    """
    start = np.array([call.start for call in calls])
    end = np.array([call.end for call in calls])
    order_at_instant = np.concatenate([np.ones(len(calls)), np.where(end > start, 0, 2)])
    order = np.lexsort((order_at_instant, np.concatenate([start, end])))
    return [(calls[at % len(calls)], at < len(calls)) for at in order.tolist()]


def timed_rows_by_file(events: Events) -> dict[str | None, list[int]]:
    """Return the positions of each recording's events, without labels of whole clips."""
    rows: dict[str | None, list[int]] = {}
    timed = np.flatnonzero(~np.isnan(events.start))
    for at, file in zip(timed.tolist(), events.file[timed].tolist(), strict=True):
        rows.setdefault(file, []).append(at)
    return dict(sorted(rows.items(), key=lambda item: item[0] or ""))


def bounding_events(events: Events, groups: Sequence[Sequence[int]]) -> Events:
    """Make an event of each group of positions: the box around them, with their mean score."""
    if not groups:
        return Events.from_columns()
    members = np.array([at for group in groups for at in group])
    firsts = np.cumsum([0, *map(len, groups[:-1])])
    score = events.score[members]
    scored = np.add.reduceat(~np.isnan(score), firsts, dtype=float)
    return Events.from_columns(
        file=events.file[members[firsts]],
        start=np.fmin.reduceat(events.start[members], firsts),
        end=np.fmax.reduceat(np.fmax(events.start[members], events.end[members]), firsts),
        low=np.fmin.reduceat(events.low[members], firsts),
        high=np.fmax.reduceat(events.high[members], firsts),
        score=np.add.reduceat(np.nan_to_num(score), firsts) / np.where(scored, scored, np.nan),
    )
