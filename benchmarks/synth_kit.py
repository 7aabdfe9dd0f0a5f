"""What the benchmarks of the folder comparisons share: test audio, and timing beside nas-eval."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple

from side_by_side import report

RATE = 44100
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def write_melodies(folder, files, seconds):
    """Write tunes in `references`, and darker, slightly sharp ones in `reconstructions`.

    Another process does it, since a child's peak memory starts from its parent's.
    """
    subprocess.run([sys.executable, __file__, folder, str(files), str(seconds)], check=True)


def cost_of(command, folder):
    """Run a command on one thread, and return its CPU seconds and peak megabytes."""
    environment = os.environ | dict.fromkeys(_ONE_THREAD, "1") | {"EARBENCH_HOME": f"{folder}/home"}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{(folder / 'log').read_text()[-2000:]}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak / 1e6)


def ours(kind, folder, *flags):
    """Measure earbench. It uses a thread per core, whose CPU time and memory all count."""
    words = [kind, "references", "reconstructions", *flags]
    return cost_of([sys.executable, "-m", "earbench", *words], folder)


def theirs(kind, folder, *flags):
    """Measure nas-eval, or return None if it is not on PATH."""
    program = shutil.which("nas-eval")
    return program and cost_of([program, kind, "references", "reconstructions", *flags], folder)


def report_speed(what, mine, peer, least):
    """Print a ratio of CPU times against its target, and return whether that is not missed."""
    if not peer:
        print(f"{what}: {mine.cpu_s:.2f} s. nas-eval is not on PATH, so there is no ratio.")
        return True
    ratio = peer.cpu_s / mine.cpu_s
    figure = f"{mine.cpu_s:.2f} s against {peer.cpu_s:.1f} s ({peer.peak_mb:,.0f} MB), {ratio:.1f}x"
    report(what, figure, f"{least}x", ratio >= least)
    return ratio >= least


def report_memory(what, mine, most_mb):
    """Print a peak of memory against its target, and return whether that is met."""
    is_met = mine.peak_mb < most_mb
    report(what, f"{mine.peak_mb:.0f} MB", f"under {most_mb} MB", is_met)
    return is_met


def _write(folder, files, seconds):
    from pathlib import Path

    import numpy as np
    import soundfile

    time = np.arange(RATE // 2) / RATE
    envelope = np.minimum(time / 0.01, 1) * np.exp(-3 * time)
    for side, slope, sharp in (("references", 1.0, 0.0), ("reconstructions", 1.6, 0.2)):
        rng = np.random.default_rng(0)
        partials = np.arange(1, 9)[:, None]
        notes = []
        for midi in range(45, 81):
            hertz = 440 * 2 ** ((midi + sharp - 69) / 12)
            phase = 2 * np.pi * hertz * (time + 1e-4 * np.sin(2 * np.pi * 5 * time))
            notes.append(0.2 * envelope * (np.sin(partials * phase) / partials**slope).sum(axis=0))
        Path(folder, side).mkdir(exist_ok=True)
        for index in range(files):
            with soundfile.SoundFile(f"{folder}/{side}/{index:04}.wav", "w", RATE, 1) as file:
                for _ in range(round(2 * seconds)):
                    file.write(notes[rng.integers(len(notes))] + rng.normal(0, 0.002, len(time)))


if __name__ == "__main__":
    _write(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
