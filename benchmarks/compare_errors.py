"""How often `compare` is wrong, by seeded simulation.

Recordings differ in their number of calls and in how easy these are. Two equal systems each find
calls, and raise false alarms, by their own luck.
"""

import numpy as np
from side_by_side import report

from earbench import compare
from earbench.runs import new_run
from earbench.scoring import score_counts

TRIALS = 1000


def run_of(calls, found, false):
    rows = zip(
        map(str, range(len(calls))), ["owl"] * len(calls), found, calls - found, false, strict=True
    )
    scores = score_counts(rows, where={"tool": "simulated"})
    run = new_run("score", "simulation", {})
    run.measurements, run.details, run.status = scores.measurements, scores.details, "passed"
    return run


def change(before, after):
    return compare(before, after, primary_only=True).details[0].data["figures"][0]["change"]


def draw(rng, recordings):
    """Return each recording's calls, and what two equal systems make of them."""
    calls, ease = rng.poisson(3, recordings) + 1, rng.beta(4, 2, recordings)
    return calls, [(rng.binomial(calls, ease), rng.poisson(0.5, recordings)) for _ in range(2)]


rng = np.random.default_rng(0)
for recordings in (5, 20, 200):
    alarms = 0
    for _ in range(TRIALS):
        calls, systems = draw(rng, recordings)
        alarms += change(*(run_of(calls, *system) for system in systems)) in ("better", "worse")
    share = alarms / TRIALS
    # Two standard errors of the simulation itself.
    met = share <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / TRIALS)
    report(
        f"equal systems called different, {recordings} recordings",
        f"{share:.1%}",
        "about 5% at most",
        met,
    )

for damage, lost in {"all their calls": np.inf, "one call each": 1}.items():
    caught = 0
    for _ in range(TRIALS):
        calls, [(found, false), _] = draw(rng, 200)
        left = found.copy()
        broken = rng.choice(np.flatnonzero(found), 10, replace=False)
        left[broken] = np.maximum(found[broken] - lost, 0)
        caught += change(run_of(calls, found, false), run_of(calls, left, false)) == "worse"
    share = caught / TRIALS
    report(
        f"caught when 10 of 200 recordings lose {damage}",
        f"{share:.1%}",
        "at least 80%",
        share >= 0.8,
    )
