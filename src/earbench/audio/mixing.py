"""Mixing channels to mono without letting them cancel.

Mono is the mean of the channels. A microphone or cable that is wired the wrong way round makes one
channel the negative of another, and their mean silence. Such a channel is inverted and turned down
instead, for as long as it opposes the others. It is turned down because a plain inversion would
cancel whatever the channels still have in phase.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from earbench.audio.source import BLOCK_SAMPLES, Samples

_Products = NDArray[np.float64]

# A pair of channels is judged by the power of its sum, as a share of the sum of its powers. That is
# 2 for equal channels, 1 for unrelated ones, and 0 for opposite ones. Wide stereo passes through
# low values for a moment, so the shorter the stretch, the lower the share has to be.
_SHARE_SO_FAR = 0.3
_SHARE_IN_A_CELL = 0.03
# Channels that have cancelled are kept apart until they are nearly unrelated.
_SHARE_TO_STAY = 0.8
# Each block is judged in short cells too, to catch cancellation that does not last.
_CELL_FRAMES = 4096
# Fewer frames say too little about a whole recording.
_LEAST_FRAMES_SO_FAR = 4 * _CELL_FRAMES
# A cell counts if it has this much of the mean power of its block. The last bits of a fade do not.
_LEAST_CELL_POWER = 0.25
_OPPOSING_WEIGHT = -1 / 3
_FADE_FRAMES = 64


class Mixer:
    """Mixes the successive blocks of one sound."""

    def __init__(self) -> None:
        self._opposing: frozenset[int] = frozenset()
        self._products: _Products | float = 0.0
        self._frames = 0

    def mix(self, channels: Sequence[Samples]) -> Samples:
        """Return the next block, given as one array for each channel, in mono."""
        if len(channels) == 1 or not len(channels[0]):
            return channels[0]
        is_first, earlier = not self._frames, self._opposing
        mixed = weighted_mean(channels, self.opposing(channels))
        if self._opposing != earlier and not is_first:
            # A sudden change of weights would be heard as a click.
            old = weighted_mean([channel[:_FADE_FRAMES] for channel in channels], earlier)
            falling = np.linspace(1, 0, len(old), dtype=np.float32)
            mixed[: len(old)] += (old - mixed[: len(old)]) * falling
        return mixed

    def opposing(self, channels: Sequence[Samples]) -> frozenset[int]:
        """Return the channels of the next block that would cancel others."""
        if len(channels) == 1:
            return frozenset()
        cells = _cell_products(channels)
        block = cells.sum(axis=0)
        self._products = so_far = self._products + block
        self._frames += len(channels[0])
        if cells.min() >= 0:
            # Digital silence keeps the last decision.
            self._opposing = frozenset() if block.any() else self._opposing
            return self._opposing
        found = self._opposing
        if self._frames >= _LEAST_FRAMES_SO_FAR and so_far.min() < 0:
            found |= _opposing(so_far, _SHARE_SO_FAR)
        if found:
            found &= _opposing(block, _SHARE_TO_STAY)
        powers = np.einsum("kii->k", cells)
        loud = cells[powers >= _LEAST_CELL_POWER * powers.mean()]
        has_cancelled = _cancelling_pairs(loud, _SHARE_IN_A_CELL).any(axis=(1, 2))
        has_cancelled |= _all_cancel(loud, _SHARE_IN_A_CELL)
        if not found and has_cancelled.any():
            found = _opposing(loud[has_cancelled].sum(axis=0), _SHARE_SO_FAR)
        self._opposing = found
        return found


def mix_down(samples: Samples) -> Samples:
    """Return a whole sound, shaped (frames, channels), in mono."""
    if samples.shape[1] == 1 or not len(samples):
        return samples[:, 0]
    mixed = np.empty(len(samples), np.float32)
    step = max(1, BLOCK_SAMPLES // samples.shape[1])
    mixer = Mixer()
    for first in range(0, len(samples), step):
        mixed[first : first + step] = mixer.mix(list(samples[first : first + step].T))
    return mixed


def mix_blocks(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Yield the blocks of one sound, each shaped (frames, channels), in mono."""
    mixer = Mixer()
    for block in blocks:
        yield mixer.mix(list(block.T))


def weighted_mean(channels: Sequence[Samples], opposing: frozenset[int]) -> Samples:
    """Return the mean of separate channels, with the `opposing` ones inverted and turned down."""
    if len(channels) == 1:
        return channels[0]
    total_weight = len(channels) - len(opposing) * (1 + _OPPOSING_WEIGHT)
    weighted = [
        channel * np.float32(_OPPOSING_WEIGHT) if number in opposing else channel
        for number, channel in enumerate(channels)
    ]
    # Adding them is many times faster than `mean` along so short an axis.
    mixed = weighted[0] + weighted[1]
    for channel in weighted[2:]:
        mixed += channel
    mixed *= np.float32(1 / total_weight)
    return mixed


def _cell_products(channels: Sequence[Samples]) -> _Products:
    """Return the summed products of each pair of channels in each cell, less constant offsets."""
    count = math.ceil(len(channels[0]) / _CELL_FRAMES)
    size = len(channels[0]) // count
    cells = [channel[: count * size].reshape(count, size) for channel in channels]
    if len(cells) == 2:
        # Stereo is so common that it is worth sparing the copy.
        left, right = cells
        shared = np.vecdot(left, right)
        rows = [[np.vecdot(left, left), shared], [shared, np.vecdot(right, right)]]
        raw = np.array(rows, np.float64).transpose(2, 0, 1)
    else:
        stacked = np.stack(cells, axis=1)
        raw = np.vecdot(stacked[:, :, None], stacked[:, None]).astype(np.float64)
    ones = np.ones(size, np.float32)
    sums = np.array([np.vecdot(cell, ones) for cell in cells], np.float64).T
    products: _Products = raw - sums[:, :, None] * sums[:, None] / size
    # Where there is only an offset, what remains is rounding error.
    products[np.einsum("kii->k", products) < 1e-5 * np.einsum("kii->k", raw)] = 0
    return products


def _cancelling_pairs(products: _Products, share: float) -> NDArray[np.bool_]:
    powers = np.einsum("...ii->...i", products)
    apart = powers[..., :, None] + powers[..., None, :]
    return np.asarray(apart + 2 * products < share * apart)


def _all_cancel(products: _Products, share: float) -> NDArray[np.bool_]:
    return np.asarray(products.sum(axis=(-2, -1)) < share * np.einsum("...ii->...", products))


def _opposing(products: _Products, share: float) -> frozenset[int]:
    """Return the channels that cancel an earlier one, which keeps the first channel's polarity."""
    pairs = _cancelling_pairs(products, share)
    kept: list[int] = []
    for channel in range(len(products)):
        if not pairs[channel, kept].any():
            kept.append(channel)
    if _all_cancel(products[np.ix_(kept, kept)], share):
        # Three or more channels can cancel although no two of them do.
        kept = [max(kept, key=lambda channel: products[channel, channel])]
    return frozenset(range(len(products))).difference(kept)
