"""The detections of Perch and of perch-hoplite, which give a logit for a label in a window."""

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.columns import how_to_name

_WINDOW_S = 5


def recognises(keys: Keys) -> bool:
    """Whether a header is Perch's, or that of any version of hoplite."""
    is_windowed = bool(keys & {"timestamps", "windowstart"}) or {"sourceid", "offset"} <= keys
    return is_windowed and "label" in keys and bool(keys & {"logit", "logits"})


def apply(reading: Reading) -> None:
    """Give each row its window, and its logit as the score."""
    table, fields = reading.table, reading.fields
    reading.format = "perch" if table.find("timestamps") is not None else "hoplite"
    reading.prefer("file", table.find("filename", "sourceid"))
    reading.prefer("start", table.find("windowstart", "timestamps", "offset"))
    reading.prefer_named(end="windowend")
    reading.prefer("score", table.find("logit", "logits"))
    reading.add_folder_to_files(table.find("project", "datasetname"))
    if "start" in fields and reading.may_choose("end") and not fields.keys() & {"end", "duration"}:
        start = reading.numbers("start")
        reading.fill_times("end", f"{_WINDOW_S} s after the start", start + _WINDOW_S)
        if (start % _WINDOW_S > 0).any():
            table.note(
                f"it gives no ends, so windows were taken to last {_WINDOW_S} s, as Perch's do. "
                f"For another model, add a column of ends and name it with {how_to_name('end')}."
            )
