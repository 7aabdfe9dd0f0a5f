"""CREPE (Kim, Salamon, Li and Bello, 2018): from sound to frames, and from activations to pitch."""

import threading
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, reduce
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.support.parallel import stop_if_abandoned
from earbench.synth.frames import centred_frames, power_spectra
from earbench.synth.levels import a_weighting_db
from earbench.synth.pitch.common import FRAMES_PER_SECOND, midi_of
from earbench.synth.pitch.network import SpectralNetwork
from earbench.synth.pitch.viterbi import Transitions
from earbench.synth.pitch.weights import find_weights
from earbench.synth.resampling import KAISER_BEST, resample
from earbench.synth.sound import Sound

_RATE, _SIZE, _BINS = 16000, 1024, 360
_IN_RANGE = slice(39, 359)
_FIRST_BIN_CENTS, _CENTS_PER_BIN = 1997.3794084376191, 20
_LEAST_CONFIDENCE = 0.85
_GATE_DB = -60
_LOWEST_GATE = 1e-4
_LEGACY_RESTART = 2048
_TINY = float(np.finfo(np.float32).tiny)
_loading = threading.Lock()


class Network(Protocol):
    """Maps normalised frames, `batch` at a time, to 360 activations each."""

    batch: int

    def __call__(self, frames: Samples) -> Samples: ...


def load_network(weights: Path | None, device: str) -> Network:
    """Return the network, which is built once and shared."""
    with _loading:
        return _build_network(weights, device)


def crepe_track(
    sound: Sound, network: Network, *, legacy: bool, dither_seed: int | None = None
) -> tuple[Floats, float]:
    """Return the track, and its seconds per frame. `legacy` takes nas-eval's gate and decoder."""
    hop = sound.sample_rate // FRAMES_PER_SECOND * _RATE // sound.sample_rate
    cents, voiced = (_legacy_track if legacy else _track)(sound, network, hop)
    if dither_seed is not None:
        # Each sound draws its own noise: the same on both sides would cancel.
        content = reduce(lambda crc, block: zlib.crc32(block.tobytes(), crc), sound.blocks(), 0)
        rng = np.random.default_rng([dither_seed, content])
        cents = cents + rng.triangular(-_CENTS_PER_BIN, 0, _CENTS_PER_BIN, len(cents))
    return np.where(voiced, midi_of(10 * 2 ** ((_FIRST_BIN_CENTS + cents) / 1200)), 0), hop / _RATE


def _track(sound: Sound, network: Network, hop: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Gate on level, decode the normalised activations, and refine within four bins."""
    waiting: list[Samples] = []
    peak = max(float(np.abs(block).max(initial=0)) for block in sound.blocks())
    # Tied to the peak, the gate closes on the same frames whatever the gain.
    gate = max(min(peak, 1) * 10 ** (_GATE_DB / 20), _LOWEST_GATE)

    def observations() -> Iterator[Floats]:
        for rows in centred_frames(_at_16_khz(sound), _SIZE, hop, network.batch):
            is_open = rows.std(axis=1) >= gate
            activations = np.zeros((len(rows), _BINS), np.float32)
            if is_open.any():
                activations[is_open, _IN_RANGE] = _run(network, rows[is_open])[:, _IN_RANGE]
            waiting.append(activations)
            yield _log_shares(np.maximum(activations[:, _IN_RANGE], _TINY, dtype=np.float64))

    cents, confidence = [], []
    for path in _transitions().decode(observations()):
        activations, rest = np.split(np.concatenate(waiting), [len(path)])
        waiting[:] = [rest]
        near = path[:, None] + np.arange(-4, 5)
        weights = np.take_along_axis(activations, near.clip(0, _BINS - 1), axis=1)
        cents.append(_CENTS_PER_BIN * (weights * near).sum(axis=1) / (weights.sum(axis=1) + _TINY))
        confidence.append(weights[:, 4].copy())
    return np.concatenate(cents), np.concatenate(confidence) >= _LEAST_CONFIDENCE


def _legacy_track(sound: Sound, network: Network, hop: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Gate on the mean spectrum in decibels, and decode a softmax of the sigmoids."""
    paths, confidence = [], []
    for rows in centred_frames(_at_16_khz(sound), _SIZE, hop, _LEGACY_RESTART):
        batches = (rows[at : at + network.batch] for at in range(0, len(rows), network.batch))
        activations = np.concatenate([_run(network, batch) for batch in batches])
        shares = _log_shares(np.exp(activations[:, _IN_RANGE], dtype=np.float64))
        path = np.concatenate(list(_transitions().decode([shares])))
        paths.append(path)
        confidence.append(activations[np.arange(len(path)), path])
    voiced = (np.concatenate(confidence) >= _LEAST_CONFIDENCE) & _legacy_gate(sound, hop)
    return float(_CENTS_PER_BIN) * np.concatenate(paths), voiced


def _legacy_gate(sound: Sound, hop: int) -> NDArray[np.bool_]:
    def spectra() -> Iterable[Samples]:
        return power_spectra(_at_16_khz(sound), _SIZE, hop, mirror=False)

    floor = max(1e-10, 1e-8 * max(float(rows.max()) for rows in spectra()))
    weights = a_weighting_db(_SIZE, _RATE) - 20
    levels = (10 * np.log10(np.maximum(rows, floor)) + weights for rows in spectra())
    return np.concatenate([np.maximum(rows, -100).mean(axis=1) >= _GATE_DB for rows in levels])


def _at_16_khz(sound: Sound) -> Iterator[Samples]:
    return resample(sound.blocks(), sound.sample_rate, _RATE, KAISER_BEST)


def _run(network: Network, rows: Samples) -> Samples:
    stop_if_abandoned()
    centred = rows - rows.mean(axis=1, keepdims=True)
    return network(centred / np.maximum(centred.std(axis=1, ddof=1, keepdims=True), 1e-10))


def _log_shares(weights: Floats) -> Floats:
    """Return log observations for the decoder, given weights for the bins in range."""
    shares = np.zeros((len(weights), 1, _BINS))
    shares[:, 0, _IN_RANGE] = weights / weights.sum(axis=1, keepdims=True)
    return np.log(shares + _TINY)


@cache
def _transitions() -> Transitions:
    return Transitions.triangular(_BINS, 11, np.ones((1, 1)), _TINY)


@lru_cache(maxsize=1)
def _build_network(weights: Path | None, device: str) -> Network:
    if device == "cpu":
        return SpectralNetwork(find_weights(weights))
    from earbench.synth.pitch.torch_network import TorchNetwork

    return TorchNetwork(find_weights(weights), device)
