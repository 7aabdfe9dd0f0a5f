"""What the C listener reports on hours of sound, with two hours stored.

python benchmarks/listener_streams.py MUSIC [--speech FOLDER]

The streams are an hour of excerpts of 5 to 120 s between other music, every fourth at another
speed; other music from the same games; speech; and silence, noise and tones. Those last are also
played with another take of each stored in place of the music.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soxr
from fingerprint_queries import PLAIN_RATE, plain_sounds, split
from fingerprint_waveforms import RATE, SHARED_SOUND_Z, likeness
from listener_kit import Kit, Match, store_hours
from side_by_side import report

from earbench.audio import AUDIO_SUFFIXES, read_audio
from earbench.fingerprint import Index
from earbench.support.folders import files_under

DEBIAN_SPEECH = Path("/usr/share/asterisk/sounds/en")


def sound_of(path: Path) -> np.ndarray:
    return read_audio(path, sample_rate=PLAIN_RATE).samples


def play(kit: Kit, sounds: Iterable[np.ndarray]) -> tuple[list[Match], np.ndarray]:
    """Return the matches in one stream of the sounds, and that stream."""
    raw = kit.folder / "stream.raw"
    with raw.open("wb") as file:
        for sound in sounds:
            file.write(np.rint(sound * 32767).clip(-32768, 32767).astype("<i2").tobytes())
    return kit.hear(raw), np.memmap(raw, "<i2", "r")


def hours(stream: np.ndarray) -> str:
    return f"{len(stream) / PLAIN_RATE / 3600:.1f} hours"


def expect_nothing(what: str, kit: Kit, sounds: Iterable[np.ndarray]) -> None:
    matches, stream = play(kit, sounds)
    figure = f"{len(matches)} matches in {hours(stream)} {matches[:3] or ''}"
    report(what, figure, "none", not matches)


def other_music(kit: Kit, tracks: list[Path]) -> None:
    """Tell false alarms from passages whose waveform is in the stored track too."""
    matches, stream = play(kit, map(sound_of, tracks))
    false = []
    for label in {match["label"] for match in matches}:
        theirs = read_audio(label, sample_rate=RATE).samples
        for match in (match for match in matches if match["label"] == label):
            heard = stream[round(match["start"] * PLAIN_RATE) : round(match["end"] * PLAIN_RATE)]
            ours = soxr.resample(heard.astype(np.float32), PLAIN_RATE, RATE)
            if likeness(ours, theirs, match["reference_start"], match["speed"]) <= SHARED_SOUND_Z:
                false.append((match["score"], Path(label).name))
    print(
        f"other music: {len(matches)} matches in {hours(stream)}, of which {len(false)} share no "
        f"waveform with the track: {sorted(false, reverse=True)}"
    )


def excerpts(kit: Kit, tracks: list[Path], others: list[Path], rng: np.random.Generator) -> None:
    """Play excerpts of 5 to 120 s between other music, every fourth at another speed."""
    sounds, truth, samples = [], [], 0
    for number, track in enumerate(tracks):
        whole, other = sound_of(track), sound_of(others[number % len(others)])
        for _ in range(4):
            length = min(int(rng.uniform(5, 120) * PLAIN_RATE), len(whole) - 1)
            first, gap = rng.integers(len(whole) - length), 15 * PLAIN_RATE
            speed = rng.uniform(0.95, 1.05) if len(truth) % 4 == 3 else 1
            part = soxr.resample(whole[first : first + length], PLAIN_RATE * speed, PLAIN_RATE)
            sounds += [other[rng.integers(len(other) - gap) :][:gap], part]
            start, samples = samples + gap, samples + gap + len(part)
            truth.append((str(track), start / PLAIN_RATE, samples / PLAIN_RATE))
    matches, stream = play(kit, sounds)
    counts, errors = [], []
    for label, start, end in truth:
        own = [x for x in matches if x["label"] == label and x["start"] < end and x["end"] > start]
        counts.append(len(own))
        if len(own) == 1:
            errors += [abs(own[0]["start"] - start), abs(own[0]["end"] - end)]
    median, most = np.percentile(errors, [50, 95])
    print(
        f"{len(truth)} excerpts in {hours(stream)}: {counts.count(1)} found once, "
        f"{counts.count(0)} missed, {sum(count > 1 for count in counts)} split; edges off by "
        f"{median:.2f} s at the median, and 95% by at most {most:.2f} s"
    )


options = argparse.ArgumentParser(description=__doc__)
options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
options.add_argument("--speech", type=Path, default=DEBIAN_SPEECH, help="a folder of speech")
options.add_argument("--seed", type=int, default=0)
arguments = options.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    folder, seed = Path(temporary), arguments.seed
    candidates, others = split(arguments.music, seed)
    stored = store_hours(folder / "index", candidates, 2, seed)
    kit = Kit(folder / "index", folder / "kit")
    print(f"{len(stored)} tracks stored: {kit.facts.duration / 3600:.2f} hours")
    excerpts(kit, stored, others, np.random.default_rng(seed))
    other_music(kit, others)
    expect_nothing("speech", kit, map(sound_of, files_under(arguments.speech, AUDIO_SUFFIXES)))
    plain = (sound for _, sound in plain_sounds(30, seed, take=1))
    expect_nothing("silence, noise and tones", kit, plain)

    with Index(folder / "plain") as index:
        for name, sound in plain_sounds(20, seed, take=0):
            index.store_samples(name, sound, PLAIN_RATE)
    plain = (sound for _, sound in plain_sounds(10, seed, take=1))
    expect_nothing("the same, with their like stored", Kit(folder / "plain", folder / "kit"), plain)
