"""Excerpts of stored tracks between other music, for ten hours: is each found once, on time?

python benchmarks/fingerprint_long.py MUSIC
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import soxr
from fingerprint_queries import parser, split
from fingerprint_waveforms import RATE, SHARED_SOUND_Z, likeness

from earbench.audio import read_audio
from earbench.fingerprint import Index, Match

Sounds = dict[str, np.ndarray]


@dataclass(frozen=True)
class Play:
    """From `start` to `end` seconds, the stream holds `track` from `place` on, at a speed."""

    track: str
    start: float
    end: float
    place: float
    speed: float

    def overlap(self, match: Match) -> float:
        """Return the seconds that it has in common with a match."""
        return max(0, min(self.end, match.end) - max(self.start, match.start))


def broadcast(
    stored: Sounds, others: Sounds, hours: float, seed: int
) -> tuple[list[Play], list[Match]]:
    """Play excerpts of 5 to 120 s, other and stored in turn, every fourth stored at a new speed."""
    rng = np.random.default_rng(seed)

    def excerpt(sound: np.ndarray) -> tuple[float, np.ndarray]:
        length = min(len(sound), round(5 * 24 ** rng.random() * RATE))
        first = rng.integers(len(sound) - length + 1)
        return first / RATE, sound[first:][:length]

    with Index() as index:
        for name, sound in stored.items():
            index.store_samples(name, sound, RATE)
        listener, plays, matches, now = index.listen(RATE), [], [], 0.0
        while now < hours * 3600:
            wanted, filler = str(rng.choice(list(stored))), list(others)[rng.integers(len(others))]
            pair = [(filler, *excerpt(others[filler])), (wanted, *excerpt(stored[wanted]))]
            for name, place, sound in pair:
                speed = rng.uniform(0.9, 1.1) if len(plays) % 8 == 7 else 1
                heard = soxr.resample(sound, RATE * speed, RATE) if speed != 1 else sound
                plays.append(Play(name, now, now := now + len(heard) / RATE, place, speed))
                matches += listener.hear(heard)
        return plays, matches + listener.finish()


def judge(plays: list[Play], matches: list[Match]) -> list[Match]:
    """Print how often each play was reported, and how far off its ends were. Return the rest."""
    times_found: Counter[int] = Counter()
    errors, rest = [], dict.fromkeys(matches)
    for play in plays:
        own = [match for match in matches if match.path == play.track and play.overlap(match)]
        times_found[len(own)] += 1
        for match in own:
            rest.pop(match, None)
        if len(own) == 1:
            errors += [abs(own[0].start - play.start), abs(own[0].end - play.end)]
    several = len(plays) - times_found[0] - times_found[1]
    print(f"{len(plays)} played: {times_found[1]} once, {times_found[0]} missed, {several} split")
    median, most = np.percentile(errors, [50, 95])
    print(f"error of starts and ends: median {median:.2f} s, 95% within {most:.2f} s")
    return list(rest)


def explain(strays: list[Match], plays: list[Play], sounds: Sounds, seed: int) -> None:
    """Say which matches with a track that was not playing are borne out by the waveforms."""
    rng = np.random.default_rng(seed)
    shared: Counter[str] = Counter()
    unexplained, controls = [], []
    for match in strays:
        play = max(plays, key=lambda play: play.overlap(match))
        start, end = max(play.start, match.start), min(play.end, match.end)
        first, last = (
            round((play.place + (t - play.start) * play.speed) * RATE) for t in (start, end)
        )
        heard, theirs = sounds[play.track][first:last], sounds[match.path]
        place = match.reference_start + (start - match.start) * match.speed
        height = likeness(heard, theirs, place, match.speed / play.speed)
        if height > SHARED_SOUND_Z:
            shared[" and ".join(sorted([play.track, match.path]))] += 1
        else:
            unexplained.append(
                f"{play.track} for {match.path}: {match.end - match.start:.1f} s, score "
                f"{match.score}, {match.pitch_cents:+.0f} cents, likeness {height:.1f}"
            )
        any_track = str(rng.choice(sorted(sounds.keys() - {play.track, match.path})))
        any_place = rng.uniform(0, len(sounds[any_track]) / RATE / 2)
        controls.append(((play.track, any_track), likeness(heard, sounds[any_track], any_place)))
    print(f"{len(strays)} other matches; {shared.total()} hold the same recorded sound:")
    print("".join(f"  {count} of {pair}\n" for pair, count in shared.most_common()), end="")
    print(f"{len(unexplained)} false alarms:", *sorted(unexplained), sep="\n  ")
    passed = [pair for pair, height in controls if height > SHARED_SOUND_Z]
    print(f"{len(passed)} of {len(controls)} pass the same test with a track at random: {passed}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--hours", type=float, default=10)
    arguments = options.parse_args()
    stored, others = (
        {path.name: read_audio(path, sample_rate=RATE).samples for path in part}
        for part in split(arguments.music, arguments.seed)
    )
    plays, matches = broadcast(stored, others, arguments.hours, arguments.seed)
    explain(judge(plays[1::2], matches), plays, stored | others, arguments.seed)
