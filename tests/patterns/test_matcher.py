"""The matcher's interface, and the work that it does."""

import random
import tracemalloc
from itertools import product

import numpy as np
import pytest

from earbench.patterns import (
    BulkMatcher,
    Edge,
    InputEvent,
    Matcher,
    PatternSet,
    Signal,
    StreamError,
    cluster,
    note,
    pattern,
    press,
    tap_dance,
)


def play(matcher, steps):
    events = (InputEvent(step, step.isupper(), 0.0) for step in steps.split())
    return [output for event in events for output in matcher.feed(event)]


def edges(outputs):
    return [(output.action, output.on) for output in outputs if isinstance(output, Edge)]


def test_clock_is_injected():
    now = 10.0
    matcher = Matcher([tap_dance("(A)", {1: "one", 2: "two"})], timeout=0.5, clock=lambda: now)
    assert matcher.deadline is None
    assert matcher.press("A") + matcher.release("A") == []
    now = matcher.deadline
    assert now == pytest.approx(10.5)
    now = 10.5
    assert matcher.poll() == []
    now = 10.501
    assert edges(matcher.poll()) == [("one", True), ("one", False)]


def test_signals_come_before_what_they_announce():
    outputs = play(Matcher([pattern("(A) (B)", "ab")]), "A a A B")
    shown = [o.value if isinstance(o, Signal) else type(o).__name__ for o in outputs]
    assert shown == [
        "match failed", "flush", "InputEvent", "InputEvent",
        "Match", "before action", "Edge", "reinitialised",
    ]  # fmt: skip


def test_matchers_that_share_patterns_share_no_state():
    shared = PatternSet([pattern("[A, B]", "ab")])
    first, second = Matcher(shared), Matcher(shared)
    assert play(first, "A") + play(second, "B") == []
    assert edges(play(first, "B")) == edges(play(second, "A")) == [("ab", True)]


def test_a_disabled_matcher_discards_events_but_leaves_no_action_on():
    matcher = Matcher([pattern("(A)", "a"), pattern("(B) (C)", "bc")])
    play(matcher, "A B")
    assert InputEvent("B", True, 0.0) in matcher.set_enabled(False)
    assert play(matcher, "C c X") == []
    assert edges(play(matcher, "a")) == [("a", False)]
    matcher.set_enabled(True)
    assert edges(play(matcher, "A")) == [("a", True)]


def test_an_illegal_event_changes_nothing():
    matcher = Matcher([pattern("(A) (B)", "ab")], timeout=1)
    matcher.press("A", 5)
    for event, words in {
        InputEvent("a", True, 99): "pressed twice",
        InputEvent("B", False, 99): "released without a press",
        InputEvent("B", True, 4): "order of time",
        InputEvent("B", True, float("nan")): "order of time",
    }.items():
        with pytest.raises(StreamError, match=words):
            matcher.feed(event)
    assert edges(matcher.press("B", 5)) == [("ab", True)]


@pytest.mark.parametrize("text", ["(A) (B)", "{A, B}"])
def test_illegal_arrays_change_nothing(text):
    matcher = BulkMatcher([pattern(text, "ab")], ["A", "B"])
    matcher.feed([0])
    for arguments, words in [
        (([1, 0],), "event 2: 'A' is pressed twice"),
        (([1], False), "event 1: 'B' is released without"),
        (([1, 1], [True, False], [2, 1]), "event 2 is at 1 s"),
        (([2],), "integers from 0 to 1"),
        (([-1],), "integers from 0 to 1"),
    ]:
        with pytest.raises(StreamError, match=words):
            matcher.feed(*arguments)
    assert matcher.feed([1]).edge_actions.tolist() == ["ab"]


@pytest.mark.parametrize("token", [note, press])
def test_streams_of_presses_only_across_blocks(token):
    patterns = [pattern(map(token, line), line) for line in ("ABAC", "BA", "CC")]
    inputs = np.random.default_rng(0).integers(3, size=40_000)
    batch = BulkMatcher(patterns, "ABC", releases=False).feed(inputs)
    matcher = Matcher(patterns, releases=False)
    outputs = [o for at, i in enumerate(inputs) for o in matcher.press("ABC"[i], 0, at)]
    assert list(zip(batch.edge_actions, batch.edge_on, strict=True)) == edges(outputs)
    assert batch.passed.tolist() == [o.data for o in outputs if isinstance(o, InputEvent)]
    assert batch.edge_on.all()


@pytest.mark.parametrize(("n", "t"), [(2, 1), (2, 8), (4, 4), (8, 3)])
def test_checks_are_linear_in_length_and_free_of_breadth_from_cold(n, t):
    names = "ABCDEFGH"[:n]

    def checks(token, steps):
        patterns = PatternSet(pattern(map(token, line), "x") for line in product(names, repeat=t))
        assert patterns.count_nodes() == n * (n**t - 1) // (n - 1)
        matcher = Matcher(patterns, releases=token is note)
        play(matcher, steps)
        assert not matcher.pending
        return matcher.checks

    last = names[-1]
    assert checks(press, f"{last} " * t) == checks(note, f"{last} {last.lower()} " * t) == t
    assert checks(press, f"{last} " * (t - 1) + "X") == 2 * t - 1


@pytest.mark.parametrize("texts", [["[A, B]"], ["[A, B]", "(A)"], ["(A)" * 20 + "[B, C]", "(A)"]])
def test_mixed_tokens_do_not_rescan(texts):
    matcher = Matcher([pattern(text, "x") for text in texts])
    play(matcher, "A a " * 1000 + "X")
    assert not matcher.pending
    assert matcher.checks < 1.5 * 2001


@pytest.mark.parametrize(
    ("texts", "steps"),
    [
        (["[A, B, C]", "[A, B]"], "A B b B a b " * 300),
        (["[A, B, C]", "(A)", "(B)", "(A) (B) C)"], "A " + "B a A b " * 450),
    ],
    ids=["presses", "releases"],
)
def test_events_swallowed_from_a_long_buffer_cause_no_rescan(texts, steps):
    matcher = Matcher([pattern(text, "x") for text in texts])
    assert len(edges(play(matcher, steps + "X"))) >= 600
    assert matcher.checks < 20 * 1800


def test_memory_is_flat_while_a_chord_stays_undecided():
    matcher = Matcher([pattern("[A, B]", "ab")], max_pending=100)
    sizes = []
    tracemalloc.start()
    for _ in range(10):
        assert Signal.OVERFLOW in play(matcher, "A a " * 500)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 20_000
    assert edges(play(matcher, "A B")) == [("ab", True)]


def test_the_automaton_keeps_a_bounded_cache():
    names = "ABCDEFGHIJKLMNOP"
    patterns = PatternSet([pattern([cluster(*names)], "x")])
    automaton = patterns.compiled(0)
    automaton._most_cached = 1000
    matcher = Matcher(patterns, releases=False)
    for name in random.Random(0).choices(names, k=3000):
        matcher.press(name, 0)
        assert len(automaton._states) < 500
    assert automaton.checks > 3000
