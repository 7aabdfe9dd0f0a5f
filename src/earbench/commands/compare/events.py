"""The calls that are newly missed or found, and the false alarms that are gained or lost.

A call is known by its place and label. A false alarm counts as the same one in both runs if it has
the same label and overlaps, so that one which only moved a little is not listed.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from earbench.commands.shared.mistakes import Rules, heard_by
from earbench.core.details.comparison import Box, EventChange, EventChangeKind
from earbench.core.events import ALL_LABELS, NO_EVENTS, Events, Indices
from earbench.runs import CaseRecord, Check
from earbench.scoring import EventVerdicts
from earbench.scoring.explanations import Explainer, Explanation
from earbench.scoring.labels import label_key
from earbench.scoring.matching.modes import accepts_any_label

# Explaining a change costs more than finding it, and no view shows more than this many.
_MOST_EXPLAINED = 12_000
# How far apart two false alarms without length may be, and still be the same one.
_SAME_POINT_S = 0.05
_ROUNDING_S = 1e-6

_NAMES = ("suite", "test", "file", "tool", "condition")

_Span = tuple[float, float]


@dataclass(frozen=True)
class _Change:
    change: EventChangeKind
    event: Box
    before: Box | None = None
    after: Box | None = None
    reason: str = ""
    original_label: str | None = None
    count: int = 1


class EventChanges:
    """Gathers the changes of one pair of cases after another."""

    def __init__(self, before: Rules, after: Rules) -> None:
        self.found: list[EventChange] = []
        self._rules = before, after
        self._repeated: set[object] = set()

    def add(self, old: CaseRecord, new: CaseRecord) -> None:
        """List what changed in a case that both runs have."""
        changes = list(_written(old, new))
        if old.marks or new.marks:
            explains = len(self.found) < _MOST_EXPLAINED
            before, after = map(_Judged, (old, new), self._rules, (explains, explains))
            changes += [*_calls(before, after), *_false_alarms(before, after)]
        if not changes:
            return
        heard = heard_by(new if new.audio.digest else old)
        names: dict[str, Any] = {x: sys.intern(getattr(new, x)) for x in _NAMES}
        if new.step:
            # Each round of a benchmark would list the same changes again.
            if (place := (*names.values(), heard.part, new.target)) in self._repeated:
                return
            self._repeated.add(place)
        changes.sort(key=lambda x: x.event.start or 0)
        self.found += [EventChange(**names, heard=heard, **vars(x)) for x in changes]


@dataclass(frozen=True)
class _Judged:
    """One side's verdicts on a recording. A tool that broke has missed everything."""

    case: CaseRecord
    rules: Rules
    explains: bool

    @cached_property
    def marks(self) -> EventVerdicts:
        nothing = np.empty(0, np.intp)
        empty = EventVerdicts(NO_EVENTS, NO_EVENTS, nothing.astype(bool), nothing, nothing, nothing)
        return EventVerdicts.from_json(self.case.marks) if self.case.marks else empty

    @cached_property
    def explainer(self) -> Explainer:
        return self.rules.explainer(self.case, self.marks)

    @cached_property
    def segment_s(self) -> float | None:
        scoring = self.rules.scoring_of(self.case)
        return scoring.option("resolution") if scoring and scoring.mode == "segment" else None

    def key(self, label: str | None) -> str:
        scoring = self.rules.scoring_of(self.case)
        return "" if scoring and scoring.collapse else label_key(label)

    def why_missed(self, at: int | None) -> Explanation:
        if self.case.error:
            return Explanation(f"The tool broke: {self.case.error.message}")
        return self.explainer.miss(at) if self.explains and at is not None else Explanation("")


def _calls(before: _Judged, after: _Judged) -> Iterator[_Change]:
    for finder, misser in ((before, after), (after, before)):
        change: EventChangeKind = "newly missed" if finder is before else "newly found"
        truth = finder.marks.truth
        for hit, missed, span in _found_and_missed(finder, misser):
            reason, near = misser.why_missed(missed)
            found = _box(finder.marks.found, int(finder.marks.partner[hit]))
            nearest = None if near is None else _box(misser.marks.found, near)
            old, new = (found, nearest) if finder is before else (nearest, found)
            event, count = _cut(_box(truth, hit), span, finder, finder.marks.true_count[hit])
            original = finder.explainer.original_label(hit, is_truth=True)
            yield _Change(change, event, old, new, reason, original, count)


