"""True and false alignments of damaged clips, from which the fingerprinter's network learns.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from fingerprint_queries import family_of, plain_sounds

from earbench.audio import AUDIO_SUFFIXES, Audio, read_audio
from earbench.conditions import parse_conditions
from earbench.fingerprint.analysis.downsample import resampler_from
from earbench.fingerprint.analysis.extraction import Extraction, Origin
from earbench.fingerprint.analysis.hashes import pair_probes, triplet_probes
from earbench.fingerprint.analysis.packing import Fingerprint, fingerprint_sound
from earbench.fingerprint.analysis.peaks import (
    CENTS_PER_STEP,
    FRAMES_PER_S,
    QUERY,
    PeakFinder,
    Peaks,
)
from earbench.fingerprint.analysis.spectrogram import SpectrumHistory
from earbench.fingerprint.search.align import Excerpt
from earbench.fingerprint.search.candidates import Candidate, changed_candidates, exact_candidates
from earbench.fingerprint.search.clues import overlay
from earbench.fingerprint.search.effort import THOROUGH
from earbench.fingerprint.search.evidence import weigh
from earbench.fingerprint.search.hits import Line, best_run
from earbench.fingerprint.search.sweep import best_candidates, sweep
from earbench.fingerprint.store.storage import Storage

RATE = 16000
SECONDS = [1, 1, 1.5, 2, 2, 3, 5, 5, 10, 10, 12]
MILD = [
    *["clean"] * 6,
    *["flanger", "bandpass:500..3000", "chorus", "echo:80..500", "gsm", "mp3:32", "fm_radio"],
    *["reverb:rt60_s=0.3..2,drr_db=-6..6", "clip", "tremolo", "dropouts", "gain:-55..-20"],
    *["highpass:200..1000", "lowpass:1000..3000"],
]
HARSH = [
    *["under:db=0..20,file={speech}"] * 5,
    *["room:file={speech}"] * 3,
    "room",
    "reverb:rt60_s=0.3..0.8,drr_db=-15..0+room:rt60_s=0.1,file={speech}",
    "noise:snr_db=-5..10,color=pink",
    "noise:snr_db=-5..10,color=white",
]


@dataclass(frozen=True)
class Alignment:
    """The clues of a reference's peaks, and the query's frame at each."""

    clues: np.ndarray
    time: np.ndarray
    is_changed: bool


@dataclass(frozen=True)
class Example:
    """A clip in which a track is heard from frame `start` to `end`, unless `true` is None."""

    condition: str
    frames: float
    start: float
    end: float
    true: Alignment | None
    # The same track at other places, which may or may not be repeats.
    elsewhere: list[Alignment]
    wrong: list[Alignment]


class Examples:
    """Stores music, speech, tunes, noise and tones, and searches them with damaged clips."""

    def __init__(self, music: Path, speech: Path, folder: Path, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._speech = folder
        self._sounds = {path.stem: _read(path) for path in _recordings(music)}
        # Stored speech must not be among the speech that is mixed in, or it would truly match.
        talk = np.concatenate([_read(path) for path in _recordings(speech)])
        for number, piece in enumerate(np.array_split(talk, len(talk) // (20 * RATE))):
            if number % 20:
                soundfile.write(folder / f"{number}.wav", piece, RATE)
            else:
                self._sounds[f"speech {number}"] = piece
        self._sounds |= {f"tune {number}": _tune(rng, number // 4) for number in range(56)}
        self._sounds["noise"] = self._apply("noise:-40,color=pink", _tune(rng, 0) / 300)[0]
        stored = self._sounds.copy()
        # Archives hold damaged copies too, and music with a voice over it.
        for name in rng.choice(sorted(stored), len(stored) // 8, replace=False):
            sound = stored[name]
            if rng.random() < 0.5:
                # Backwards, for the same reason.
                voice = np.resize(np.roll(talk[::-1], rng.integers(len(talk))), len(sound))
                stored[name] = sound + voice * rng.uniform(0.3, 1) * sound.std() / voice.std()
            else:
                stored[name] = self._apply(rng.choice(["mp3:32", "noise:10..20"]), sound)[0]
        self._tones = dict(plain_sounds(12, seed, take=1))
        stored |= dict(plain_sounds(14, seed, take=0))
        self._storage = Storage(None, create=True)
        self._storage.add([_extraction(name, sound) for name, sound in stored.items()])
        self._segments = self._storage.segments()
        self.blocks = self._segments[0].blocks
        self._rows = {name: row for row, name in enumerate(stored)}

    def draw(self) -> Example:
        """Make a clip at random, and find its alignments."""
        rng = self._rng
        length = round(rng.choice(SECONDS) * RATE)
        if rng.random() < 0.06:
            sound = self._tones[rng.choice(sorted(self._tones))][:length]
            return self._search("tone", sound, "", None, (0, 0))
        name = rng.choice(sorted(self._sounds))
        first, clip = self._excerpt(name, length)
        start, end = 0, length
        if length >= 5 * RATE and rng.random() < 0.35:
            # The track plays for a part of the clip. Another that is not stored plays for the rest.
            start, end = np.sort(rng.integers(-length // 2, length * 3 // 2, 2)).clip(0, length)
            if end - start < 2 * RATE:
                start, end = 0, length // 2
            rest = self._excerpt(rng.choice(sorted(self._sounds)), length)[1][::-1]
            rest = rest * rng.choice([0, 1]) * clip.std() / (rest.std() + 1e-6)
            clip = np.concatenate([rest[:start], clip[start:end], rest[end:]])
        if rng.random() < 0.15:
            fader = np.interp(np.arange(length), [0, length / 2, length], rng.uniform(-18, 0, 3))
            clip = clip * 10 ** (fader / 20)
        condition, cents = self._draw_condition(length)
        sound, speed = self._apply(condition, clip)
        true = Line(0, first / RATE * FRAMES_PER_S, speed, cents / CENTS_PER_STEP)
        bounds = tuple(at / RATE * FRAMES_PER_S / speed for at in (start, end))
        return self._search(condition, sound, name, true, bounds)

    def _draw_condition(self, length: int) -> tuple[str, float]:
        """Return a chain of effects, and the cents by which it raises the pitch."""
        rng = self._rng
        if length >= 3 * RATE and rng.random() < 0.3:
            factor = round(rng.uniform(1.01, 1.3) ** rng.choice([-1, 1]), 4)
            cents = round(1200 * np.log2(factor), 1)
            changes = [
                (f"speed:{factor}", cents),
                (f"tempo:{factor}", 0),
                (f"pitch:{cents}", cents),
            ]
            change, cents = changes[rng.integers(len(changes))]
            damage = rng.choice([*MILD[:12], "noise:0..15,color=pink", "noise:5..15"])
            return change if damage == "clean" else f"{change}+{damage}", cents
        is_harsh = rng.random() < (0.7 if length >= 2 * RATE else 0.25)
        return rng.choice(HARSH if is_harsh else MILD), 0

    def _excerpt(self, name: str, length: int) -> tuple[int, np.ndarray]:
        sound = self._sounds[name]
        first = self._rng.integers(len(sound) - length)
        return first, sound[first : first + length]

    def _apply(self, text: str, sound: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the changed sound, and its speed."""
        [condition] = parse_conditions(text.format(speech=f'"{self._speech}"'))
        made = condition.apply(Audio(sound, RATE), seed=int(self._rng.integers(1 << 32)))
        return made.audio.samples, 1 / made.time_scale

    def _search(
        self, condition: str, sound: np.ndarray, name: str, true: Line | None, bounds: tuple
    ) -> Example:
        rng, segments, history = self._rng, self._segments, SpectrumHistory()
        finder = PeakFinder(QUERY, history.add)
        blocks = resampler_from(RATE).stream([sound.astype(np.float32)])
        peaks = Peaks.join(list(finder.read(blocks)))
        frames, fan, ranks = finder.duration * FRAMES_PER_S, THOROUGH.fan, peaks.ranks()
        heard, excerpt = history.between(0, frames), Excerpt(peaks, 0, frames)
        is_version_1 = rng.random() < 0.12

        def laid(fingerprint: Fingerprint, line: Line | None) -> list[Alignment]:
            fingerprint = replace(fingerprint, extra=None) if is_version_1 else fingerprint
            if line is None or not (made := overlay(heard, fingerprint, line)):
                return []
            return [Alignment(made.clues.T.astype(np.float16), made.time, line.is_changed)]

        wrong: list[Alignment] = []
        elsewhere: list[Alignment] = []
        found: list[Alignment] = []
        triplets = triplet_probes(peaks, ranks, fan)
        for candidates, wanted in [
            (best_candidates(segments, heard, sweep(segments, heard, 100)), 8),
            (exact_candidates(segments, pair_probes(peaks, ranks, fan), THOROUGH.budget), 2),
            (changed_candidates(segments, triplets, fan.widest_shift, THOROUGH.budget), 3),
        ]:
            enough = len(wrong) + wanted
            for other, fingerprint, line, is_exact in self._lines(islice(candidates, 100)):
                if len(wrong) == enough:
                    break
                if family_of(other) != family_of(name):
                    # A collection of prompts may hold one recording twice.
                    if other.startswith("speech") and excerpt.find_hits(fingerprint, line, 8):
                        continue
                    wrong += laid(fingerprint, line if is_exact else excerpt.fit(fingerprint, line))
                elif true and other == name and is_exact and not true.is_changed:
                    if abs(line.place_at(0) - true.place) < 2.5:
                        found = found or laid(fingerprint, line)
                    elif len(elsewhere) < 1:
                        elsewhere += laid(fingerprint, line)
        # The best of a small index are no better than these.
        at_random = [it for _ in range(6) for it in laid(*self._any_line(name, frames))]
        wrong = sorted(wrong, key=_evidence)[-4:] + at_random[:1]
        wrong += sorted(at_random[1:], key=_evidence)[-1:]
        if true and not found:
            fingerprint = segments[0].fingerprint(self._rows[name])
            middle = replace(true, time=frames / 2, place=true.place_at(frames / 2))
            fitted = excerpt.fit(fingerprint, middle) if true.is_changed else None
            is_near = fitted and abs(fitted.place_at(0) - true.place) < 3
            found = laid(fingerprint, fitted if is_near else true)
        return Example(condition, frames, *bounds, next(iter(found), None), elsewhere, wrong)

    def _any_line(self, name: str, frames: float) -> tuple[Fingerprint, Line]:
        rng = self._rng
        other = rng.choice([other for other in self._sounds if family_of(other) != family_of(name)])
        place = rng.uniform(-frames / 2, len(self._sounds[other]) / RATE * FRAMES_PER_S)
        change = (rng.uniform(0.75, 1.3), rng.uniform(-160, 160)) if rng.random() < 0.3 else ()
        return self._segments[0].fingerprint(self._rows[other]), Line(0, place, *change)

    def _lines(self, candidates: Iterator[Candidate]) -> Iterator[tuple]:
        [segment] = self._segments
        for candidate in candidates:
            row = segment.row_at(candidate.place)
            reference, origin = self._storage.reference(segment, row), segment.first_place(row)
            line = Line(candidate.time, candidate.place - origin, 1.0, candidate.shift)
            yield reference.track.path, reference.fingerprint, line, candidate.is_exact


