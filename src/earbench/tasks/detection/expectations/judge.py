"""Verdicts on one recording's results, and what they add to a suite's counts."""

import gc
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from earbench.core.events import NO_EVENTS, Events, Indices, fold
from earbench.core.pairing import UNPAIRED
from earbench.runs import Check
from earbench.tasks.detection.expectations.candidates import Candidates
from earbench.tasks.detection.expectations.labels import Aliases, first_name
from earbench.tasks.detection.expectations.matching import pair_up
from earbench.tasks.detection.expectations.misses import explain_misses
from earbench.tasks.detection.expectations.model import (
    EventExpectation,
    Expectation,
    SegmentExpectation,
    SequenceExpectation,
)
from earbench.tasks.detection.expectations.results import UNITS, Results
from earbench.tasks.detection.expectations.sequences import judge_sequence
from earbench.tasks.detection.expectations.spelling import misspellings

_NAMED_IN_A_REASON = 3
_KEPT_IN_A_CHECK = 50


@dataclass(frozen=True)
class Judgement:
    """A check per expectation, in their order.

    `counts["events"]` lists [label, true positives, false negatives, false positives];
    `counts["true_negatives"]` counts the forbidden events that stayed away; and
    `counts["segments"]` has `tp`, `fn`, `fp` and `tn` for claims about the whole recording.
    If any results count as neither right nor wrong, `counts["unjudged_labels"]` has their labels.
    """

    checks: list[Check]
    counts: dict[str, Any]
    exhaustive: bool
    warnings: tuple[str, ...] = ()


def judge(expectations: Sequence[Expectation], events: Events, aliases: Aliases) -> Judgement:
    """Judge results against expectations. The order of neither changes a verdict or a count."""
    if not expectations:
        return Judgement([], {}, exhaustive=False)
    # Judging makes many objects and no cycles. Searches for cycles would outgrow the work itself.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _Judge(expectations, Results(events, aliases)).judgement()
    finally:
        if was_collecting:
            gc.enable()


def without_results(expectations: Sequence[Expectation]) -> Judgement:
    """Count for a tool that broke: what it should have found is missed, and nothing passes."""
    silent = judge(expectations, NO_EVENTS, {})
    if not silent.counts:
        return silent
    segments = Counter(silent.counts["segments"])
    missed = {"tp": 0, "fn": segments["tp"] + segments["fn"], "fp": 0, "tn": 0}
    counts = silent.counts | {"true_negatives": 0, "segments": missed}
    return Judgement([], counts, silent.exhaustive)


