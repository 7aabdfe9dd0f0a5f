"""Lists of beats: a time, the beat's place in its bar, and sometimes the bar's number.

The place is the label. Ballroom, GTZAN, Hainsworth, Harmonix and madmom all write this layout.
"""

import numpy as np

from earbench.formats.headerless.sample import Layout, Sample

# Some cycles of Indian music are this long.
_MOST_BEATS_IN_A_BAR = 64
_RWC_UNIT_S = 0.01
_RWC_TICKS_IN_A_BAR = 384


def layout_of(sample: Sample) -> Layout | None:
    """Return the layout of a list of beats, or None if the rows are not one."""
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
