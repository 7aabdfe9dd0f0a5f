"""The outputs of BirdNET-Analyzer, which also writes Raven, Audacity and Kaleidoscope tables."""

import re

from earbench.formats.dialects.base import Reading
from earbench.formats.fields.cells import read_texts
from earbench.formats.fields.columns import key_of


def apply(reading: Reading) -> None:
    """Read BirdNET.

    Its Raven, CSV, R, Kaleidoscope, Parquet and Audacity outputs are read, single or combined, from
    old and new versions. That includes older Audacity labels such as `Strix varia, Barred Owl,
    0.57`. The label is the common name.
    """
    table = reading.table
    if reading.format in ("csv", "tsv"):
        reading.format = "birdnet_csv"
    elif reading.format == "parquet":
        reading.format = "birdnet_parquet"
    index = table.find("commonname", "speciescode")
    assert index is not None
    reading.prefer("label", index)
    reading.prefer_named(score="confidence")
    reading.mark_absent(read_texts(table, index) == "nocall")
    _rename_scientific(reading, "scientificname")


def apply_pi(reading: Reading) -> None:
    """Read BirdNET-Pi.

    Its log, `BirdDB.txt`, and the `detections` table of its database are read. A detection has a
    time of day, but no place in a recording. So each row labels a whole recording: the clip under
    `File_Name`, if the table has that column.
    """
    reading.format = "birdnet_pi"
    reading.drop("time")
    reading.prefer_named(label="comname")
    _rename_scientific(reading, "sciname")


def _rename_scientific(reading: Reading, key: str) -> None:
    index = reading.table.find(key)
    if index is not None and index not in reading.fields.values():
        reading.table.header[index] = "scientific_name"


# "Strix varia, Barred Owl", "Strix varia_Barred Owl" and "Engine_Engine".
_NAMES = (
    r"(?P<scientific>[A-Z][a-z]+(?: [a-z-]+){1,2}|(?P<noise>[^,_]+)(?=(?:, |_)(?P=noise)(?:,|$)))"
)
_BOTH_NAMES = re.compile(rf"{_NAMES}(?:, |_)(?P<common>.+)")
# Older versions wrote "Strix varia, Barred Owl, 0.57", and BirdNET's first wrote "Barred Owl;0.57".
_SCORE = r"(?P<score>[01](?:[.,]\d+)?|\d(?:\.\d+)?e-\d+)"
_NAMES_AND_SCORE = re.compile(rf"{_NAMES}, (?P<common>.+), {_SCORE}")
_NAME_AND_SCORE = re.compile(rf"(?P<common>[^;]+);{_SCORE}")
_has_a_joint = re.compile(r"[,;_]").search


def unpack_labels(reading: Reading) -> None:
    """Split labels in which BirdNET has put both names, or the score, for want of a column."""
    table, fields = reading.table, reading.fields
    is_audacity = reading.format in ("audacity", "lab")
    if not table.count or not (is_audacity or "confidence" in map(key_of, table.header)):
        return
    if table.is_text and not any(table.holds(fields["label"], joint) for joint in ",;_"):
        return
    labels = read_texts(table, fields["label"])
    distinct = set(labels) - {"nocall"}
    if not any(map(_has_a_joint, filter(None, distinct))):
        return
    is_named_so = "birdnet" in table.name.casefold()
    for pattern in (_BOTH_NAMES,) if "score" in fields else (_NAMES_AND_SCORE, _NAME_AND_SCORE):
        matches = {label: pattern.fullmatch(_tidy(label)) for label in distinct}
        if any(matches.values()) and (is_named_so or all(matches.values())):
            break
    else:
        return
    parts = {label: match.groupdict() for label, match in matches.items() if match}
    rows = [parts.get(label) or {"common": label or ""} for label in labels]
    table.columns[fields["label"]] = [row["common"] for row in rows]
    if "scientific" in pattern.groupindex:
        table.add("scientific_name", [row.get("scientific", "") for row in rows])
    if "score" in pattern.groupindex:
        reading.fill("score", "score", [row.get("score", "") for row in rows])
    if is_audacity:
        reading.format = "birdnet_audacity"


def _tidy(label: str | None) -> str:
    return " ".join((label or "").split()).replace(" ,", ",")
