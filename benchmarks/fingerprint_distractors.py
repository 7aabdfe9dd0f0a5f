"""Thousands of hours of synthetic tracks with real peak statistics, for the scale benchmarks.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from earbench.fingerprint.analysis.extraction import Extraction, Origin, extract
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, PITCH_STEPS, STEPS_PER_OCTAVE, Peaks
from earbench.fingerprint.store.ingest import store_extractions
from earbench.fingerprint.store.storage import Storage

TRACK_S = 240
PHRASE_S = 4
SEMITONE = STEPS_PER_OCTAVE // 12


def add_distractors(index: Path, models: list[Path], numbers: range) -> None:
    """Add numbered tracks of four minutes, made of the peaks of music that no query comes from."""
    storage = Storage(index, create=True)
    fingerprints = [extract((Origin.of(model), None)).fingerprint for model in models]
    peaks = [one.all_peaks(0, np.inf) for one in fingerprints if one]
    store_extractions(storage, _distractors(peaks, numbers), None)
    storage.close()


def _distractors(models: list[tuple[Peaks, np.ndarray]], numbers: range) -> Iterator[Extraction]:
    """Yield phrases of one model each, in random order, in another key and at another tempo.

    Each phrase's notes also move by up to two semitones, all of one pitch alike, so that
    distractors are no copies of each other. Tuning, rhythm, density and levels stay real.
    """
    phrase, phrases = PHRASE_S * FRAMES_PER_S, TRACK_S // PHRASE_S
    rng = np.random.default_rng(numbers.start)
    for number in numbers:
        model, is_extra = models[number % len(models)]
        tempo, key = rng.uniform(0.75, 1.33), rng.integers(-4, 5)
        starts = rng.uniform(0, model.time[-1] - phrase * tempo, phrases)
        firsts, lasts = model.time.searchsorted([starts, starts + phrase * tempo])
        owners = np.arange(phrases).repeat(lasts - firsts)
        taken = np.concatenate(list(map(np.arange, firsts, lasts)))
        peaks = model[taken]
        time = (peaks.time - starts[owners]) / tempo + owners * phrase
        notes = (peaks.pitch // SEMITONE).astype(int)
        moves = rng.integers(-2, 3, (phrases, PITCH_STEPS // SEMITONE))[owners, notes]
        pitch = peaks.pitch + (key + moves) * SEMITONE
        is_inside = (pitch > 0) & (pitch < PITCH_STEPS - 16)
        made = Peaks(time, pitch, peaks.level.astype(np.int16))
        main, extra = (made[np.flatnonzero(is_inside & (is_extra[taken] == n))] for n in (0, 1))
        fingerprint = Fingerprint.pack(main, TRACK_S, extra)
        yield Extraction(Origin(f"distractor {number}"), fingerprint, TRACK_S)
