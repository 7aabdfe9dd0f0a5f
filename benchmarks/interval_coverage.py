"""How often a 95% interval holds the truth, and how wide it is, by seeded simulation.

Each recording has a number of true events and of chances for a detection to be false, and rates of
its own that are drawn around the true one. A synthesizer's share is of frames, of which a recording
has ten times as many. The widths with 30 recordings are set against those of a percentile
bootstrap, which is narrower and holds the truth less often.

Usage: python benchmarks/interval_coverage.py [SEED]
"""

import sys
from collections import defaultdict

import numpy as np
from side_by_side import report

from earbench.scoring import score_counts
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.measures.measure import Measure
from earbench.synth.pooling import pool_pairs

TRIALS = 1000
RECORDINGS = (2, 3, 5, 10, 20, 30, 60)
RATES = (0.5, 0.7, 0.9, 0.98)
EVENTS, FRAMES = 20, 200
# Sizes are log-normal with this sigma. Rates follow a beta distribution whose parameters have this
# sum, which at a mean of 0.7 puts nine recordings in ten between 0.45 and 0.90.
LAYOUTS = {
    "even": (0, None),
    "uneven in size": (0.8, None),
    "uneven in rate": (0, 10),
    "uneven in both": (0.8, 10),
}
MEASURES = measures_of(["pitch", "loudness", "distance"])
SHARES = [x for each in MEASURES for x in each.metrics if x.scale == "share"]

rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)


def draw_sizes(mean, sigma, shape):
    return np.ceil(mean * rng.lognormal(-(sigma**2) / 2, sigma, shape)).astype(int)


def draw_rates(rate, concentration, shape):
    if concentration is None:
        return np.full(shape, rate)
    return rng.beta(rate * concentration, (1 - rate) * concentration, shape)


def detector_trials(recordings, rate, sigma, concentration):
    """Return, by metric, the intervals and the numerators and denominators of each trial."""
    shape = TRIALS, recordings
    truth = draw_sizes(EVENTS, sigma, shape)
    hits = rng.binomial(truth, draw_rates(rate, concentration, shape))
    # As many false alarms as misses are expected, so precision and F1 have the same true value.
    false = rng.binomial(truth, 1 - draw_rates(rate, concentration, shape))
    # Each trial is one label, so that all are scored at once.
    rows = [
        (str(recording), f"trial {trial}", hit, true - hit, wrong)
        for trial, counts in enumerate(np.stack([truth, hits, false], axis=2).tolist())
        for recording, (true, hit, wrong) in enumerate(counts)
    ]
    intervals = defaultdict(list)
    for found in score_counts(rows, where={}).measurements:
        if "label" in found.where and found.interval:
            intervals[found.metric].append(found.interval)
    parts = {
        "precision": (hits, hits + false),
        "recall": (hits, truth),
        "f1": (2 * hits, truth + hits + false),
    }
    return {metric: (np.array(intervals[metric]), *parts[metric]) for metric in parts}


def synthesizer_trials(recordings, rate, sigma, concentration):
    """Each of the shares that a synthesizer is measured by is one trial."""
    shape = TRIALS // len(SHARES), recordings, len(SHARES)
    frames = draw_sizes(FRAMES, sigma, shape)
    right = rng.binomial(frames, draw_rates(rate, concentration, shape))
    intervals = []
    names, measure = [metric.name for metric in SHARES], Measure((), SHARES, None)
    for table in np.stack([right, frames], axis=3).tolist():
        pairs = [
            (str(at), {"broken": False, "sums": dict(zip(names, row, strict=True))})
            for at, row in enumerate(table)
        ]
        *measurements, _ = pool_pairs(pairs, [measure], {}, per_file=False).items
        intervals += [found.interval for found in measurements]
    parts = (x.swapaxes(1, 2).reshape(-1, recordings) for x in (right, frames))
    return {"synthesizer shares": (np.array(intervals), *parts)}


def bootstrap(numerators, denominators):
    count = numerators.shape[1]
    weights = rng.multinomial(count, np.full(count, 1 / count), 1000).T.astype(float)
    resampled = (numerators @ weights) / (denominators @ weights)
    return np.percentile(resampled, [2.5, 97.5], axis=1).T


def coverage(intervals, truth):
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


covered, widths = defaultdict(dict), defaultdict(dict)
for recordings in RECORDINGS:
    for rate in RATES:
        for layout, spread in LAYOUTS.items():
            trials = detector_trials(recordings, rate, *spread)
            trials |= synthesizer_trials(recordings, rate, *spread)
            for metric, (intervals, *parts) in trials.items():
                covered[recordings][metric, rate, layout] = coverage(intervals, rate)
                if recordings == 30:
                    other = bootstrap(*parts)
                    widths[rate][metric, layout] = (
                        np.diff(intervals).mean(),
                        np.diff(other).mean(),
                        coverage(other, rate),
                    )
    worst = min(covered[recordings], key=covered[recordings].get)
    least, mean = covered[recordings][worst], np.mean(list(covered[recordings].values()))
    figure = f"{mean:.1%} on average, and {least:.1%} at worst ({', '.join(map(str, worst))})"
    report(f"coverage with {recordings} recordings", figure, "at least 93%", least >= 0.93)

groups = {f"a rate of {rate}": list(widths[rate].values()) for rate in RATES}
groups["all rates"] = [cell for cells in groups.values() for cell in cells]
for name, cells in groups.items():
    ours, theirs, their_coverage = np.array(cells).T
    ratio = ours.sum() / theirs.sum()
    figure = (
        f"{ratio:.2f}x, from {min(ours / theirs):.2f}x to {max(ours / theirs):.2f}x; "
        f"the bootstrap covers {their_coverage.min():.0%} to {their_coverage.max():.0%}"
    )
    report(f"width with 30 recordings at {name}", figure, "at most 1.2x", ratio <= 1.2)
