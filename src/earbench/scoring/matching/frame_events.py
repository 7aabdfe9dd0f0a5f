"""Every event that some threshold forms from frame scores.

A threshold turns each run of adjacent frames that reach it into one event. As it falls, events grow
and join, so together they form a tree with at most one event for each frame. An event appears when
the threshold reaches its lowest frame, and gives way to its parent when it reaches a neighbour.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.scoring.side import Side
from earbench.scoring.spans import SLACK_S, keys, run_starts

NO_PARENT = -1


@dataclass(frozen=True, eq=False)
class EventTree:
    """An event's score is the threshold at which it appears."""

    events: Side
    parent: Indices

    @classmethod
    def of(cls, frames: Side, timed_groups: Indices | None = None) -> Self | None:
        """Form the events. If frames of one label overlap in part, there is no tree.

        If times matter only in the `timed_groups`, the others get just as many events at each
        threshold as they should, but shorter ones. That spares most of the work.
        """
        frames = _best_at_each_time(frames)
        begins = run_starts(frames.group)
        gap = frames.start - np.roll(frames.end, 1)
        if (gap[~begins] < -SLACK_S).any():
            return None
        begins |= gap > 2 * SLACK_S
        if timed_groups is not None:
            # Only a peak starts an event, and only a trough joins two.
            slope = np.sign(np.diff(frames.score, prepend=0, append=0))
            kept = (slope[:-1] != slope[1:]) | begins | np.roll(begins, -1)
            kept |= np.isin(frames.group, timed_groups)
            frames, begins = frames.select(kept), begins[kept]
        # A score that no threshold reaches stands before and after each run of frames.
        place = np.arange(len(frames)) + begins.cumsum()
        score = np.full(len(frames) + begins.sum() + 1, -np.inf)
        score[place] = frames.score
        frame_at = np.zeros(len(score), dtype=np.intp)
        frame_at[place] = np.arange(len(frames))

        before = _nearest_lower_before(score, or_equal=True)
        after = len(score) - 1 - _nearest_lower_before(score[::-1], or_equal=False)[::-1]
        # Where an event has several lowest frames, the first stands for it.
        lowest = place[score[before[place]] < score[place]]
        event_at = np.full(len(score), NO_PARENT)
        event_at[lowest] = np.arange(len(lowest))

        left, right = before[lowest], after[lowest]
        higher_neighbour = np.where(score[left] >= score[right], left, right)
        events = replace(
            frames.select(frame_at[lowest]),
            start=frames.start[frame_at[left + 1]],
            end=frames.end[frame_at[right - 1]],
        )
        return cls(events, event_at[_first_of_equals(score, before)[higher_neighbour]])

    @cached_property
    def vanishes_at(self) -> Floats:
        """The threshold at which each event gives way to a longer one; -inf if it never does."""
        return np.append(self.events.score, -np.inf)[self.parent]


def _best_at_each_time(frames: Side) -> Side:
    """Sort frames. Labels that were mapped to one have a frame each, of which the best counts."""
    in_order = keys(frames.group, frames.start)
    if (in_order[1:] < in_order[:-1]).any():
        frames = frames.select(in_order.argsort(kind="stable"))
    is_new = run_starts(frames.group) | run_starts(frames.start) | run_starts(frames.end)
    if is_new.all():
        return frames
    best = np.maximum.reduceat(frames.score, np.flatnonzero(is_new))
    return replace(frames.select(is_new), score=best)


def _nearest_lower_before(score: Floats, *, or_equal: bool) -> Indices:
    """Find, for each score above -inf, the nearest earlier one that is lower."""
    nearest = np.arange(-1, len(score) - 1).clip(0)
    searching = np.flatnonzero(score > -np.inf)
    is_too_high = np.greater if or_equal else np.greater_equal
    own, candidate = score[searching], nearest[searching]
    while len(searching):
        unsettled = np.flatnonzero(is_too_high(score[candidate], own))
        searching, own = searching[unsettled], own[unsettled]
        # All that the candidate has already skipped is too high as well.
        candidate = nearest[searching] = nearest[candidate[unsettled]]
    return nearest


def _first_of_equals(score: Floats, before: Indices) -> Indices:
    """Find the first of the equal scores that no lower one separates."""
    is_repeat = (score[before] == score) & (score > -np.inf)
    first = np.where(is_repeat, before, np.arange(len(score)))
    repeats = np.flatnonzero(is_repeat)
    while len(repeats):
        first[repeats] = first[first[repeats]]
        repeats = repeats[is_repeat[first[repeats]]]
    return first
