"""CREPE's network on the CPU, with its convolutions done in the frequency domain.

Each of its six stages is a convolution, a ReLU, a normalisation and a max-pooling. The kernels are
half as long as their inputs, so it pays to transform the input (*analysis*), mix the channels at
each frequency, and transform back (*synthesis*). That needs a twentieth of the multiplications.
The transforms are short and the channels many, so they are products with Fourier matrices.

Two things keep all of the arithmetic real and regular:

- The frequencies lie halfway between those of an FFT, so neither 0 Hz nor the Nyquist frequency is
  a special case. What wraps around changes its sign, but it lands on padding anyway.
- A complex product takes three real ones: of the real parts, of the imaginary parts, and of their
  sums. So a spectrum has three *planes* for each frequency, and each plane is mixed by itself.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Samples
from earbench.core.events import Floats, Indices
from earbench.synth.pitch import network_kernels as kernels
from earbench.synth.pitch.network_kernels import COLUMNS, GROUPS, LANES, ROWS
from earbench.synth.pitch.weights import Stage, read_classifier, read_stages

# From a real and an imaginary part to three planes, and from products of planes back to parts.
_TO_PLANES = np.array([[1, 0], [0, 1], [1, 1]])
_FROM_PLANES = np.array([[1, -1, 0], [-1, -1, 1]])
# Channels are mixed so many at a time, so that their spectra stay in the processor's cache.
_CHUNK = 128
# The first stage's kernel is cut into this many interleaved parts.
_PHASES = 8


class SpectralNetwork:
    """Maps normalised frames of 1024 samples to 360 activations each. Safe to share by threads."""

    batch = 64

    def __init__(self, weights: Path) -> None:
        stages = read_stages(weights)
        self._first = _FirstStage(next(stages))
        self._later = [_Stage(stage, 128 >> depth) for depth, stage in enumerate(stages)]
        self._classifier, self._bias = read_classifier(weights)

    def __call__(self, frames: Samples) -> Samples:
        """Return the sigmoid activations."""
        count = len(frames)
        frames = np.pad(frames, ((0, -count % ROWS), (0, 0)))
        values = self._later[0].finish(self._first.spectra(frames), len(frames))
        for stage in self._later[1:]:
            values = stage.finish(stage.spectra(values), len(frames))
        features = values.transpose(1, 0, 2).reshape(len(frames), -1)
        logits = features[:count] @ self._classifier.T + self._bias
        return np.asarray(np.exp(-np.logaddexp(np.float32(0), -logits)))


class _Stage:
    """A convolution of 64 taps, padded 31 and 32, over `length` steps, and what follows it.

    The normalisation's scale, sign and all, is put into the kernel. Then the pooling can come
    first, and the bias, the ReLU and the normalisation's shift become an offset and a limit.
    """

    def __init__(self, stage: Stage, length: int) -> None:
        size = length + min(32, length)
        self._analysis = _single(_TO_PLANES @ _waves(np.arange(length), size)).reshape(-1, length)
        synthesis = _FROM_PLANES.T @ _waves(np.arange(length), size) * 2 / size
        self._synthesis = _single(synthesis.reshape(-1, length).T)
        offsets = np.arange(-31, 33)
        transform = _TO_PLANES @ _waves(-offsets, size) * (np.abs(offsets) < length)
        transform = _single(transform).reshape(-1, len(offsets))
        outputs, inputs, taps = stage.kernel.shape
        self._weights = []
        for first in range(0, inputs, _CHUNK):
            kernel = stage.kernel[:, first : first + _CHUNK] * stage.scale[:, None, None]
            blocks = kernel.reshape(-1, LANES, _CHUNK, taps).transpose(0, 2, 1, 3)
            weights = _aligned(len(transform), outputs // LANES, _CHUNK, LANES)
            np.matmul(transform, blocks.reshape(-1, taps).T, weights.reshape(len(weights), -1))
            self._weights.append(weights)
        self._offset = stage.scale * stage.bias + stage.shift
        self._low = _single(np.where(stage.scale >= 0, stage.shift, -np.inf))
        self._high = _single(np.where(stage.scale >= 0, np.inf, stage.shift))

    def spectra(self, values: Samples) -> Iterator[Samples]:
        """Yield the spectra of values shaped (time, frame, channel), a chunk of channels each."""
        for chunk in np.split(values, len(self._weights), axis=2):
            yield (self._analysis @ chunk.reshape(len(chunk), -1)).reshape(-1, *chunk.shape[1:])

    def finish(self, chunks: Iterator[Samples], frames: int) -> Samples:
        """Return the stage's output, given its input's spectra shaped (plane, frame, channel)."""
        mixed = _aligned(len(self._analysis), frames, len(self._offset))
        for index, (spectra, weights) in enumerate(zip(chunks, self._weights, strict=True)):
            kernels.mix_channels(spectra, weights, mixed, index > 0)
        values = (self._synthesis @ mixed.reshape(len(mixed), -1)).reshape(-1, *mixed.shape[1:])
        pooled: Samples = np.maximum(values[::2], values[1::2])
        pooled += self._offset
        np.maximum(pooled, self._low, out=pooled)
        return np.minimum(pooled, self._high, out=pooled)


class _FirstStage:
    """A convolution of 512 taps at a stride of 4, padded 254, from one channel to 1024.

    Its even and its odd outputs, which the pooling compares, come from two *shifts* of the input,
    4 samples apart. For each, the input is cut into 8 interleaved *phases*, and the convolution is
    one of 64 taps from 8 channels, over 128 steps. So it has the frequencies of the second stage.

    With 1024 channels, the synthesis here and the second stage's analysis would be half of all the
    work. So each is done in two passes, like an FFT. With time laid out in 8 columns, one pass
    transforms down each column. The other joins the columns, for one group of frequencies at a
    time: those that look the same from within a column.
    """

    def __init__(self, stage: Stage) -> None:
        size = 2 * GROUPS * COLUMNS
        waves = _waves(np.arange(size), size)
        self._analysis = _single(waves).reshape(-1, size)

        taps = (stage.kernel[:, 0] * stage.scale[:, None]).T.reshape(-1, _PHASES * 1024)
        spectra = _single(_waves(-np.arange(len(taps)), size)).reshape(size, -1) @ taps
        blocks = spectra.reshape(size // 2, 2 * _PHASES, -1, LANES).transpose(2, 0, 1, 3)
        self._weights = _aligned(*blocks.shape)
        self._weights[:] = blocks
        # Every scale of this stage is positive, so the limit is always a floor.
        limits = np.stack([stage.scale * stage.bias + stage.shift, stage.shift])
        limits = limits.reshape(2, -1, 1, LANES).transpose(1, 0, 2, 3)
        self._limits = _single(limits.repeat(128 // COLUMNS, axis=2))

        # Orthonormal waves down a column, shaped (group, part, row).
        down = waves[::COLUMNS, :, ::COLUMNS] / math.sqrt(GROUPS)
        whole = waves.reshape(GROUPS, COLUMNS, 2, -1, COLUMNS)
        # What each whole wave is made of: (group, member, its part, the column's part × column).
        across = np.einsum("gmprc,gqr->gmpqc", whole, down).reshape(GROUPS, COLUMNS, 2, -1)
        column_analysis = down.reshape(2 * GROUPS, -1)[:, : 128 // COLUMNS]
        self._passes = (
            _single(across.reshape(GROUPS, 2 * COLUMNS, -1).transpose(0, 2, 1) * 2 / size),
            _single(column_analysis.T),
            _single(column_analysis),
            _single((_TO_PLANES @ across).reshape(GROUPS, 3 * COLUMNS, -1)),
        )

    def spectra(self, frames: Samples) -> Iterator[Samples]:
        """Yield the second stage's input as spectra, a chunk of channels each, in one array."""
        inputs = self._input_spectra(frames)
        scratch = _aligned(4, len(self._analysis), LANES)
        # The spare frame keeps the planes from falling into the same few sets of the cache.
        out = _aligned(3 * GROUPS * COLUMNS, len(frames) + 1, _CHUNK)
        for first in range(0, len(self._weights), _CHUNK // LANES):
            blocks = slice(first, first + _CHUNK // LANES)
            weights, limits = self._weights[blocks], self._limits[blocks]
            kernels.first_stage(inputs, weights, limits, *self._passes, scratch, out)
            yield out

    def _input_spectra(self, frames: Samples) -> Samples:
        """Return matrices that multiply a kernel's spectrum: see `kernels.first_stage`."""
        size = len(self._analysis)
        shifted = sliding_window_view(np.pad(frames, ((0, 0), (254, 6))), size * _PHASES, axis=1)
        phases = shifted[:, ::4].reshape(-1, size, _PHASES).transpose(1, 0, 2).reshape(size, -1)
        spectra = (self._analysis @ phases).reshape(-1, 2, len(frames), 2, _PHASES)
        real, imaginary = spectra.transpose(1, 2, 0, 3, 4)
        return _single(np.block([[real, -imaginary], [imaginary, real]]))


def _waves(times: Indices, size: int) -> Floats:
    """Return a Fourier matrix of `size` steps, shaped (frequency, real or imaginary part, time).

    The frequencies are in the order of the first stage's groups, if they divide into them.
    """
    cycles = np.arange(size // 2) + 0.5
    if size == 2 * GROUPS * COLUMNS:
        cycles = np.add.outer(np.arange(GROUPS), 2 * GROUPS * np.arange(COLUMNS)).ravel() + 0.5
    angles = 2 * np.pi / size * np.outer(cycles, times)
    return np.stack([np.cos(angles), -np.sin(angles)], axis=1)


def _single(values: Floats | Samples) -> Samples:
    return np.ascontiguousarray(values, np.float32)


def _aligned(*shape: int) -> Samples:
    """Return an empty array in which no vector straddles two lines of the cache."""
    memory = np.empty(math.prod(shape) + LANES, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + math.prod(shape)].reshape(shape)
