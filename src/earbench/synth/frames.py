"""Cutting a stream of samples into overlapping frames and spectra, a few at a time."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.audio import Samples

# The samples in one batch of spectra, which then stays in the processor's cache.
_BATCH_SAMPLES = 1 << 16


def padded(blocks: Iterable[Samples], before: int, after: int) -> Iterator[Samples]:
    """Put zeros around a stream."""
    yield np.zeros(before, np.float32)
    yield from blocks
    yield np.zeros(after, np.float32)


def mirrored(blocks: Iterable[Samples], width: int) -> Iterator[Samples]:
    """Put `width` mirrored samples around a stream, without repeating its first and last."""
    held = np.empty(0, np.float32)
    has_begun = False
    for block in blocks:
        held = np.concatenate([held, block])
        if len(held) > width:
            if not has_begun:
                yield held[width:0:-1]
            has_begun = True
            yield held[: -width - 1]
            held = held[-width - 1 :]
    if len(held):
        yield np.pad(held, (0 if has_begun else width, width), mode="reflect")


def sliced(blocks: Iterable[Samples], start: int, stop: int | None) -> Iterator[Samples]:
    """Keep the samples from `start` up to `stop`, and read no further."""
    position = 0
    for block in blocks:
        yield block[max(start - position, 0) : None if stop is None else stop - position]
        position += len(block)
        if stop is not None and position >= stop:
            return


def frames(blocks: Iterable[Samples], size: int, hop: int, batch: int) -> Iterator[Samples]:
    """Yield every complete frame, as read-only rows, `batch` of them at a time until the last.

    `hop` must not exceed `size`.
    """
    span = size + (batch - 1) * hop
    pending: list[Samples] = []
    held = 0
    for block in blocks:
        pending.append(block)
        held += len(block)
        if held >= span:
            samples = np.concatenate(pending)
            rows = sliding_window_view(samples, size)[::hop]
            whole = len(rows) - len(rows) % batch
            yield from (rows[first : first + batch] for first in range(0, whole, batch))
            pending = [samples[whole * hop :]]
            held = len(pending[0])
    if held >= size:
        yield sliding_window_view(np.concatenate(pending), size)[::hop]


def centred_frames(blocks: Iterable[Samples], size: int, hop: int, batch: int) -> Iterator[Samples]:
    """Yield frames centred on every multiple of `hop`, with zeros beyond the ends."""
    return frames(padded(blocks, size // 2, size // 2), size, hop, batch)


def power_spectra(
    blocks: Iterable[Samples], size: int, hop: int, *, mirror: bool, window: int | None = None
) -> Iterator[Samples]:
    """Yield a centred power spectrogram in batches of rows, under a periodic Hann window."""
    window = window or size
    taper = np.zeros(size, np.float32)
    first = (size - window) // 2
    # NumPy transforms in single precision only if it also scales, so the window undoes a scaling.
    taper[first : first + window] = size * np.sin(np.pi * np.arange(window) / window) ** 2
    blocks = mirrored(blocks, size // 2) if mirror else padded(blocks, size // 2, size // 2)
    for rows in frames(blocks, size, hop, max(1, _BATCH_SAMPLES // size)):
        parts = np.fft.rfft(rows * taper, norm="forward").view(np.float32)
        np.square(parts, out=parts)
        yield parts[:, ::2] + parts[:, 1::2]


def triangles(edges_hz: NDArray[Any], size: int, sample_rate: int) -> NDArray[np.float64]:
    """Return filters of height 1 between alternate edges, shaped (FFT bins, filters)."""
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)[:, None]
    rising = (hertz - edges_hz[:-2]) / (edges_hz[1:-1] - edges_hz[:-2])
    falling = (edges_hz[2:] - hertz) / (edges_hz[2:] - edges_hz[1:-1])
    return np.asarray(np.maximum(0, np.minimum(rising, falling)))


def slaney_filters(bands: int, size: int, sample_rate: int) -> NDArray[np.float64]:
    """Return filters of equal area on Slaney's mel scale: linear to 1 kHz (15 mel), then log."""
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(sample_rate / 2000) / log_step, bands + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    return np.asarray(triangles(edges_hz, size, sample_rate) * 2 / (edges_hz[2:] - edges_hz[:-2]))


class FilterBank:
    """Filters over neighbouring bins, applied in groups so that their zeros cost nothing."""

    _GROUP = 32

    def __init__(self, filters: NDArray[Any]) -> None:
        self._groups = []
        for first in range(0, filters.shape[1], self._GROUP):
            group = filters[:, first : first + self._GROUP]
            used = np.flatnonzero(group.any(axis=1))
            bins = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            self._groups.append((bins, np.ascontiguousarray(group[bins], np.float32)))

    def __call__(self, spectra: Samples) -> Samples:
        """Return each row's weighted sums."""
        return np.concatenate([spectra[:, bins] @ group for bins, group in self._groups], axis=1)
