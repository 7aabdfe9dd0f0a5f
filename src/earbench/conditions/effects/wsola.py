"""Time stretching: pieces are crossfaded, each shifted to where the waveforms agree.

This is WSOLA, with the sizes of sox's `tempo`. Each joint skips or repeats a few milliseconds,
which could be the whole of a bat's call, so a joint waits until such a transient has passed.
"""

import math

import numpy as np

from earbench.audio import Mixer, Samples
from earbench.audio.mixing import weighted_mean
from earbench.conditions.effects.dsp import BLOCK, block_bounds, columns, excerpt, silence_like

_HOP_S = 0.070
_FADE_S = 0.012
_REACH_S = 0.00734
_LONGEST_WAIT_S = 0.12
_LONGEST_DIRECT_FADE = 1200

# A transient is a cell with several times the mean energy of the cells around it.
_CELL_S = 0.004
_CELLS_AROUND = 31
_PROMINENCE = 3


def time_stretched(
    samples: Samples, rate: float, factor: float, frames: int | None = None
) -> Samples:
    """Return the sound `factor` times as fast, in exactly `frames` if they are given."""
    output = silence_like(samples, round(len(samples) / factor) if frames is None else frames)
    source, target = columns(samples), columns(output)
    fade, reach = max(1, round(_FADE_S * rate)), round(_REACH_S * rate)
    # Shorter pieces at strong factors keep what is skipped or repeated at each joint short.
    hop = max(fade, round(_HOP_S * rate / max(1, 4 * abs(factor - 1))))
    falling = ((np.arange(fade, 0, -1, dtype=np.float32) - 0.5) / fade)[:, None]
    transients = _Transients(source, rate)
    # Channels that cancel would leave no waveform to compare.
    mixer = Mixer()
    opposing = [mixer.opposing(list(source[a:b].T)) for a, b in block_bounds(len(source), BLOCK)]

    def ideal_place(start: int) -> int:
        """Where a piece begins in the source if its middle is to be on time."""
        middle = (hop + fade) / 2
        place = round((start + middle) * factor - middle)
        # Pieces stay within the sound, so that neither end falls silent.
        return max(0, min(place, len(source) - min(hop, len(output) - start) - reach))

    def length_from(start: int, place: int) -> int:
        for length in range(hop, hop + round(_LONGEST_WAIT_S * rate) + 1, (fade + 1) // 2):
            left, joined = place + length, ideal_place(start + length)
            if not transients.within(min(left, joined - reach), max(left, joined + reach) + fade):
                return length
        return hop

    start, place, fading = 0, 0, None
    while start < len(output):
        length = min(length_from(start, place), len(output) - start)
        piece = excerpt(source, place, place + length + fade)
        target[start : start + length] = piece[:length]
        if fading is not None:
            joint = target[start : start + min(fade, length)]
            joint += (fading[: len(joint)] - joint) * falling[: len(joint)]
        start, fading = start + length, piece[length:]
        place = ideal_place(start)
        # After silence any place fits; looking for more silence would dodge each onset.
        if fading.any():
            first = max(0, place - reach)
            searched = excerpt(source, first, place + reach + fade)
            inverted = opposing[min(place // BLOCK, len(opposing) - 1)]
            mono = (weighted_mean(list(part.T), inverted) for part in (searched, fading))
            place = first + _best_shift(*mono)
    return output


class _Transients:
    """Where clicks, chirps and drum hits stand out from what is around them."""

    def __init__(self, source: Samples, rate: float) -> None:
        self._cell = cell = max(1, round(_CELL_S * rate))
        energy = np.empty(math.ceil(len(source) / cell))
        for first, last in block_bounds(len(energy), max(1, 2 * BLOCK // cell)):
            # Differences, so that rumble does not hide a high call.
            segment = excerpt(source, first * cell - 1, last * cell)
            changes = (segment[1:] - segment[:-1]).reshape(last - first, -1)
            energy[first:last] = np.einsum("ij,ij->i", changes, changes)
        around = np.convolve(energy, np.full(_CELLS_AROUND, 1 / _CELLS_AROUND))
        self._stands_out = energy > _PROMINENCE * around[_CELLS_AROUND // 2 :][: len(energy)]

    def within(self, start: int, stop: int) -> bool:
        return bool(self._stands_out[max(0, start) // self._cell : stop // self._cell + 1].any())


def _best_shift(searched: Samples, wanted: Samples) -> int:
    """Return where in `searched` the sound differs least from `wanted`."""
    running = np.square(searched).cumsum(dtype=np.float64)
    misfit = running[len(wanted) - 1 :].copy()
    misfit[1:] -= running[: -len(wanted)]
    if len(wanted) <= _LONGEST_DIRECT_FADE:
        misfit -= 2 * np.correlate(searched, wanted)
    else:
        size = 1 << len(searched).bit_length()
        product = np.fft.rfft(searched, size) * np.fft.rfft(wanted, size).conj()
        misfit -= 2 * np.fft.irfft(product)[: len(misfit)]
    return int(misfit.argmin())
