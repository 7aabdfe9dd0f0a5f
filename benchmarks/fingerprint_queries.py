"""Real music split into stored and unrelated tracks, and queries cut from it by sox.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from earbench.audio import AUDIO_SUFFIXES, read_audio

QUERY_S = 10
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

    @property
    def seconds(self) -> int:
        """How much of the track it holds."""
        return 2 if self.condition == "2s" else QUERY_S


def parser(description: str) -> argparse.ArgumentParser:
    """Return the options that all these benchmarks take."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
    options.add_argument("--queries", type=int, default=200, help="of each kind, per condition")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--keep", type=Path, help="keep the queries here, and reuse them")
    return options


def split(music: Path, seed: int) -> tuple[list[Path], list[Path]]:
    """Return tracks to store and tracks to leave out. Versions of one title stay together."""
    families: dict[str, list[Path]] = {}
    for path in sorted(music.resolve().rglob("*")):
        if path.suffix in AUDIO_SUFFIXES:
            title = re.sub(r"[-_](enhanced|old|revisited|)$", "", path.stem)
            families.setdefault(title, []).append(path)
    order = np.random.default_rng(seed).permutation(sorted(families))
    cut = len(order) * 3 // 5
    stored, others = (
        [path for title in part for path in families[title]] for part in (order[:cut], order[cut:])
    )
    return sorted(stored), sorted(others)


def make_queries(music: Path, folder: Path, count: int, seed: int) -> list[Query]:
    """Write `count` positives and as many negatives per condition, unless they are there."""
    listing = folder / f"queries-{count}-{seed}.json"
    if not listing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(seed)
        rows = []
        for tracks, is_stored in zip(split(music, seed), (True, False), strict=True):
            for track, start, excerpt, rate in _excerpts(tracks, count, rng):
                for condition in TARGETS:
                    stem = folder / f"{count}-{seed}-{len(rows)}-{condition}"
                    path = _change(excerpt, rate, condition, stem, rng)
                    rows.append([path.name, condition, str(track), start, is_stored])
        listing.write_text(json.dumps(rows))
    return [
        Query(folder / name, condition, Path(track), *rest)
        for name, condition, track, *rest in json.loads(listing.read_text())
    ]


def _excerpts(
    tracks: list[Path], count: int, rng: np.random.Generator
) -> Iterator[tuple[Path, float, np.ndarray, int]]:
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
        made = _sox(["-n", *raw, *f"synth {skip + QUERY_S} pinknoise trim {skip}".split()])
        noise = np.resize(np.frombuffer(made, np.float32), len(excerpt))
        excerpt = (excerpt + noise * excerpt.std() / noise.std()) / 2
    _sox([*raw, *options.split(), str(path), *effect.split()], excerpt.tobytes())
    return path


def _sox(words: list[str], given: bytes = b"") -> bytes:
    return subprocess.run(
        ["sox", "-R", *words], input=given, capture_output=True, check=True
    ).stdout


def write_16k_copy(track: Path, copy: Path) -> float:
    """Write a track as 16 kHz mono WAV, and return its length in seconds."""
    audio = read_audio(track, sample_rate=16000)
    soundfile.write(copy, audio.samples.clip(-1, 1), 16000, "PCM_16")
    return audio.duration
