"""Where a model's answer to a burst starts and ends, whatever its gain and its noise.

An answer starts at the first sample that is within 40 dB of its peak, and stands clear of what the
model does before the burst.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earbench.audio import Samples
from earbench.synth.latency import spectra
from earbench.synth.latency.signals import LEAD

DETECTORS = ("combined", "amplitude", "energy", "spectral_flux", "librosa")

_BELOW_PEAK = 10 ** (-40 / 20)
# Gaussian noise passes six deviations once in 500 million samples.
_DEVIATIONS = 6
_ABOVE_IDLE_PEAKS = 1.5
# A peak this many times the threshold is reached within a sample or two of a sharp onset.
_CLEAR = 4
_MOST_IDLE_CHUNKS = 5
_GAP = 512
_MOST_STEPS_BACK, _LEAST_LOG_ODDS = 32, 8
_ENERGY_WINDOW = 64
_FLUX_FRAME, _FLUX_HOP = 256, 32
# The share of the answer's energy that a delayed burst must explain.
_LEAST_LIKENESS = 0.1


@dataclass(frozen=True)
class _Rise:
    position: int
    is_clear: bool


class Answer:
    """A model's output for a burst that starts at `start`. All results are in samples after it."""

    def __init__(self, output: Samples, burst: Samples, start: int, sample_rate: int) -> None:
        self._burst, self._start, self._sample_rate = burst, start, sample_rate
        idle = output[max(0, start - _MOST_IDLE_CHUNKS * LEAD) : start]
        # A network's biases give it a constant output in silence.
        bias = np.median(idle[::3]) if idle.any() else 0
        self._wave = output - np.float32(bias) if bias else output
        self._noise = self._idle(self._wave, 1)[1] ** 2

    def latency(self, detector: str) -> tuple[int | None, str]:
        """Return the onset, and the name of the detector that found it."""
        if not self._wave.any():
            return None, detector
        if detector != "combined":
            return getattr(self, f"_by_{detector}")(), detector
        if any(rise.is_clear for rise in self._amplitude_rises):
            return self._by_amplitude(), "amplitude"
        # In heavy noise a threshold is passed late, while a matched filter is still exact.
        if self.correlation_lag is not None:
            return self.correlation_lag, "cross-correlation"
        found = [(self._by_amplitude(), "amplitude"), (self._by_energy(), "energy")]
        heard = [(onset, name) for onset, name in found if onset is not None]
        return min(heard) if heard else (self._by_spectral_flux(), "spectral_flux")

    @cached_property
    def correlation_lag(self) -> int | None:
        """The delay at which the burst fits the output best, if the output is like it at all."""
        from scipy import fft

        sounding = self._wave != 0
        first, stop = int(sounding.argmax()), len(sounding) - int(sounding[::-1].argmax())
        wave, burst = self._wave[first:stop], self._burst
        # Any delay that starts the burst inside the output, and none that misses its sound.
        lowest = max(-first, 1 - len(burst))
        highest = len(wave) - 1
        size = fft.next_fast_len(max(len(wave) - lowest, highest + len(burst)), real=True)
        fits = fft.irfft(fft.rfft(wave, size) * fft.rfft(burst, size).conj(), size)
        fits = np.abs(np.concatenate([fits[size + lowest :], fits[: max(0, highest + 1)]]))
        fits = fits[: highest - lowest + 1]
        best = int(fits.argmax())
        position = first + lowest + best
        under = _energy(self._wave[position : position + len(burst)])
        explained = float(fits[best]) ** 2 / (_energy(burst) or 1)
        most_noise = self._noise * (len(burst) + 4 * np.sqrt(2 * len(burst)))
        is_like = explained > _LEAST_LIKENESS * (under - most_noise)
        stands_out = not self._noise or fits[best] > self._chance_fit(fits, best)
        return position - self._start if explained and is_like and stands_out else None

    def offset(self) -> int | None:
        """Return how much later than the burst the answer dies away, each from its own peak."""
        heard = _moving_rms(self._wave)
        idle_peak, idle_rms = self._idle(heard, 1)
        peak = float(heard[min(LEAD, self._start - LEAD) :].max())
        if peak <= 2 * _CLEAR * idle_peak:
            return None
        # The noise adds its power to the answer's.
        own_peak = np.sqrt(peak**2 - idle_rms**2)
        share = max(_BELOW_PEAK, _CLEAR * idle_peak / own_peak)
        end = np.flatnonzero(heard >= min(peak, np.hypot(share * own_peak, idle_rms)))[-1]
        if end >= len(heard) - _ENERGY_WINDOW:
            return None
        given = _moving_rms(np.pad(self._burst, (0, _ENERGY_WINDOW)))
        return int(end - self._start - np.flatnonzero(given >= share * given.max())[-1])

    def _chance_fit(self, fits: Samples, best: int) -> float:
        """How well noise alone may fit the burst: in theory, and far from the best fit."""
        reach = len(self._burst) // 2 + 1
        far = max(fits[: max(0, best - reach)].max(initial=0), fits[best + reach :].max(initial=0))
        white = _DEVIATIONS * math.sqrt(self._noise * _energy(self._burst))
        return max(white, _ABOVE_IDLE_PEAKS * float(far))

    @cached_property
    def _amplitude_rises(self) -> list[_Rise]:
        """Look at the output as it is and, if it is noisy, without the hum below 600 Hz."""
        rises = [self._rise(np.abs(self._wave), hop=1, deviations=_DEVIATIONS)]
        if self._noise:
            treble = spectra.high_passed(self._wave, self._sample_rate)
            rise = self._rise(np.abs(treble), hop=1, deviations=_DEVIATIONS)
            rises.append(rise and self._traced_back(rise, treble))
        return [rise for rise in rises if rise]

    def _by_amplitude(self) -> int | None:
        return min((rise.position - self._start for rise in self._amplitude_rises), default=None)

    def _by_energy(self) -> int | None:
        rise = self._rise(_moving_rms(self._wave), hop=1, deviations=0)
        return None if rise is None else rise.position - self._start

    def _by_spectral_flux(self) -> int | None:
        # Padded so that each frame ends with the hop at which it is dated.
        padded = np.pad(self._wave, (_FLUX_FRAME, 0))
        flux = np.diff(spectra.magnitudes(padded, _FLUX_FRAME, _FLUX_HOP), axis=0).clip(0).sum(1)
        rise = self._rise(flux, hop=_FLUX_HOP, deviations=0)
        return None if rise is None else (rise.position + 1) * _FLUX_HOP - 1 - self._start

    def _by_librosa(self) -> int | None:
        # librosa scales its curve to the maximum, and so finds onsets in any steady sound.
        earliest = self.latency("combined")[0]
        if earliest is None:
            return None
        seen = self._wave[self._start - LEAD :]
        strength = spectra.onset_strength(seen / (np.abs(seen).max() or 1), self._sample_rate)
        frames = spectra.onset_frames(strength, self._sample_rate)
        onsets = (frame * spectra.MEL_HOP - LEAD for frame in frames)
        return next((onset for onset in onsets if onset >= earliest), None)

    def _traced_back(self, rise: _Rise, wave: Samples) -> _Rise:
        """Step back from a crossing over samples that hiss hid, but are far likelier signal."""
        idle_peak, idle_rms = self._idle(wave, 1)
        power = _energy(wave[rise.position : rise.position + _ENERGY_WINDOW]) / _ENERGY_WINDOW
        hides = _DEVIATIONS * idle_rms > max(idle_peak, _BELOW_PEAK * float(np.abs(wave).max()))
        if not hides or power <= idle_rms**2:
            return rise
        before = wave[rise.position - _MOST_STEPS_BACK : rise.position][::-1] / idle_rms
        ratio = power / idle_rms**2
        odds = np.cumsum(before**2 * (1 - 1 / ratio) - np.log(ratio)) / 2
        steps = 1 + int(odds.argmax()) if odds.max() > _LEAST_LOG_ODDS else 0
        return _Rise(rise.position - steps, rise.is_clear)

    def _rise(self, curve: Samples, *, hop: int, deviations: float) -> _Rise | None:
        """Find where a curve, with a point every `hop` samples, first passes its threshold."""
        start, first, gap = self._start // hop, (self._start - LEAD) // hop, _GAP // hop
        idle_peak, idle_rms = self._idle(curve, hop)
        floor = max(_ABOVE_IDLE_PEAKS * idle_peak, deviations * idle_rms)
        peak = float(curve[first:].max())
        above = curve[first:] > max(floor, _BELOW_PEAK * peak)
        if not above.any():
            return None
        position = first + int(above.argmax())
        if position < start:
            # A click or a start-up transient, which ends before the burst, is not the answer.
            places = first + np.flatnonzero(above)
            early = places[: np.searchsorted(places, start) + 1]
            position = int(early[np.flatnonzero(np.diff(early, prepend=-2 * gap) > gap)[-1]])
            if position < first + gap // 8:
                return None
        if peak >= _CLEAR * floor:
            return _Rise(position, is_clear=True)
        # A slow rumble drifts past its usual level by itself, but does so at other times too.
        elsewhere = curve[start // 4 : start - gap], curve[-self._sample_rate // 2 // hop :]
        is_chance = peak <= _ABOVE_IDLE_PEAKS * max(part.max() for part in elsewhere)
        return None if is_chance else _Rise(position, is_clear=False)

    def _idle(self, curve: Samples, hop: int) -> tuple[float, float]:
        """Return the usual peak and RMS of a curve while the model has nothing to answer."""
        size, start = LEAD // hop, self._start // hop
        count = min(start // size, _MOST_IDLE_CHUNKS)
        levels = _chunk_levels(curve[start - count * size : start], size)
        if count < 3:
            # So few chunks may all hold a start-up transient, or an answer that comes early.
            levels = min(levels, _chunk_levels(curve[-3 * size :], size), key=lambda x: x[1])
        return levels


def _chunk_levels(curve: Samples, size: int) -> tuple[float, float]:
    if not curve.any():
        return 0.0, 0.0
    chunks = curve.reshape(-1, size)
    middle = (len(chunks) - 1) // 2
    peaks = np.sort(np.abs(chunks).max(axis=1))
    powers = np.sort(np.square(chunks, dtype=float).mean(axis=1))
    return float(peaks[middle]), float(np.sqrt(powers[middle]))


def _moving_rms(wave: Samples) -> Samples:
    """The RMS of the window that ends at each sample."""
    window = np.full(_ENERGY_WINDOW, 1 / _ENERGY_WINDOW, np.float32)
    rms: Samples = np.sqrt(np.convolve(wave**2, window)[: len(wave)])
    return rms


def _energy(wave: Samples) -> float:
    return float(np.square(wave).sum())
