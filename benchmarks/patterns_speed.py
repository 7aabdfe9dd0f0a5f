"""Events a second over all 8^6 note lines, in bulk and one at a time, beside the C library.

    python benchmarks/patterns_speed.py

Times are CPU seconds, the best of three. Both sides produce every edge and every event passed
through, and these are compared. `patterns_lines.py` describes the C library's driver.

The tree has 299,592 nodes, and each stream 1.2 million presses. The random stream draws from the
eight inputs and one that no pattern uses. The C library is built for release.
"""

import time

import numpy as np
from patterns_lines import all_lines, input_names, run_peer, stream

from earbench.patterns import BulkMatcher, InputEvent, Matcher

N, T = 8, 6
PRESSES = 1_200_000
SINGLE_EVENTS = 120_000
ROUNDS = 3
# Series: the least ratio to the C library, and its rate as measured on another machine.
TARGETS = {"passing": (1, 4.3e6), "failing": (3, 1.2e6), "random": (3, 1.2e6)}


def presses_of(series):
    if series == "random":
        return np.random.default_rng(0).integers(N + 1, size=PRESSES)
    return np.resize([N - 1] * (T - 1) + [N - 1 if series == "passing" else N], PRESSES)


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def single_rate(patterns, notes, events):
    names, matcher = input_names(N), Matcher(patterns, releases=notes == "standard")
    events = [InputEvent(names[e >> 1], not e & 1, 0.0) for e in events[:SINGLE_EVENTS].tolist()]
    return len(events) / timed(lambda: sum(map(len, map(matcher.feed, events))))[1]


def measure(patterns, notes, series):
    events = stream(presses_of(series), notes)
    inputs, pressed = events >> 1, events & 1 == 0
    ours, theirs = [], []
    for _ in range(ROUNDS):
        matcher = BulkMatcher(patterns, input_names(N), releases=notes == "standard")
        batch, seconds = timed(matcher.feed, inputs, pressed)
        ours.append(len(events) / seconds)
        if peer := run_peer("papageno-lines", N, T, notes, events):
            theirs.append(len(events) / peer.match_s)
    least, stated = TARGETS[series]
    rival = max(theirs, default=stated)
    met, about = max(ours) >= least * rival, "C library's stated rate"
    if peer:
        edges = 2 * batch.edge_actions.astype(int) + batch.edge_on
        same = np.array_equal(edges, peer.edges) and np.array_equal(
            events[batch.passed], peer.passed
        )
        met = met and same
        about = f"C library, built in {peer.build_s:.2f} s, {'same' if same else 'OTHER'} outputs"
    print(
        f"  {series}: bulk {max(ours) / 1e6:.1f} M/s, {max(ours) / rival:.1f}× the "
        f"{rival / 1e6:.2f} M/s ({about}); target {least}×: {'met' if met else 'missed'}. "
        f"One at a time {single_rate(patterns, notes, events) / 1e6:.2f} M/s",
        flush=True,
    )


def main():
    if run_peer("papageno-lines", 2, 1, "press", np.zeros(0)) is None:
        print("papageno-lines is not on PATH: comparing with rates stated for another machine.")
    for notes in ("press", "standard"):
        patterns, define_s = timed(all_lines, N, T, notes)
        nodes, link_s = timed(patterns.count_nodes)
        _, table_s = timed(BulkMatcher, patterns, input_names(N))
        print(
            f"{'Press-only' if notes == 'press' else 'Standard'} notes, {nodes:,} nodes: "
            f"{define_s:.1f} s to define, {link_s:.1f} s to link, {table_s:.1f} s for the table"
        )
        for series in TARGETS:
            measure(patterns, notes, series)


if __name__ == "__main__":
    main()
