"""Lining an output up with its reference, and finding where the two differ most.

One delay is found for all channels together, so that a delay between channels stays an error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earbench.core.events import Floats
from earbench.synth.frames import frames, padded, power_spectra, sliced
from earbench.synth.sound import Sound

Pairs = Sequence[tuple[Sound, Sound]]

_LEAST_CORRELATION = 0.5
_FRAME = 1024


class Delay(NamedTuple):
    """By how many samples an output is late, and whether that is taken out."""

    # None if the output does not keep the waveform.
    samples: int | None
    is_taken_out: bool

    def overlap(self, reference: Sound, output: Sound) -> tuple[Sound, Sound]:
        """Return the stretch that both sounds have, sample for sample."""
        moved = (self.samples or 0) if self.is_taken_out else 0
        starts = max(-moved, 0), max(moved, 0)
        length = min(reference.length - starts[0], output.length - starts[1])
        return reference.part(starts[0], length), output.part(starts[1], length)


def find_delay(pairs: Pairs) -> int | None:
    """Return by how many samples the outputs are late, within half a second either way.

    Outputs that do not keep the waveform of their references have no such delay, and give None.
    """
    reference, output = pairs[0]
    reach = min(reference.sample_rate, max(reference.length, output.length)) // 2
    strength, energies = np.zeros(2 * reach + 1), np.zeros(2)
    for pair in pairs:
        correlation, own_energies = _cross_correlation(*pair, reach)
        strength += np.abs(correlation)
        energies += own_energies
    if not energies.all() or strength.max() <= _LEAST_CORRELATION * np.sqrt(energies.prod()):
        return None
    # A steady tone fits about as well a period earlier. The true delay explains most of the output.
    outside = sum(_energy_outside(*pair, reach) for pair in pairs)
    explained = np.square(strength) / np.maximum(energies[0] - outside, 1e-3 * energies[0])
    best = np.flatnonzero(explained >= explained.max() * (1 - 1e-9)) - reach
    return int(best[np.abs(best).argmin()])


def worst_moment_s(reference: Sound, output: Sound) -> float:
    """Return the middle of the second in which two aligned sounds' spectra differ most."""
    sides = (power_spectra(x.blocks(), _FRAME, _FRAME, mirror=False) for x in (reference, output))
    parts = [
        np.stack([x.sum(axis=1), y.sum(axis=1), (np.sqrt(x) * np.sqrt(y)).sum(axis=1)])
        for x, y in zip(*sides, strict=True)
    ]
    xx, yy, xy = np.concatenate(parts, axis=1, dtype=np.float64)
    # A steady gain is no fault of any one moment.
    sounding = xx > 0
    gain = float(np.median(np.sqrt(yy[sounding] / xx[sounding]))) if sounding.any() else 1.0
    error = yy - 2 * gain * xy + gain**2 * xx
    window = np.hanning(max(3, reference.sample_rate // _FRAME))
    return int(np.convolve(error, window, "same").argmax()) * _FRAME / reference.sample_rate


def _cross_correlation(reference: Sound, output: Sound, reach: int) -> tuple[Floats, Floats]:
    """Return the correlation at each delay from -`reach` to `reach`, and both sounds' energies."""
    size = 1 << (4 * reach + 1).bit_length()
    hop = size - 2 * reach
    pieces = frames(padded(reference.blocks(), 0, hop - 1), hop, hop, 1)
    surroundings = frames(padded(output.blocks(), reach, size), size, hop, 1)
    cross, energies = np.zeros(size // 2 + 1, complex), np.zeros(2)
    for piece, around in zip(pieces, surroundings, strict=False):
        x, y = piece[0].astype(np.float64), around[0].astype(np.float64)
        cross += np.fft.rfft(x, size).conj() * np.fft.rfft(y)
        energies += x @ x, y[reach : reach + hop] @ y[reach : reach + hop]
    return np.fft.irfft(cross)[: 2 * reach + 1], energies


def _energy_outside(reference: Sound, output: Sound, reach: int) -> Floats:
    """Return, for each delay, the energy of the reference that falls off the output's ends."""

    def running_energy(start: int) -> Floats:
        silence = max(-start, 0)
        blocks = sliced(reference.blocks(), start + silence, start + 2 * reach)
        samples = np.concatenate(list(padded(blocks, silence, 2 * reach)))[: 2 * reach]
        return np.concatenate([[0], np.cumsum(np.square(samples, dtype=np.float64))])

    before, around_end = running_energy(-reach), running_energy(output.length - reach)
    return np.asarray(before + around_end[-1] - around_end)[::-1]
