"""Deciding which differences are real, and which of them are regressions.

Tests are two-sided at 5%, so a family of them calls an equal system worse in 2.5% of comparisons.
There are two families: the primary measurements, and all other figures that gate.
Together they stay within 5%.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from earbench.commands.compare.figures import Figure
from earbench.commands.compare.paired import ROUNDING, Paired
from earbench.commands.compare.significance import (
    LEVEL,
    fewest_for_a_test,
    holm,
    interval_that_agrees,
    smallest_p_value,
    tests_that_count,
)
from earbench.core.measurements import slice_of

# From this many recordings up, the gate keeps its false alarms in bounds even where a test has
# little to go on. With fewer, it fails when in doubt.
_MANY_RECORDINGS = 20
# Conditions are tested more strictly, to leave room for the false alarms of --max-drop.
_LEVEL_FOR_CONDITIONS = 0.035
# The part of a test's level that the sign test on events gets. Events are not truly independent.
_SHARE_FOR_EVENTS = 0.1


@dataclass(frozen=True)
class _Family:
    """How strict the tests of figures that are corrected together have to be."""

    # The part of the 5% that is theirs.
    level: float
    # How many of them could be significant, and how many differ at all.
    tests: int
    changed: int

    def can_test(self, differing: int) -> bool:
        return smallest_p_value(differing) <= self.level / self.tests

    def is_clear_from_events(self, test: Paired) -> bool:
        """Whether so many events changed one way that it cannot be chance."""
        level = _SHARE_FOR_EVENTS * self.level / max(self.changed, 1)
        return test.p_value_by_events is not None and test.p_value_by_events <= level


def judge(figures: Sequence[Figure], max_drop: float) -> None:
    """Set each figure's p-value, interval, change and regression."""
    by_gating: dict[str, list[Figure]] = defaultdict(list)
    other_labels: dict[object, list[Figure]] = defaultdict(list)
    for figure in figures:
        if figure.gating:
            by_gating[figure.gating].append(figure)
        elif "label" in figure.where or slice_of(figure.where):
            other_labels[
                figure.metric.name, "label" in figure.where, *slice_of(figure.where)
            ].append(figure)
        else:
            _judge_together([figure], LEVEL, max_drop)
    for members in (by_gating.pop("primary", []), *other_labels.values()):
        _judge_together(members, LEVEL, max_drop)
    # Each kind has an equal part, so that hundreds of labels do not outweigh a few conditions.
    testable = sum(
        any(x.test and x.test.differing >= fewest_for_a_test() for x in members)
        for members in by_gating.values()
    )
    for gating, members in by_gating.items():
        level = LEVEL if gating == "label" else _LEVEL_FOR_CONDITIONS
        _judge_together(members, level / max(testable, 1), max_drop)


def _judge_together(figures: Sequence[Figure], level: float, max_drop: float) -> None:
    tested = [(x, x.test) for x in figures if x.test and x.test.p_value is not None]
    differing = [test.differing for _, test in tested]
    family = _Family(level, tests_that_count(differing, level), sum(map(bool, differing)))
    counted = [(x, test) for x, test in tested if family.can_test(test.differing)]
    for figure, test in tested:
        figure.p_value = (test.p_value or 0) * family.tests
    adjusted = holm([test.p_value or 0 for _, test in counted])
    for (figure, _), p_value in zip(counted, adjusted, strict=True):
        figure.p_value = p_value
    for figure, test in tested:
        figure.p_value = min(1.0, (figure.p_value or 0) * LEVEL / level)
        if test.interval and figure.difference is not None:
            figure.interval = interval_that_agrees(test.interval, figure.difference, figure.p_value)
            if figure.is_share:
                figure.interval = max(figure.interval[0], -1.0), min(figure.interval[1], 1.0)
    for figure in figures:
        _name_change(figure, family)
        if figure.gating:
            figure.regression = _regression(figure, family, max_drop)


def _name_change(figure: Figure, family: _Family) -> None:
    test = figure.test
    if figure.difference is not None and abs(figure.difference) < ROUNDING:
        figure.change = "same"
    elif test is None or figure.difference is None:
        figure.change = "untested"
    elif figure.p_value is None or figure.p_value >= LEVEL:
        # Slight changes elsewhere must not turn a collapse in a few recordings into "chance".
        is_strict = test.recordings < _MANY_RECORDINGS or test.is_unanimous
        differing = test.differing_clearly if is_strict else test.differing
        if test.recordings < _MANY_RECORDINGS and family.is_clear_from_events(test):
            # Nor must a gain in one or two. Recordings that go the other way never help a test.
            differing = test.agreeing
        is_tested = figure.p_value is not None and family.can_test(differing)
        figure.change = "unclear" if is_tested else "too few"
    elif figure.better is None:
        figure.change = "different"
    else:
        figure.change = "worse" if figure.loss else "better"


def _regression(figure: Figure, family: _Family, max_drop: float) -> str | None:
    if figure.change == "worse":
        return "is a significant loss"
    if "label" in figure.where:
        if not _is_lost_label(figure, family):
            return None
        return f"is the loss of {'most of a' if figure.after else 'a whole'} label"
    if figure.before is None:
        return None
    if figure.after is None:
        return "it is no longer defined"
    # Times differ from run to run, so without a test a loss in one says nothing.
    if figure.change not in ("too few", "untested") or figure.metric.role == "cost":
        return None
    is_small = figure.loss <= (max_drop + ROUNDING) * abs(figure.before)
    if is_small or figure.is_mismatched or _could_be_chance(figure, family):
        return None
    cause = "too few recordings differ for a test" if figure.test else "it has no test"
    return f"is a loss of more than {100 * max_drop:g}%, and {cause}"


def _is_lost_label(figure: Figure, family: _Family) -> bool:
    """Whether a label is plainly lost, though it differs in too few recordings for a test."""
    test = figure.test
    if figure.gating != "label" or figure.change != "too few" or test is None or not figure.loss:
        return False
    if test.recordings >= _MANY_RECORDINGS:
        return figure.after == 0 and family.is_clear_from_events(test)
    # Losing a label's only event counts no more than losing any other event.
    is_common = 2 * test.differing > test.recordings and test.net_events > 1.5
    is_halved = figure.loss >= (figure.before or 0) / 2
    return (is_common and figure.after == 0) or (is_halved and family.is_clear_from_events(test))


def _could_be_chance(figure: Figure, family: _Family) -> bool:
    """Whether a loss in a few recordings is no more than chance in a few events.

    Among dozens of conditions, some always lose an event or two, and at the harsh end of a sweep
    that is a large share of what is left. The primary measurement is allowed that only if some
    recordings gained.
    """
    test = figure.test
    if test is None or test.recordings < _MANY_RECORDINGS or test.p_value_by_events is None:
        return False
    is_plain_loss = test.is_unanimous and test.differing_clearly < fewest_for_a_test()
    if figure.gating == "primary" and is_plain_loss:
        return False
    return not family.is_clear_from_events(test)
