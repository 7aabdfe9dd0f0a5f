"""The notes that basic-pitch saves as CSV. A row ends with any number of pitch bends."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header is basic-pitch's."""
    return {"starttimes", "pitchmidi", "pitchbend"} <= keys


def apply(reading: Reading) -> None:
    """Take the MIDI note's number as the label."""
    reading.format = "basic_pitch"
    reading.prefer_named(label="pitchmidi")
