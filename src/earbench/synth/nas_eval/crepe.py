"""CREPE as nas-eval runs it: a gate on the mean spectrum in dB, and a softmax of the sigmoids."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from earbench.audio import Samples
from earbench.core.events import Floats
from earbench.synth.frames import centred_frames, power_spectra
from earbench.synth.levels import a_weighting_db
from earbench.synth.pitch import crepe
from earbench.synth.sound import Sound

# The decoder starts afresh after this many frames.
_RESTART = 2048


def decode(sound: Sound, network: crepe.Network, hop: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Return each frame's cents above the first bin, and whether it is voiced."""
    paths, confidence = [], []
    for rows in centred_frames(crepe.at_16_khz(sound), crepe.SIZE, hop, _RESTART):
        batches = (rows[at : at + network.batch] for at in range(0, len(rows), network.batch))
        activations = np.concatenate([crepe.activate(network, batch) for batch in batches])
        shares = crepe.log_shares(np.exp(activations[:, crepe.IN_RANGE], dtype=np.float64))
        path = np.concatenate(list(crepe.transitions().decode([shares])))
        paths.append(path)
        confidence.append(activations[np.arange(len(path)), path])
    voiced = (np.concatenate(confidence) >= crepe.LEAST_CONFIDENCE) & _gate(sound, hop)
    return float(crepe.CENTS_PER_BIN) * np.concatenate(paths), voiced


def _gate(sound: Sound, hop: int) -> NDArray[np.bool_]:
    def spectra() -> Iterable[Samples]:
        return power_spectra(crepe.at_16_khz(sound), crepe.SIZE, hop, mirror=False)

    floor = max(1e-10, 1e-8 * max(float(rows.max()) for rows in spectra()))
    weights = a_weighting_db(crepe.SIZE, crepe.RATE) - 20
    levels = (10 * np.log10(np.maximum(rows, floor)) + weights for rows in spectra())
    return np.concatenate([np.maximum(rows, -100).mean(axis=1) >= -60 for rows in levels])
