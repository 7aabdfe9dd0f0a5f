"""CREPE (Kim, Salamon, Li and Bello, 2018): from sound to frames, and from activations to pitch."""

import threading
import zlib
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, reduce
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.support.parallel import stop_if_abandoned
from earbench.synth.frames import centred_frames
from earbench.synth.pitch.common import FRAMES_PER_SECOND, midi_of
from earbench.synth.pitch.network import SpectralNetwork
from earbench.synth.pitch.viterbi import Transitions
from earbench.synth.pitch.weights import find_weights
from earbench.synth.resampling import KAISER_BEST, resample
from earbench.synth.sound import Sound

RATE, SIZE, _BINS = 16000, 1024, 360
IN_RANGE = slice(39, 359)
_FIRST_BIN_CENTS, CENTS_PER_BIN = 1997.3794084376191, 20
LEAST_CONFIDENCE = 0.85
_GATE_DB = -60
_LOWEST_GATE = 1e-4
_TINY = float(np.finfo(np.float32).tiny)
_loading = threading.Lock()


class Network(Protocol):
    """Maps normalised frames, `batch` at a time, to 360 activations each."""

    batch: int

    def __call__(self, frames: Samples) -> Samples: ...


# Given the hop, returns each frame's cents above the first bin, and whether it is voiced.
Decoder = Callable[[Sound, Network, int], tuple[Floats, NDArray[np.bool_]]]


def load_network(weights: Path | None, device: str) -> Network:
    """Return the network, which is built once and shared."""
    with _loading:
        return _build_network(weights, device)


def crepe_track(
    sound: Sound, network: Network, decoder: Decoder | None = None, dither_seed: int | None = None
) -> tuple[Floats, float]:
    """Return the track, and its seconds per frame."""
    hop = sound.sample_rate // FRAMES_PER_SECOND * RATE // sound.sample_rate
    cents, voiced = (decoder or decode)(sound, network, hop)
    if dither_seed is not None:
        # Each sound draws its own noise: the same on both sides would cancel.
        content = reduce(lambda crc, block: zlib.crc32(block.tobytes(), crc), sound.blocks(), 0)
        rng = np.random.default_rng([dither_seed, content])
        cents = cents + rng.triangular(-CENTS_PER_BIN, 0, CENTS_PER_BIN, len(cents))
    return np.where(voiced, midi_of(10 * 2 ** ((_FIRST_BIN_CENTS + cents) / 1200)), 0), hop / RATE


def decode(sound: Sound, network: Network, hop: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Gate on level, decode the normalised activations, and refine within four bins."""
    waiting: list[Samples] = []
    peak = max(float(np.abs(block).max(initial=0)) for block in sound.blocks())
    # Tied to the peak, the gate closes on the same frames whatever the gain.
    gate = max(min(peak, 1) * 10 ** (_GATE_DB / 20), _LOWEST_GATE)

    def observations() -> Iterator[Floats]:
        for rows in centred_frames(at_16_khz(sound), SIZE, hop, network.batch):
            is_open = rows.std(axis=1) >= gate
            activations = np.zeros((len(rows), _BINS), np.float32)
            if is_open.any():
                activations[is_open, IN_RANGE] = activate(network, rows[is_open])[:, IN_RANGE]
            waiting.append(activations)
            yield log_shares(np.maximum(activations[:, IN_RANGE], _TINY, dtype=np.float64))

    cents, confidence = [], []
    for path in transitions().decode(observations()):
        activations, rest = np.split(np.concatenate(waiting), [len(path)])
        waiting[:] = [rest]
        near = path[:, None] + np.arange(-4, 5)
        weights = np.take_along_axis(activations, near.clip(0, _BINS - 1), axis=1)
        cents.append(CENTS_PER_BIN * (weights * near).sum(axis=1) / (weights.sum(axis=1) + _TINY))
        confidence.append(weights[:, 4].copy())
    return np.concatenate(cents), np.concatenate(confidence) >= LEAST_CONFIDENCE


def at_16_khz(sound: Sound) -> Iterator[Samples]:
    """Read a sound at the rate of the network."""
    return resample(sound.blocks(), sound.sample_rate, RATE, KAISER_BEST)


def activate(network: Network, rows: Samples) -> Samples:
    """Return the activations of frames, which are normalised first."""
    stop_if_abandoned()
    centred = rows - rows.mean(axis=1, keepdims=True)
    return network(centred / np.maximum(centred.std(axis=1, ddof=1, keepdims=True), 1e-10))


def log_shares(weights: Floats) -> Floats:
    """Return log observations for the decoder, given weights for the bins in range."""
    shares = np.zeros((len(weights), 1, _BINS))
    shares[:, 0, IN_RANGE] = weights / weights.sum(axis=1, keepdims=True)
    return np.log(shares + _TINY)


@cache
def transitions() -> Transitions:
    """Return how likely each move between bins is."""
    return Transitions.triangular(_BINS, 11, np.ones((1, 1)), _TINY)


@lru_cache(maxsize=1)
def _build_network(weights: Path | None, device: str) -> Network:
    if device == "cpu":
        return SpectralNetwork(find_weights(weights))
    from earbench.synth.pitch.torch_network import TorchNetwork

    return TorchNetwork(find_weights(weights), device)
