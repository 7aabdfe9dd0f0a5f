"""Models whose latency is known by construction."""

import warnings

import numpy as np

from earbench.synth import NeuralLatencyEvaluator

RATE = 44100


def delay(samples, *, gain=1.0, noise=0.0):
    """Shift by so many samples; a negative shift looks ahead."""
    rng = np.random.default_rng(1)

    def model(x):
        y = gain * np.roll(x, samples)
        return y + noise * rng.standard_normal(len(x), np.float32) if noise else y

    return model


def block_rms(x):
    """A 1 kHz tone as loud as the previous block of 512."""
    rms = np.sqrt((x.reshape(-1, 512) ** 2).mean(axis=1)).repeat(512)
    tone = rms * np.sin(2 * np.pi * 1000 * np.arange(len(x)) / RATE)
    return np.concatenate([np.zeros(512), tone[:-512]])


def evaluated(model, iterations=10, **options):
    """Return the evaluator after its run, with `results` and `warnings` on it."""
    options = {"sample_rate": RATE, "verbose": False} | options
    evaluator = NeuralLatencyEvaluator(model, iterations, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evaluator.results = evaluator.evaluate()
    evaluator.warnings = [str(warning.message) for warning in caught]
    return evaluator


def overall(evaluator):
    return {m.metric: m.value for m in evaluator.measurements if m.is_overall}


def by_label(evaluator, metric):
    return [m.value for m in evaluator.measurements if m.metric == metric and "label" in m.where]
