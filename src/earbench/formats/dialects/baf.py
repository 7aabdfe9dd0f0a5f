"""The annotations and results of BAF, the broadcast audio fingerprinting data set.

Three people annotated it, and `x_tag` says how many of them marked a stretch. The data set's own
scorer counts only what all three marked, unless it is told otherwise.
"""

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_texts
from earbench.formats.fields.columns import how_to_name

_AGREEMENTS = ("unanimity", "majority", "single")


def recognises(keys: Keys) -> bool:
    """Whether a header places references in queries."""
    return {"query", "reference", "querystart", "queryend"} <= keys


def apply(reading: Reading) -> None:
    """Take the query as the recording, and the reference that is heard in it as the label."""
    reading.format = "baf"
    reading.prefer_named(file="query", label="reference", start="querystart", end="queryend")
    if (index := reading.table.find("xtag")) is not None:
        _keep_agreed(reading, index)


def _keep_agreed(reading: Reading, index: int) -> None:
    table = reading.table
    least = (reading.annotator or _AGREEMENTS[0]).casefold().replace("*", _AGREEMENTS[-1])
    if least not in _AGREEMENTS:
        raise EarbenchError(f"{table.name}: no x_tag is {least!r}. {suggest(least, _AGREEMENTS)}")
    tags = [(tag or "").casefold() for tag in read_texts(table, index)]
    if bad := [row for row, tag in enumerate(tags) if tag not in _AGREEMENTS]:
        table.reject(bad, f"the x_tag is not known. Write one of {', '.join(_AGREEMENTS)}.")
    kept = _AGREEMENTS[: _AGREEMENTS.index(least) + 1]
    left_out = np.array([tag not in kept for tag in tags], dtype=bool)
    reading.mark_absent(left_out)
    if left_out.any() and reading.annotator is None:
        table.note(
            f"as in BAF's own scorer, rows without unanimity are left out ({left_out.sum():,} of "
            f"{table.count:,}). Add them with {how_to_name('annotator', 'majority')}; "
            "annotator=single keeps every row."
        )
