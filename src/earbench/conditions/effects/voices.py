"""One voice that talks without a break: recordings joined end to end, or synthetic syllables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earbench.audio import Samples
from earbench.conditions.effects import dsp
from earbench.errors import EarbenchError

# A recording that stays below -60 dBFS is silence, and so are its ends 40 dB below its peak.
_QUIETEST_PEAK = 1e-3
_QUIET_ENDS = 1e-2

_PITCH_HZ = (90, 240)
_SYLLABLE_S = (0.1, 0.3)
_PAUSE_S = (0.0, 0.1)
_FORMANTS_HZ = ((300, 800), (900, 2200), (2300, 3100))
_FORMANT_WIDTHS_HZ = (90, 120, 170)
_UNVOICED_SHARE = 0.2
_HISS_HZ = 4000


def fill_recorded(
    files: Sequence[Path], sample_rate: int, target: Samples, rng: "np.random.Generator"
) -> None:
    """Fill with recordings in a random order, from a random place in the first."""
    filled = 0
    while filled < len(target):
        filled_before = filled
        for index in rng.permutation(len(files)):
            sound = _without_silence(files[index], sample_rate)
            if not len(sound):
                continue
            start = 0
            if not filled:
                spare = len(sound) - len(target)
                start = int(rng.integers(spare + 1 if spare >= 0 else len(sound)))
            part = sound[start : start + len(target) - filled]
            target[filled : filled + len(part)] = part
            filled += len(part)
            if filled == len(target):
                break
        if filled == filled_before:
            others = ", as are the recordings beside it" if len(files) > 1 else ""
            raise EarbenchError(f"{files[0]} is silent{others}.")
    target -= target.mean()


def _without_silence(file: Path, sample_rate: int) -> Samples:
    sound = dsp.read_sound(file, sample_rate, mono=True, may_be_silent=True)
    peak = dsp.peak(sound)
    if peak < _QUIETEST_PEAK:
        return sound[:0]
    is_loud = np.abs(sound) > peak * _QUIET_ENDS
    return sound[int(is_loud.argmax()) : len(sound) - int(is_loud[::-1].argmax())]


def fill_synthetic(sample_rate: int, target: Samples, rng: "np.random.Generator") -> None:
    """Fill with syllables of one speaker: a gliding pitch through three formants, or a hiss."""
    target[:] = 0
    pitch_hz = rng.uniform(*_PITCH_HZ)
    place = -round(rng.uniform(0, _SYLLABLE_S[0] / 2) * sample_rate)
    while place < len(target):
        frames = round(rng.uniform(*_SYLLABLE_S) * sample_rate)
        syllable = _syllable(frames, sample_rate, pitch_hz, rng)
        part = syllable[max(0, -place) : len(target) - place]
        target[max(0, place) :][: len(part)] = part
        place += frames + round(rng.uniform(*_PAUSE_S) * sample_rate)


def _syllable(frames: int, rate: int, pitch_hz: float, rng: "np.random.Generator") -> Samples:
    size = 1 << frames.bit_length()
    hertz = np.fft.rfftfreq(size, 1 / rate)
    if rng.random() < _UNVOICED_SHARE:
        source, level = dsp.gaussian(frames, rng), 0.3
        gains = 1 / (1 + ((hertz - _HISS_HZ) / (_HISS_HZ / 3)) ** 2)
    else:
        first_hz, last_hz = pitch_hz * 2 ** rng.uniform(-0.3, 0.3, 2)
        cycles = np.cumsum(np.linspace(first_hz, last_hz, frames) / rate)
        # A sawtooth falls by 6 dB an octave, as a voice does at the lips.
        source, level = (cycles % 1 - 0.5).astype(np.float32), rng.uniform(0.5, 1)
        gains = np.full(len(hertz), 0.1)
        for band, width_hz in zip(_FORMANTS_HZ, _FORMANT_WIDTHS_HZ, strict=True):
            gains += 1 / np.hypot(1, (hertz - rng.uniform(*band)) / (width_hz / 2))
    sound: Samples = np.fft.irfft(np.fft.rfft(source, size) * gains)[:frames].astype(np.float32)
    dsp.match_power(sound, level**2)
    sound *= np.sqrt(np.hanning(frames + 2)[1:-1], dtype=np.float32)
    return sound
