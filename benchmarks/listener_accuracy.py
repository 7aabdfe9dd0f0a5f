"""What the C listener finds in clips, with up to two hours stored.

python benchmarks/listener_accuracy.py MUSIC [--all]

The queries and the judge are those of `fingerprint_accuracy.py`. The stored tracks are dealt into
as many kits as they need. A query goes to the kit that has its track, or else to each in turn.
Each condition has 200 positives and 200 negatives of 10 s. Found means the right track first, and
at the right place.
"""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from fingerprint_commands import judge, report_false_alarms
from fingerprint_queries import Query, make_queries, parser, split
from listener_kit import Kit
from side_by_side import report

from earbench.fingerprint import Index, Track

MOST_STORED_S = 7200
OLAF_CONDITIONS = ("clean", "flanger", "band-pass", "chorus", "echo")
TARGETS = {**dict.fromkeys(OLAF_CONDITIONS, 0.97), "speed": 0.90, "pink-0db": 0.85}


def deal(tracks: list[Track]) -> list[list[Path]]:
    """Fill groups of up to two hours, longest track first."""
    groups: list[list[Track]] = []
    for track in sorted(tracks, key=lambda track: -track.duration):
        room = MOST_STORED_S - track.duration
        group = next((x for x in groups if sum(other.duration for other in x) <= room), None)
        if group is None:
            groups.append([track])
        else:
            group.append(track)
    return [[Path(track.path) for track in group] for group in groups]


def at_another_speed(query: Query, folder: Path, rng: np.random.Generator) -> Query:
    """Play a clean query up to 5% fast or slow."""
    path, speed = folder / f"speed-{query.path.name}", f"{rng.uniform(0.95, 1.05):.4f}"
    subprocess.run(["sox", "-R", query.path, path, "speed", speed], check=True)
    return replace(query, path=path, condition="speed")


options = parser(__doc__)
options.add_argument("--all", action="store_true", help="also the conditions that have no target")
arguments = options.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    folder, count, rng = Path(temporary), arguments.queries, np.random.default_rng(arguments.seed)
    made = make_queries(arguments.music, arguments.keep or folder, count, arguments.seed)
    queries = [query for query in made if query.condition != "speed"]
    queries += [at_another_speed(x, folder, rng) for x in made if x.condition == "clean"]
    queries = [query for query in queries if arguments.all or query.condition in TARGETS]
    with Index(folder / "index") as index:
        index.store(split(arguments.music, arguments.seed)[0])
        groups = deal(index.tracks())

    homes = {track: number for number, group in enumerate(groups) for track in group}
    excerpts = dict.fromkeys((query.track, query.start) for query in queries)
    turns = {excerpt: number % len(groups) for number, excerpt in enumerate(excerpts)}
    answers = {}
    for number, group in enumerate(groups):
        kit = Kit(folder / "index", folder / f"kit-{number}", group)
        print(f"kit of {len(group)} tracks: {kit.facts.duration / 3600:.2f} hours")
        own = [x for x in queries if homes.get(x.track, turns[x.track, x.start]) == number]
        answers |= kit.answers(query.path for query in own)

    counts = judge(queries, answers)
    for condition, outcomes in counts.items():
        found = outcomes["found"] / count
        figure = f"{found:.1%}; {', '.join(f'{n} {name}' for name, n in outcomes.items())}"
        if least := TARGETS.get(condition):
            report(condition, figure, f"at least {least:.0%}", found >= least)
        else:
            print(f"{condition}: {figure}")
    print("In Olaf's five conditions:")
    report_false_alarms({condition: counts[condition] for condition in OLAF_CONDITIONS})
    print("In all conditions:")
    report_false_alarms(counts)
