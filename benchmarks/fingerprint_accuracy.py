"""How often the right track comes first, at the right place, under each condition.

python benchmarks/fingerprint_accuracy.py MUSIC [--olaf]
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fingerprint_commands import Olaf, Program, judge, report_false_alarms
from fingerprint_queries import TARGETS, make_queries, parser, split, write_16k_copy
from side_by_side import report

from earbench.fingerprint import Index

PLAIN_RATE = 16000


def plain_sounds(seconds: int, seed: int, take: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield silence, noise and tones. Another take has the same tones, with new phase and hiss."""
    rng = np.random.default_rng([seed, take + 1])
    time = np.arange(seconds * PLAIN_RATE) / PLAIN_RATE + rng.uniform(0, 5)
    yield "silence", 0 * time
    for slope in (0, 0.5, 1):
        for level in (0.2, 1e-2, 1e-3, 1e-4):
            spectrum = np.fft.rfft(rng.normal(size=len(time)))
            noise = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 20.0) ** slope)
            yield f"noise of slope {slope} at {level}", noise * level / noise.std()
    for hertz in 50 * 40 ** np.random.default_rng(seed).random(16):
        phase = hertz * time % 1
        waves = {
            "sine": np.sin(2 * np.pi * phase),
            "clipped sine": np.clip(3 * np.sin(2 * np.pi * phase), -1, 1),
            "triangle": abs(4 * phase - 2) - 1,
            "sawtooth": 2 * phase - 1,
            "square": np.sign(phase - 0.5),
        }
        for shape, wave in waves.items():
            for hiss in (0, 0.003, 0.05):
                sound = wave / 2 + rng.normal(0, hiss, len(time))
                yield f"{shape} at {hertz:.0f} Hz with hiss of {hiss}", sound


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
