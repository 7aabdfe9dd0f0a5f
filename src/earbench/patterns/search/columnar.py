"""Matching note lines in blocks: one walk through a `Table`, then array operations on its cells."""

from typing import NamedTuple

import numpy as np

from earbench.core.events import Indices, Mask
from earbench.core.pairing import expand_ranges
from earbench.patterns.outputs import Batch
from earbench.patterns.search.table import Table

_NONE = -1


class _Block(NamedTuple):
    """The events that were waiting, and then the new ones."""

    inputs: Indices
    pressed: Mask
    serials: Indices


class _Matches(NamedTuple):
    firsts: Indices
    """Each match's first symbol, counted among those that the table sees."""
    endings: Indices
    moments: Indices
    """When each was decided: 2i + 1 at the block's event i, and 2i at a time-out before it."""


class ColumnarSearch:
    """The state of one stream in a `Table`. It agrees with `Matcher`, but does not check events."""

    def __init__(self, table: Table, numbers: Indices, abort: int | None, releases: bool) -> None:
        """`numbers` has the patterns' number for each of the stream's inputs."""
        self._table = table
        self._columns = (2 * numbers) >> table.shift
        self._abort = abort
        # Explicit tokens consume only what they name; notes take their releases too.
        self._owns_releases = releases and bool(table.shift)
        self._row = 0
        self._count = 0
        self._waiting = _Block(np.empty(0, np.intp), np.empty(0, bool), np.empty(0, np.intp))
        self._held = np.zeros(len(numbers), bool)
        self._held_action = np.full(len(numbers), _NONE)

    def feed(self, inputs: Indices, pressed: Mask, timeouts: Indices) -> Batch:
        """Take events, with a time-out before each of those at `timeouts`, or after the last."""
        table = self._table
        serials = np.arange(self._count, self._count + len(inputs))
        self._count += len(inputs)
        columns = zip(self._waiting, (inputs, pressed, serials), strict=True)
        block = _Block._make(map(np.concatenate, columns))
        seen = np.flatnonzero(block.pressed) if table.shift else np.arange(len(block.inputs))
        matches = self._find(block, seen, timeouts + len(self._waiting.inputs))
        lengths = table.lengths[matches.endings]

        cover = np.zeros(len(seen) + 1, np.int8)
        cover[matches.firsts] = 1
        cover[matches.firsts + lengths] -= 1
        consumed = np.zeros(len(block.inputs), bool)
        consumed[seen] = cover[:-1].cumsum(dtype=np.int8).view(bool)

        endings = matches.endings
        match, action = expand_ranges(table.action_firsts[endings], table.action_counts[endings])
        on = seen[matches.firsts[match] + table.action_offsets[action]]
        edges = np.stack([matches.moments[match], on, action])
        if self._owns_releases:
            offs = self._swallow_releases(block, consumed, edges)
        else:
            offs = edges[:, table.action_on_release[action]]
        edges = np.concatenate([edges, offs], axis=1)
        order = np.argsort(edges[0] * len(consumed) + edges[1], kind="stable")

        if self._abort is not None:
            consumed |= block.pressed & (block.inputs == self._abort)
        depth = table.depth[self._row // table.width]
        undecided = seen[-depth] if depth else len(consumed)
        waiting = undecided + np.flatnonzero(~consumed[undecided:])
        self._waiting = _Block._make(column[waiting] for column in block)
        return Batch(
            passed=block.serials[:undecided][~consumed[:undecided]],
            match_firsts=block.serials[seen[matches.firsts]],
            match_lasts=block.serials[seen[matches.firsts + lengths - 1]],
            edge_actions=table.actions[edges[2, order]],
            edge_on=order < len(on),
            edge_events=block.serials[edges[1, order]],
        )

    def _find(self, block: _Block, seen: Indices, timeouts: Indices) -> _Matches:
        table = self._table
        walked = int(table.depth[self._row // table.width])
        new = seen[walked:]
        inputs = block.inputs[new]
        columns = self._columns[inputs]
        if not table.shift:
            columns += ~block.pressed[new]
        if self._abort is not None:
            columns[(inputs == self._abort) & block.pressed[new]] = table.abort
        moments, before = 2 * new + 1, np.arange(walked, len(seen))
        if len(timeouts):
            places = np.searchsorted(new, timeouts)
            columns = np.insert(columns, places, table.timeout)
            moments = np.insert(moments, places, 2 * timeouts)
            before = np.insert(before, places, walked + places)
        cells, self._row = table.walk(self._row, columns)

        endings = table.ending[cells]
        steps = np.flatnonzero(endings >= 0)
        endings = endings[steps].astype(np.intp)
        found = _Matches(before[steps] + 1 - table.lengths[endings], endings, moments[steps])
        if not len(steps := np.flatnonzero(table.late[cells])):
            return found
        distinct, which = np.unique(cells[steps], return_inverse=True)
        listed = [table.matches_in(cell) for cell in distinct.tolist()]
        counts = np.array(list(map(len, listed)))
        which, rows = expand_ranges((np.cumsum(counts) - counts)[which], counts[which])
        offsets, endings = np.array([pair for each in listed for pair in each])[rows].T
        steps = steps[which]
        oldest = before[steps] - table.depth[cells[steps] // table.width]
        both = np.concatenate([found, (oldest + offsets, endings, moments[steps])], axis=1)
        return _Matches(*both[:, np.argsort(both[0])])

    def _swallow_releases(self, block: _Block, consumed: Mask, ons: Indices) -> Indices:
        """Mark the releases of consumed presses, and return the off edges, laid out like `ons`."""
        moment, action = np.zeros(len(consumed), np.intp), np.full(len(consumed), _NONE)
        moment[ons[1]], action[ons[1]] = ons[0], ons[2]
        previous, lasts = previous_of_same(block.inputs, len(self._held))
        releases = np.flatnonzero(~block.pressed)
        presses, inputs = previous[releases], block.inputs[releases]
        earlier = presses == _NONE
        consumed[releases] = np.where(earlier, self._held[inputs], consumed[presses])
        actions = np.where(earlier, self._held_action[inputs], action[presses])
        moments = np.maximum(np.where(earlier, 0, moment[presses]), 2 * releases + 1)
        self._held[block.inputs[lasts]] = consumed[lasts] & block.pressed[lasts]
        self._held_action[block.inputs[lasts]] = action[lasts]
        return np.stack([moments, releases, actions])[:, actions != _NONE]


def previous_of_same(inputs: Indices, count: int) -> tuple[Indices, Indices]:
    """Return where each event's input had its previous event, or -1, and each input's last."""
    # NumPy sorts the narrowest integers in linear time.
    narrow = inputs.astype(np.min_scalar_type(count))
    order = np.argsort(narrow, kind="stable")
    ends = np.flatnonzero(np.diff(narrow[order], append=narrow.dtype.type(count)))
    previous = np.empty_like(order)
    previous[order[1:]] = order[:-1]
    previous[order[(ends + 1) % max(len(order), 1)]] = _NONE
    return previous, order[ends]
