"""What breaks effects in a host: other block sizes, silence, a full-scale step, another rate.

Each check returns None if it cannot be made of a model, as a program has no blocks.
"""

import numpy as np

from earbench.audio import Samples
from earbench.core.formulas import decibels
from earbench.errors import ToolError
from earbench.support.seeding import seeded
from earbench.synth.alignment import Delay, find_delay
from earbench.synth.models.synthesizer import Model, run_samples
from earbench.synth.sound import Recording, Sound

_BLOCK_SIZES = (64, 441, 2048)
_OTHER_RATES = (8000, 22_050, 96_000, 192_000)
# Sums in another order differ by less than this.
SAME_DB = -80


class Rig:
    """Runs signals through a model, each from a fresh state, and notes what it could not try."""

    def __init__(
        self, model: Model, rate: int, block_size: int | None, seed: int, channel: int = 0
    ) -> None:
        self._model, self._rate, self._block_size, self._seed = model, rate, block_size, seed
        self._channel = channel
        self.warnings: list[str] = []
        # How many channels the output has, once any two of them have differed.
        self.channels = 1

    def play(self, samples: Samples) -> Samples:
        """Return the channel of the output that is measured."""
        made = self._play(samples, self._block_size)
        if len(made) < 0.9 * len(samples):
            raise ToolError(
                f"{self._model.name}: it returned {len(made):,} samples for {len(samples):,}. A "
                "response needs the same length and rate on both sides."
            )
        return made[:, self._channel]

    def delay(self, peak: float) -> int | None:
        """Return the delay of a burst of noise, if the output keeps its waveform."""
        noise = self._noise(peak)
        return self._delay_of(self.play(noise), noise)

    def rough_delay(self, peak: float) -> int:
        """Return the delay at which noise fits the output best, however little is kept of it."""
        noise = self._noise(peak)
        heard, size = np.nan_to_num(self.play(noise), posinf=0, neginf=0), 2 * len(noise)
        fits = np.abs(np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(noise, size).conj()))
        early = self._rate // 4
        return int(np.roll(fits, early)[: len(noise)].argmax()) - early if heard.any() else 0

    def idle_noise_dbfs(self) -> float:
        """Return the RMS level of the output for silence, without any constant offset."""
        heard = self.play(np.zeros(2 * self._rate, np.float32))[self._rate :]
        return float(decibels(heard.var(dtype=np.float64)))

    def block_size_difference_db(self, peak: float) -> float | None:
        """Return how much the output differs between block sizes, relative to its power."""
        if self._model.is_program or self._model.block_size:
            return None
        noise, outputs = self._noise(peak), []
        for size in dict.fromkeys([self._block_size, *_BLOCK_SIZES]):
            try:
                outputs.append(self._play(noise, size))
            except ToolError:
                self._warn(f"The model breaks on blocks of {size:,} samples.")
        if len(outputs) < 2 or not all(np.isfinite(x).all() for x in outputs):
            return None
        return max(self._difference_db(outputs[0], other) for other in outputs[1:])

    def is_finite_on_silence(self, peak: float) -> bool:
        """Try silence before a sound, and long enough after it for a level to decay to nothing."""
        silence = np.zeros(self._rate, np.float32)
        signal = np.concatenate([silence, self._noise(peak), *[silence] * 4])
        return all(np.isfinite(self._play(x, self._block_size)).all() for x in (silence, signal))

    def is_finite_on_step(self) -> bool:
        """Try steps to full scale in both directions."""
        steps = np.repeat(np.array([0, 1, -1, 0], np.float32), self._rate // 2)
        return bool(np.isfinite(self._play(steps, self._block_size)).all())

    def is_finite_at_other_rates(self, peak: float) -> bool | None:
        """Change the rate while the model runs, as a host may."""
        if self._model.sample_rate:
            return None
        noise = self._noise(peak)
        self._play(noise, self._block_size)
        is_finite = None
        for rate in (*_OTHER_RATES, self._rate):
            try:
                with seeded(self._seed):
                    made = run_samples(self._model, noise, rate, self._block_size)
            except ToolError as error:
                self._warn(f"At {rate:,} Hz: {str(error).splitlines()[0]}")
            else:
                is_finite = is_finite is not False and bool(np.isfinite(made).all())
        return is_finite

    def _play(self, samples: Samples, block_size: int | None) -> Samples:
        """Return the output, shaped (frames, channels)."""
        with seeded(self._seed):
            self._model.restore(self._rate, self._block_size)
        with seeded(self._seed):
            made = run_samples(self._model, samples, self._rate, block_size)
        made = made if made.ndim == 2 else made[:, None]
        if not all(np.array_equal(made[:, 0], x, equal_nan=True) for x in made.T[1:]):
            self.channels = made.shape[1]
        return made

    def _noise(self, peak: float) -> Samples:
        """Return pink noise, of which a low-pass filter still keeps much."""
        spectrum = np.fft.rfft(np.random.default_rng(self._seed).standard_normal(2 * self._rate))
        hertz = np.arange(len(spectrum)) / 2
        noise = np.fft.irfft(spectrum * (hertz >= 20) / np.sqrt(np.maximum(hertz, 1)))
        return np.asarray(noise * peak / np.abs(noise).max(), np.float32)

    def _delay_of(self, output: Samples, given: Samples) -> int | None:
        if not np.isfinite(output).all():
            return None
        return find_delay([(self._sound(given), self._sound(output))])

    def _difference_db(self, one: Samples, other: Samples) -> float:
        """A stream that holds samples back has a delay of its own for each block size."""
        one, other = (x[:, self._channel] for x in (one, other))
        delay = Delay(self._delay_of(other, one), is_taken_out=self._model.has_held_back)
        x, y = (
            x.samples().astype(float) for x in delay.overlap(self._sound(one), self._sound(other))
        )
        return float(decibels(np.square(y - x).sum() / max(np.square(x).sum(), 1e-30)))

    def _sound(self, samples: Samples) -> Sound:
        peaks = (float(np.abs(samples).max()),)
        return Sound(
            Recording(lambda: [samples[:, None]], self._rate, len(samples), peaks), self._rate
        )

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
