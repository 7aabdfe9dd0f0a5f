"""The events of QUT's AnalysisPrograms."""

import re

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import is_missing, read_texts


def recognises(keys: Keys) -> bool:
    """Whether a header is that of AnalysisPrograms."""
    return "eventstartseconds" in keys or "evstartabs" in keys


def apply(reading: Reading) -> None:
    """Name the whole recording instead of the segment that was analysed."""
    table, found = reading.table, reading.found
    reading.format = "ap_csv" if table.is_text else "ap_json"
    if "file" in found and "file" not in reading.chosen:
        # It names the minute that it cut out, but counts time from the start of the whole.
        names = read_texts(table, found["file"])
        table.columns[found["file"]] = [
            re.sub(r"_[\d.]+(-[\d.]+)?min$", "", n or "") for n in names
        ]
    if "score" in found:
        scores = table.cells(found["score"])
        table.columns[found["score"]] = ["" if is_missing(cell) else cell for cell in scores]
