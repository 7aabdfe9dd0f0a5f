"""Weighing each peak of a reference as evidence for or against a match, by a small network.

Two layers turn a peak's clues into features. A third sees those beside their means over the peaks
around it, since a missing peak says much in a clean clip and little in a noisy one.
`benchmarks/fingerprint_training.py` fits the weights, and writes them to `evidence.npy`.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earbench.fingerprint.search.clues import CLUES

WEIGHTS_PATH = Path(__file__).with_suffix(".npy")
FEATURES = 16
# Features are averaged over so many peaks on each side: about 0.4 and 2.5 s.
REACHES = (10, 64)
# Each layer's outputs and inputs. The file holds its weights row by row, and then its biases.
LAYERS = [(48, CLUES), (FEATURES, 48), (24, FEATURES * (1 + len(REACHES))), (1, 24)]

Floats = NDArray[np.float32]


def weigh(clues: Floats) -> Floats:
    """Return the evidence of each column of clues, in the units of a score."""
    *hidden, (weights, biases) = _layers()
    values = clues
    for number, (matrix, offsets) in enumerate(hidden):
        if number == 2:
            values = _with_means(values)
        values = matrix @ values
        values += offsets
        np.maximum(values, 0, out=values)
    evidence: Floats = (weights @ values + biases)[0]
    return evidence


def _with_means(features: Floats) -> Floats:
    count = features.shape[1]
    sums = np.zeros((FEATURES, count + 1), np.float32)
    features.cumsum(axis=1, out=sums[:, 1:])
    parts, columns = [features], np.arange(count)
    for reach in REACHES:
        firsts, ends = np.maximum(columns - reach, 0), np.minimum(columns + reach + 1, count)
        parts.append((sums.take(ends, 1) - sums.take(firsts, 1)) / (ends - firsts))
    return np.concatenate(parts, dtype=np.float32)


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    values, layers = np.load(WEIGHTS_PATH), []
    for outputs, inputs in LAYERS:
        weights, biases, values = np.split(values, [outputs * inputs, outputs * (inputs + 1)])
        layers.append((weights.reshape(outputs, inputs), biases[:, None]))
    return layers
