"""Peak memory after a hundredth of a long stream, and after all of it.

    python benchmarks/patterns_memory.py [EVENTS]

EVENTS is 100 million unless given, which takes some minutes. Each stream has a process of its own.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from patterns_lines import all_lines, input_names, stream

from earbench.patterns import BulkMatcher, InputEvent, Matcher, pattern

CHUNK = 100_000
MOST_GROWTH_MB = 5


def random_lines_in_bulk():
    matcher = BulkMatcher(all_lines(8, 4, "standard"), input_names(8))
    rng = np.random.default_rng(0)
    while True:
        events = stream(rng.integers(9, size=CHUNK // 2), "standard")
        yield matcher.feed(events >> 1, events & 1 == 0)


def taps_against_a_chord():
    matcher = Matcher([pattern("[A, B]", "both")])
    while True:
        for at in range(CHUNK):
            matcher.feed(InputEvent("A", not at & 1, 0.0))
        yield


def peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(feeder, chunks):
    began = time.process_time()
    for done, _ in zip(range(chunks), feeder(), strict=False):
        if done == chunks // 100:
            early = peak_mb()
    rate = chunks * CHUNK / (time.process_time() - began)
    print(
        f"{feeder.__name__.replace('_', ' ')}, {chunks * CHUNK:,} events at {rate / 1e6:.2f} M/s: "
        f"{early:.1f} MB early, {peak_mb():.1f} MB at the end (target +{MOST_GROWTH_MB} MB): "
        f"{'met' if peak_mb() - early <= MOST_GROWTH_MB else 'missed'}",
        flush=True,
    )


def main():
    events = int(float(sys.argv[1])) if len(sys.argv) > 1 else 100_000_000
    for feeder in (random_lines_in_bulk, taps_against_a_chord):
        with ProcessPoolExecutor(1) as pool:
            pool.submit(measure, feeder, max(events // CHUNK, 1)).result()


if __name__ == "__main__":
    main()