def _evidence(alignment: Alignment) -> float:
    """Weigh by the present network, so that the next learns most from its mistakes."""
    evidence = weigh(alignment.clues.T.astype(np.float32))
    return float(evidence[best_run(evidence)].sum())


def _recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in AUDIO_SUFFIXES)


def _read(path: Path) -> np.ndarray:
    return read_audio(path, sample_rate=RATE).samples


def _extraction(name: str, sound: np.ndarray) -> Extraction:
    blocks = resampler_from(RATE).stream([sound.astype(np.float32)])
    return Extraction(Origin(name), *fingerprint_sound(blocks))


def _tune(rng: np.random.Generator, style: int) -> np.ndarray:
    """Return 40 s of notes. The tunes of one style share their instruments, scale and rhythm."""
    choose = np.random.default_rng(style).choice
    beat, lengths = int(RATE * choose([0.12, 0.2, 0.25, 0.3, 0.5])), choose([1, 1, 3])
    partials, attack, decay = choose([1, 1, 3, 6]), choose([1e4, 1e4, 150, 40]), choose([1, 5, 12])
    glide, drum, unevenness = choose([0, 0, 0, 0.4]), choose([0, 0, 0.05]), choose([0, 0.5])
    scale = np.array([0, 2, 4, 5, 7, 9, 11]) if style % 2 else np.linspace(0, 12, 1000)
    sound = np.zeros(43 * RATE, np.float32)
    for lowest in choose([110, 220, 440], choose([1, 2, 3, 4])):
        at = 0
        while at < 40 * RATE:
            time = np.arange(beat * (1 + rng.integers(lengths))) / RATE
            hertz = lowest * 2 ** (rng.choice(scale) / 12 + rng.integers(3))
            phase = 2 * np.pi * hertz * time * (1 + glide * rng.uniform(-1, 1) * time)
            tone = sum(np.sin(k * phase) / k for k in range(1, partials + 1))
            tone += drum * 10 * rng.normal(size=len(time)) * np.exp(-60 * time)
            envelope = np.minimum(time * attack, 1) * np.exp(-decay * time)
            sound[at : at + len(time)] += (1 - unevenness * rng.random()) / 9 * envelope * tone
            at += len(time)
    return sound[: 40 * RATE]
