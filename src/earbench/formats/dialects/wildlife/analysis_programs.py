"""The events of QUT's AnalysisPrograms."""

import re

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import is_missing, read_texts

_MINUTE = re.compile(r"_[\d.]+(-[\d.]+)?min$")


def recognises(keys: Keys) -> bool:
    """Whether a header is that of AnalysisPrograms."""
    return "eventstartseconds" in keys or "evstartabs" in keys


def apply(reading: Reading) -> None:
    """Name the whole recording instead of the segment that was analysed."""
    table, fields = reading.table, reading.fields
    reading.format = "ap_csv" if table.is_text else "ap_json"
    if "file" in fields and "file" not in reading.chosen:
        # It names the minute that it cut out, but counts time from the start of the whole.
        names = read_texts(table, fields["file"])
        table.columns[fields["file"]] = [_MINUTE.sub("", name or "") for name in names]
    if "score" in fields:
        scores = table.cells(fields["score"])
        table.columns[fields["score"]] = ["" if is_missing(cell) else cell for cell in scores]
