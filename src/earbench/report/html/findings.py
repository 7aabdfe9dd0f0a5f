"""The entries of the report: one for each mistake of a run, worst first, or for each change."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from earbench.commands.shared.mistakes import Rules, heard_by
from earbench.core.descriptions import describe_event
from earbench.core.details.comparison import Box, EventChange, HeardAudio
from earbench.core.events import NO_EVENTS, Event, Events, is_frame
from earbench.report.changes import KINDS
from earbench.report.repeats import fold_repeats
from earbench.report.words import cell_key, word_errors
from earbench.runs import CLEAN, CaseRecord, Cases, Check, Run
from earbench.scoring import EventVerdicts
from earbench.scoring.labels import spell

_SEVERITY = {"error": 0, "failed": 1, "scored": 2, "passed": 3}
# So that one very bad case does not fill the first pages.
_TURN_PER_CASE = 3
_MOST_PER_CASE = 2000
_KIND_OF_FAULT = {"miss": "miss", "false alarm": "false alarm", None: "unmet expectation"}


class Scene(NamedTuple):
    """A case's expected and found boxes, and the positions of those that an entry is about."""

    expected: Events
    found: Events
    focus_expected: tuple[int, ...] = ()
    focus_found: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Finding:
    """One mistake, one error, one case that passed, or one change between two runs."""

    case: CaseRecord | EventChange
    kind: str
    title: str
    reason: str = ""
    label: str | None = None
    source: str | None = None
    scene: Scene | None = None
    # Its cell of the confusion matrix: as `cell_key` names it, and for people.
    cell: tuple[str, str] = ("", "")

    @property
    def heard(self) -> HeardAudio:
        """The sound that it is about."""
        return self.case.heard if isinstance(self.case, EventChange) else heard_by(self.case)

    @property
    def record(self) -> CaseRecord | None:
        """Its case, unless it is a change."""
        return self.case if isinstance(self.case, CaseRecord) else None

    @property
    def badge(self) -> tuple[str, str]:
        """The colour and the words of its badge. No mistake is green, even if its case passed."""
        if isinstance(self.case, EventChange):
            return "failed" if self.kind in KINDS[:2] else "passed", self.kind
        if self.case.status == "passed" and self.kind != "no mistake":
            return "scored", "does not fail"
        return self.case.status, self.case.status


def findings_of_changes(events: Sequence[EventChange], most: int) -> list[Finding]:
    """Return up to `most` entries: losses before gains, and clean audio before conditions."""
    ordered = sorted(events, key=lambda x: (x.condition != CLEAN, KINDS.index(x.change)))
    return list(map(_change, ordered[:most]))


def _change(change: EventChange) -> Finding:
    event = _events([change.event])
    if change.change.startswith("false alarm"):
        scene, lead = Scene(NO_EVENTS, event, (), (0,)), "Detected"
    else:
        # The detection that found it comes first.
        boxes = (change.before, change.after)[:: 1 if change.change == "newly missed" else -1]
        found = _events([box for box in boxes if box])
        scene, lead = Scene(event, found, (0,), (0,) if len(found) else ()), "Labelled"
    side = "In B" if change.change in KINDS[:2] else "In A"
    reason = f"{lead}: {describe_event(event, 0)}{_originally(change.original_label)}."
    reason += f" {side}: {change.reason}" if change.reason else ""
    title = _title(change.change.capitalize(), event, 0)
    return Finding(change, change.change, title, reason, change.event.label, None, scene)


def _events(boxes: Sequence[Box]) -> Events:
    return Events.of([Event(**asdict(box)) for box in boxes])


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
    rules = Rules(run)
    for *_, at in places[:most]:
        if at not in entries:
            case = cases[at]
            entries[at] = _entries(case, repeats.get(case.id, ""), rules)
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


def _entries(case: CaseRecord, repeats: str, rules: Rules) -> Iterator[Finding]:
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
    mistakes = chain(_written(case), _against_labels(case, rules) if case.marks else ())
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
            kind = _KIND_OF_FAULT[check.fault]
            yield Finding(case, kind, title, reason, label, check.source, scene)


def _expected_boxes(checks: list[Check]) -> Events:
    boxes = np.array([check.box or [None] * 4 for check in checks], dtype=float)
    labels = [check.label for check in checks]
    columns = dict(zip(("start", "end", "low", "high"), boxes.T, strict=True))
    return Events.from_columns(**columns, label=labels)


def _against_labels(case: CaseRecord, rules: Rules) -> Iterator[Finding]:
    assert case.marks
    marks = EventVerdicts.from_json(case.marks)
    truth, found = marks.truth, marks.found
    missed, false = np.flatnonzero(~marks.hit), np.flatnonzero(~marks.right)
    # The longest misses and the surest false alarms are the worst.
    missed = missed[np.argsort(truth.start[missed] - truth.end[missed], kind="stable")]
    false = false[np.argsort(-found.score[false], kind="stable")]
    doubt = "" if case.exhaustive else " The labels are not exhaustive, so it may be a real call."
    explainer = rules.explainer(case, marks)
    stands_for = {other: at for at, other in enumerate(explainer.taken_for.tolist()) if other >= 0}

    def cell(true: int | None, detected: int | None) -> tuple[str, str]:
        row = None if true is None else explainer.matrix_label(true, is_truth=True)
        column = None if detected is None else explainer.matrix_label(detected, is_truth=False)
        first = "(false alarm)" if true is None else spell(truth.label[true])
        second = "(missed)" if detected is None else spell(found.label[detected])
        return cell_key(row, column), f"{first} → {second}"

    for turn in range(max(len(missed), len(false))):
        for at in missed[turn : turn + 1].tolist():
            why, near = explainer.miss(at)
            original = _originally(explainer.original_label(at, is_truth=True))
            reason = f"Labelled: {describe_event(truth, at)}{original}. {why}"
            scene = Scene(truth, found, (at,), () if near is None else (near,))
            taken = int(explainer.taken_for[at])
            title, place = _title("Missed", truth, at), cell(at, taken if taken >= 0 else None)
            yield Finding(case, "miss", title, reason, truth.label[at], None, scene, place)
        for at in false[turn : turn + 1].tolist():
            count, why = marks.found_count[at], explainer.false_alarm(at).reason
            weight = f", which counts as {count:,} false alarms" if count > 1 else ""
            original = _originally(explainer.original_label(at, is_truth=False))
            reason = f"Detected: {describe_event(found, at)}{original}{weight}. {why}{doubt}"
            title, scene = _title("False alarm", found, at), Scene(truth, found, (), (at,))
            place = cell(stands_for.get(at), at)
            yield Finding(case, "false alarm", title, reason, found.label[at], None, scene, place)


def _originally(label: str | None) -> str:
    return f", whose own label is {label}" if label else ""


def _title(what: str, events: Events, at: int) -> str:
    label, start = events.label[at], events.start[at]
    return (
        what + (f": {label}" if label else "") + ("" if np.isnan(start) else f" at {start:.2f} s")
    )
