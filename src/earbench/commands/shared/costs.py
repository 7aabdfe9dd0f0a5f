"""The time and memory that a tool spent on several cases together, and its errors."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.core.stats import Tally
from earbench.runs import CaseRecord, Cases, Timing

SPEED = Metric("realtime_factor", "speed", "x", "higher", role="cost")
TIME = Metric("wall_s", "time", "s", "lower", role="cost")
CPU_TIME = Metric("cpu_s", "CPU time", "s", "lower", role="cost")
PEAK_MEMORY = Metric("peak_rss_mb", "peak memory", "MB", "lower", role="cost")
TREE_MEMORY = Metric("tree_rss_mb", "memory of all processes", "MB", "lower", role="cost")
ERRORS = Metric("errors", "errors", "cases", "lower")
# Each of these is a field of `Timing`.
TIMINGS = (TIME, CPU_TIME, PEAK_MEMORY, TREE_MEMORY)
TALLIED_COSTS = (TIME.name, CPU_TIME.name, ERRORS.name, SPEED.name)
# A suite may require these, but only `bench` measures them.
TIMEOUTS = Metric("timeouts", "time-outs", "cases", "lower")
LEAKED = Metric("leaked_bytes", "leaked bytes", "bytes", "lower")
TIME_RATIO = Metric("wall_ratio", "time ratio", "x", "lower", role="cost")
CPU_RATIO = Metric("cpu_ratio", "CPU time ratio", "x", "lower", role="cost")
BENCH_ONLY = (TIMEOUTS, LEAKED, TIME_RATIO, CPU_RATIO)

SPEED_COLUMN = Column(SPEED.title, SPEED.name, interval="never")
ERRORS_COLUMN = Column(ERRORS.title, ERRORS.name, needs="nonzero")


class _Spent(NamedTuple):
    """The fields of a case's record that costs are made of, in a tenth of its memory."""

    duration: float | None
    timing: Timing | None
    # Who is to blame, if there was an error.
    error: str | None


def measure_costs(records: Cases, where: Where) -> list[Measurement | Detail]:
    """Measure what is known of any tool, whatever its task."""
    fields = records.values("excerpt", "audio.duration", "timing", "error.blame")
    cases = [
        _Spent(part[1] - part[0] if part else whole, timing and Timing(**timing), blame)
        for part, whole, timing, blame in fields
    ]
    readable = [case for case in cases if case.duration or case.error == "tool"]
    timing = total_timing(readable)
    return [
        ERRORS.measured(sum(bool(case.error) for case in cases), where),
        SPEED.measured(realtime_factor(readable), where),
        *(metric.measured(getattr(timing, metric.name, None), where) for metric in TIMINGS),
        declare([ERRORS, SPEED, *TIMINGS], where, columns=[SPEED_COLUMN, ERRORS_COLUMN]),
    ]


def tally_costs(groups: Iterable[Cases]) -> Tally:
    """Tally the times and errors of a suite's cases by recording, for `compare`."""
    rows: dict[str, int] = {}
    fields = "timing.wall_s", "timing.cpu_s", "audio.duration"
    values = (
        (rows.setdefault(file, len(rows)), *(x or 0 for x in seconds), bool(blame))
        for cases in groups
        for file, blame, *seconds in cases.values("file", "error.blame", *fields)
    )
    row, *columns = np.fromiter(values, (float, 5)).T
    # Audio that was not timed would flatter the speed.
    columns[2] *= columns[0] > 0
    wall_s, cpu_s, audio_s, errors = (np.bincount(row.astype(int), x) for x in columns)
    parts = [
        RatioCounts(TIME.name, wall_s),
        RatioCounts(CPU_TIME.name, cpu_s),
        RatioCounts(ERRORS.name, errors),
        RatioCounts(SPEED.name, audio_s, wall_s),
    ]
    return tally_ratios(list(rows), parts)


def total_timing(cases: Sequence[CaseRecord | _Spent]) -> Timing | None:
    """Sum the times and take the largest memory.

    A figure counts only if every case has it: a part would flatter a tool that hangs.
    """
    timings = [case.timing for case in cases if case.timing and not case.error]
    if not timings or len(timings) < len(cases):
        return None
    peak_mb = _of_all(max, [timing.peak_rss_mb for timing in timings])
    # A start that was too short to sample counts as its largest process.
    sampled = [timing.tree_rss_mb for timing in timings if timing.tree_rss_mb]
    return Timing(
        sum(timing.wall_s for timing in timings),
        _of_all(sum, [timing.cpu_s for timing in timings]),
        peak_mb,
        max(*sampled, peak_mb or 0) if sampled else None,
    )


def realtime_factor(cases: Sequence[CaseRecord | _Spent]) -> float | None:
    """Return the seconds of audio that the tool took in each second."""
    timing = total_timing(cases)
    return sum(x.duration or 0 for x in cases) / timing.wall_s if timing and timing.wall_s else None


def _of_all(combine: Callable[[list[float]], float], values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return combine(known) if len(known) == len(values) else None
