"""Rows of nothing but numbers, which may be ranges, beats or notes.

The same three numbers may be a start, an end and a class, or an onset, a pitch and a duration. A
layout is taken if the rows fit no other, or if the file's name says which it is. Otherwise
the file is refused.
"""

from collections.abc import Sequence

import numpy as np

from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.formats.headerless.sample import Layout, Sample
from earbench.formats.tables.numbers import parse_number

# Some cycles of Indian music are this long.
_MOST_BEATS_IN_A_BAR = 64
_RWC_UNIT_S = 0.01
_RWC_TICKS_IN_A_BAR = 384
# From the piano's lowest MIDI note to its highest frequency.
_LOWEST_PITCH, _HIGHEST_PITCH = 21, 4200
_HIGHEST_MIDI_VALUE = 127
_LONGEST_USUAL_NOTE_S = 10
# Fewer rows than this may overlap by chance.
_ENOUGH_ROWS = 4


def numeric_layout(rows: Sequence[Sequence[str]], name: str) -> Layout | None:
    """Read beats, notes and other rows of numbers.

    The same numbers may fit several layouts, so the first 50 rows and the file's name decide.

    - They are beats if the second number counts up and returns to 1, or if the file ends in
      `.beats`. A row has a time, the beat's place in its bar, and perhaps the bar. Each beat is a
      point, labelled with its place.
    - They are notes if the second number cannot be an end and the pitches and durations fit, or if
      the file ends in `.notes`. A row is onset, pitch, duration; or onset, duration, pitch; or
      onset, offset, pitch. A velocity may follow. The label is the MIDI number.
    - Ranges followed by fractions from 21 to 4,200, some of them above 127, are notes in hertz.
    - Ranges followed by fractions from 0 to 1 are events with scores.
    - Other ranges are events, and a third number is the label.

    Anything else, such as a pitch track or one bar of beats in a `.txt`, is refused with a list of
    the columns to name.
    """
    # Return the layout of some first rows, or None if they are plain ranges or not all numbers.
    width = len(rows[0]) if rows else 0
    if width < 2 or any(len(cells) != width for cells in rows):
        return None
    try:
        values = np.array([[parse_number(cell) for cell in cells] for cells in rows])
    except ValueError:
        return None
    sample = Sample(name, values)
    if layout := _beats(sample) or _notes(sample):
        return layout
    if not sample.may_be_ranges or sample.overlap_heavily:
        raise sample.ambiguity("the second number does not look like an end")
    last = sample.column(-1)
    if width == 3 and ((last >= 0) & (last <= 1)).all() and (last % 1).any():
        return Layout("table", ("start", "end", "score"))
    return None


def are_notes(rows: Sequence[Sequence[str]]) -> bool:
    """Whether some first rows show by their content alone that they are a list of notes."""
    try:
        layout = numeric_layout(rows, "")
    except EarbenchError:
        return False
    return layout is not None and layout.format == "notes"


def _beats(sample: Sample) -> Layout | None:
    """Return the layout of rows of a time, the beat's place in its bar, and perhaps the bar.

    Ballroom, GTZAN, Hainsworth, Harmonix and madmom all write this. The place is the label.
    """
    if sample.width > 3:
        return None
    if sample.has_ending("beat") and _is_rwc(sample):
        return Layout("beats", ("onset", "next", "label"), _RWC_UNIT_S)
    layout = Layout("beats", ("onset", "label", "bar")[: sample.width])
    times, places = sample.column(0), sample.column(1)
    are_small = ((places >= 0) & (places <= _MOST_BEATS_IN_A_BAR)).all()
    are_places = bool(are_small and not (sample.values[:, 1:] % 1).any())
    is_named = sample.has_ending("beat") or sample.has_ending("downbeat")
    # A place may also be written as bar.beat, or as a fraction of the bar.
    if is_named and (are_places or (sample.width == 2 and not sample.may_be_ranges)):
        return layout
    if sample.count < 2 or not are_places or (np.diff(times) <= 0).any():
        return None
    counts_on, starts_a_bar = np.diff(places) == 1, places[1:] == 1
    if not (counts_on | starts_a_bar).all() or not counts_on.any():
        return None
    if (starts_a_bar & ~counts_on).any() or not sample.may_be_ranges:
        return layout
    if ((times % 1).any() and (places[:-1] > times[1:]).any()) or sample.backwards > 1:
        if sample.is_named("beat") or sample.is_named("downbeat"):
            return layout
        raise sample.ambiguity("the second may be an end or a beat's place in its bar")
    return None


def _is_rwc(sample: Sample) -> bool:
    """Whether rows are those of the RWC database: two times in hundredths, and a place in ticks."""
    if sample.width != 3 or (sample.values % 1).any():
        return False
    ticks = sample.column(2)
    return bool(((ticks == -1) | ((ticks % 12 == 0) & (ticks <= 2 * _RWC_TICKS_IN_A_BAR))).all())


def _notes(sample: Sample) -> Layout | None:
    """Return the layout of a list of notes, whose pitches are MIDI note numbers or hertz.

    | Columns | Written by |
    |---|---|
    | Onset, pitch, duration, and perhaps velocity | madmom, vocadito |
    | Onset, duration, pitch | pYIN, Tony, cante100 |
    | Onset, offset, pitch, and perhaps velocity | MIREX, mir_eval |
    """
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
            return _note_layout(sample, "onset", "pitch", "duration")
    if not _are_pitches(third):
        return None
    if _are_durations(second) and (not sample.may_be_ranges or (is_named and sample.backwards)):
        return _note_layout(sample, "onset", "duration", "pitch")
    if not sample.may_be_ranges:
        return None
    if sample.width == 4:
        return _note_layout(sample, "onset", "offset", "pitch") if _has_velocities(sample) else None
    is_in_hertz = third.max() > _HIGHEST_MIDI_VALUE and (third % 1).any()
    return _note_layout(sample, "onset", "offset", "pitch") if is_in_hertz else None


def _note_layout(sample: Sample, *names: str) -> Layout:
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