class _Judge:
    def __init__(self, expectations: Sequence[Expectation], results: Results) -> None:
        self._expectations = expectations
        self._results = results
        self._checks: dict[int, Check] = {}
        self._by_label: dict[str | None, list[int]] = defaultdict(lambda: [0, 0, 0])
        self._segments = Counter(tp=0, fn=0, fp=0, tn=0)
        self._true_negatives = 0
        self._is_paired = np.zeros(len(results), bool)
        self._is_wrong = np.zeros(len(results), bool)

    def judgement(self) -> Judgement:
        self._judge_wanted(*self._events(match=True))
        self._judge_forbidden(*self._events(match=False))
        for position, expectation in enumerate(self._expectations):
            if isinstance(expectation, SequenceExpectation):
                self._checks[position] = self._judge_sequence(expectation)
        exhaustive = False
        for position, expectation in enumerate(self._expectations):
            if isinstance(expectation, SegmentExpectation):
                self._checks[position] = self._judge_segment(expectation)
                forbids = expectation.match and expectation.kind != "event_count"
                exhaustive |= forbids and not expectation.labels
        for label in self._results.events.label[self._is_wrong]:
            self._by_label[label][2] += 1
        counts = {
            "events": [[label, *row] for label, row in self._by_label.items()],
            "true_negatives": self._true_negatives,
            "segments": dict(self._segments),
        }
        if unjudged := self._results.events.label[~self._is_paired & ~self._is_wrong].tolist():
            counts["unjudged_labels"] = sorted({label or "" for label in unjudged})
        checks = [self._checks[i] for i in range(len(self._checks))]
        warnings = tuple(misspellings(self._expectations, self._results.heard))
        return Judgement(checks, counts, exhaustive, warnings)

    def _events(self, *, match: bool) -> tuple[list[int], list[EventExpectation], list[int]]:
        """Sort expectations by content. Return their positions, them, and each one's first twin."""
        keyed = sorted(
            (_content(expectation), expectation.name or "", position, expectation)
            for position, expectation in enumerate(self._expectations)
            if isinstance(expectation, EventExpectation) and expectation.match == match
        )
        twin: list[int] = []
        for rank, row in enumerate(keyed):
            twin.append(twin[-1] if rank and row[0] == keyed[rank - 1][0] else rank)
        return [row[2] for row in keyed], [row[3] for row in keyed], twin

    def _judge_wanted(
        self, positions: list[int], wanted: list[EventExpectation], twin: list[int]
    ) -> None:
        if not wanted:
            return
        candidates = Candidates(wanted, self._results)
        partner, holder = pair_up(candidates, twin)
        self._is_paired = np.array(holder, np.intp) != UNPAIRED
        failed = [rank for rank, result in enumerate(partner) if result == UNPAIRED]
        misses = explain_misses(candidates, failed, holder)
        for position, expectation, result in zip(positions, wanted, partner, strict=True):
            passed, reason = result != UNPAIRED, ""
            if not passed:
                reason, result, blamed = next(misses)
                if blamed != UNPAIRED:
                    self._is_wrong[blamed] = True
            self._by_label[expectation.label][0 if passed else 1] += 1
            shown = [] if result == UNPAIRED else [result]
            self._checks[position] = self._check(expectation, passed, reason, shown)
        # Egret also counts, once for each expected label, whether it was heard at all.
        spellings = {
            tuple((frozenset(map(fold, test.names)), test.patterns) for test in labels): labels
            for labels in {expectation.labels for expectation in wanted} - {()}
        }
        for labels in spellings.values():
            self._segments["tp" if len(self._results.labelled(labels)) else "fn"] += 1

    def _judge_forbidden(
        self, positions: list[int], forbidden: list[EventExpectation], twin: list[int]
    ) -> None:
        if not forbidden:
            return
        # A check that the tool's output cannot answer must not pass for want of an answer.
        absent = {name for name in UNITS if np.isnan(self._results.numbers[name]).all()}
        answerable = [
            replace(e, ranges={name: r for name, r in e.ranges.items() if name not in absent})
            if absent & e.ranges.keys()
            else e
            for e in forbidden
        ]
        candidates = Candidates(answerable, self._results)
        owner, result = candidates.narrow_pairs()
        edges = np.searchsorted(owner, np.arange(len(forbidden) + 1)).tolist()
        hits = result[:0]
        for rank, (position, expectation) in enumerate(zip(positions, forbidden, strict=True)):
            if not candidates.is_wide[rank]:
                hits = result[edges[rank] : edges[rank + 1]]
            elif twin[rank] == rank:
                window = candidates.pool[candidates.first[rank] : candidates.stop[rank]]
                hits = window[candidates.fits(rank, window)]
            reason = ""
            if not len(hits):
                self._true_negatives += 1
            elif unknown := [name for name in expectation.ranges if name in absent]:
                reason = f"cannot tell, as the results have no {' or '.join(unknown)}"
            else:
                reason = f"found {self._listed(hits)}"
                self._is_wrong[hits] = True
            self._checks[position] = self._check(expectation, not reason, reason, hits)

    def _judge_sequence(self, expectation: SequenceExpectation) -> Check:
        passed, reason, box, shown = judge_sequence(expectation, self._results)
        # A sequence counts as one event, under its own text.
        if expectation.match:
            self._by_label[expectation.sequence.text][0 if passed else 1] += 1
        elif passed:
            self._true_negatives += 1
        else:
            self._by_label[expectation.sequence.text][2] += 1
        if passed and expectation.match:
            # The calls of a wanted sequence are no "other events".
            self._is_paired[shown] = True
        positions = self._results.position[shown[:_KEPT_IN_A_CHECK]].tolist()
        name, source = str(expectation), expectation.source
        fault = _fault(passed, is_wanted=expectation.match)
        return Check(name, "event", passed, reason, source, None, box, positions, fault)

    def _judge_segment(self, expectation: SegmentExpectation) -> Check:
        results = self._results.labelled(expectation.labels)
        if expectation.kind == "no_other_events":
            results = results[~self._is_paired[results]]
        count = expectation.count
        holds = count.accepts(len(results)) if count else not len(results)
        passed = holds == expectation.match
        reason = f"found {self._listed(results)}"
        if expectation.kind == "no_other_events":
            reason = f"left over: {self._listed(results)}"
        elif count and not holds:
            reason = f"the count {len(results)} {count.explain_miss(len(results))}; {reason}"
        if expectation.match and not count:
            self._is_wrong[results] = True
        claims_presence = (count is not None) == expectation.match
        outcomes = ("fn", "tp") if claims_presence else ("fp", "tn")
        self._segments[outcomes[passed]] += 1
        if passed:
            return self._check(expectation, passed, "", [])
        return self._check(expectation, passed, reason, results)

    def _listed(self, results: Indices) -> str:
        if not len(results):
            return "no results"
        named = "; ".join(map(self._results.describe, results[:_NAMED_IN_A_REASON].tolist()))
        more = "; ..." if len(results) > _NAMED_IN_A_REASON else ""
        return f"{len(results)} result{'s' * (len(results) > 1)} ({named}{more})"

    def _check(
        self,
        expectation: EventExpectation | SegmentExpectation,
        passed: bool,
        reason: str,
        results: Indices | list[int],
    ) -> Check:
        shown = [self._results.position.item(result) for result in results[:_KEPT_IN_A_CHECK]]
        name, source = str(expectation), expectation.source
        if isinstance(expectation, SegmentExpectation):
            label = first_name(expectation.labels)
            fault = None if expectation.count else _fault(passed, is_wanted=not expectation.match)
            return Check(name, "segment", passed, reason, source, label, None, shown, fault)
        box, fault = _box(expectation), _fault(passed, is_wanted=expectation.match)
        return Check(name, "event", passed, reason, source, expectation.label, box, shown, fault)


def _fault(passed: bool, *, is_wanted: bool) -> Literal["miss", "false alarm"] | None:
    if passed:
        return None
    return "miss" if is_wanted else "false alarm"


def _content(expectation: EventExpectation) -> tuple[Any, ...]:
    when = expectation.when.text if expectation.when else ""
    labels = [(test.names, test.patterns) for test in expectation.labels]
    return sorted((name, *wanted[1:4]) for name, wanted in expectation.ranges.items()), labels, when


def _box(expectation: EventExpectation) -> list[float | None]:
    """Return the [start, end, low, high] that an expectation aims at."""
    aims = {name: wanted.anchor for name, wanted in expectation.ranges.items()}
    time, frequency = aims.get("time"), aims.get("frequency")
    return [
        aims.get("start", time),
        aims.get("end", time),
        aims.get("low", frequency),
        aims.get("high", frequency),
    ]
