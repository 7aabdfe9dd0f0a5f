"""Whisper's TSV and CSV, which have `start`, `end` and `text`, and count in milliseconds."""

import numpy as np

from earbench.formats.dialects.base import Reading

# Most utterances last this many milliseconds or more, and none lasts this many seconds.
_SHORTEST_USUAL_MS = 500


def apply(reading: Reading) -> None:
    """Read Whisper's TSV and CSV.

    The columns are `start`, `end` and `text`. If the times are whole numbers that are mostly 500 or
    more apart, they are taken as milliseconds, with a warning.
    """
    table, fields = reading.table, reading.fields
    if not table.is_text or not table.count or not fields.keys() >= {"start", "end"}:
        return
    start, end = reading.numbers("start"), reading.numbers("end")
    if (start % 1).any() or (end % 1).any() or not np.median(end - start) >= _SHORTEST_USUAL_MS:
        return
    reading.format = "whisper"
    table.numbers[fields["start"]], table.numbers[fields["end"]] = start / 1000, end / 1000
    table.note(
        "its times were read as milliseconds, as Whisper writes them. If they are seconds, call "
        "the columns start_s and end_s."
    )
