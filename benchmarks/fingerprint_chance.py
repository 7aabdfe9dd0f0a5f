"""How often an unrelated clip reaches each score, by the index's size and the clip's length.

python benchmarks/fingerprint_chance.py MUSIC OTHER_MUSIC SPEECH

MUSIC is stored, and in the largest index also remade into synthetic distractors. The clips come
from OTHER_MUSIC, which shares no recorded sound with it: a third of them clean, a third under
speech, and a third in a room.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from fingerprint_distractors import TRACK_S, add_distractors
from fingerprint_queries import parser, split
from fingerprint_scenes import RATE, changed

from earbench.audio import read_audio
from earbench.fingerprint import MIN_SCORE, Index

SECONDS = (1, 3, 10, 40)
SCORES = (MIN_SCORE / 2, 7, MIN_SCORE)
CHANGES = ("clean", "under:db=10", "room:voices=6")


def clips(sounds: list[np.ndarray], seconds: int) -> Iterator[np.ndarray]:
    """Yield the same clips each time."""
    rng = np.random.default_rng([arguments.seed, seconds])
    long_enough = [sound for sound in sounds if len(sound) > seconds * RATE]
    for number in range(arguments.queries):
        sound = long_enough[rng.integers(len(long_enough))]
        clip = sound[rng.integers(len(sound) - seconds * RATE) :][: seconds * RATE]
        yield changed(clip, CHANGES[number % len(CHANGES)], arguments.speech, rng)


options = parser(__doc__)
options.add_argument("other_music", type=Path, help="a folder of tracks unrelated to MUSIC")
options.add_argument("speech", type=Path, help="a folder of recordings of speech")
options.add_argument("--hours", type=int, default=100, help="of distractors")
options.set_defaults(queries=1000)
arguments = options.parse_args()
tracks, unrelated = (
    [track for part in split(music, arguments.seed) for track in part]
    for music in (arguments.music, arguments.other_music)
)
sounds = [read_audio(track, sample_rate=RATE).samples for track in unrelated]
with tempfile.TemporaryDirectory() as temporary:
    few, every, large = (Index(Path(temporary, name)) for name in ("few", "every", "large"))
    few.store(tracks[:: len(tracks) // 3][:3])
    every.store(tracks)
    large.store(tracks)
    add_distractors(large.folder, tracks, range(arguments.hours * 3600 // TRACK_S))
    indexes = (few, every, large)
    print(f"Of {arguments.queries} clips, those that score at least {SCORES}:")
    for seconds in SECONDS:
        best = np.zeros((len(indexes), arguments.queries))
        for column, clip in enumerate(clips(sounds, seconds)):
            for row, index in enumerate(indexes):
                matches = index.query_samples(clip, RATE, min_score=SCORES[0])
                best[row, column] = matches[0].score if matches else 0
        for index, scores in zip(indexes, best, strict=True):
            counts = [int((scores >= score).sum()) for score in SCORES]
            print(f"{seconds} s, {index.stats().duration / 3600:.1f} hours: {counts}", flush=True)
