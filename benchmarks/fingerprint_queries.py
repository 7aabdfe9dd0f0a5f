"""Real music split into stored and unrelated tracks, and queries cut from it by sox.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

import argparse
import itertools
import json
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from earbench.audio import AUDIO_SUFFIXES, Audio, read_audio

QUERY_S = 10
PLAIN_RATE = 16000
QUIETEST_RMS = 10 ** (-50 / 20)
EFFECTS = {
    "clean": "",
    "flanger": "flanger",
    "band-pass": "band 2000",
    "chorus": "chorus 0.7 0.9 55 0.4 0.25 2 -t",
    "echo": "echo 0.8 0.9 500 0.3",
    "reverb": "reverb 80",
}
# The share of queries that must be found.
TARGETS = {
    **dict.fromkeys([*EFFECTS, "gsm", "mp3-32k"], 0.98),
    "pink-0db": 0.93,
    "2s": 0.93,
    "tempo": 0.97,
    "speed": 0.90,
    "pitch": 0.90,
}


@dataclass(frozen=True)
class Query:
    """A changed excerpt of `track` that begins `start` seconds into it."""

    path: Path
    condition: str
    track: Path
    start: float
    is_stored: bool
    seconds: int


# Given an excerpt, whether it is stored, and names for files, it writes queries of the excerpt.
# It yields the file, the condition and the seconds of each.
Writer = Callable[
    [Audio, bool, Iterator[Path], np.random.Generator], Iterator[tuple[Path, str, int]]
]


def parser(description: str) -> argparse.ArgumentParser:
    """Return the options that all these benchmarks take."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
    options.add_argument("--queries", type=int, default=200, help="of each kind, per condition")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--keep", type=Path, help="keep the queries here, and reuse them")
    return options


def family_of(name: str) -> str:
    """Return the title that the versions of one piece share."""
    return re.sub(r"[-_](enhanced|old|revisited|)$", "", name)


def split(music: Path, seed: int) -> tuple[list[Path], list[Path]]:
    """Return tracks to store and tracks to leave out. Versions of one title stay together."""
    families: dict[str, list[Path]] = {}
    for path in sorted(music.resolve().rglob("*")):
        if path.suffix in AUDIO_SUFFIXES:
            families.setdefault(family_of(path.stem), []).append(path)
    order = np.random.default_rng(seed).permutation(sorted(families))
    cut = len(order) * 3 // 5
    stored, others = (
        [path for title in part for path in families[title]] for part in (order[:cut], order[cut:])
    )
    return sorted(stored), sorted(others)


def make_queries(music: Path, folder: Path, count: int, seed: int) -> list[Query]:
    """Write `count` positives and as many negatives per condition, unless they are there."""
    return kept_queries(music, folder / f"queries-{count}-{seed}", count, seed, _write_changed)


def kept_queries(music: Path, folder: Path, count: int, seed: int, write: Writer) -> list[Query]:
    """Have `write` make queries of `count` stored excerpts and as many others, or reuse those."""
    listing = folder / "queries.json"
    if not listing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(seed)
        stems = (folder / str(number) for number in itertools.count())
        rows = []
        for tracks, is_stored in zip(split(music, seed), (True, False), strict=True):
            for track, start, samples, rate in excerpts(tracks, count, rng):
                for path, condition, seconds in write(Audio(samples, rate), is_stored, stems, rng):
                    rows.append([path.name, condition, str(track), start, is_stored, seconds])
        listing.write_text(json.dumps(rows))
    return [
        Query(folder / name, condition, Path(track), *rest)
        for name, condition, track, *rest in json.loads(listing.read_text())
    ]


def _write_changed(
    excerpt: Audio, is_stored: bool, stems: Iterator[Path], rng: np.random.Generator
) -> Iterator[tuple[Path, str, int]]:
    for condition in TARGETS:
        path = _change(excerpt.samples, excerpt.sample_rate, condition, next(stems), rng)
        yield path, condition, 2 if condition == "2s" else QUERY_S


def excerpts(
    tracks: list[Path], count: int, rng: np.random.Generator
) -> Iterator[tuple[Path, float, np.ndarray, int]]:
    """Yield audible excerpts of the tracks in turn, with their starts and sample rates."""
    for number, track in enumerate(tracks[:count]):
        audio = read_audio(track)
        rate = audio.sample_rate
        for _ in range(number, count, len(tracks)):
            for _ in range(100):
                first = int(rng.integers(len(audio.samples) - QUERY_S * rate))
                excerpt = audio.samples[first : first + QUERY_S * rate]
                if excerpt[: 2 * rate].std() > QUIETEST_RMS:
                    break
            yield track, first / rate, excerpt / max(1, 2 * abs(excerpt).max()), rate


def _change(
    excerpt: np.ndarray, rate: int, condition: str, stem: Path, rng: np.random.Generator
) -> Path:
    raw = f"-t f32 -c 1 -r {rate} -".split()
    path, options, effect = stem.with_suffix(".wav"), "-b 16", EFFECTS.get(condition, "")
    if condition in ("tempo", "speed"):
        effect = f"{condition} {round(rng.uniform(0.9, 1.1), 4)}"
    elif condition == "pitch":
        effect = f"pitch {rng.uniform(-200, 200):.1f}"
    elif condition == "2s":
        effect = "trim 0 2"
    elif condition == "gsm":
        options = "-r 8000 -e gsm-full-rate"
    elif condition == "mp3-32k":
        path, options = stem.with_suffix(".mp3"), "-C 32"
    elif condition == "pink-0db":
        skip = int(rng.integers(10))
        made = sox(["-n", *raw, *f"synth {skip + QUERY_S} pinknoise trim {skip}".split()])
        noise = np.resize(np.frombuffer(made, np.float32), len(excerpt))
        excerpt = (excerpt + noise * excerpt.std() / noise.std()) / 2
    sox([*raw, *options.split(), str(path), *effect.split()], excerpt.tobytes())
    return path


def sox(words: list[str], given: bytes = b"") -> bytes:
    """Run sox repeatably, and return its standard output."""
    return subprocess.run(
        ["sox", "-R", *words], input=given, capture_output=True, check=True
    ).stdout


def write_16k_copy(track: Path, copy: Path) -> float:
    """Write a track as 16 kHz mono WAV, and return its length in seconds."""
    audio = read_audio(track, sample_rate=16000)
    soundfile.write(copy, audio.samples.clip(-1, 1), 16000, "PCM_16")
    return audio.duration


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
