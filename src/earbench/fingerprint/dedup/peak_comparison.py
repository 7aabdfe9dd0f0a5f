"""Checking, peak by peak, that two tracks which match are the same sound throughout.

A match may bridge a stretch that differs, as in two adverts that begin and end alike. It may
also rest on a backing track under two different voices. People delete duplicates, so here every
audible peak of either track looks for its partner in the other, and the misses must be few and
scattered, as those that a codec causes are.
"""

import math

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Mask
from earbench.core.pairing import expand_windows
from earbench.fingerprint.analysis.peaks import (
    CENTS_PER_STEP,
    FRAMES_PER_S,
    LOWEST_BIN,
    STEPS_PER_OCTAVE,
    Peaks,
)
from earbench.fingerprint.arrays import Ints
from earbench.fingerprint.dedup.alignment import Alignment
from earbench.fingerprint.search.occurrences import Match

# A tape's speed wanders, so each stretch of this many frames has its own offset, up to a limit.
_STRETCH_FRAMES, _MOST_OFFSET_FRAMES = 128, 16
_FRAMES_APART = 2.5
_STEPS_APART, _BINS_APART = 8, 0.6
# Peaks this far under a track's median, about 30 dB, are hiss or the end of a fade.
_INAUDIBLE_LEVELS = 60
_LEAST_SHARE_OF_LOUD = 0.8
# The log of the odds against one stretch being as alike as the rest. A longer track has more
# stretches in which chance may gather misses, so the log of its peaks is added to this.
_MOST_EVIDENCE = 19.0


def are_same_throughout(ours: Peaks, theirs: Peaks, match: Match) -> bool:
    """Judge a match of `theirs`, the reference, that was heard in `ours`."""
    if not (len(ours) and len(theirs) and match.end > match.start):
        return False
    sides = (ours, _as_heard(theirs, Alignment.of(match)))
    has_partner = np.concatenate(_partners(*sides))
    is_loud = np.concatenate([side.level >= np.median(side.level) for side in sides])
    if has_partner[is_loud].mean() < _LEAST_SHARE_OF_LOUD:
        return False
    return not _has_a_change(sides, has_partner)


def differ_somewhere(ours: Peaks, theirs: Peaks, alignment: Alignment) -> bool:
    """Say whether some stretch agrees clearly worse than the rest, however well that does."""
    if not (len(ours) and len(theirs)):
        return False
    sides = (ours, _as_heard(theirs, alignment))
    return _has_a_change(sides, np.concatenate(_partners(*sides)))


def is_audible(peaks: Peaks) -> Mask:
    """Say for each peak of a track whether it counts when the track is compared."""
    return np.asarray(peaks.level - np.median(peaks.level) > -_INAUDIBLE_LEVELS)


def _has_a_change(sides: tuple[Peaks, Peaks], has_partner: Mask) -> bool:
    order = np.concatenate([side.time for side in sides]).argsort()
    audible = order[np.concatenate([is_audible(side) for side in sides])[order]]
    return _evidence_of_a_change(has_partner[audible]) >= _MOST_EVIDENCE + math.log(len(audible))


def _as_heard(reference: Peaks, alignment: Alignment) -> Peaks:
    """Move a reference's peaks to the times and pitches at which they are heard."""
    time = (reference.time - alignment.offset_s * FRAMES_PER_S) / alignment.speed
    pitch = reference.pitch + alignment.pitch_cents / CENTS_PER_STEP
    return Peaks(time, pitch, reference.level)


def _partners(ours: Peaks, theirs: Peaks) -> tuple[Mask, Mask]:
    """Say, for the peaks of each side, whether the other side has one at the same place."""
    our, their = expand_windows(
        theirs.time.searchsorted(ours.time - _MOST_OFFSET_FRAMES),
        theirs.time.searchsorted(ours.time + _MOST_OFFSET_FRAMES),
    )
    # Low pitches are known less exactly, since a bin of the spectrum spans more steps there.
    bins = LOWEST_BIN * np.exp2(ours.pitch / STEPS_PER_OCTAVE)
    allowed = np.maximum(_STEPS_APART, STEPS_PER_OCTAVE * np.log2(1 + _BINS_APART / bins))
    same_pitch = np.abs(ours.pitch[our] - theirs.pitch[their]) <= allowed[our]
    our, their = our[same_pitch], their[same_pitch]

    offset = theirs.time[their] - ours.time[our]
    stretch = (ours.time[our] // _STRETCH_FRAMES).astype(np.intp)
    agrees = np.abs(offset - _commonest_offsets(stretch, offset)[stretch]) <= _FRAMES_APART
    return (
        np.bincount(our[agrees], minlength=len(ours)) > 0,
        np.bincount(their[agrees], minlength=len(theirs)) > 0,
    )


def _commonest_offsets(stretch: Ints, offset: NDArray[np.floating]) -> NDArray[np.intp]:
    """Return, for each stretch, the offset in frames that most of its pairs are close to."""
    votes = np.zeros((stretch.max(initial=0) + 1, 2 * _MOST_OFFSET_FRAMES + 3))
    np.add.at(votes, (stretch, np.rint(offset).astype(np.intp) + _MOST_OFFSET_FRAMES + 1), 1)
    smoothed = votes[:, :-2] + 1.5 * votes[:, 1:-1] + votes[:, 2:]
    return np.asarray(smoothed.argmax(axis=1) - _MOST_OFFSET_FRAMES)


def _evidence_of_a_change(has_partner: Mask) -> float:
    """Return the log-likelihood ratio of the stretch that agrees worst.

    It may share nothing but by chance, or half as much as usual, as when only a voice differs.
    """
    blocks = np.array_split(has_partner, max(len(has_partner) // 40, 1))
    usual = float(np.clip(np.median([block.mean() for block in blocks]), 0.5, 0.95))
    worst = 0.0
    for changed in (usual / 10, usual / 2):
        of_hit, of_miss = math.log(changed / usual), math.log((1 - changed) / (1 - usual))
        so_far = np.append(0, np.where(has_partner, of_hit, of_miss).cumsum())
        worst = max(worst, float((so_far - np.minimum.accumulate(so_far)).max()))
    return worst
