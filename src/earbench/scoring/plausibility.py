"""Refusing times that cannot be seconds of their recording.

Scored as they stand, sample indices are only so many false alarms, and the tool looks bad instead
of wrongly connected. But some overshoot is normal: a detector pads its last window, and a label is
drawn a little past the end. So events are refused if one of them ends far past the end and lies
mostly outside, or if most of them lie outside.
"""

from collections.abc import Sequence

import numpy as np

from earbench.errors import EarbenchError
from earbench.events import Floats, Mask
from earbench.scoring.corpus import Placed

# No detector pads to a longer window than this, which is Whisper's.
_FAR_S = 30.0
_ROUNDING_S = 1.0
_FEWEST_FRAMES = 4
# In a recording that may last only a second, true onsets lie between 0 and 1 too.
_FEWEST_FRAMES_IF_SHORT, _SHORT_S = 20, 1.5


def check_truth(truth: Placed, duration: Floats, names: Sequence[str]) -> None:
    """Refuse true events that mostly lie outside their recordings. An unknown duration is NaN."""
    start, end = _times(truth)
    length = duration[truth.recording]
    outside = ((start + end) / 2 > length) & (end > length + _ROUNDING_S)
    if (worst := _culprit(outside, outside, end - length)) is not None:
        raise EarbenchError(
            f"{_describe(truth, worst, outside, duration, names, 'true events')} Check that the "
            "times are seconds, not milliseconds or samples, and that the labels belong to this "
            "audio. If the audio is an excerpt, state its range with --annotated (`annotated:`)."
        )


def check_detections(found: Placed, duration: Floats, names: Sequence[str]) -> None:
    """Refuse detections whose times are not seconds of their recordings."""
    start, end = _times(found)
    length = duration[found.recording]
    mostly_outside = (start + end) / 2 > length
    outside = (start > length) & (end > length + _ROUNDING_S)
    if (worst := _culprit(outside, mostly_outside, end - length)) is not None:
        cause = "milliseconds, frame numbers or sample indices, or belong to a longer recording"
        if end[worst] > 1000 * length[worst]:
            cause = "sample indices, which must be divided by the sample rate"
        raise EarbenchError(
            f"{_describe(found, worst, mostly_outside, duration, names, 'detections')} The times "
            f"are probably {cause}. Give seconds from the start of the recording."
        )
    if len(suspects := _hold_probabilities(found, duration)):
        count = np.count_nonzero(found.recording == suspects[0])
        raise EarbenchError(
            f"{names[suspects[0]]}: the {count:,} onsets all lie between 0 and 1 s, and do not "
            "rise as onsets do. They are probably a probability for each frame. Give the times of "
            "events in seconds, or give the frames with their step and label."
        )


def _times(placed: Placed) -> tuple[Floats, Floats]:
    events = placed.events
    return np.fmin(events.start, events.end), np.fmax(events.start, events.end)


def _culprit(outside: Mask, mostly_outside: Mask, overshoot: Floats) -> int | None:
    """Return the event that lies furthest out, if the events are to be refused."""
    suspect = mostly_outside & (overshoot > _FAR_S)
    if 2 * outside.sum() > np.isfinite(overshoot).sum():
        suspect |= outside
    return int(np.where(suspect, overshoot, 0).argmax()) if suspect.any() else None


def _describe(
    placed: Placed, worst: int, outside: Mask, duration: Floats, names: Sequence[str], what: str
) -> str:
    recording = placed.recording[worst]
    own = placed.recording == recording
    start, end = (times[worst] for times in _times(placed))
    others = len(np.unique(placed.recording[outside])) - 1
    more = f" So do some in {others:,} of the other recordings." if others else ""
    return (
        f"{names[recording]} lasts {duration[recording]:g} s, but {(outside & own).sum():,} of its "
        f"{own.sum():,} {what} lie past the end, as far as {start:.10g} to {end:.10g} s.{more}"
    )


def _hold_probabilities(found: Placed, duration: Floats) -> Sequence[int]:
    """List the recordings whose detections are bare numbers from 0 to 1 that do not just rise."""
    start, end = _times(found)
    bare = (start == end) & (end <= 1) & np.isnan(found.events.score)
    if bare.sum() < _FEWEST_FRAMES:
        return []
    count = np.bincount(found.recording, minlength=len(duration))
    fewest = np.where(duration > _SHORT_S, _FEWEST_FRAMES, _FEWEST_FRAMES_IF_SHORT)
    all_bare = np.bincount(found.recording[bare], minlength=len(duration)) == count
    order = found.recording.argsort(kind="stable")
    recording, label, time = found.recording[order], found.events.label[order], start[order]
    follows = recording[1:] == recording[:-1]
    has_labels = np.bincount(
        recording[1:][follows & (label[1:] != label[:-1])], minlength=len(count)
    )
    falls = np.bincount(recording[1:][follows & (time[1:] <= time[:-1])], minlength=len(count))
    # Even in rising order, no tool finds so many onsets in the first second and none later.
    is_crowded = (count >= 2 * _FEWEST_FRAMES_IF_SHORT) & (duration > _SHORT_S)
    suspect = all_bare & (has_labels == 0) & (count >= fewest) & ((falls > 0) | is_crowded)
    return np.flatnonzero(suspect).tolist()
