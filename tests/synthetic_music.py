"""Seeded music for the fingerprinter's tests. All pieces share a scale and their instruments."""

import subprocess
from functools import cache

import numpy as np
import soundfile

RATE = 16000
_SCALE = [0, 2, 4, 5, 7, 9, 11]


@cache
def music(seed, seconds=30):
    """Return a bass, two voices and a drum. A longer piece does not begin as a shorter one."""
    # Unlike the newer generators, this one's numbers are promised never to change.
    rng = np.random.RandomState(seed)
    beat = int(RATE * 60 / rng.uniform(90, 140))
    sound = np.zeros((seconds + 3) * RATE, np.float32)
    for lowest_note in (40, 57, 69):
        at = 0
        while at < seconds * RATE:
            length = beat * rng.choice([1, 1, 2, 3]) // 2
            note = lowest_note + rng.choice(_SCALE) + 12 * rng.randint(2)
            time = np.arange(length, dtype=np.float32) / RATE
            phase = np.float32(2 * np.pi * 440 * 2 ** ((note - 69) / 12)) * time
            tone = sum(rng.uniform(0.2, 1) / k * np.sin(k * phase) for k in (1, 2, 3, 4))
            envelope = np.minimum(time * 100, 1) * np.exp(-rng.uniform(3, 8) * time)
            sound[at : at + length] += rng.uniform(0.05, 0.15) * envelope * tone
            at += length
    for at in range(0, seconds * RATE, beat):
        sound[at : at + 800] += 0.04 * rng.randn(800) * np.linspace(1, 0, 800)
    sound = sound[: seconds * RATE]
    sound.flags.writeable = False
    return sound


def cut(sound, start, end):
    return sound[round(start * RATE) : round(end * RATE)]


def noise(seconds, level=0.02, seed=0):
    return (level * np.random.RandomState(seed).randn(round(seconds * RATE))).astype(np.float32)


def write(path, *parts):
    """Write sounds end to end, in the format that the suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate(parts), RATE)
    return path


def sox(sound, effect):
    """Change a sound by sox, which knows nothing of the fingerprinter."""
    raw = f"-t f32 -c 1 -r {RATE} -".split()
    words = ["sox", "-R", *raw, *raw, *effect.split()]
    done = subprocess.run(words, input=sound.tobytes(), capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32)
