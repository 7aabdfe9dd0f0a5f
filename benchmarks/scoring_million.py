"""`earbench score` on a million events: peak memory, and how time grows from a tenth as many.

    python benchmarks/scoring_million.py [MODE...]

Each side has a million events, and the detections have scores, so the curves are made too.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MODES = ("overlap", "event", "segment", "onset", "psds", "clip")
MOST_MB = 1000
MOST_GROWTH = 15


def write_tables(folder, events, per_recording):
    rng = np.random.default_rng(0)
    recording = np.arange(events) // per_recording
    seconds = 2.5 * min(events, per_recording)
    start, length = rng.uniform(1, seconds, events), rng.uniform(0.3, 2, events)
    label = rng.integers(10, size=events)
    onset = start + rng.normal(0, 0.15, events)
    heard = np.where(rng.random(events) < 0.15, rng.integers(10, size=events), label)
    header, row = "file,start,end,label", "r%d.wav,%.3f,%.3f,c%d"
    tables = {
        "truth": (header, row, [recording, start, start + length, label]),
        "found": (
            f"{header},score",
            f"{row},%.6f",
            [recording, onset, onset + length, heard, rng.random(events)],
        ),
        "durations": ("file,duration", f"r%d.wav,{seconds + 3}", [np.unique(recording)]),
    }
    for name, (header, row, columns) in tables.items():
        np.savetxt(folder / f"{name}.csv", np.transpose(columns), row, header=header, comments="")


def measure(folder, mode):
    """Return the command's CPU seconds and peak megabytes."""
    words = ["score", "truth.csv", "found.csv", "--durations", "durations.csv", "--mode", mode]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"EARBENCH_HOME": str(folder / "home")}
    command = [sys.executable, "-m", "earbench", *words]
    process = subprocess.Popen(command, cwd=folder, env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"earbench {' '.join(words)} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak / 1e6


def main():
    modes = sys.argv[1:] or MODES
    for shape, per_recording in {"one recording": 10**6, "recordings of 10": 10}.items():
        results = []
        for events in (10**5, 10**6):
            with tempfile.TemporaryDirectory() as scratch:
                write_tables(Path(scratch), events, per_recording)
                results.append([measure(Path(scratch), mode) for mode in modes])
        for mode, (tenth, _), (seconds, megabytes) in zip(modes, *results, strict=True):
            met = megabytes < MOST_MB and seconds <= MOST_GROWTH * tenth
            print(
                f"{shape}, {mode} mode: {megabytes:.0f} MB (target {MOST_MB}), {seconds:.1f} s, "
                f"{seconds / tenth:.1f}× the time of a tenth (target {MOST_GROWTH}×): "
                f"{'met' if met else 'missed'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
