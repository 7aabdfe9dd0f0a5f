"""Queries as broadcasts and phones have them: under speech, in a room, short, or much changed.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from fingerprint_commands import Program, judge
from fingerprint_queries import Query, kept_queries, sox

from earbench.audio import Audio
from earbench.conditions import parse_conditions

RATE = 16000


@dataclass(frozen=True)
class Scene:
    """What is done to so many seconds of music, and the share that must then be found."""

    seconds: int
    change: str
    target: float


SCENES = {
    "10 s, 5 dB under speech": Scene(10, "under:db=5", 0.97),
    "10 s, 15 dB under speech": Scene(10, "under:db=15", 0.90),
    "5 s in a room": Scene(5, "room:voices=6", 0.95),
    "2 s in a room": Scene(2, "room:voices=6", 0.75),
    "1 s, clean": Scene(1, "clean", 0.85),
    "speed off by 1.1 to 1.3": Scene(10, "speed", 0.93),
    "tempo off by 1.1 to 1.3": Scene(10, "tempo", 0.93),
    "pitch off by 200 to 500 cents": Scene(10, "pitch", 0.90),
}
# Only a negative. The music is 60 dB under the speech.
SPEECH = {"plain speech": Scene(10, "under:db=60", 0)}


def make_scenes(music: Path, speech: Path, folder: Path, count: int, seed: int) -> list[Query]:
    """Write `count` positives and as many negatives per scene, unless they are there."""

    def write(
        excerpt: Audio, is_stored: bool, stems: Iterator[Path], rng: np.random.Generator
    ) -> Iterator[tuple[Path, str, int]]:
        clip = soxr.resample(excerpt.samples, excerpt.sample_rate, RATE)
        for name, scene in (SCENES if is_stored else SCENES | SPEECH).items():
            sound = changed(clip[: scene.seconds * RATE], scene.change, speech, rng)
            path = next(stems).with_suffix(".wav")
            soundfile.write(path, sound / max(1, abs(sound).max()), RATE, "PCM_16")
            yield path, name, scene.seconds

    return kept_queries(music, folder / f"scenes-{count}-{seed}", count, seed, write)


def changed(clip: np.ndarray, change: str, speech: Path, rng: np.random.Generator) -> np.ndarray:
    """Change speed, tempo or pitch by sox, and do the rest by earbench's own conditions."""
    if change in ("speed", "tempo", "pitch"):
        way = rng.choice([-1, 1])
        amount = way * rng.uniform(200, 500) if change == "pitch" else rng.uniform(1.1, 1.3) ** way
        raw = f"-t f32 -c 1 -r {RATE} -".split()
        return np.frombuffer(sox([*raw, *raw, change, f"{amount:.4f}"], clip.tobytes()), np.float32)
    [condition] = parse_conditions(change if change == "clean" else f'{change},file="{speech}"')
    return condition.apply(Audio(clip, RATE), seed=int(rng.integers(1 << 32))).audio.samples


def measure_scenes(
    title: str, program: Program, queries: list[Query]
) -> tuple[dict[str, float], float]:
    """Print each scene's outcomes. Return the shares found, and that of wrong answers."""
    answers, cost = program.answers(queries)
    counts = judge(queries, answers)
    print(f"{title}: {cost.cpu_s / len(queries) * 1000:.0f} ms a query")
    found, count = {}, sum(query.is_stored for query in queries) / len(SCENES)
    for name, outcomes in counts.items():
        found[name] = (outcomes["found"] + outcomes["wrong place"]) / count
        print(f"  {name}: {found[name]:.3f}; {dict(outcomes)}")
    wrong, copies, alarms, shared = (
        sum(outcomes[kind] for outcomes in counts.values())
        for kind in ("wrong track", "track with the same sound", "false alarm", "shared sound")
    )
    share = (wrong + copies + alarms + shared) / len(queries)
    print(
        f"  wrong answers: {share:.2%} of {len(queries)}; {wrong} wrong tracks and {alarms} false "
        f"alarms, and {copies + shared} tracks that hold the query's recorded sound"
    )
    return found, share
