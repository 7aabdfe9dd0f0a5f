"""AudioSet's strong labels, which have times, and its weak labels of whole clips."""

import numpy as np

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_texts
from earbench.formats.text import quoted


def recognises(keys: Keys) -> bool:
    """Whether a header is that of the strong or the weak labels."""
    return {"segmentid", "starttimeseconds"} <= keys or {"ytid", "positivelabels"} <= keys


def apply(reading: Reading) -> None:
    """Name each row's clip, and keep the labels that are present in it."""
    if reading.table.find("positivelabels") is None:
        _strong(reading)
    else:
        _weak(reading)


def _strong(reading: Reading) -> None:
    reading.format = "audioset_strong"
    table = reading.table
    if "file" not in reading.fields:
        reading.prefer_named(file="segmentid")
    if "label" not in reading.fields:
        reading.prefer_named(label="mid")
    if (index := table.find("present")) is None:
        return
    cells = read_texts(table, index)
    states = {cell: (cell or "").upper() for cell in set(cells)}
    if strays := {cell for cell in states if states[cell] not in ("PRESENT", "NOT_PRESENT")}:
        rows = [row for row, cell in enumerate(cells) if cell in strays]
        shown = quoted(cells[rows[0]] or "")
        table.reject(rows, f"{table.header[index]} is {shown}. Write PRESENT or NOT_PRESENT.")
    reading.consumed.add(index)
    reading.mark_absent(np.array([states[cell] == "NOT_PRESENT" for cell in cells], dtype=bool))


def _weak(reading: Reading) -> None:
    reading.format = "audioset_weak"
    table = reading.table
    # The times say where the clip was cut from its video, not where a sound is in the clip.
    if reading.may_choose("start"):
        reading.drop("start", "end")
    reading.prefer_named(file="ytid")
    if "file" in reading.fields:
        names = table.cells(reading.fields["file"])
        if lost := [row for row, name in enumerate(names) if name == "#NAME?"]:
            table.reject(lost, "a spreadsheet took the video's id for a formula. Use the original.")
    labels = table.find("positivelabels")
    assert labels is not None
    reading.list_labels(labels, ",")
