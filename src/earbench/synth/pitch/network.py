"""CREPE's network in NumPy, with its convolutions done in the frequency domain.

The kernels are half as long as their inputs, so this needs a thirteenth of the multiplications.
The transforms are short and the channels many, so a product with a Fourier matrix beats an FFT.
Activations are shaped (time, frame, channel).
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Samples
from earbench.core.events import Floats, Indices
from earbench.synth.pitch.weights import Stage, read_classifier, read_stages

# The first stage works on so many frames and channels at once as stay in the processor's cache.
_TILE_FRAMES, _TILE_CHANNELS = 16, 32
# Its kernel is cut into 16 interleaved parts of 32 taps. Each of 4 shifts of the input then gives
# every fourth output, from a transform a quarter as long.
_PHASES, _SHIFTS, _FIRST_SIZE = 16, 4, 81


class SpectralNetwork:
    """Maps normalised frames of 1024 samples to 360 activations each. Safe to share by threads."""

    batch = 32

    def __init__(self, weights: Path) -> None:
        stages = read_stages(weights)
        self._first = _FirstStage(next(stages))
        self._later = [_Stage(stage, 128 >> depth) for depth, stage in enumerate(stages)]
        self._classifier, self._bias = read_classifier(weights)

    def __call__(self, frames: Samples) -> Samples:
        """Return the sigmoid activations."""
        second = self._later[0]
        values = second.finish(self._first.spectra_for(second, frames))
        for stage in self._later[1:]:
            spectra = stage.analysis @ values.reshape(len(values), -1)
            values = stage.finish(spectra.reshape(-1, 2 * len(frames), values.shape[2]))
        logits = (
            values.transpose(1, 0, 2).reshape(len(frames), -1) @ self._classifier.T + self._bias
        )
        return np.asarray(np.exp(-np.logaddexp(np.float32(0), -logits)))


class _Pooling:
    """Bias, ReLU, normalisation and max-pooling, with the pooling done first.

    That is the same thing once the normalisation's scale, sign and all, is in the kernel.
    """

    def __init__(self, stage: Stage) -> None:
        self._offset = stage.scale * stage.bias + stage.shift
        self._low = np.where(stage.scale >= 0, stage.shift, -np.inf).astype(np.float32)
        self._high = np.where(stage.scale >= 0, np.inf, stage.shift).astype(np.float32)

    def limits(self, frames: int, channels: slice = slice(None)) -> list[Samples]:
        return [np.tile(x[channels], frames) for x in (self._offset, self._low, self._high)]

    @staticmethod
    def apply(values: Samples, limits: list[Samples]) -> Samples:
        pooled: Samples = np.maximum(values[::2], values[1::2])
        pooled += limits[0]
        np.maximum(pooled, limits[1], out=pooled)
        return np.minimum(pooled, limits[2], out=pooled)


class _Stage:
    """A convolution of 64 taps, padded 31 and 32, over `length` steps."""

    def __init__(self, stage: Stage, length: int) -> None:
        offsets = np.arange(-31, 33)
        used = np.abs(offsets) < length
        # What wraps around must land on padding.
        size = length + min(32, length - 1)
        self.analysis = _analysis(np.arange(length), size)
        self._synthesis = _synthesis(length, size)
        outputs, inputs, _ = stage.kernel.shape
        transform = _analysis(-offsets, size) * used
        self._weights = np.empty((size // 2 + 1, inputs, 2, outputs), np.float32)
        for channel in range(inputs):
            spectrum = transform @ stage.kernel[:, channel].T * stage.scale
            self._weights[:, channel] = spectrum.reshape(-1, 2, outputs)
        self._pooling = _Pooling(stage)

    def finish(self, spectra: Samples) -> Samples:
        """Go on from spectra shaped (frequency, real then imaginary part × frame, channel)."""
        frequencies, inputs, _, outputs = self._weights.shape
        frames = spectra.shape[1] // 2
        product = np.empty((frequencies, 2, frames, outputs), np.float32)
        for given, weights, made in zip(spectra, self._weights, product, strict=True):
            parts = (given @ weights.reshape(inputs, -1)).reshape(2, frames, 2, outputs)
            np.subtract(parts[0, :, 0], parts[1, :, 1], out=made[0])
            np.add(parts[0, :, 1], parts[1, :, 0], out=made[1])
        values = self._synthesis @ product.reshape(2 * frequencies, -1)
        return _Pooling.apply(values, self._pooling.limits(frames)).reshape(-1, frames, outputs)


class _FirstStage:
    """A convolution of 512 taps at a stride of 4, padded 254, from one channel to 1024."""

    def __init__(self, stage: Stage) -> None:
        taps = (stage.kernel[:, 0] * stage.scale[:, None]).T.reshape(-1, _PHASES * len(stage.bias))
        spectra = _analysis(-np.arange(len(taps)), _FIRST_SIZE) @ taps
        real, imaginary = spectra.reshape(-1, 2, _PHASES, len(stage.bias)).transpose(1, 0, 2, 3)
        halves = [np.hstack([real, -imaginary]), np.hstack([imaginary, real])]
        weights = np.stack(halves, axis=1)
        self._channels = [slice(x, x + _TILE_CHANNELS) for x in range(0, 1024, _TILE_CHANNELS)]
        self._weights = [np.ascontiguousarray(weights[..., part]) for part in self._channels]
        self._analysis = _analysis(np.arange(64 + len(taps) - 1), _FIRST_SIZE)
        self._synthesis = _synthesis(64, _FIRST_SIZE)
        self._pooling = _Pooling(stage)

    def spectra_for(self, following: _Stage, frames: Samples) -> Samples:
        """Run the stage, and return its output as the spectra that the next one needs."""
        tiles = [
            self._input_spectra(frames[first : first + _TILE_FRAMES])
            for first in range(0, len(frames), _TILE_FRAMES)
        ]
        out = np.empty((len(following.analysis), len(frames), 1024), np.float32)
        for channels, weights in zip(self._channels, self._weights, strict=True):
            limits = self._pooling.limits(_TILE_FRAMES, channels)
            for index, tile in enumerate(tiles):
                values = self._synthesis @ (tile @ weights).reshape(2 * len(weights), -1)
                values = values.reshape(256, -1)
                pooled = _Pooling.apply(values, [x[: values.shape[1]] for x in limits])
                spectra = (following.analysis @ pooled).reshape(len(out), -1, _TILE_CHANNELS)
                out[:, index * _TILE_FRAMES : (index + 1) * _TILE_FRAMES, channels] = spectra
        return out.reshape(-1, 2 * len(frames), 1024)

    def _input_spectra(self, frames: Samples) -> Samples:
        """Return spectra shaped (frequency, 1, shift × frame, part × phase)."""
        steps = self._analysis.shape[1]
        shifted = sliding_window_view(np.pad(frames, ((0, 0), (254, 254))), steps * _PHASES, 1)
        phases = shifted[:, ::4].reshape(len(frames), _SHIFTS, steps, _PHASES).transpose(2, 1, 0, 3)
        rows = _SHIFTS * len(frames)
        spectra = (self._analysis @ phases.reshape(steps, -1)).reshape(-1, 2, rows, _PHASES)
        return np.asarray(spectra.transpose(0, 2, 1, 3).reshape(-1, 1, rows, 2 * _PHASES))


def _waves(times: Indices, size: int) -> Floats:
    angles = 2 * np.pi / size * np.outer(np.arange(size // 2 + 1), times)
    return np.stack([np.cos(angles), -np.sin(angles)], axis=1)


def _analysis(times: Indices, size: int) -> Samples:
    """Return the real Fourier transform of samples at `times`: two rows for each frequency."""
    return _waves(times, size).reshape(-1, len(times)).astype(np.float32)


def _synthesis(length: int, size: int) -> Samples:
    """Return the inverse of `_analysis`, for the first `length` samples."""
    counts = np.where(2 * np.arange(size // 2 + 1) % size, 2, 1)
    waves = _waves(np.arange(length), size) * counts[:, None, None] / size
    return np.ascontiguousarray(waves.reshape(-1, length).T, np.float32)
