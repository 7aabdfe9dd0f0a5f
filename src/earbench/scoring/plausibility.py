"""Refusing times that cannot be seconds of their recording.

Scored as they stand, sample indices are only so many false alarms, and the tool looks bad instead
of wrongly connected. But some overshoot is normal: a detector pads its last window, and a label is
drawn a little past the end. So events are refused if one of them ends far past the end and lies
mostly outside, or if most of them lie outside.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earbench.core.events import IS_FRAME, Floats, Indices, Mask
from earbench.errors import EarbenchError
from earbench.scoring.corpus import Corpus, Placed
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared

# No detector pads to a longer window than this, which is Whisper's.
_FAR_S = 30.0
_ROUNDING_S = 1.0
_FEWEST_FRAMES = 4
# In a recording that may last only a second, true onsets lie between 0 and 1 too.
_FEWEST_FRAMES_IF_SHORT, _SHORT_S = 20, 1.5


@dataclass(frozen=True, eq=False)
class _Times:
    """Events, each with the length of its recording. Whatever is not known is NaN."""

    recording: Indices
    start: Floats
    end: Floats
    length: Floats

    @classmethod
    def of(cls, placed: Placed, duration: Floats) -> "_Times":
        start, end = placed.events.start, placed.events.end
        length = duration[placed.recording]
        return cls(placed.recording, np.fmin(start, end), np.fmax(start, end), length)

    @property
    def overshoot(self) -> Floats:
        return self.end - self.length

    @property
    def is_mostly_outside(self) -> Mask:
        return (self.start + self.end) / 2 > self.length


def check_truth(corpus: Corpus, scoring: Scoring) -> None:
    """Refuse true events that are judged, and mostly lie outside their recordings."""
    given = _Times.of(corpus.truth, corpus.duration)
    if scoring.mode == "clip" or not (given.overshoot > _ROUNDING_S).any():
        return
    judged = Prepared(corpus, scoring).truth
    truth = _Times(judged.recording, judged.start, judged.end, corpus.duration[judged.recording])
    outside = truth.is_mostly_outside & (truth.overshoot > _ROUNDING_S)
    if (worst := _worst_offender(truth, outside)) is not None:
        raise EarbenchError(
            f"{_describe(truth, worst, corpus.names, 'true events')} Check that the times are "
            "seconds, not milliseconds or samples, and that the labels belong to this audio. If "
            "the audio is an excerpt, state its range with --annotated (`annotated:`)."
        )


def check_detections(corpus: Corpus, scoring: Scoring, *, only_far: bool = False) -> None:
    """Refuse detections whose times are not seconds of their recordings.

    With `only_far`, any number of them may lie in what could be the padding of a short clip.
    """
    if scoring.mode == "clip":
        return
    found = _Times.of(corpus.found, corpus.duration)
    if (found.overshoot > _ROUNDING_S).any():
        if scoring.annotated or corpus.annotated:
            duration = np.where(_are_excerpts(corpus), np.nan, corpus.duration)
            found = _Times.of(corpus.found, duration)
        # A model that gives frame scores gives them for the padding too.
        only_far |= IS_FRAME in corpus.found.events.extra
        outside = (found.start > found.length) & (found.overshoot > _ROUNDING_S) & (not only_far)
        if (worst := _worst_offender(found, outside)) is not None:
            cause = "milliseconds, frame numbers or sample indices, or belong to a longer recording"
            if found.end[worst] > 1000 * found.length[worst]:
                cause = "sample indices, which must be divided by the sample rate"
            raise EarbenchError(
                f"{_describe(found, worst, corpus.names, 'detections')} The times are probably "
                f"{cause}. Give seconds from the start of the recording."
            )
    if suspects := _with_probabilities(corpus.found, found, corpus.duration):
        count = np.count_nonzero(found.recording == suspects[0])
        raise EarbenchError(
            f"{corpus.names[suspects[0]]}: all {count:,} onsets lie between 0 and 1 s, and they "
            "are out of order or crowded. They are probably a probability for each frame. Give "
            "the times of events in seconds, or return frame scores as (scores, step, labels)."
        )


def _are_excerpts(corpus: Corpus) -> Mask:
    """Tell which recordings, of which only a range is judged, seem cut from longer ones.

    Their labels go on past the end, or their detections begin within them.
    """
    truth, found = (_Times.of(placed, corpus.duration) for placed in (corpus.truth, corpus.found))
    telling = [truth.recording[truth.start > truth.length], found.recording[found.overshoot <= 0]]
    return np.bincount(np.concatenate(telling), minlength=len(corpus.names)) > 0


def _worst_offender(times: _Times, outside: Mask) -> int | None:
    """Return the event that lies furthest out, if the events are to be refused."""
    suspect = times.is_mostly_outside & (times.overshoot > _FAR_S)
    if 2 * outside.sum() > np.isfinite(times.overshoot).sum():
        suspect |= outside
    return int(np.where(suspect, times.overshoot, 0).argmax()) if suspect.any() else None


def _describe(times: _Times, worst: int, names: Sequence[str], what: str) -> str:
    own, outside = times.recording == times.recording[worst], times.is_mostly_outside
    others = len(np.unique(times.recording[outside])) - 1
    more = f" So do some in {others:,} of the other recordings." if others else ""
    return (
        f"{names[times.recording[worst]]} lasts {times.length[worst]:g} s, but "
        f"{(outside & own).sum():,} of its {own.sum():,} {what} lie past the end, such as "
        f"{times.start[worst]:.10g} to {times.end[worst]:.10g} s.{more}"
    )


def _with_probabilities(found: Placed, times: _Times, duration: Floats) -> list[int]:
    """List the recordings whose "onsets" look like a probability for each frame."""
    bare = (times.start == times.end) & (times.end <= 1) & np.isnan(found.events.score)
    if bare.sum() < _FEWEST_FRAMES:
        return []
    count = np.bincount(found.recording, minlength=len(duration))
    fewest = np.where(duration > _SHORT_S, _FEWEST_FRAMES, _FEWEST_FRAMES_IF_SHORT)
    all_bare = np.bincount(found.recording[bare], minlength=len(duration)) == count
    order = found.recording.argsort(kind="stable")
    recording, label, time = found.recording[order], found.events.label[order], times.start[order]
    follows = recording[1:] == recording[:-1]
    changes_label = follows & (label[1:] != label[:-1])
    has_labels = np.bincount(recording[1:][changes_label], minlength=len(count))
    falls = np.bincount(recording[1:][follows & (time[1:] <= time[:-1])], minlength=len(count))
    # Even in rising order, no tool finds so many onsets in the first second and none later.
    is_crowded = (count >= 2 * _FEWEST_FRAMES_IF_SHORT) & (duration > _SHORT_S)
    suspect = all_bare & (has_labels == 0) & (count >= fewest) & ((falls > 0) | is_crowded)
    return [int(recording) for recording in np.flatnonzero(suspect)]
