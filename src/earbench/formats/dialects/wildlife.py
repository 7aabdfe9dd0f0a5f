"""The tables of programs in bioacoustics that need only a few lines each."""

import re
from collections.abc import Callable, Mapping

from earbench.formats.annotations import Annotations
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import is_missing, read_texts
from earbench.formats.fields.columns import how_to_name, key_of

_AUTOMATIC = ("autoid", "top1match")
_MINUTE = re.compile(r"_[\d.]+(-[\d.]+)?min$")
_PERCH_WINDOW_S = 5


def kaleidoscope(reading: Reading) -> None:
    """Read Kaleidoscope.

    Times are `OFFSET` and `DURATION`. The label is `MANUAL ID`, or else `AUTO ID` or `TOP1MATCH`.
    When the table is a tool's result, `MANUAL ID` is used only if you name that column or it is the
    only one. `Fmin` and `Fmax` stay extra columns, because the file does not give their unit.
    """
    reading.format = "kaleidoscope"
    table, fields = reading.table, reading.fields
    reading.prefer_named(file="infile")
    # Fmin and Fmax are in kHz for bats and in Hz otherwise, and nothing says which.
    reading.drop("low", "high", "time")
    reading.add_folder_to_files(table.find("folder"))
    manual, automatic = table.find("manualid"), table.find(*_AUTOMATIC)
    if manual is None or automatic is None or fields.get("label") != manual:
        return
    by_hand, by_machine = read_texts(table, manual), read_texts(table, automatic)
    if "label" not in reading.chosen and None in by_hand.tolist():
        merged = [own or other or "" for own, other in zip(by_hand, by_machine, strict=True)]
        source = f"{table.header[manual]}, else {table.header[automatic]}"
        fields["label"] = table.add(source, merged)
        table.note(
            f"rows without a {table.header[manual]} took their label from "
            f"{table.header[automatic]}. To use one alone, name it with {how_to_name('label')}."
        )


def read_as_estimate(
    read: Callable[[Mapping[str, str]], Annotations], columns: Mapping[str, str]
) -> Annotations:
    """Read a tool's output, by calling `read` with the columns to use.

    A vetted table holds a person's answer beside the program's. The truth is the person's, but
    what is scored as the tool's answer must be the program's.
    """
    annotations = read(columns)
    label_column = key_of(annotations.columns.get("label", ""))
    if "label" in columns or not label_column.startswith("manualid"):
        return annotations
    others = {key_of(name): name for name in annotations.events.extra}
    automatic = next((others[key] for key in _AUTOMATIC if key in others), None)
    return annotations if automatic is None else read({**columns, "label": automatic})


def analysis_programs(reading: Reading) -> None:
    """Read AnalysisPrograms.

    QUT's program names the segment that it analysed, so a suffix such as `_0-1min` is dropped from
    `FileName` to give the whole recording. Its JSON and CSV events are both read.
    """
    table, fields = reading.table, reading.fields
    reading.format = "ap_csv" if table.is_text else "ap_json"
    if "file" in fields and "file" not in reading.chosen:
        # It names the minute that it cut out, but counts time from the start of the whole.
        names = read_texts(table, fields["file"])
        table.columns[fields["file"]] = [_MINUTE.sub("", name or "") for name in names]
    if "score" in fields:
        scores = table.cells(fields["score"])
        table.columns[fields["score"]] = ["" if is_missing(cell) else cell for cell in scores]


def batdetect2(reading: Reading) -> None:
    """Read BatDetect2.

    Its CSV and JSON are both read. The score is `det_prob`.
    """
    if reading.table.is_text:
        reading.format = "batdetect2_csv"


def nighthawk(reading: Reading) -> None:
    """Read Nighthawk.

    The label is `predicted_category`. That may be a family or an order, because Nighthawk names a
    species only where it is sure.
    """
    reading.format = "nighthawk"
    reading.prefer_named(label="predictedcategory")


def is_perch(keys: Keys) -> bool:
    """Whether a header is Perch's, or that of any version of hoplite."""
    is_windowed = bool(keys & {"timestamps", "windowstart"}) or {"sourceid", "offset"} <= keys
    return is_windowed and "label" in keys and bool(keys & {"logit", "logits"})


def perch(reading: Reading) -> None:
    """Read Perch and perch-hoplite.

    The logit is the score. A window without an end lasts 5 s, with a warning if its start is not a
    multiple of 5 s. A file name that occurs in several projects gets its project in front.
    """
    table, fields = reading.table, reading.fields
    reading.format = "perch" if table.find("timestamps") is not None else "hoplite"
    reading.prefer("file", table.find("filename", "sourceid"))
    reading.prefer("start", table.find("windowstart", "timestamps", "offset"))
    reading.prefer_named(end="windowend")
    reading.prefer("score", table.find("logit", "logits"))
    reading.add_folder_to_files(table.find("project", "datasetname"))
    if "start" in fields and reading.may_choose("end") and not fields.keys() & {"end", "duration"}:
        start = reading.numbers("start")
        reading.fill_times("end", f"{_PERCH_WINDOW_S} s after the start", start + _PERCH_WINDOW_S)
        if (start % _PERCH_WINDOW_S > 0).any():
            table.note(
                f"it gives no ends, so windows were taken to last {_PERCH_WINDOW_S} s, as "
                "Perch's do. For another model, add a column of ends and name it with "
                f"{how_to_name('end')}."
            )
