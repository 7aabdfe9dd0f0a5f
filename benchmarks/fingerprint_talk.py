"""An hour of talk with beds of music under it: precision and recall in seconds.

python benchmarks/fingerprint_talk.py MUSIC SPEECH [--db 10]
"""

from pathlib import Path

import numpy as np
from fingerprint_long import Play
from fingerprint_queries import parser, split
from fingerprint_scenes import RATE
from side_by_side import report

from earbench.audio import AUDIO_SUFFIXES, read_audio
from earbench.fingerprint import Index

FADE_S = 0.5


def lay_beds(
    talk: np.ndarray, sounds: list[dict[str, np.ndarray]], db: float, seed: int
) -> list[Play]:
    """Add beds of 5 to 60 s, with 3 to 30 s of plain talk between. Every third is not stored."""
    rng = np.random.default_rng(seed)
    level, plays, at = talk.std() * 10 ** (-db / 20), [], 0
    while (at := at + round(rng.uniform(3, 30) * RATE)) < len(talk) - 60 * RATE:
        choices = sounds[len(plays) % 3 == 2]
        name = str(rng.choice(sorted(choices)))
        length = min(len(choices[name]), round(5 * 12 ** rng.random() * RATE))
        first = rng.integers(len(choices[name]) - length + 1)
        bed = choices[name][first : first + length]
        fade = np.minimum(np.arange(length), np.arange(length)[::-1]) / (FADE_S * RATE)
        talk[at : at + length] += bed * fade.clip(0, 1) * level / (bed.std() + 1e-9)
        plays.append(Play(name, at / RATE, (at := at + length) / RATE, first / RATE, 1))
    return plays


options = parser(__doc__)
options.add_argument("speech", type=Path, help="a folder of recordings of speech")
options.add_argument("--db", type=float, nargs="+", default=[10], help="how far under the speech")
arguments = options.parse_args()
stored, others = (
    {path.name: read_audio(path, sample_rate=RATE).samples for path in part}
    for part in split(arguments.music, arguments.seed)
)
voices = sorted(path for path in arguments.speech.rglob("*") if path.suffix in AUDIO_SUFFIXES)
speech = np.concatenate([read_audio(path, sample_rate=RATE).samples for path in voices])
with Index() as index:
    for name, sound in stored.items():
        index.store_samples(name, sound, RATE)
    for db in arguments.db:
        broadcast = np.resize(speech, 3600 * RATE)
        plays = lay_beds(broadcast, [stored, others], db, arguments.seed)
        plays = [play for play in plays if play.track in stored]
        matches = index.query_samples(broadcast, RATE)
        owns = [[match for match in matches if match.path == play.track] for play in plays]
        overlaps = [list(map(play.overlap, own)) for play, own in zip(plays, owns, strict=True)]
        right = sum(map(sum, overlaps))
        precision = right / sum(match.end - match.start for match in matches)
        recall = right / sum(play.end - play.start for play in plays)
        pieces = [np.count_nonzero(row) for row in overlaps]
        print(
            f"{db:g} dB under: of {len(plays)} beds, {pieces.count(1)} found once and "
            f"{pieces.count(0)} missed; {len(matches) - sum(pieces)} other matches"
        )
        report("precision", f"{precision:.3f}", "at least 0.95 at 10 dB", precision >= 0.95)
        report("recall", f"{recall:.3f}", "at least 0.85 at 10 dB", recall >= 0.85)
