"""How often the right track comes first, at the right place, under each condition.

python benchmarks/fingerprint_accuracy.py MUSIC [--olaf]
"""

import tempfile
from pathlib import Path

from fingerprint_commands import Olaf, Program, judge, report_false_alarms
from fingerprint_queries import (
    PLAIN_RATE,
    TARGETS,
    make_queries,
    parser,
    plain_sounds,
    split,
    write_16k_copy,
)
from side_by_side import report

from earbench.fingerprint import Index

options = parser(__doc__)
options.add_argument("--olaf", action="store_true", help="judge Olaf too, which is slow")
arguments = options.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    stored, others = split(arguments.music, arguments.seed)
    count = arguments.queries
    queries = make_queries(arguments.music, arguments.keep or folder, count, arguments.seed)
    print(f"{len(stored)} tracks stored, {len(others)} left out; {count} queries from each kind")

    ours = Program(folder / "ours")
    ours.run("store", *stored, threads=2)
    counts = judge(queries, ours.answers(queries)[0])
    for condition, least in TARGETS.items():
        found = counts[condition]["found"] / count
        details = ", ".join(f"{n} {name}" for name, n in counts[condition].items())
        report(condition, f"{found:.1%}; {details}", f"at least {least:.0%}", found >= least)
    report_false_alarms(counts)

    with Index(ours.index) as index:
        for name, sound in plain_sounds(30, arguments.seed, take=0):
            index.store_samples(name, sound, PLAIN_RATE)
        answers = {
            name: index.query_samples(sound, PLAIN_RATE)
            for name, sound in plain_sounds(10, arguments.seed, take=1)
        }
    matched = [f"{name} as {matches[0].path}" for name, matches in answers.items() if matches]
    figure = f"{len(matched)} of {len(answers)} match {matched}"
    report("silence, noise and steady tones, with their like stored", figure, "none", not matched)

    if arguments.olaf and (olaf := Olaf.find(folder / "olaf")):
        # Olaf takes no Opus files, and resamples everything to this anyway.
        for track in stored:
            copy = olaf.folder / f"{track.stem}.wav"
            write_16k_copy(track, copy)
            olaf.run("store", copy)
            copy.unlink()
        for condition, outcomes in judge(queries, olaf.answers(queries)[0]).items():
            print(f"Olaf, {condition}: {outcomes['found'] / count:.1%}; {dict(outcomes)}")
