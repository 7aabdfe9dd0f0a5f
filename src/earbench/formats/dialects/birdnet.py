"""The outputs of BirdNET-Analyzer, which also writes Raven, Audacity and Kaleidoscope tables."""

import re

import numpy as np

from earbench.formats.cells import read_texts
from earbench.formats.columns import key_of
from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header has BirdNET's columns."""
    return "confidence" in keys and bool(keys & {"commonname", "speciescode"})


def apply(reading: Reading) -> None:
    """Take the common name as the label."""
    table = reading.table
    if reading.format in ("csv", "tsv"):
        reading.format = "birdnet_csv"
    index = table.find("commonname", "speciescode")
    assert index is not None
    reading.prefer("label", index)
    reading.prefer("score", table.find("confidence"))
    reading.placeholders = read_texts(table, index) == "nocall"
    scientific = table.find("scientificname")
    if scientific is not None and scientific not in reading.found.values():
        table.header[scientific] = "scientific_name"


# "Strix varia, Barred Owl", "Strix varia_Barred Owl", "Engine_Engine"; once "Barred Owl;0.57".
_BOTH_NAMES = re.compile(r"([A-Z][a-z]+(?: [a-z-]+){1,2}|([^,_]+)(?=(?:, |_)\2$))(?:, |_)(.+)")
_NAME_AND_SCORE = re.compile(r"([^;]+);([01](?:\.\d+)?)")


def unpack_labels(reading: Reading) -> None:
    """BirdNET packs two things in the label where a format has no other place for them."""
    table, found = reading.table, reading.found
    is_audacity = reading.format == "audacity"
    if not table.count or not (is_audacity or "confidence" in map(key_of, table.header)):
        return
    pattern = _BOTH_NAMES if "score" in found else _NAME_AND_SCORE
    labels = read_texts(table, found["label"])
    parts = {label: pattern.fullmatch(label or "") for label in set(labels) - {"nocall"}}
    is_named_so = "birdnet" in table.name.casefold()
    if not (any(parts.values()) if is_named_so else parts and all(parts.values())):
        return
    name, other = (3, 1) if "score" in found else (1, 2)
    split = {label: (match[name], match[other]) for label, match in parts.items() if match}
    table.columns[found["label"]] = [split.get(label, (label or "",))[0] for label in labels]
    rest = [split.get(label, ("", ""))[1] for label in labels]
    if "score" in found:
        table.add("scientific_name", rest)
    else:
        found["score"] = table.add("score", rest)
    reading.placeholders = np.array([cell == "nocall" for cell in table.cells(found["label"])])
    if is_audacity:
        reading.format = "birdnet_audacity"
