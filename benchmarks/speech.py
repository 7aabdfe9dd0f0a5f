"""Word error rates beside jiwer, and DER beside pyannote.metrics, as whole commands.

python benchmarks/speech.py
"""

import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
from side_by_side import EARBENCH, report, report_load

JIWER = """
import jiwer
said, heard = (dict(x[:-1].partition(" ")[::2] for x in open(y)) for y in ("text", "heard"))
print(jiwer.process_words(list(said.values()), [heard[name] for name in said]).wer)
"""
PYANNOTE = """
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
truth, found, der = load_rttm("truth.rttm"), load_rttm("found.rttm"), DiarizationErrorRate(0.5)
for name in truth:
    der(truth[name], found[name])
print(abs(der))
"""
rng = np.random.default_rng(0)


def write_transcripts(folder: Path, utterances: int, words: int) -> None:
    vocabulary = np.array(
        ["".join(rng.choice(list("etaoinshrdlu"), 2 + x % 7)) for x in range(20_000)]
    )
    lines: tuple[list[str], list[str]] = [], []
    for number in range(utterances):
        said = vocabulary[
            rng.zipf(1.3, rng.integers(words // 2, 3 * words // 2) if number else words) % 20_000
        ]
        heard = np.where(rng.random(len(said)) < 0.07, rng.choice(vocabulary, len(said)), said)
        heard = np.repeat(heard, rng.choice(3, len(said), p=[0.02, 0.96, 0.02]))
        for own, text in zip(lines, (said, heard), strict=True):
            own.append(f"utt_{number} {' '.join(text)}\n")
    for name, own in zip(("text", "heard"), lines, strict=True):
        (folder / name).write_text("".join(own))


def write_meetings(folder: Path, hours: int) -> None:
    lines: tuple[list[str], list[str]] = [], []
    for hour in range(hours):
        starts, speakers = np.sort(rng.uniform(1, 3600, 900)), rng.integers(0, 4, 900)
        lengths = np.diff(starts, append=3601) * rng.uniform(0.6, 1.2, 900) + 0.1
        guesses = np.where(rng.random(900) < 0.1, rng.integers(0, 5, 900), speakers)
        sides = (starts, speakers), (starts + rng.normal(0, 0.2, 900), guesses)
        for own, (times, names) in zip(lines, sides, strict=True):
            for start, length, name in zip(times, lengths, names, strict=True):
                own.append(
                    f"SPEAKER m{hour} 1 {start:.3f} {length:.3f} <NA> <NA> s{name} <NA> <NA>\n"
                )
    for name, own in zip(("truth.rttm", "found.rttm"), lines, strict=True):
        (folder / name).write_text("".join(own))


def cost(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Return a command's CPU time, its peak memory in MB, and what it printed."""
    timed = ["/usr/bin/time", "--format", "%U %S %M", *command]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        timed, cwd=folder, capture_output=True, text=True, check=True, env=environment
    )
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return user + system, kilobytes / 1000, done.stdout


def beside(words: str, script: str, folder: Path, rounds: int) -> tuple[float, float, float]:
    """Return the least CPU time of each side, and the difference between their figures."""
    ours = [EARBENCH, "score", *words.split()]
    pairs = [
        (cost(ours, folder), cost([sys.executable, "-c", script], folder)) for _ in range(rounds)
    ]
    figure = json.loads(cost([*ours, "--format", "json"], folder)[2])["measurements"][0]["value"]
    return (
        min(x[0] for x, _ in pairs),
        min(y[0] for _, y in pairs),
        abs(figure - float(pairs[0][1][2])),
    )


report_load()
with tempfile.TemporaryDirectory() as temporary:
    here = Path(temporary)
    write_transcripts(here, 100_000, 18)
    ours_s, peer_s, off = beside("text heard --mode text", JIWER, here, 3)
    figure = f"{ours_s:.1f} s against {peer_s:.1f} s, {ours_s / peer_s:.2f}×; WER off by {off:g}"
    report(f"100,000 utterances, jiwer {version('jiwer')}", figure, "1.5×", ours_s <= 1.5 * peer_s)

    write_transcripts(here, 1, 30_000)
    seconds, peak_mb, _ = cost([EARBENCH, "score", "text", "heard", "--mode", "text"], here)
    report(
        "Three hours in one transcript",
        f"{peak_mb:.0f} MB, {seconds:.1f} s",
        "500 MB",
        peak_mb < 500,
    )

    write_meetings(here, 100)
    ours_s, peer_s, off = beside(
        "truth.rttm found.rttm --mode diarization --collar 0.25", PYANNOTE, here, 1
    )
    figure = f"{ours_s:.1f} s against {peer_s:.1f} s, {peer_s / ours_s:.0f}×; DER off by {off:.1g}"
    report(
        f"100 hours, pyannote.metrics {version('pyannote.metrics')}",
        figure,
        "10×",
        peer_s >= 10 * ours_s,
    )
