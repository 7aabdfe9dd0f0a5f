"""The default latency suite beside nas-eval, in CPU time, and its error on a pure delay.

    python benchmarks/synth_latency.py [ITERATIONS]

One script runs under both packages, with only its import changed. It is timed from a cold start,
on one thread, as idle threads would add to nas-eval's time. The default is 500 iterations.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from earbench.synth import NeuralLatencyEvaluator

DELAY, RATE = 100, 44100
SCRIPT = """
import torch
from {package} import ModelWrapper, NeuralLatencyEvaluator

class Delay(ModelWrapper):
    device = "cpu"

    def forward(self, x):
        return torch.roll(x, {delay}, -1)

    def reset(self):
        pass

    def sample_rate(self):
        return {rate}

evaluator = NeuralLatencyEvaluator(Delay(), {iterations}{options})
evaluator.evaluate()
evaluator.save_log("log.json")
"""


def timed(python, package, iterations, options=""):
    """Return the CPU seconds of the script, and every trial's latency."""
    script = SCRIPT.format(
        package=package, delay=DELAY, rate=RATE, iterations=iterations, options=options
    )
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryDirectory() as folder:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [python, "-c", script]
        subprocess.run(words, cwd=folder, env=os.environ | threads, capture_output=True, check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        log = json.loads(Path(folder, "log.json").read_text())
    return seconds, np.array([test["latency"] for test in log.values()])


def accuracy():
    rng = np.random.default_rng(0)
    for title, gain, noise in (("as it is", 1, 0), ("at -40 dB", 0.01, 0), ("over noise", 1, 0.01)):

        def model(x, gain=gain, noise=noise):
            return gain * np.roll(x, DELAY) + noise * rng.standard_normal(len(x), np.float32)

        evaluator = NeuralLatencyEvaluator(model, 50, sample_rate=RATE, verbose=False)
        evaluator.evaluate()
        errors = np.abs([np.subtract(x["latency"], DELAY) for x in evaluator.eval_log.values()])
        worst = np.median(errors, axis=1).max()
        print(
            f"A delay {title}: the worst test signal's median is off by {worst:g} samples, and "
            f"{(errors <= 2).mean():.1%} of trials are within 2 (target: the median within 2): "
            f"{'met' if worst <= 2 else 'missed'}"
        )


def speed(iterations):
    title = f"The default suite, {iterations} iterations"
    ours, _ = timed(sys.executable, "earbench.synth", iterations)
    program = shutil.which("nas-eval")
    if not program:
        print(f"{title}: {ours:.1f} s. Not compared, as nas-eval is not on PATH.")
        return
    python = Path(program).resolve().with_name("python")
    # Once before, so that librosa's compilation is not counted.
    timed(python, "nas_eval", 1)
    theirs, expected = timed(python, "nas_eval", iterations)
    legacy, found = timed(sys.executable, "earbench.synth", iterations, ", legacy=True")
    for name, seconds in ((title, ours), (f"{title}, legacy", legacy)):
        ratio = theirs / seconds
        print(
            f"{name}: {seconds:.1f} s against nas-eval's {theirs:.1f} s, {ratio:.1f}× "
            f"(target 4×): {'met' if ratio >= 4 else 'missed'}"
        )
    print(f"Legacy trials that equal nas-eval's: {(found == expected).sum():,} of {found.size:,}")


if __name__ == "__main__":
    accuracy()
    speed(int(sys.argv[1]) if sys.argv[1:] else 500)
