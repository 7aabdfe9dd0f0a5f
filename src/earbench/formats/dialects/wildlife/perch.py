"""The detections of Perch and of perch-hoplite, which give a logit for a label in a window."""

from earbench.formats.dialects.base import Keys, Reading, shares_names
from earbench.formats.fields.cells import read_texts
from earbench.formats.fields.columns import how_to_name

_WINDOW_S = 5


def recognises(keys: Keys) -> bool:
    """Whether a header is Perch's, or that of any version of hoplite."""
    is_windowed = bool(keys & {"timestamps", "windowstart"}) or {"sourceid", "offset"} <= keys
    return is_windowed and "label" in keys and bool(keys & {"logit", "logits"})


def apply(reading: Reading) -> None:
    """Give each row its window, and its logit as the score."""
    table, found = reading.table, reading.found
    reading.format = "perch" if table.find("timestamps") is not None else "hoplite"
    reading.prefer("file", table.find("filename", "sourceid"))
    reading.prefer("start", table.find("windowstart", "timestamps", "offset"))
    reading.prefer("end", table.find("windowend"))
    reading.prefer("score", table.find("logit", "logits"))
    project = table.find("project", "datasetname")
    if project is not None and "file" in found and shares_names(table, found["file"], project):
        places = zip(read_texts(table, project), read_texts(table, found["file"]), strict=True)
        table.columns[found["file"]] = ["/".join(filter(None, place)) for place in places]
    if "start" in found and reading.is_open("end") and not found.keys() & {"end", "duration"}:
        start = reading.times("start")
        reading.fill_times("end", f"{_WINDOW_S} s after the start", start + _WINDOW_S)
        if (start % _WINDOW_S > 0).any():
            table.note(
                f"it gives no ends, so windows were taken to last {_WINDOW_S} s, as Perch's do. "
                f"For another model, add a column of ends and name it with {how_to_name('end')}."
            )
