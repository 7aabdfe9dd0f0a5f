"""The CSV files of BatDetect2."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header is BatDetect2's."""
    return {"detprob", "starttime"} <= keys


def apply(reading: Reading) -> None:
    """Name the format. Its columns are all known by their names."""
    if reading.table.is_text:
        reading.format = "batdetect2_csv"
