"""What a case costs each part of a cluster, and where a million recordings would hit a limit.

Each cost is the difference between a large run and a small one, so start-up is not in it. Nor is
what the scheduler and the worker spend when they are idle.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
import soundfile
from side_by_side import EARBENCH, report_load

MILLION = 1_000_000
TRACK_S = 240
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SUITE = """
tools:
  t: {{executable: sh, command: "-c '{pause}printf \\"0.1\\\\t0.2\\\\tbird\\\\n\\"' {{source}}"}}
test_suites:
  many:
    tests:
      - file: "audio/*.wav"
        expect: [{{label: bird, time: [0.1, 0.2]}}]
"""

Costs = dict[str, float]


@contextmanager
def dask(folder: Path, *words: str) -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
    command += ["--scheduler-file", str(folder / "scheduler.json")]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


def measure(words: list[str], folder: Path, parts: dict[str, psutil.Process]) -> Costs:
    """Run a command, whose run or index goes to `folder / "out"`."""
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    before = {name: cpu_s(process) for name, process in parts.items()}
    began = time.monotonic()
    command = subprocess.Popen(
        [EARBENCH, *words],
        cwd=folder,
        env=os.environ | {"EARBENCH_HOME": str(out)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0, words
    wall_s = time.monotonic() - began
    return {
        "command": usage.ru_utime + usage.ru_stime,
        **{name: cpu_s(parts[name]) - before[name] - idle[name] * wall_s for name in parts},
        "memory": usage.ru_maxrss * 1024,
        "disk": sum(path.stat().st_size for path in out.rglob("*") if path.is_file()),
    }


def per_item(
    sizes: tuple[int, int], folder: Path, make: Callable[[Path], object], run: Callable[[], Costs]
) -> Costs:
    (folder / "audio").mkdir()
    totals = []
    for first, last in zip((0, sizes[0]), sizes, strict=True):
        for number in range(first, last):
            make(folder / "audio" / f"{number}.wav")
        totals.append(run())
    shutil.rmtree(folder / "audio")
    return {name: (totals[1][name] - totals[0][name]) / (sizes[1] - sizes[0]) for name in totals[0]}


def write_track(path: Path) -> None:
    """Chords of random notes, five to the second."""
    seconds = np.arange(44100 // 5) / 44100
    pitches = 200 * 2 ** np.random.default_rng(0).uniform(0, 4, (5 * TRACK_S, 3, 1))
    notes = 0.2 * np.sin(2 * np.pi * pitches * seconds).sum(axis=1) * np.exp(-8 * seconds)
    soundfile.write(path, np.stack([notes.ravel()] * 2, axis=1), 44100)


def show(what: str, costs: Costs, *sizes: str) -> None:
    print(f"{what}:")
    for name in ("command", "scheduler", "worker"):
        each = costs[name]
        print(f"  {name}: {each * 1e3:.2f} ms of CPU, {each * MILLION / 60:,.0f} min a million")
    print(f"  at most {1 / max(costs['command'], costs['scheduler']):,.0f} a second")
    for name in sizes:
        print(f"  the command's {name}: {costs[name] / 1e3:.1f} kB, and as many GB a million")


report_load()
with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
    folder = Path(temporary)
    options = ["--nthreads", "16", "--no-nanny", "--local-directory", temporary]
    parts = {
        "scheduler": stack.enter_context(dask(folder, "scheduler", "--port", "0")),
        "worker": stack.enter_context(dask(folder, "worker", *options)),
    }
    time.sleep(5)
    idle = {name: cpu_s(process) for name, process in parts.items()}
    time.sleep(5)
    idle = {name: (cpu_s(process) - idle[name]) / 5 for name, process in parts.items()}
    cluster = ["--cluster", json.loads((folder / "scheduler.json").read_text())["address"]]
    soundfile.write(folder / "one.wav", np.random.default_rng(0).uniform(-0.1, 0.1, 800), 8000)

    def suite_costs(pause: str, sizes: tuple[int, int], jobs: int) -> Costs:
        (folder / "suite.yml").write_text(SUITE.format(pause=pause))
        return per_item(
            sizes,
            folder,
            lambda path: shutil.copy(folder / "one.wav", path),
            lambda: measure(["test", "suite.yml", f"--jobs={jobs}", *cluster], folder, parts),
        )

    suite_costs("", (1, 2), 2)
    show("A quick case, many to a task", suite_costs("", (1000, 11000), 2), "memory", "disk")
    show("A case of 0.5 s, one to a task", suite_costs("sleep 0.5; ", (50, 450), 16))
    words = ["fingerprint", "store", "audio", "--index", "out", "--threads", "1", *cluster]
    write_track(track := folder / "track.mp3")
    measure([*words[:2], track.name, *words[3:]], folder, parts)
    costs = per_item(
        (10, 90),
        folder,
        lambda path: path.hardlink_to(track),
        lambda: measure(words, folder, parts),
    )
    show(f"Storing an MP3 of {TRACK_S} s", costs, "disk")
    print(f"  one command keeps {costs['worker'] / costs['command']:.0f} cores busy")
