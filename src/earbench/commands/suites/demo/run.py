"""`earbench demo`: a small synthetic soundscape, its labels, and a suite for it."""

import io
import os
import wave
from importlib.resources import files
from pathlib import Path

import numpy as np

from earbench.commands.suites.test import run_suite
from earbench.core.events import Event, Events, Floats
from earbench.errors import EarbenchError
from earbench.formats import write_events
from earbench.runs import Run
from earbench.support.cache import write_atomically
from earbench.support.progress import Progress

_RATE = 22_050
_SECONDS = 15
_RECORDINGS = 8
_NOISE_LEVEL = 0.004


def run_demo(folder: Path, *, seed: int = 0, progress: Progress | None = None) -> tuple[Path, Run]:
    """Write the demonstration and test it. Return its suite, and the run."""
    suite = write_demo(folder, seed=seed)
    return suite, run_suite(suite, progress=progress)


def write_demo(folder: str | os.PathLike[str], *, seed: int = 0) -> Path:
    """Write the demonstration into a folder, and return the path of its suite.

    A file that is there already is kept if it is the suite, which is meant to be edited.
    Any other that differs from what would be written is an error.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    contents = {"suite.yml": files(__package__).joinpath("suite.yml").read_bytes()}
    for number in range(1, _RECORDINGS + 1):
        samples, calls = _soundscape(rng)
        labels = io.StringIO()
        write_events(calls, "audacity", labels)
        contents[f"forest/dawn_{number}.wav"] = _wav(samples)
        contents[f"forest/dawn_{number}.txt"] = labels.getvalue().encode()
    one_call = _background(rng, 4)
    _add(one_call, 1.5, 0.2 * _whistle(0.5, 3000, 4000))
    contents["one_call.wav"], contents["wind.wav"] = _wav(one_call), _wav(_background(rng, 4))

    suite = folder / "suite.yml"
    if suite.is_file() and suite.read_bytes().startswith(contents["suite.yml"].partition(b"\n")[0]):
        del contents["suite.yml"]
    for name, content in contents.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise EarbenchError(f"{folder / name} exists and would be lost. Name another folder.")
    for name, content in contents.items():
        write_atomically(folder / name, content)
    return suite


def _soundscape(rng: "np.random.Generator") -> tuple[Floats, Events]:
    """Birds near and far, which are labelled, among snapping twigs, which are not."""
    samples = _background(rng, _SECONDS)
    calls = []
    for slot in np.arange(0.4, _SECONDS - 1.5, 1.5):
        start, choice = round(slot + rng.uniform(0, 0.5), 3), rng.random()
        if choice < 0.65:
            length, low = round(rng.uniform(0.2, 0.6), 3), float(round(rng.uniform(2400, 4200)))
            high = low + round(rng.uniform(500, 1400))
            _add(samples, start, 10 ** rng.uniform(-2.2, -0.8) * _whistle(length, low, high))
            calls.append(Event(start, round(start + length, 3), low, high, "bird"))
        elif choice < 0.85:
            snap = rng.standard_normal(_RATE // 5) * np.exp(-np.linspace(0, 3, _RATE // 5))
            _add(samples, start, 10 ** rng.uniform(-2.1, -1.5) * snap)
    return samples, Events.of(calls)


def _background(rng: "np.random.Generator", seconds: int) -> Floats:
    """Hiss, and wind that is loud but low."""
    spectrum = np.fft.rfft(rng.standard_normal(seconds * _RATE))
    hertz = np.fft.rfftfreq(seconds * _RATE, 1 / _RATE)
    return _NOISE_LEVEL * np.fft.irfft(spectrum * (1 + 20 / (1 + (hertz / 150) ** 2)))


def _whistle(length: float, low: float, high: float) -> Floats:
    progress = np.linspace(0, 1, round(length * _RATE))
    hertz = low + (high - low) * np.sin(np.pi * progress * 0.8)
    envelope = np.minimum(1, np.minimum(progress, 1 - progress) * 20)
    return np.asarray(envelope * np.sin(2 * np.pi * np.cumsum(hertz) / _RATE))


def _add(samples: Floats, start: float, sound: Floats) -> None:
    first = round(start * _RATE)
    samples[first : first + len(sound)] += sound


def _wav(samples: Floats) -> bytes:
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, _RATE, len(samples), "NONE", ""))
        file.writeframes(np.round(samples * 32767).astype("<i2").tobytes())
    return content.getvalue()
