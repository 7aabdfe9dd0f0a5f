"""Timing commands against each other, and saying whether a target is met."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

EARBENCH = str(Path(sys.executable).with_name("earbench"))


def median_wall_s(
    commands: list[list[str]], rounds: int, folder: Path | None = None
) -> list[float]:
    """Run the commands in turn, after one round to warm up, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, taken in zip(commands, times, strict=True):
            started = time.perf_counter()
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken[1:]) for taken in times]


def report(what: str, figure: str, target: str, met: bool) -> None:
    """Print one figure beside its target."""
    print(f"{what}: {figure} (target: {target}) {'met' if met else 'MISSED'}")


def report_load() -> None:
    """Wall times mean little on a busy machine."""
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
