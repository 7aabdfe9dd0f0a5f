"""The detections of Nighthawk, which names a flight call's species only where it is sure."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header has Nighthawk's ranks of taxa."""
    return {"predictedcategory", "proborder", "probspecies"} <= keys


def apply(reading: Reading) -> None:
    """Take the narrowest taxon that it gives as the label."""
    reading.format = "nighthawk"
    reading.prefer_named(label="predictedcategory")
