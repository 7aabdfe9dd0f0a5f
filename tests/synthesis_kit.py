"""Made sounds, and ways to read a run, for the tests of the folder comparisons."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earbench import Measurement
from earbench.synth.features import Analysis
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.measures.measure import Measure
from earbench.synth.pairs import measure_pair
from earbench.synth.pooling import pool_pairs
from earbench.synth.sound import Recording, Sound

RATE = 16000
FAMILIES = ("pitch", "loudness", "timbre", "distance")


def crepe_weights_file():
    """The weights in an installed torchcrepe, so that no test downloads them."""
    if not (spec := find_spec("torchcrepe")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs CREPE's weights: pip install --no-deps torchcrepe==0.0.24")
    return Path(spec.origin).parent / "assets" / "full.pth"


def tone(hertz, seconds, rate=RATE, level=0.3, partials=4):
    time = np.arange(round(seconds * rate)) / rate
    waves = (np.sin(2 * np.pi * hertz * k * time) / k for k in range(1, partials + 1))
    return (level * sum(waves) / 2).astype(np.float32)


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def melody(cents=0, rate=RATE, notes=(57, 64, 60, 69), seconds=0.3):
    """Notes that die away, each followed by a rest."""
    parts = []
    for note in notes:
        played = tone(440 * 2 ** ((note - 69 + cents / 100) / 12), seconds, rate)
        parts += [played * np.linspace(1, 0.2, len(played), dtype=np.float32), silence(0.1, rate)]
    return np.concatenate(parts)


def noise(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).uniform(-0.3, 0.3, round(seconds * rate)).astype(np.float32)


def sound(samples, rate=RATE, **options):
    columns = np.asarray(samples, np.float32)[:, None]
    peak = float(np.abs(columns).max(initial=0))
    blocks = np.split(columns, range(50_000, len(columns), 50_000))
    return Sound(Recording(lambda: blocks, rate, len(columns), (peak,)), rate, **options)


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT" if path.suffix.lower() == ".wav" else None)


def components(reference, output, *families, rate=RATE, **analysis):
    output = None if output is None else [sound(output, rate)]
    return measure_pair([sound(reference, rate)], output, families, Analysis(**analysis))


def pooled(families, *pairs):
    return figures(pool_pairs(pairs, measures_of(families), {}).items)


def scores(reference, output, *families, **options):
    return pooled(families, ("one", components(reference, output, *families, **options)))


def pool_sums(names, sums):
    """The figures of the named metrics, given each recording's sums for them."""
    metrics = [x for measure in measures_of(FAMILIES) for x in measure.metrics if x.name in names]
    pairs = [(str(at), {"broken": False, "sums": each}) for at, each in enumerate(sums)]
    return pool_pairs(pairs, [Measure((), metrics, None)], {}, per_file=False).items[: len(names)]


def figures(measurements, file=None, tool=None):
    return {
        one.metric: one.value
        for one in measurements
        if isinstance(one, Measurement)
        and one.where.get("file") == file
        and tool in (None, one.where.get("tool"))
    }