def _found_and_missed(
    finder: _Judged, misser: _Judged
) -> Iterator[tuple[int, int | None, _Span | None]]:
    """Yield each call that only one side found: its position on each side, and the part of it."""
    hits, missed = np.flatnonzero(finder.marks.hit), np.flatnonzero(~misser.marks.hit)
    ours, theirs = finder.marks.truth, misser.marks.truth
    if misser.case.error:
        yield from ((at, None, None) for at in hits.tolist())
    elif finder.segment_s and misser.segment_s:
        # Each side cuts a call into stretches where its own verdict changes.
        for at, others in _overlapping(ours, hits, theirs, missed, finder, finder.segment_s):
            own = _span(ours, at, finder.segment_s)
            for other in others:
                span = _span(theirs, other, finder.segment_s)
                yield at, other, (max(own[0], span[0]), min(own[1], span[1]))
    else:
        waiting, matched = defaultdict(list), Counter[object]()
        for at in missed.tolist():
            waiting[_identity(misser, at)].append(at)
        for at in np.flatnonzero(misser.marks.hit).tolist():
            matched[_identity(misser, at)] += 1
        for at in hits.tolist():
            # Of several equal calls, only the number that is found can change.
            matched[identity := _identity(finder, at)] -= 1
            if matched[identity] < 0 and waiting[identity]:
                yield at, waiting[identity].pop(), None


def _identity(side: _Judged, at: int) -> object:
    """Name a call alike in both runs, even if they map its label differently."""
    truth = side.marks.truth
    label = side.explainer.original_label(at, is_truth=True) or truth.label[at]
    scoring = side.rules.scoring_of(side.case)
    # Such a call is listed under whichever of its labels was found.
    if scoring and accepts_any_label(scoring) and ALL_LABELS in truth.extra:
        label = str(truth.extra[ALL_LABELS][at] or label)
    edges = (truth.start[at], truth.end[at], truth.low[at], truth.high[at])
    return label_key(label), *(None if x != x else round(float(x), 6) for x in edges)


def _false_alarms(before: _Judged, after: _Judged) -> Iterator[_Change]:
    size = after.segment_s if before.segment_s else None
    pairs = {} if size else _same_false_alarms(before, after)
    for side, other in ((after, before), (before, after)):
        change: EventChangeKind = "false alarm gained" if side is after else "false alarm lost"
        found, counts = side.marks.found, side.marks.found_count
        false, theirs = np.flatnonzero(~side.marks.right), np.flatnonzero(~other.marks.right)
        parts: list[tuple[int, _Span | None, int]] = []
        if size:
            for at, others in _overlapping(found, false, other.marks.found, theirs, side, size):
                covers = [_span(other.marks.found, x, size) for x in others]
                parts += [(at, x, counts[at]) for x in _without(_span(found, at, size), covers)]
        else:
            partner = pairs if side is before else {new: old for old, new in pairs.items()}
            for at in false.tolist():
                # A long detection counts as several false alarms, and may have grown.
                same = other.marks.found_count[partner[at]] if at in partner else 0
                if counts[at] > same:
                    parts.append((at, None, counts[at] - same))
        for at, span, amount in parts:
            reason = side.explainer.false_alarm(at).reason if side.explains else ""
            event, count = _cut(_box(found, at), span, side, amount)
            original = side.explainer.original_label(at, is_truth=False)
            yield _Change(change, event, None, None, reason, original, count)


def _same_false_alarms(before: _Judged, after: _Judged) -> dict[int, int]:
    """Pair the false alarms of two runs one to one, the most alike first."""
    old, new = before.marks.found, after.marks.found
    false = np.flatnonzero(~before.marks.right), np.flatnonzero(~after.marks.right)
    candidates = []
    for at, others in _overlapping(old, false[0], new, false[1], after, None):
        own = _span(old, at, None)
        for other in others:
            span = _span(new, other, None)
            candidates.append((abs(own[0] - span[0]) + abs(own[1] - span[1]), at, other))
    pairs: dict[int, int] = {}
    taken = set()
    for _, at, other in sorted(candidates):
        if at not in pairs and other not in taken:
            pairs[at] = other
            taken.add(other)
    return pairs


