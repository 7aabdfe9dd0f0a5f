"""The real matchers against the plain one."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patterns.oracle import PlainMatcher
from patterns.random_cases import FAMILIES, random_patterns, random_steps

from earbench.patterns import (
    Batch,
    BulkMatcher,
    Edge,
    InputEvent,
    Match,
    Matcher,
    PatternSet,
    Signal,
    Swallowed,
    pattern,
)

seeds = st.integers(0, 2**32)
CASES_PER_SEED = 10


def run_matcher(matcher, steps):
    """Return what `PlainMatcher.run` does. A match's events are placed among the other outputs."""
    results, now = [], 0.0
    for serial, step in enumerate(steps):
        if step[0] == "~":
            now += int(step[1:]) / 1000
            outputs = matcher.poll(now)
        elif step[0] == "@":
            outputs = matcher.set_layer(int(step[1:]))
        elif step == "!":
            outputs = matcher.abort()
        else:
            outputs = matcher.feed(InputEvent(step.upper(), step.isupper(), now, serial))
        listed, matched = [], []
        for output in outputs:
            match output:
                case InputEvent():
                    listed.append((output.data, "passed"))
                case Swallowed(event):
                    listed.append((event.data, "consumed"))
                case Edge(action, on, event):
                    listed.append((event.data, action, "on" if on else "off"))
                case Match():
                    matched += [(event.data, "consumed") for event in output.events]
        serials = [output[0] for output in listed]
        assert serials == sorted(serials)
        signals = {s.value for s in (Signal.ABORT, Signal.TIMEOUT, Signal.OVERFLOW) if s in outputs}
        results.append((signals, sorted(matched + listed, key=lambda output: output[0])))
    return results


def check_streaming(rng, family):
    names = "ABC"[: rng.randint(2, 3)]
    patterns, steps = random_patterns(rng, family, names), random_steps(rng, names, 50)
    if family == "mixed" and rng.random() < 0.4:
        # A chord that never completes holds every verdict back, so matches are decided late.
        patterns.insert(0, pattern("[A, B, C, X, Q]", "never", layer=rng.choice([0, 0, 2])))
        steps = [*random_steps(rng, names, 40, others=()), "~201"]
    options = {
        "layer": rng.choice([0, 1, 2]),
        "abort_input": rng.choice([None, None, "Z", "B"]),
        "max_pending": rng.choice([3, 6, 20, 1000, 1000]),
    }
    compiled = PatternSet(patterns)
    if rng.random() < 0.2:
        compiled.compiled(options["layer"])._most_cached = 10
    matcher = Matcher(compiled, timeout=0.2, **options)
    results = run_matcher(matcher, steps)
    assert results == PlainMatcher(patterns, timeout=200, **options).run(steps)

    fates = [output for _, outputs in results for output in outputs if len(output) == 2]
    accounted = [serial for serial, _ in fates] + [event.data for event in matcher.pending]
    assert sorted(accounted) == [at for at, step in enumerate(steps) if step.isalpha()]
    passed = [serial for serial, fate in fates if fate == "passed"]
    assert passed == sorted(passed)


def check_bulk(rng, family):
    patterns = random_patterns(rng, family, "ABC")
    steps = [*random_steps(rng, "ABC", 80, others=("~200", "~201")), "~999"]
    options = {"layer": rng.choice([0, 2]), "abort_input": rng.choice([None, "Z", "B"])}
    expected = PlainMatcher(patterns, timeout=200, **options).run(steps)
    expected = [output for _, outputs in expected for output in outputs]

    names = "AZXCBa"
    serials = np.array([at for at, step in enumerate(steps) if step.isalpha()])
    times = np.cumsum([int(step[1:]) / 1000 if step[0] == "~" else 0 for step in steps])[serials]
    inputs = np.array([5 if steps[at] == "a" else names.index(steps[at].upper()) for at in serials])
    pressed = np.array([steps[at].isupper() for at in serials])
    matcher = BulkMatcher(patterns, names, timeout=0.2, **options)
    parts = np.split(np.arange(len(serials)), sorted(rng.choices(range(80), k=rng.randint(0, 9))))
    batches = [matcher.feed(inputs[part], pressed[part], times[part]) for part in parts]
    batch = Batch.concatenate([*batches, matcher.finish()])

    assert serials[batch.passed].tolist() == [each[0] for each in expected if each[1] == "passed"]
    sides = np.where(batch.edge_on, "on", "off")
    edges = list(zip(serials[batch.edge_events], batch.edge_actions, sides, strict=True))
    assert edges == [output for output in expected if len(output) == 3]

    single = Matcher(patterns, timeout=0.2, **options)
    events = map(InputEvent, [names[at] for at in inputs], pressed.tolist(), times, range(80))
    outputs = [output for event in events for output in single.feed(event)] + single.finish()
    spans = [(each.events[0].data, each.events[-1].data) for each in outputs if type(each) is Match]
    assert list(zip(batch.match_firsts, batch.match_lasts, strict=True)) == spans


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("check", [check_streaming, check_bulk])
@settings(max_examples=40)
@given(seed=seeds)
def test_matchers_agree_with_the_plain_one(check, family, seed):
    rng = random.Random(seed)
    for _ in range(CASES_PER_SEED):
        check(rng, family)
