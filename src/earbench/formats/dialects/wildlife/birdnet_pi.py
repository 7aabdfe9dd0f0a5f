"""BirdNET-Pi's log, `BirdDB.txt`, and the `detections` table of its database.

A detection has a date and a time of day, but no place in a recording. So each row labels a whole
recording: the clip under `File_Name`, if the table has that column.
"""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header has BirdNET-Pi's names for a species."""
    return {"sciname", "comname", "confidence"} <= keys


def apply(reading: Reading) -> None:
    """Take the common name as the label, and keep the time of day as an extra column."""
    reading.format = "birdnet_pi"
    table = reading.table
    reading.drop("time")
    reading.prefer_named(label="comname")
    scientific = table.find("sciname")
    if scientific is not None and scientific not in reading.fields.values():
        table.header[scientific] = "scientific_name"
