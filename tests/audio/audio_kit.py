"""Recordings with one tone at a known time, made by the real ffmpeg."""

import subprocess

import numpy as np

RATE = 16000
TONE_S = 7


def ffmpeg(*words, given=b""):
    words = ["ffmpeg", "-v", "error", "-y", *map(str, words)]
    return subprocess.run(words, input=given, capture_output=True, check=True).stdout


def with_a_tone(seconds=10, seed=0):
    sound = np.random.default_rng(seed).normal(0, 0.003, seconds * RATE)
    sound[TONE_S * RATE :][: RATE // 2] += 0.5 * np.sin(np.arange(RATE // 2) * np.pi / 8)
    return sound.astype(np.float32)


def encode_all(folder, options_by_name, sound):
    """Make every file in one run of ffmpeg, which takes longer to start than to encode."""
    words = ["-f", "f32le", "-ar", RATE, "-i", "-"]
    for name, options in options_by_name.items():
        words += [*options.split(), folder / name]
    ffmpeg(*words, given=sound.tobytes())
    return folder


def tone_time(audio):
    return np.argmax(abs(audio.samples) > 0.25) / audio.sample_rate
