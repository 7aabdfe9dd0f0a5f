"""Excerpts of stored tracks between unrelated music, for ten hours: is each found once, on time?

python benchmarks/fingerprint_long.py MUSIC
"""

from collections import Counter

import numpy as np
import soxr
from fingerprint_queries import parser, split

from earbench.audio import read_audio
from earbench.fingerprint import Index, Match

RATE = 8000

# The track, and where the excerpt starts and ends in the stream.
Truth = tuple[str, float, float]


def broadcast(
    stored: dict[str, np.ndarray], others: list[np.ndarray], hours: float, seed: int
) -> tuple[list[Truth], list[Match]]:
    """Play excerpts of 5 to 120 s, every fourth at another speed, between unrelated ones."""
    rng = np.random.default_rng(seed)

    def excerpt(sound: np.ndarray) -> np.ndarray:
        length = min(len(sound), round(5 * 24 ** rng.random() * RATE))
        return sound[rng.integers(len(sound) - length + 1) :][:length]

    with Index() as index:
        for name, sound in stored.items():
            index.store_samples(name, sound, RATE)
        listener, truths, matches, now = index.listen(RATE), [], [], 0.0
        while now < hours * 3600:
            name = str(rng.choice(list(stored)))
            filler, wanted = excerpt(others[rng.integers(len(others))]), excerpt(stored[name])
            if len(truths) % 4 == 3:
                wanted = soxr.resample(wanted, RATE * rng.uniform(0.9, 1.1), RATE)
            start = now + len(filler) / RATE
            now = start + len(wanted) / RATE
            truths.append((name, start, now))
            matches += listener.hear(filler) + listener.hear(wanted)
        return truths, matches + listener.finish()


def judge(truths: list[Truth], matches: list[Match]) -> None:
    """Print how often each excerpt was reported, and how far off its ends were."""
    times_found: Counter[int] = Counter()
    errors, unexplained = [], set(matches)
    for name, start, end in truths:
        own = [m for m in matches if m.path == name and m.start < end and m.end > start]
        times_found[len(own)] += 1
        unexplained -= set(own)
        if len(own) == 1:
            errors += [abs(own[0].start - start), abs(own[0].end - end)]
    several = len(truths) - times_found[0] - times_found[1]
    print(f"{len(truths)} played: {times_found[1]} once, {times_found[0]} missed, {several} split")
    median, most = np.percentile(errors, [50, 95])
    print(f"error of starts and ends: median {median:.2f} s, 95% within {most:.2f} s")
    print(f"{len(unexplained)} other matches: {dict(Counter(m.path for m in unexplained))}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--hours", type=float, default=10)
    arguments = options.parse_args()
    stored, others = (
        {path.name: read_audio(path, sample_rate=RATE).samples for path in part}
        for part in split(arguments.music, arguments.seed)
    )
    judge(*broadcast(stored, list(others.values()), arguments.hours, arguments.seed))
