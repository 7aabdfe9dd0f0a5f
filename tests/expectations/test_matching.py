"""The matcher, against SciPy's maximum matching over pairs that are checked one by one."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from earbench.core.events import Event, Events
from earbench.entries.values import parse_range
from earbench.tasks.detection.expectations.judge import judge
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import EventExpectation
from earbench.tasks.detection.expectations.when import When


def random_case(rng, size):
    span = rng.choice([3, size // 4 + 1, size + 1])
    found = [
        Event(
            start := rng.randrange(span),
            start + rng.randrange(3),
            label=rng.choice(["owl", "Owl", "frog"]),
            score=rng.choice([None, 0.2, 0.9]),
        )
        for _ in range(rng.randint(size // 2, size))
    ]

    def number():
        at = rng.randrange(span)
        return parse_range(
            rng.choice([f"{at}", f"{at}±1", f"{at}±{span // 3}", f">{at}", f"<={at}"])
        )

    expectations = [
        EventExpectation(
            {name: number() for name in ("start", "end") if rng.random() < 0.6},
            (LabelTest.parse([rng.choice(["owl", "frog", "/o/"])]),) if rng.random() < 0.6 else (),
            When(rng.choice(["score > 0.5", "2 <= start and duration > 0"]))
            if rng.random() < 0.2
            else None,
            match=rng.random() < 0.9,
        )
        for _ in range(rng.randint(size // 2 + 1, size))
    ]
    return expectations, found


def fits(expectation, event):
    when = {
        "score > 0.5": (event.score or 0) > 0.5,
        "2 <= start and duration > 0": event.end > event.start >= 2,
    }
    return (
        all(wanted.accepts(getattr(event, name)) for name, wanted in expectation.ranges.items())
        and all(test.patterns or event.label.lower() in test.names for test in expectation.labels)
        and (not expectation.when or when[expectation.when.text])
    )


@pytest.mark.parametrize("size", [2, 8, 60, 200])
def test_as_many_expectations_pass_as_can(size):
    rng = random.Random(size)
    for _ in range(40 if size < 200 else 12):
        expectations, found = random_case(rng, size)
        checks = judge(expectations, Events.of(found), {}).checks
        wanted = [(e, c) for e, c in zip(expectations, checks, strict=True) if e.match]
        allowed = np.array([[fits(e, x) for x in found] for e, _ in wanted], int).reshape(
            len(wanted), len(found)
        )
        most = allowed[linear_sum_assignment(allowed, maximize=True)].sum()
        paired = [(e, check.results[0]) for e, check in wanted if check.passed]
        assert len({result for _, result in paired}) == len(paired) == most
        assert all(fits(e, found[result]) for e, result in paired)
        for expectation, check in zip(expectations, checks, strict=True):
            if not expectation.match:
                assert check.passed != any(fits(expectation, event) for event in found)


@pytest.mark.parametrize("size", [6, 100])
def test_order_changes_no_verdict_and_no_count(size):
    rng = random.Random(size)
    for _ in range(25):
        expectations, found = random_case(rng, size)
        outcomes = []
        for _ in range(2):
            rng.shuffle(expectations)
            rng.shuffle(found)
            judged = judge(expectations, Events.of(found), {})
            verdicts = Counter((check.name, check.passed, check.reason) for check in judged.checks)
            outcomes.append((verdicts, sorted(map(str, judged.counts["events"]))))
        assert outcomes[0] == outcomes[1]


def test_of_the_results_that_fit_each_expectation_gets_the_nearest():
    expectations = [EventExpectation({"start": parse_range(f"{at}±5")}) for at in (3, 1)]
    found = Events.from_columns(start=[0.0, 1.1, 2.9], end=[4.0, 4, 4])
    assert [check.results for check in judge(expectations, found, {}).checks] == [[2], [1]]


def test_placed_expectations_give_way_to_many_that_want_only_a_label():
    """Each placed one is nearest to an owl, but must take the frog beside it."""
    n = 300
    found = Events.of(
        Event(i + shift, i + 0.5, label=label)
        for i in range(n)
        for shift, label in ((0, "owl"), (0.1, "frog"))
    )
    placed = [EventExpectation({"start": parse_range(f"{i}±0.2")}) for i in range(n)]
    owls = [EventExpectation({}, (LabelTest(("owl",)),))] * n
    assert all(check.passed for check in judge(placed + owls, found, {}).checks)
