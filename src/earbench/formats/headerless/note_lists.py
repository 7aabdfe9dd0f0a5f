"""Lists of notes without a header. The pitch is a MIDI note number or is in hertz.

| Columns | Written by |
|---|---|
| Onset, pitch, duration, and perhaps velocity | madmom, vocadito |
| Onset, duration, pitch | pYIN, Tony, cante100 |
| Onset, offset, pitch, and perhaps velocity | MIREX, mir_eval |
"""

from earbench.core.events import Floats
from earbench.formats.headerless.sample import Layout, Sample

# From the piano's lowest MIDI note to its highest frequency.
_LOWEST_PITCH, _HIGHEST_PITCH = 21, 4200
_HIGHEST_MIDI_VALUE = 127
_LONGEST_USUAL_NOTE_S = 10
# Fewer rows than this may overlap by chance.
_ENOUGH_ROWS = 4


def layout_of(sample: Sample) -> Layout | None:
    """Return the layout of a list of notes, or None if the rows are not one."""
    if sample.width not in (3, 4):
        return None
    second, third = sample.column(1), sample.column(2)
    is_named = sample.is_named("note")
    if _are_pitches(second) and _are_durations(third):
        if sample.are_frames and sample.overlap_heavily:
            raise sample.ambiguity("they look like the frames of a pitch track, which are no notes")
        is_evident = sample.backwards > max(1, sample.count / 4) or (
            sample.overlap_heavily and (is_named or sample.count >= _ENOUGH_ROWS)
        )
        if is_evident or sample.has_ending("note") or (is_named and sample.backwards):
            return _layout(sample, "onset", "pitch", "duration")
    if not _are_pitches(third):
        return None
    if _are_durations(second) and (not sample.may_be_ranges or (is_named and sample.backwards)):
        return _layout(sample, "onset", "duration", "pitch")
    if not sample.may_be_ranges:
        return None
    if sample.width == 4:
        return _layout(sample, "onset", "offset", "pitch") if _has_velocities(sample) else None
    is_in_hertz = third.max() > _HIGHEST_MIDI_VALUE and (third % 1).any()
    return _layout(sample, "onset", "offset", "pitch") if is_in_hertz else None


def _layout(sample: Sample, *names: str) -> Layout:
    pitches = sample.column(names.index("pitch"))
    if pitches.max() <= _HIGHEST_MIDI_VALUE and (pitches % 1).any():
        raise sample.ambiguity("the pitches may be MIDI notes or hertz")
    return Layout("notes", (*names, "velocity")[: sample.width])


def _are_pitches(values: Floats) -> bool:
    return bool(values.min() >= _LOWEST_PITCH and values.max() <= _HIGHEST_PITCH)


def _are_durations(values: Floats) -> bool:
    usual = (values <= _LONGEST_USUAL_NOTE_S).sum() * 2 > len(values)
    return bool(usual and values.min() >= 0 and (values % 1).any())


def _has_velocities(sample: Sample) -> bool:
    """Tell a pitch and a velocity from a low and a high frequency, and from a class and a score."""
    pitches, velocities = sample.column(2), sample.column(3)
    if (velocities % 1).any() or not 1 < velocities.max() <= _HIGHEST_MIDI_VALUE:
        return False
    return sample.is_named("note") or bool((velocities < pitches).any())