def _overlapping(
    ours: Events, own: Indices, theirs: Events, others: Indices, side: _Judged, size: float | None
) -> Iterator[tuple[int, list[int]]]:
    """Yield each of our events with those of theirs that overlap it and have its label."""
    by_label = defaultdict(list)
    for at in others.tolist():
        by_label[side.key(theirs.label[at])].append((*_span(theirs, at, size), at))
    tables = {}
    for label, rows in by_label.items():
        start, end, position = np.array(sorted(rows)).T
        tables[label] = start, end, np.maximum.accumulate(end), position.astype(np.intp)
    for at in own.tolist():
        if (label := side.key(ours.label[at])) not in tables:
            yield at, []
            continue
        (start, end, latest, position), (first, last) = tables[label], _span(ours, at, size)
        near = slice(latest.searchsorted(first, "right"), start.searchsorted(last))
        yield at, position[near][end[near] > first].tolist()


def _span(events: Events, at: int, segment_s: float | None) -> _Span:
    """Return an event's times, or the numbers of the segments at which it starts and ends."""
    start, end = float(events.start[at]), float(events.end[at])
    if start != start:
        return 0.0, sys.maxsize
    if segment_s:
        return (start + _ROUNDING_S) // segment_s, -((_ROUNDING_S - end) // segment_s)
    return (start, end) if end > start else (start - _SAME_POINT_S / 2, end + _SAME_POINT_S / 2)


def _without(span: _Span, covers: list[_Span]) -> Iterator[_Span]:
    start, end = span
    for first, last in [*sorted(covers), (end, end)]:
        if first > start:
            yield start, min(first, end)
        start = max(start, last)


def _cut(box: Box, segments: _Span | None, side: _Judged, count: int) -> tuple[Box, int]:
    """Return the part of an event that lies in some segments, and what it adds to the counts."""
    if not segments or not side.segment_s or box.start is None or box.end is None:
        return box, int(count)
    start, end = (round(x * side.segment_s, 9) for x in segments)
    part = replace(box, start=max(box.start, start), end=min(box.end, end))
    return part, min(int(count), round(segments[1] - segments[0]))


def _written(old: CaseRecord, new: CaseRecord) -> Iterator[_Change]:
    """Yield the expectations that are about an event, and that one run meets and the other not."""
    for misser, meeter in ((new, old), (old, new)):
        met = defaultdict(list)
        for check in meeter.checks:
            if check.passed:
                met[check.name, str(check.box)].append(check)
        for check in misser.checks:
            if check.passed and (twins := met[check.name, str(check.box)]):
                twins.pop()
        for check in misser.checks:
            if check.fault and (twins := met[check.name, str(check.box)]):
                yield _written_change(check, misser, twins.pop(), meeter, is_new=misser is new)


def _written_change(
    failed: Check, misser: CaseRecord, met: Check, meeter: CaseRecord, *, is_new: bool
) -> _Change:
    reason = f"Expected {failed.name}: {failed.reason}."
    nearest = _box(misser.found, failed.results[0]) if failed.results else None
    aim = Box(failed.label, *(failed.box or ()))
    if failed.fault == "false alarm":
        change: EventChangeKind = "false alarm gained" if is_new else "false alarm lost"
        return _Change(change, nearest or aim, reason=reason)
    found = _box(meeter.found, met.results[0]) if met.results else None
    if is_new:
        return _Change("newly missed", aim, found, nearest, reason)
    return _Change("newly found", aim, nearest, found, reason)


def _box(events: Events, at: int) -> Box:
    numbers = (events.start, events.end, events.low, events.high, events.score)
    values = (float(column[at]) for column in numbers)
    return Box(events.label[at], *(x if np.isfinite(x) else None for x in values))
