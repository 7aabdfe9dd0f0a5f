"""A note's label is its nearest MIDI number, so that the notes of any two formats compare."""

import math


def label_of_midi(number: float) -> str | None:
    """Return the label of a MIDI number that may lie between two keys."""
    return str(round(number)) if math.isfinite(number) else None


def label_of_hertz(hertz: float) -> str | None:
    """Return the label of a frequency, or None if it is not positive."""
    return label_of_midi(69 + 12 * (math.log2(hertz) - math.log2(440))) if hertz > 0 else None
