"""The tables of a PAMGuard database, exported as text or as a workbook.

Most detectors log `startSample`, `startSeconds` and a `duration` in samples. The sample rate is not
logged, but is the ratio of the first two. Times count from the start of PAMGuard's run.
"""

import re

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_numbers, read_texts
from earbench.formats.fields.columns import how_to_name

# PAMGuard stores the sample's number in 32 bits, so in a long run it starts again.
_SAMPLE_RANGE = 2**32
_MOST_RATE_ERROR = 0.01
# The sound card's clock and the computer's drift apart.
_CLOCK_SLACK_S = 2.0
_CLOCK_DRIFT = 0.001
_DATE = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d*)?")


def recognises(keys: Keys) -> bool:
    """Whether a header has the columns that PAMGuard gives its tables."""
    has_own_column = not keys.isdisjoint(("channelmap", "uid", "utc"))
    is_logged = {"startsample", "startseconds"} <= keys and has_own_column
    return is_logged or {"utcmilliseconds", "pctime"} <= keys or "secsincestart" in keys


def apply(reading: Reading) -> None:
    """Read PAMGuard.

    This is a table exported from its database. The start is `startSeconds`. `duration` is in
    samples, at the rate that `startSample` shows. Times count from the start of PAMGuard's run, so
    rows of several runs need a `file` column. A table that has only dates is refused.
    """
    reading.format = "pamguard"
    table, fields = reading.table, reading.fields
    seconds, samples = table.find("startseconds", "secsincestart"), table.find("startsample")
    reading.prefer("start", seconds)
    if "start" not in fields and "time" not in reading.chosen:
        raise EarbenchError(
            f"{table.name}: this table of PAMGuard's has dates, but no times within a recording. "
            "Add a column of seconds from the start of the recording, and call it 'start'."
        )
    if "label" not in fields:
        reading.prefer("label", table.find("detectiontype", "eventtype"))
    if not table.count or seconds is None:
        return
    if fields.get("start") == seconds and "file" not in fields and "file" not in reading.chosen:
        _check_one_run(reading)
    duration = table.find("duration")
    if duration is None or fields.get("duration") != duration:
        return
    if samples is not None and "end" not in reading.chosen:
        rate = _sample_rate(reading, samples, seconds)
        table.numbers[duration] = read_numbers(table, duration, "duration") / rate


def _sample_rate(reading: Reading, sample_column: int, second_column: int) -> float:
    table = reading.table
    samples = read_numbers(table, sample_column, "start")
    seconds = read_numbers(table, second_column, "start")
    usable = np.flatnonzero((samples > 0) & (seconds > 0))
    if len(usable):
        ratios = samples[usable] / seconds[usable]
        # Where the count has started again, the ratio is a third of the rate at most.
        rate = round(float(np.median(ratios[ratios > ratios.max() / 2])))
        expected = seconds[usable] * rate
        error = (samples[usable] - expected + _SAMPLE_RANGE / 2) % _SAMPLE_RANGE - _SAMPLE_RANGE / 2
        # A spreadsheet may have rounded the seconds.
        if rate > 0 and (np.abs(error) <= _MOST_RATE_ERROR * (expected + rate)).all():
            return rate
    raise EarbenchError(
        f"{table.name}: PAMGuard's durations are in samples, and startSample and startSeconds do "
        "not show one sample rate. Add a column of end times in seconds and name it with "
        f"{how_to_name('end')}, or read the detections as points with duration=none."
    )


def _check_one_run(reading: Reading) -> None:
    """Refuse rows whose seconds count from different moments, as they are of several recordings."""
    table = reading.table
    seconds = reading.numbers("start")
    if (index := table.find("utc")) is None:
        return
    dates = [(cell or "")[:23].rstrip("Z") for cell in read_texts(table, index)]
    if not all(map(_DATE.fullmatch, dates)):
        return  # a spreadsheet has rewritten the dates
    try:
        began = np.array(dates, dtype="datetime64[ms]").astype(np.float64) / 1000 - seconds
    except ValueError:
        return
    slack = _CLOCK_SLACK_S + _CLOCK_DRIFT * np.maximum(seconds, seconds[0])
    apart = np.abs(began - began[0]) > slack
    if apart.any():
        table.reject(
            [int(apart.argmax())],
            "by its UTC, this row's seconds count from another moment than the first row's, so "
            "the table is about several recordings. Add a column 'file' that names each row's "
            "recording. If there is only one, say so with --column file=none.",
        )
