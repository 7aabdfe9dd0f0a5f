"""How often the gate of `compare` is wrong, by seeded simulation.

Recordings differ in their number of calls and in how easy these are. Two equal systems each find
calls, and raise false alarms, by their own luck. Labels get rarer as in Zipf's law, and conditions
go from mild to so harsh that almost nothing is found.

Usage: python benchmarks/compare_errors.py [TRIALS] [SEED]
"""

import sys
from dataclasses import dataclass

import numpy as np
from side_by_side import report

from earbench import compare
from earbench.runs import new_run
from earbench.scoring import score_counts

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 400
rng = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 0)


@dataclass(frozen=True)
class Setting:
    recordings: int
    labels: int = 1
    conditions: int = 0
    # Of the commonest label, in one recording.
    calls: float = 4
    false_alarms: float = 0.5
    # The parameters of the beta distribution of the chance that a call is found.
    ease: tuple[float, float] = (4, 2)

    def draw(self):
        """Return the calls, and two systems' (found, false) by condition, recording and label."""
        shape = 1 + self.conditions, self.recordings, self.labels
        commonness = 1 / np.arange(1, self.labels + 1)
        calls = rng.poisson(self.calls * commonness, shape[1:])
        left = np.geomspace(1, 0.02, shape[0])[:, None, None]
        ease = rng.beta(*self.ease, shape[1:]) * left
        false = self.false_alarms * commonness * left
        return calls, [(rng.binomial(calls, ease), rng.poisson(false, shape)) for _ in range(2)]


def run_of(calls, found, false):
    run = new_run("score", "simulation", {})
    for condition, (hits, alarms) in enumerate(zip(found, false, strict=True)):
        rows = [
            (str(at), f"label {label}", hits[at, label], calls[at, label] - hits[at, label], wrong)
            for (at, label), wrong in np.ndenumerate(alarms)
            if wrong or calls[at, label] or not label
        ]
        where = {"tool": "t", "condition": f"noise {condition}" if condition else "clean"}
        scores = score_counts(rows, where=where)
        run.measurements += scores.measurements
        run.details += scores.details
    run.status = "passed"
    return run


def fails(calls, before, after):
    runs = run_of(calls, *before), run_of(calls, *after)
    return compare(*runs, fail_on_regression=True, primary_only=True).exit_code == 1


def ten_recordings_lose(calls_lost):
    def damage(found):
        broken = rng.choice(np.flatnonzero(found[0, :, 0]), 10, replace=False)
        found[0, broken, 0] = np.maximum(found[0, broken, 0] - calls_lost, 0)

    return damage


def a_label_is_lost(found):
    found[:, :, 4] = 0


def one_condition_halves(found):
    found[1] = rng.binomial(found[1], 0.5)


def a_fifth_is_lost(found):
    found[:] = rng.binomial(found, 0.8)


EQUAL = {
    "20 recordings": Setting(20),
    "200 recordings": Setting(200),
    "20 recordings and 30 labels, most of them rare": Setting(20, labels=30),
    "100 recordings and 30 labels": Setting(100, labels=30),
    "20 recordings and 10 conditions": Setting(20, conditions=10),
    "50 recordings, 8 labels and 5 conditions": Setting(50, labels=8, conditions=5),
    # Here few recordings differ and one call is near 1% of F1, so --max-drop decides.
    "20 recordings, 97% of 80 calls found": Setting(20, false_alarms=0.05, ease=(97, 3)),
}
for name, setting in EQUAL.items():
    trials = (setting.draw() for _ in range(TRIALS))
    share = np.mean([fails(calls, *systems) for calls, systems in trials])
    report(f"equal systems fail, {name}", f"{share:.1%}", "at most 6%", share <= 0.06)

# The last of each says whether the damaged system also has luck of its own.
DAMAGED = {
    "10 of 200 recordings lose all their calls": (Setting(200), ten_recordings_lose(1000), False),
    "10 of 200 recordings lose one call each": (Setting(200), ten_recordings_lose(1), False),
    "a fifth of the calls is lost in 5 recordings": (Setting(5), a_fifth_is_lost, False),
    "a fifth of the calls is lost in 100 recordings": (Setting(100), a_fifth_is_lost, True),
    "the fifth of 30 labels is lost, 50 recordings": (Setting(50, 30), a_label_is_lost, True),
    "half is lost under 1 of 10 conditions, 100 recordings": (
        Setting(100, conditions=10),
        one_condition_halves,
        True,
    ),
}
for name, (setting, damage, has_own_luck) in DAMAGED.items():
    caught = []
    for _ in range(TRIALS // 5):
        calls, (before, other) = setting.draw()
        found, false = (x.copy() for x in (other if has_own_luck else before))
        damage(found)
        caught.append(fails(calls, before, (found, false)))
    report(f"caught when {name}", f"{np.mean(caught):.1%}", "at least 80%", np.mean(caught) >= 0.8)
