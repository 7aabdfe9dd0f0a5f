"""How near `calibrate` comes to the precision asked for, and how often its intervals cover.

Each trial draws a sample as `review` does from 20,000 detections whose chances of being right are
known, calibrates it for a precision of 0.9, and looks up the truth at the chosen threshold.
"""

import argparse

import numpy as np
from side_by_side import report

from earbench.commands.calibrate.population import Population, ranks_among
from earbench.commands.calibrate.thresholds import Heard, Rule, choose_threshold
from earbench.commands.review.sampling import focused_order, spread_order

TARGET = 0.9
DETECTIONS = 20_000


def logistic(intercept, slope):
    return lambda scores: 1 / (1 + np.exp(-intercept) * (scores / (1 - scores)) ** -slope)


LOGISTIC = {"shallow": logistic(0.5, 0.9), "usual": logistic(1, 1.5), "steep": logistic(0, 4)}
OTHERS = {
    "equal to the score": lambda scores: scores,
    "never above 0.95": lambda scores: 0.95 * logistic(2, 2.5)(scores),
    "never below 0.4": lambda scores: 0.4 + 0.6 * logistic(-1, 3)(scores),
}
# The first batch is spread over the scores, and each further one is the page's "hear more".
SAMPLES = {"200 spread": (200,), "100 spread, then 50 more twice": (100, 50, 50)}


def trial(chance, batches, number):
    """Return the precision reached, and whether each of the three intervals holds the truth."""
    rng = np.random.default_rng(number)
    # Most scores are low, as BirdNET's are, or else all are equally common.
    shape = (0.6, 2) if number % 2 else (1, 1)
    scores = np.sort((0.1 + 0.8999 * rng.beta(*shape, DETECTIONS)).round(4))
    chances = chance(scores)
    is_right = rng.random(DETECTIONS) < chances
    drawn, found = np.empty(0, int), None
    for size in batches:
        order = focused_order(scores, found, rng) if found else spread_order(scores, rng)
        drawn = np.append(drawn, order[~np.isin(order, drawn)][:size])
        population = Population.of_ranks(scores[drawn], ranks_among(scores, scores[drawn]))
        heard = Heard("owl", scores[drawn], is_right[drawn], 0, population, True)
        found = choose_threshold(heard, Rule(TARGET))
    if not found.threshold:
        return [np.nan] * 4
    precisions = np.cumsum(chances[::-1])[::-1] / np.arange(DETECTIONS, 0, -1)
    reached = precisions[np.searchsorted(scores, found.threshold.value)]
    best = int((precisions >= TARGET).argmax())
    truths = reached, scores[best], 1 - best / DETECTIONS
    estimates = found.precision, found.threshold, found.kept_share
    covered = [x.low <= y <= (x.high or np.inf) for x, y in zip(estimates, truths, strict=True)]
    return [reached, *covered]


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--trials", type=int, default=200, help="for each curve and sample")
    trials = options.parse_args().trials
    for sample, batches in SAMPLES.items():
        print(f"\n{sample}")
        for family, curves in (("logistic", LOGISTIC), ("not logistic", OTHERS)):
            pooled = []
            for place, (name, chance) in enumerate(curves.items()):
                rows = np.array([trial(chance, batches, place * trials + x) for x in range(trials)])
                pooled.append(rows)
                print(f"  {name}: {summary(rows)}")
            rows = np.vstack(pooled)
            error = np.nanmean(np.abs(rows[:, 0] - TARGET))
            report(f"{family}: {summary(rows)}; mean error", f"{error:.3f}", "0.03", error <= 0.03)


def summary(rows):
    found = rows[~np.isnan(rows[:, 0])]
    near = np.mean(np.abs(found[:, 0] - TARGET) <= 0.03)
    precision, threshold, share = found[:, 1:].mean(axis=0)
    return (
        f"mean precision {found[:, 0].mean():.3f}, within 0.03 in {near:.0%}, no threshold in "
        f"{1 - len(found) / len(rows):.0%}; intervals cover the precision in {precision:.0%}, the "
        f"threshold in {threshold:.0%}, the share in {share:.0%}"
    )


if __name__ == "__main__":
    main()
