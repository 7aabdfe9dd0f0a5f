"""Finding a pattern file's patterns in detected events.

Each event becomes a press at its start and a release at its end, which a `Matcher` reads. Each
match becomes an event again: the box around its members, labelled with its action.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from earbench.core.events import ALL_LABELS, Event, Events, fold, labels_of
from earbench.errors import EarbenchError
from earbench.patterns.detections.calls import DECIMALS, timed_rows_by_file
from earbench.patterns.detections.pattern_file import PatternFile
from earbench.patterns.matcher import MAX_PENDING, StreamError
from earbench.patterns.outputs import InputEvent, Match, Output, Signal, Swallowed

Warn = Callable[[str], None]


def match_events(patterns: PatternFile, events: Events, *, warn: Warn = lambda _: None) -> Events:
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
        recording = RecordingMatcher(patterns, file, matches, warn)
        for event in events.select(np.array(rows)):
            recording.add_event(event)
        recording.finish()
        found += sorted(matches, key=lambda event: event.start or 0)
    return Events.of(found)


def inputs_of(event: Event) -> list[str]:
    """Return the inputs that an event turns on. Without a label, it turns on a nameless one."""
    return labels_of(event.extra.get(ALL_LABELS), event.label) or [""]


@dataclass(slots=True)
class _Box:
    """The extent and scores of some events."""

    start: float = math.inf
    end: float = -math.inf
    low: float = math.inf
    high: float = -math.inf
    score_sum: float = 0.0
    scores: int = 0

    def add(self, other: "_Box") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.score_sum += other.score_sum
        self.scores += other.scores

    def event(self, label: str, file: str | None) -> Event:
        low, high = (edge if math.isfinite(edge) else None for edge in (self.low, self.high))
        score = self.score_sum / self.scores if self.scores else None
        return Event(self.start, self.end, low, high, label, score, file)


@dataclass(slots=True, eq=False)
class _Call:
    """One stretch for which an input is on."""

    name: str
    box: _Box
    end_is_known: bool
    is_on: bool = True
    match: Match | None = None


@dataclass(slots=True)
class _OpenMatch:
    """A match whose end is not yet certain."""

    box: _Box = field(default_factory=_Box)
    sounding: list[_Call] = field(default_factory=list)


class RecordingMatcher:
    """Takes one recording's events in order of start, and appends its matches to `found`."""

    def __init__(
        self, patterns: PatternFile, file: str | None, found: list[Event], warn: Warn
    ) -> None:
        self.matcher = patterns.matcher()
        self.now = -math.inf
        self._file, self._found, self._warn = file, found, warn
        self._named = patterns.patterns.inputs if patterns.ignore_unnamed else None
        self._abort_input = fold(patterns.abort_input) if patterns.abort_input else None
        self._on: dict[str, _Call] = {}
        # (end, whether it is a point, order of pressing, input). An end may since have grown.
        self._ends: list[tuple[float, bool, int, str]] = []
        self._presses = count()
        self._has_overflowed = False
        self._open: dict[Match, _OpenMatch] = {}

    def add_event(self, event: Event) -> None:
        """Take an event, which turns each of its labels on for as long as it lasts."""
        if event.start is None:
            raise StreamError("this event has no time. Give it a start.")
        end = event.start if event.end is None else event.end
        self.advance(event.start)
        low = math.inf if event.low is None else event.low
        high = -math.inf if event.high is None else event.high
        for name in inputs_of(event):
            box = _Box(event.start, end, low, high, event.score or 0, event.score is not None)
            if self._ignores(key := fold(name)):
                continue
            if key in self._on and self._on[key].end_is_known:
                self._on[key].box.add(box)
            else:
                self._press(key, _Call(name, box, end_is_known=True))
                self._schedule(key, next(self._presses))

    def switch(self, name: str, on: bool, time: float) -> list[Output]:
        """Take a press or a release."""
        outputs = self.advance(time)
        if self._ignores(key := fold(name)):
            return outputs
        if on:
            return outputs + self._press(key, _Call(name, _Box(time, time), end_is_known=False))
        if key in self._on:
            if self._on[key].end_is_known:
                raise StreamError(f"{name!r} is on for an event with its own end.")
            self._on[key].box.end = time
        return outputs + self._release(key, name, self.now)

    def advance(self, time: float) -> list[Output]:
        """Let time pass. A point at that very time stays on, to sound with what starts then."""
        time = round(time, DECIMALS)
        if time < self.now:
            raise StreamError(
                f"this is at {time:.10g} s, and the stream has reached {self.now:.10g} s. Send "
                "events in order of start, or give them as a file, which may be in any order."
            )
        self.now = time
        self._release_until((time, True))
        return self.collect(self.matcher.poll(time))

    def collect(self, outputs: list[Output]) -> list[Output]:
        """Keep what the matcher's outputs say about matches, and return them."""
        decided = []
        for output in outputs:
            if type(output) is Match and output.actions:
                self._open[output] = _OpenMatch()
                decided.append(output)
                for event in output.events:
                    self._join(output, event)
            elif type(output) is Swallowed and output.match in self._open:
                self._join(output.match, output.event)
        if not self._has_overflowed and Signal.OVERFLOW in outputs:
            self._has_overflowed = True
            self._warn(
                f"an attempt was still undecided after {MAX_PENDING:,} presses and releases, so "
                "its oldest events were passed over. Set `timeout_ms` to end attempts sooner."
            )
        for match in decided:
            if not self._open[match].sounding:
                self._report(match)
        return outputs

    def report_known(self) -> None:
        """Report the matches whose events all came with ends, without waiting for those ends."""
        for match, state in list(self._open.items()):
            if all(call.end_is_known for call in state.sounding):
                self._report(match)

    def finish(self, *, time_out: bool = True) -> None:
        """End the recording. What is still on ends now."""
        self._release_until((math.inf, True))
        if time_out:
            self.collect(self.matcher.finish())
        for call in self._on.values():
            call.box.end = self.now
        for match in list(self._open):
            self._report(match)

    def _ignores(self, key: str) -> bool:
        return self._named is not None and key not in self._named and key != self._abort_input

    def _press(self, key: str, call: _Call) -> list[Output]:
        outputs = self.matcher.feed(InputEvent(call.name, True, self.now, call))
        self._on[key] = call
        return self.collect(outputs)

    def _release(self, key: str, name: str, time: float) -> list[Output]:
        outputs = self.collect(self.matcher.feed(InputEvent(name, False, time)))
        call = self._on.pop(key)
        call.is_on = False
        if call.match is not None and (state := self._open.get(call.match)):
            state.sounding.remove(call)
            state.box.add(call.box)
            if not state.sounding:
                self._report(call.match)
        return outputs

    def _schedule(self, key: str, order: int) -> None:
        box = self._on[key].box
        end = round(box.end, DECIMALS)
        heapq.heappush(self._ends, (end, end == round(box.start, DECIMALS), order, key))

    def _release_until(self, moment: tuple[float, bool]) -> None:
        while self._ends and self._ends[0] < moment:
            end, _, order, key = heapq.heappop(self._ends)
            if round(self._on[key].box.end, DECIMALS) > end:
                self._schedule(key, order)
            else:
                self._release(key, self._on[key].name, end)

    def _join(self, match: Match, event: InputEvent) -> None:
        if event.pressed:
            call, state = event.data, self._open[match]
            if call.is_on:
                call.match = match
                state.sounding.append(call)
            else:
                state.box.add(call.box)

    def _report(self, match: Match) -> None:
        state = self._open.pop(match)
        for call in state.sounding:
            state.box.add(call.box)
        self._found += [state.box.event(action, self._file) for action in match.actions]
