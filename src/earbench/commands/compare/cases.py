"""What happened to each case between two runs, and whether it was given the same things.

A run may have a million cases. So only their positions are paired, and a whole record is read
only where a pair differs.
"""

import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field

import numpy as np

from earbench.commands.compare.events import EventChanges
from earbench.core.details.comparison import CaseChange, NewFailure
from earbench.core.events import Indices
from earbench.runs import CLEAN, CaseRecord, Cases
from earbench.scoring.labels import label_key

# What pairs two cases that have different ids.
_PLACE = ("suite", "file", "excerpt", "condition", "step", "repeat")
# Two cases that agree in these fields have nothing to report.
_JUDGED = (
    "status", "error.blame", "checks", "audio.digest", "expected", "truth", "annotated", "unjudged",
    "exhaustive", "marks",
)  # fmt: skip
_NO_PARTNER = -1


@dataclass
class CaseOutcomes:
    """The result of comparing all cases."""

    paired: int
    unpaired: int
    # Whether some test of a suite has a verdict in both runs.
    has_verdicts: bool
    fixed: list[CaseChange] = field(default_factory=list)
    broken: list[CaseChange] = field(default_factory=list)
    regressions: list[NewFailure] = field(default_factory=list)
    # The rest name recordings. First, those that only the baseline has a clean case of.
    left_out: set[str] = field(default_factory=set)
    other_audio: set[str] = field(default_factory=set)
    other_expectations: set[str] = field(default_factory=set)
    other_truth: set[str] = field(default_factory=set)

    def add_pair(self, old: CaseRecord, new: CaseRecord) -> None:
        """Note how a case that both runs have differs."""
        if (old.status == "passed") != (new.status == "passed"):
            (self.fixed if new.status == "passed" else self.broken).append(_change(old, new))
        if old.audio.digest != new.audio.digest:
            self.other_audio.add(new.file)
        if not (old.error or new.error) and _expectations(old) != _expectations(new):
            self.other_expectations.add(new.file)
            if new.condition == CLEAN and _truth(old) != _truth(new):
                self.other_truth.add(new.file)


def compare_cases(
    before: Cases,
    after: Cases,
    *,
    by: list[str],
    gates: Callable[[str], bool],
    events: EventChanges,
) -> CaseOutcomes:
    """Compare the cases of two runs. Paired cases must agree in the fields that `by` names.

    Every case is expected to end without an error, under each condition that `gates`. Written
    expectations count one by one on clean audio only, since a sweep is meant to break them.
    Each pair that differs is added to `events`.
    """
    partners = _partners(before, after, by)
    paired = np.flatnonzero(partners != _NO_PARTNER)
    sides = before[partners[paired]], after[paired]
    states = zip(*(side.values("step", "error") for side in sides), strict=True)
    outcomes = CaseOutcomes(
        paired=len(paired),
        unpaired=len(before) + len(after) - 2 * len(paired),
        has_verdicts=any(old == new == [None, None] for old, new in states),
    )
    is_same = np.zeros(len(after), bool)
    is_same[paired] = list(map(operator.eq, *(side.values(*_JUDGED) for side in sides)))
    gated = {x for x in (CLEAN, *(key[0] for key in before.grouped("condition"))) if gates(x)}
    for at in np.flatnonzero(~is_same).tolist():
        old = None if partners[at] == _NO_PARTNER else before[int(partners[at])]
        new: CaseRecord = after[at]
        if old:
            outcomes.add_pair(old, new)
            events.add(old, new)
        if new.condition in gated:
            outcomes.regressions += [
                NewFailure(**asdict(_change(old, new)), expectation=name, reason=reason)
                for name, reason in _new_failures(old, new)
            ]
    alone = np.setdiff1d(np.arange(len(before)), partners)
    outcomes.left_out = set(_files_left_out(before[alone], after))
    return outcomes


def _partners(before: Cases, after: Cases, by: list[str]) -> Indices:
    """Return, for each case of `after`, the position of its partner in `before`.

    Cases pair by id. The rest, such as those of a renamed test or another tool, pair by recording.
    """
    by_id = {name: at for at, (name,) in enumerate(before.values("id"))}
    partners = [by_id.pop(name, _NO_PARTNER) for (name,) in after.values("id")]
    old, new = list(by_id.values()), [at for at, x in enumerate(partners) if x == _NO_PARTNER]
    del by_id
    waiting: dict[str, list[int]] = {}
    for at, place in zip(old, before[old].values(*_PLACE, *by), strict=True):
        waiting.setdefault(str(place), []).append(at)
    for at, place in zip(new, after[new].values(*_PLACE, *by), strict=True):
        if candidates := waiting.get(str(place)):
            partners[at] = candidates.pop(0)
    return np.array(partners, np.intp)


def _files_left_out(unpaired: Cases, after: Cases) -> Iterator[str]:
    expected = unpaired.where(condition=CLEAN)
    present = set(map(tuple, after.values("suite", "file"))) if expected else set()
    for suite, file, step, error in expected.values("suite", "file", "step", "error"):
        # A step, such as a timed round, may take a recording any number of times.
        if not error and (step is None or (suite, file) not in present):
            yield file


def _change(old: CaseRecord | None, new: CaseRecord) -> CaseChange:
    # Every case may have changed, so equal texts are held once.
    names = map(sys.intern, (new.suite, new.test, new.file, new.tool, new.condition))
    suite, test, file, tool, condition = names
    was = sys.intern(old.status) if old else None
    return CaseChange(suite, test, file, tool, condition, was, sys.intern(new.status))


def _new_failures(old: CaseRecord | None, new: CaseRecord) -> Iterator[tuple[str, str]]:
    """Yield each expectation that newly fails, with the reason."""
    if old and old.error:
        return
    if new.error:
        yield "the tool succeeds", new.error.message
    elif old and new.condition == CLEAN:
        written = [check for check in old.checks if check.kind != "truth"]
        failed = Counter(check.name for check in written if not check.passed)
        passed, had_no_failure = {check.name for check in written if check.passed}, not failed
        for check in new.checks:
            if check.kind != "truth" and not check.passed:
                failed[check.name] -= 1
                # A reworded expectation has no earlier result, so the whole case's is used.
                if failed[check.name] < 0 and (check.name in passed or had_no_failure):
                    yield check.name, check.reason


def _expectations(case: CaseRecord) -> object:
    """Return all that a case was judged against, exactly as it was recorded."""
    events = case.truth and {k: v for k, v in case.truth.to_json().items() if k != "extra"}
    written = sorted((x.name, str(x.box)) for x in case.checks if x.kind != "truth")
    unjudged = case.unjudged and case.unjudged.to_json()
    return case.expected, events or None, written, case.annotated, unjudged, case.exhaustive


def _truth(case: CaseRecord) -> object:
    """Return what the measurements count as right, whatever its order and spelling."""
    events = []
    if case.truth:
        times = np.nan_to_num([case.truth.start, case.truth.end], nan=-1).round(3).tolist()
        events = sorted(zip(times[0], times[1], map(label_key, case.truth.label), strict=True))
    return case.expected, events, case.annotated
