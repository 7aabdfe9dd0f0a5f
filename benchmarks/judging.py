"""CPU time to judge n expectations against n results in one recording, for n of 5,000 and 50,000.

The shapes include those that make a plain matching quadratic.
"""

import time

import numpy as np
from side_by_side import report

from earbench.core.events import Events
from earbench.entries.values import parse_range
from earbench.tasks.detection.expectations.judge import judge
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import EventExpectation
from earbench.tasks.detection.expectations.when import When


def expect(label=None, when=None, match=True, **values):
    ranges = {name: parse_range(text) for name, text in values.items()}
    labels = (LabelTest.parse([label]),) if label else ()
    return EventExpectation(ranges, labels, when and When(when), match)


def box(start):
    return {"start": f"{start}±0.2", "low": "≈500", "end": f"{start + 0.5}±0.2", "high": "<1000"}


# Result i lasts from i to i + 0.5 s. Each shape gives expectation i of n, and how many must fail.
SHAPES = {
    "boxes that all fit": (lambda i, n: expect("owl", **box(i)), 0),
    "boxes that all miss": (lambda i, n: expect("owl", **box(i + 0.4)), 1),
    "a label alone": (lambda i, n: expect("owl"), 0),
    "a label that is absent": (lambda i, n: expect("frog"), 1),
    "a chain that nearest-first breaks": (lambda i, n: expect(start=f"{i + 9.9}±10"), 0),
    "wide tolerances": (lambda i, n: expect("owl", start=f"{i}±1000"), 0),
    "nested relations": (lambda i, n: expect(start=f">={i}"), 0),
    "between two times": (lambda i, n: expect(start=f">={i}", end=f"<{i + 1}"), 0),
    "one-sided, with `when`": (lambda i, n: expect(when=f"start >= {i} and duration < 1"), 0),
    "forbidden events": (lambda i, n: expect("owl", match=False, **box(i + 0.4)), 0),
}


def judging_s(shape, failing_share, n):
    start = np.random.default_rng(0).permutation(n).astype(float)
    found = Events.from_columns(
        start=start, end=start + 0.5, low=[500] * n, high=[900] * n, label=["Owl"] * n
    )
    expectations = [shape(i, n) for i in range(n)]
    began = time.process_time()
    checks = judge(expectations, found, {}).checks
    taken = time.process_time() - began
    assert sum(not check.passed for check in checks) == failing_share * n
    return taken


for name, case in SHAPES.items():
    # Small runs surround the large ones, so that a slow spell of the machine falls on both.
    sizes = np.array([*[5_000] * 5, 50_000, *[5_000] * 5, 50_000])
    taken = np.array([judging_s(*case, int(n)) for n in sizes])
    small, large = taken[sizes == 5_000].mean(), taken[sizes == 50_000].mean()
    figure = f"{small:.2f} s, and {large / small:.1f}× that for ten times as many"
    report(name, figure, "under 1 s, and at most 15×", small < 1 and large <= 15 * small)
