"""Signals to degrade, and ways to measure what came of them."""

import numpy as np

from earbench.audio import Audio
from earbench.conditions import parse_conditions


def degrade(text, audio, seed=0, folder=None):
    (condition,) = parse_conditions(text, folder=folder)
    return condition.apply(audio, seed=seed)


def heard(text, audio, seed=0, folder=None):
    return degrade(text, audio, seed, folder).audio.samples.astype(float)


def sound(samples, rate=16000):
    return Audio(np.asarray(samples, np.float32), rate)


def tone(hertz, seconds=2, rate=16000, amplitude=0.3):
    return sound(amplitude * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate), rate)


def hiss(seconds=2, rate=16000, channels=None, seed=1):
    frames = round(seconds * rate)
    shape = (frames, channels) if channels else frames
    return sound(np.random.default_rng(seed).normal(0, 0.1, shape), rate)


def decibels(samples, reference):
    return 10 * np.log10(np.mean(np.square(samples)) / np.mean(np.square(reference)) + 1e-30)


def band_power(samples, rate, low, high):
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    return spectrum[(hertz >= low) & (hertz < high)].sum()


def strongest_hz(samples, rate):
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 16 * len(samples)))
    return spectrum.argmax() * rate / (16 * len(samples))


def lag(samples, reference):
    size = 2 * len(samples)
    likeness = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(reference, size).conj())
    return (likeness.argmax() + size // 2) % size - size // 2
