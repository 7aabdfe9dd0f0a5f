"""Papageno's experiment: nodes and checks for all n^t note lines, counted, beside its formulas.

    python benchmarks/patterns_steps.py [MOST_NODES]

For n from 2 to 8 and t from 1 to 8, a tree has n(n^t - 1)/(n - 1) nodes. A passing line takes t
checks here. In Papageno it takes nt with press-only notes, and 2nt - n with standard ones
(published as 2nt - n + 1). A failing line takes 2t - 1 here, and nt(t + 1)/2 there.

Every count of ours is from a new matcher's first events. Trees of over MOST_NODES (500,000 unless
given; a million nodes take about 0.9 GB) are left out. `patterns_lines.py` describes the driver
that counts the C library's checks.
"""

import shutil
import sys

from patterns_lines import all_lines, input_names, run_peer, stream

from earbench.patterns import InputEvent, Matcher

PEER = "papageno-lines-counting"
# Series: its notes, whether its last press is foreign, and the published number of checks.
SERIES = {
    "passing": ("press", False, lambda n, t: n * t),
    "standard": ("standard", False, lambda n, t: 2 * n * t - (n - 1)),
    "failing": ("press", True, lambda n, t: n * t * (t + 1) // 2),
}


def formula_nodes(n, t):
    return n * (n**t - 1) // (n - 1)


def count_checks(patterns, n, notes, events):
    matcher = Matcher(patterns, releases=notes == "standard")
    for event in events.tolist():
        matcher.feed(InputEvent(input_names(n)[event >> 1], not event & 1, 0.0))
    assert not matcher.pending
    return matcher.checks


def measure(n, t):
    """Print one cell of the experiment, and return its count of nodes and our checks."""
    row, ours, patterns = "", [], {}
    for notes, fails, formula in SERIES.values():
        if notes not in patterns:
            patterns = {notes: all_lines(n, t, notes)}
        events = stream([n - 1] * (t - 1) + [n - 1 + fails], notes)
        ours.append(count_checks(patterns[notes], n, notes, events))
        peer = run_peer(PEER, n, t, notes, events)
        row += f" | {formula(n, t):>7} {peer.checks if peer else '-':>4} {ours[-1]:>4}"
    nodes = patterns[notes].count_nodes()
    print(f"{n} {t} | {formula_nodes(n, t):>10,} {nodes:>10,}{row}", flush=True)
    return nodes, ours


def main():
    most_nodes = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    if not shutil.which(PEER):
        print(f"{PEER} is not on PATH: the C library's checks are not counted.")
    print(f"    | {'nodes':<21}" + "".join(f" | {series:<17}" for series in SERIES))
    print("n t |    formula    counted" + " | formula    C ours" * len(SERIES))
    cells = [(n, t) for n in range(2, 9) for t in range(1, 9)]
    results = {cell: measure(*cell) for cell in cells if formula_nodes(*cell) <= most_nodes}
    left_out = [f"n={n} t={t}" for n, t in cells if (n, t) not in results]
    print(f"Left out for memory: {', '.join(left_out) or 'none'}")
    met = all(
        nodes == formula_nodes(n, t) and ours == results[2, t][1] and max(ours) <= 2 * t
        for (n, t), (nodes, ours) in results.items()
    )
    print(f"Target, at most 2t checks and the same for every n: {'met' if met else 'missed'}")


if __name__ == "__main__":
    main()
