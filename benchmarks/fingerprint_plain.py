"""Silence, noise and steady tones, which must never match.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

from collections.abc import Iterator

import numpy as np

PLAIN_RATE = 16000


def plain_sounds(seconds: int, seed: int, take: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield silence, noise and tones. Another take has the same tones, with new phase and hiss."""
    rng = np.random.default_rng([seed, take + 1])
    time = np.arange(seconds * PLAIN_RATE) / PLAIN_RATE + rng.uniform(0, 5)
    yield "silence", 0 * time
    for slope in (0, 0.5, 1):
        for level in (0.2, 1e-2, 1e-3, 1e-4):
            spectrum = np.fft.rfft(rng.normal(size=len(time)))
            noise = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 20.0) ** slope)
            yield f"noise of slope {slope} at {level}", noise * level / noise.std()
    for hertz in 50 * 40 ** np.random.default_rng(seed).random(16):
        phase = hertz * time % 1
        waves = {
            "sine": np.sin(2 * np.pi * phase),
            "clipped sine": np.clip(3 * np.sin(2 * np.pi * phase), -1, 1),
            "triangle": abs(4 * phase - 2) - 1,
            "sawtooth": 2 * phase - 1,
            "square": np.sign(phase - 0.5),
        }
        for shape, wave in waves.items():
            for hiss in (0, 0.003, 0.05):
                sound = wave / 2 + rng.normal(0, hiss, len(time))
                yield f"{shape} at {hertz:.0f} Hz with hiss of {hiss}", sound
