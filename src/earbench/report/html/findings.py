"""A run's cases as entries of the report: one for each mistake, worst first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from earbench.core.descriptions import describe_event
from earbench.core.events import NO_EVENTS, Events, Floats, is_frame
from earbench.report.repeats import fold_repeats
from earbench.report.words import word_errors
from earbench.runs import CLEAN, CaseRecord, Cases, Check, Run
from earbench.scoring import EventVerdicts

_SEVERITY = {"error": 0, "failed": 1, "scored": 2, "passed": 3}
# So that one very bad case does not fill the first pages.
_TURN_PER_CASE = 3
_MOST_PER_CASE = 2000


class Scene(NamedTuple):
    """A case's expected and found boxes, and the positions of those that an entry is about."""

    expected: Events
    found: Events
    focus_expected: tuple[int, ...] = ()
    focus_found: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Finding:
    """One mistake, one error, or one case that passed."""

    case: CaseRecord
    kind: str
    title: str
    reason: str = ""
    label: str | None = None
    source: str | None = None
    scene: Scene | None = None


def findings_of(run: Run, most: int) -> tuple[list[Finding], int]:
    """Return up to `most` entries, and how many there are in all."""
    cases, repeats = fold_repeats(run.cases)
    sizes = np.fromiter(_sizes(cases), dtype=[("severity", int), ("entries", int), ("errors", int)])
    # Every case has an entry, so only this many cases can be among the first entries.
    worst = np.lexsort([-sizes["errors"], -sizes["entries"], sizes["severity"]])[:most].tolist()
    places = sorted(
        (sizes["severity"][at], turn // _TURN_PER_CASE, rank, at)
        for rank, at in enumerate(worst)
        for turn in range(min(sizes["entries"][at], _MOST_PER_CASE))
    )
    entries: dict[int, Iterator[Finding]] = {}
    chosen: list[Finding] = []
    for *_, at in places[:most]:
        if at not in entries:
            case = cases[at]
            entries[at] = _entries(case, repeats.get(case.id, ""))
        chosen += islice(entries[at], 1)
    return chosen, int(sizes["entries"].sum())


def _sizes(cases: Cases) -> Iterator[tuple[int, int, int]]:
    """Yield each case's severity (the lowest comes first), its entries, and its wrong words."""
    fields = cases.values(
        "status", "condition", "checks", "marks.hit", "marks.right", "counts.errors"
    )
    for status, condition, checks, hit, right, errors in fields:
        unmet = sum(not x["passed"] and (x["kind"] != "truth" or hit is None) for x in checks)
        missed, false = (hit or []).count(False), (right or []).count(False)
        # A case may pass with false alarms. Mistakes on clean audio come before provoked ones.
        is_flawless = status == "passed" and not false
        is_provoked = condition != CLEAN and status != "error"
        severity = 100 * is_flawless + 10 * is_provoked + _SEVERITY[status]
        yield severity, max(1, unmet + missed + false), errors or 0


def _entries(case: CaseRecord, repeats: str) -> Iterator[Finding]:
    if case.error:
        yield Finding(case, "error", "No verdict", f"{case.error.message} {repeats}".strip())
        return
    if case.alignment is not None:
        errors = case.counts["errors"]
        title = word_errors(errors, case.counts["words"])
        yield Finding(
            case,
            "wrong words" if errors else "no mistake",
            title,
            scene=Scene(NO_EVENTS, NO_EVENTS),
        )
        return
    mistakes = chain(_written(case), _against_labels(case) if case.marks else ())
    yield next(mistakes, Finding(case, "no mistake", "As expected"))
    yield from mistakes


def _written(case: CaseRecord) -> Iterator[Finding]:
    """Yield the failed checks, except those against the truth if `marks` says the same in full."""
    checks = [check for check in case.checks if check.kind != "truth" or not case.marks]
    if all(check.passed for check in checks):
        return
    expected, found = _expected_boxes(checks), case.found.select(~is_frame(case.found))
    for position, check in enumerate(checks):
        if not check.passed:
            own = (position,) if check.box and any(x is not None for x in check.box) else ()
            scene = Scene(expected, found, own, tuple(check.results))
            label = check.label or (case.found.label[check.results[0]] if check.results else None)
            reason = f"{check.reason[:1].upper()}{check.reason[1:]}."
            title = f"Expected {check.name}"
            yield Finding(case, "unmet expectation", title, reason, label, check.source, scene)


def _expected_boxes(checks: list[Check]) -> Events:
    boxes = np.array([check.box or [None] * 4 for check in checks], dtype=float)
    labels = [check.label for check in checks]
    columns = dict(zip(("start", "end", "low", "high"), boxes.T, strict=True))
    return Events.from_columns(**columns, label=labels)


def _against_labels(case: CaseRecord) -> Iterator[Finding]:
    assert case.marks
    marks = EventVerdicts.from_json(case.marks)
    truth, found = marks.truth, marks.found
    missed, false = np.flatnonzero(~marks.hit), np.flatnonzero(~marks.right)
    # The longest misses and the surest false alarms are the worst.
    missed = missed[np.argsort(truth.start[missed] - truth.end[missed], kind="stable")]
    false = false[np.argsort(-found.score[false], kind="stable")]
    doubt = "" if case.exhaustive else " The labels are not exhaustive, so it may be a real call."
    for turn in range(max(len(missed), len(false))):
        for at in missed[turn : turn + 1].tolist():
            near = _nearest(found, truth, at)
            reason = (
                f"Labelled: {describe_event(truth, at)}. {_neighbour('detection', found, near)}"
            )
            title, scene = _title("Missed", truth, at), Scene(truth, found, (at,), near)
            yield Finding(case, "missed call", title, reason, truth.label[at], None, scene)
        for at in false[turn : turn + 1].tolist():
            nearest = _neighbour("labelled call", truth, _nearest(truth, found, at))
            count = marks.found_count[at]
            weight = f", which counts as {count:,} false alarms" if count > 1 else ""
            reason = f"Detected: {describe_event(found, at)}{weight}. {nearest}{doubt}"
            title, scene = _title("False alarm", found, at), Scene(truth, found, (), (at,))
            yield Finding(case, "false alarm", title, reason, found.label[at], None, scene)


def _title(what: str, events: Events, at: int) -> str:
    label, start = events.label[at], events.start[at]
    return (
        what + (f": {label}" if label else "") + ("" if np.isnan(start) else f" at {start:.2f} s")
    )


def _neighbour(what: str, events: Events, near: tuple[int, ...]) -> str:
    return f"Nearest {what}: {describe_event(events, near[0])}." if near else f"There is no {what}."


def _nearest(among: Events, events: Events, at: int) -> tuple[int, ...]:
    gaps: Floats = np.maximum(among.start - events.end[at], events.start[at] - among.end)
    return (int(np.nan_to_num(gaps, nan=np.inf).argmin()),) if len(among) else ()
