"""Matching a stream that comes as NumPy arrays."""

import math
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from earbench.core.events import Floats, Indices, Mask, fold
from earbench.patterns.definitions import Pattern
from earbench.patterns.matcher import (
    MAX_PENDING,
    Matcher,
    StreamError,
    alternation_problem,
    silence_limit,
)
from earbench.patterns.outputs import Batch, Edge, InputEvent, Match, Output
from earbench.patterns.pattern_set import PatternSet
from earbench.patterns.search.columnar import ColumnarSearch, previous_of_same
from earbench.patterns.search.note_lines import Lines
from earbench.patterns.search.rules import OTHER
from earbench.patterns.search.table import MOST_CELLS, Table, width_of

# Small enough for a block's arrays to stay in the processor's cache.
_BLOCK = 1 << 14


class BulkMatcher:
    """Matches one stream that comes as arrays, with the same results as `Matcher`.

    An event's input is a position in `names`. Patterns made only of plain notes, or only of
    presses and releases, are matched with array operations. Others go one event at a time.

    >>> matcher = BulkMatcher([pattern("(A) -> (B)", "duet")], ["A", "B"], releases=False)
    >>> batch = matcher.feed(np.array([0, 1, 1, 0]))
    >>> batch.edge_actions.tolist(), batch.passed.tolist()
    (['duet'], [2])
    >>> matcher.finish().passed.tolist()
    [3]
    """

    def __init__(
        self,
        patterns: PatternSet | Iterable[Pattern],
        names: Sequence[str],
        *,
        timeout: float | None = None,
        layer: int = 0,
        abort_input: str | None = None,
        releases: bool = True,
    ) -> None:
        patterns = patterns if isinstance(patterns, PatternSet) else PatternSet(patterns)
        self._names = list(names)
        firsts: dict[str, int] = {}
        # Names that differ only in spelling are one input, numbered as the first of them.
        self._input = np.array([firsts.setdefault(fold(n), at) for at, n in enumerate(names)], int)
        self._limit = silence_limit(timeout)
        self._releases = releases
        self._down = np.zeros(len(names), bool)
        self._count = 0
        self._last_time = -math.inf
        self._search: ColumnarSearch | Matcher
        if table := _transition_table(patterns, layer, len(names)):
            numbers = np.array([patterns.inputs.get(fold(name), OTHER) for name in names], int)
            abort = None if abort_input is None else firsts.get(fold(abort_input))
            self._search = ColumnarSearch(table, numbers, abort, releases)
        else:
            self._search = Matcher(
                patterns, timeout=timeout, layer=layer, abort_input=abort_input, releases=releases
            )

    def feed(
        self, inputs: ArrayLike, pressed: ArrayLike = True, times: ArrayLike | None = None
    ) -> Batch:
        """Take the next events. Without `times`, no time passes.

        An illegal event raises `StreamError`, and then none of the events is taken.
        """
        codes = np.asarray(inputs)
        if codes.ndim != 1 or (len(codes) and not self._are_inputs(codes)):
            raise StreamError(f"inputs must be a row of integers from 0 to {len(self._names) - 1}.")
        codes = codes.astype(np.intp, copy=False)
        downs = np.broadcast_to(np.asarray(pressed, bool), codes.shape)
        now = self._last_time if self._count else 0.0
        seconds = np.broadcast_to(np.asarray(now if times is None else times, float), codes.shape)
        blocks = [slice(at, at + _BLOCK) for at in range(0, len(codes) or 1, _BLOCK)]
        gaps = np.zeros(0) if times is None else self._gaps(seconds)
        down = self._down.copy()
        for block in blocks:
            self._check_alternation(self._input[codes[block]], downs[block], down, block.start)
        self._down = down
        batches = []
        for block in blocks:
            if isinstance(self._search, Matcher):
                events = self._events(codes[block], downs[block], seconds[block], block.start)
                batches.append(_to_batch(o for event in events for o in self._search.feed(event)))
            else:
                timeouts = np.flatnonzero(gaps[block] > self._limit)
                batches.append(self._search.feed(self._input[codes[block]], downs[block], timeouts))
        if len(codes):
            self._count, self._last_time = self._count + len(codes), float(seconds[-1])
        return Batch.concatenate(batches)

    def finish(self) -> Batch:
        """Time out now, as at the end of a recording."""
        if isinstance(self._search, Matcher):
            return _to_batch(self._search.finish())
        return self._search.feed(np.empty(0, np.intp), np.empty(0, bool), np.zeros(1, np.intp))

    def _are_inputs(self, codes: Indices) -> bool:
        return codes.dtype.kind in "iu" and 0 <= codes.min() <= codes.max() < len(self._names)

    def _gaps(self, seconds: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            gaps = np.diff(seconds, prepend=self._last_time)
        if (wrong := (gaps < 0) | ~np.isfinite(seconds)).any():
            at = int(wrong.argmax())
            problem = f"event {self._count + at} is at {seconds[at]:.10g} s"
            raise StreamError(f"{problem}. Give events in order of time.")
        return gaps

    def _check_alternation(self, inputs: Indices, pressed: Mask, down: Mask, first: int) -> None:
        """Check that presses and releases alternate, and bring `down` up to date."""
        if self._releases:
            previous, lasts = previous_of_same(inputs, len(down))
            wrong = pressed == np.where(previous < 0, down[inputs], pressed[previous])
            down[inputs[lasts]] = pressed[lasts]
        else:
            wrong = ~pressed
        if wrong.any():
            at = int(wrong.argmax())
            problem = alternation_problem(self._names[inputs[at]], bool(pressed[at]))
            raise StreamError(f"event {self._count + first + at}: {problem}")

    def _events(
        self, inputs: Indices, pressed: Mask, seconds: Floats, first: int
    ) -> Iterable[InputEvent]:
        names = map(self._names.__getitem__, inputs.tolist())
        numbers = count(self._count + first)
        return map(InputEvent, names, pressed.tolist(), seconds.tolist(), numbers)


def _transition_table(patterns: PatternSet, layer: int, inputs: int) -> Table | None:
    lines = patterns.compiled(layer)
    if not isinstance(lines, Lines) or len(lines.link) * width_of(lines) > MOST_CELLS:
        return None
    # A table cannot signal an overflow, so it is used only where none is possible.
    return Table(lines) if 2 * max(lines.tree.depth) + inputs <= MAX_PENDING else None


def _to_batch(outputs: Iterable[Output]) -> Batch:
    passed, matches, edges = [], [], []
    for output in outputs:
        if type(output) is InputEvent:
            passed.append(output.data)
        elif type(output) is Edge:
            edges.append(output)
        elif type(output) is Match:
            matches.append(output.events)
    return Batch(
        passed=np.array(passed, np.intp),
        match_firsts=np.array([events[0].data for events in matches], np.intp),
        match_lasts=np.array([events[-1].data for events in matches], np.intp),
        edge_actions=np.array([edge.action for edge in edges], object),
        edge_on=np.array([edge.on for edge in edges], bool),
        edge_events=np.array([edge.event.data for edge in edges], np.intp),
    )
