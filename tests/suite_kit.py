"""Building small suites, recordings and tools for tests."""

import json
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

from earbench.commands.suites.test import run_suite

PYTHON = sys.executable


def write_audio(path, seconds=0.5, rate=8000, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(seed).uniform(-0.1, 0.1, round(seconds * rate))
    with path.open("wb") as file:
        soundfile.write(file, samples, rate, format="FLAC" if path.suffix == ".flac" else "WAV")
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def write_program(path, script):
    write(path, "#!/bin/sh\n" + textwrap.dedent(script)).chmod(0o755)
    return path


def write_suite(folder, tools, tests, **more):
    """JSON is YAML too, and needs no thought about quotes."""
    suite = {"tools": tools, "test_suites": {"s": {"tests": tests, **more}}}
    return write(folder / "suite.yml", json.dumps(suite, indent=1))


def judge_yaml(folder, results, expect, more=""):
    """Run expectations, as YAML, against saved results."""
    write_audio(folder / "a.wav")
    write(folder / "a.json", json.dumps(results))
    text = f"""\
tools: {{t: {{results: a.json}}}}
test_suites:
  s:
    {more}
    tests:
      - file: a.wav
        expect:
{textwrap.indent(textwrap.dedent(expect), " " * 10)}
"""
    return run_suite(write(folder / "suite.yml", text))


def value(run, metric, **where):
    """Return the overall measurement with the fewest `where` entries that holds the given ones."""
    fitting = [
        m
        for m in run.measurements
        if m.metric == metric
        and where.items() <= m.where.items()
        and (m.is_overall or "label" in where)
    ]
    return min(fitting, key=lambda m: len(m.where)).value


def counts(run, **where):
    names = ("true_positives", "false_negatives", "false_positives")
    return tuple(value(run, name, **where) for name in names)


def statuses(run):
    return {case.file: case.status for case in run.cases}


def lines_of(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
