"""The metadata of UrbanSound8K, which gives one class to each clip."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header is that of UrbanSound8K.csv, or of a selection of its columns."""
    return "slicefilename" in keys and bool(keys & {"fsid", "salience", "fold", "classid"})


def apply(reading: Reading) -> None:
    """Label whole clips. The times say where each was cut from a longer recording."""
    reading.format = "urbansound8k"
    if reading.may_choose("start"):
        reading.drop("start", "end")
    if "label" not in reading.fields:
        reading.prefer_named(label="classid")
