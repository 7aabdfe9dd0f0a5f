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

SPEED = Metric(
    "realtime_factor",
    "speed",
    "x",
    "higher",
    role="cost",
    description="Seconds of audio for each second of `wall_s`.",
)
TIME = Metric(
    "wall_s",
    "time",
    "s",
    "lower",
    role="cost",
    description="The tool's time over all cases. A program's time includes its start-up. A Python "
    "tool's includes decoding, but not loading. It is null unless every case was timed, so that a "
    "crash or a cached output cannot flatter it. In `bench` it is the mean of the rounds, and the "
    "`statistic` values `min`, `p50`, `p90`, `p95`, `p99` and `max` are given too. After a "
    "time-out there, the `statistic` `at least` says what the tool had spent. On a device it is "
    "read from the shell's `$EPOCHREALTIME`, else from `date +%s%N`, which adds about 2 ms on a "
    "PC, else from `/proc/uptime`, which counts in steps of 10 ms. In `batch` it covers only the "
    "test's `commands`, over all batches.",
)
CPU_TIME = Metric(
    "cpu_s",
    "CPU time",
    "s",
    "lower",
    role="cost",
    description="Like `wall_s`, but the processor time of the tool and its child processes. On a "
    "device it is read from the shell's `times`, which usually counts in steps of 10 ms. A "
    "reading of 0 there is null, and so is any total that it is part of.",
)
PEAK_MEMORY = Metric(
    "peak_rss_mb",
    "peak memory",
    "MB",
    "lower",
    role="cost",
    description="The most memory that the tool's largest process held in any case, in units of "
    "1,000,000 bytes (GNU time prints units of 1,024). It is measured on Linux only. For a program "
    "it is the kernel's figure, and is tested to agree with GNU time within 5% or 2 MB. For a "
    "Python tool it is the peak during the call, with Python and all that is loaded, or that of a "
    "larger child process. `test` measures it for a program only if the suite requires it. `bench` "
    "gives the largest of the rounds, and their `mean` as a `statistic`. A device needs GNU time "
    "1.8 or later, which Android lacks.",
)
TREE_MEMORY = Metric(
    "tree_rss_mb",
    "memory of all processes",
    "MB",
    "lower",
    role="cost",
    description="The largest sum of memory over all of the tool's processes. It is sampled every "
    "10 ms, or less often if sampling is costly, so a short spike may be missed. Shared pages "
    "count in each process. It is null if the tool ends before two samples, on a device, and "
    "outside Linux. `test` measures it only if the suite requires it or `peak_rss_mb`.",
)
ERRORS = Metric(
    "errors",
    "errors",
    "cases",
    "lower",
    description="The cases that have no verdict, because the tool broke or timed out, or the input "
    "was unusable. `bench` counts only its timed rounds.",
)
# Each of these is a field of `Timing`.
TIMINGS = (TIME, CPU_TIME, PEAK_MEMORY, TREE_MEMORY)
TALLIED_COSTS = (TIME.name, CPU_TIME.name, ERRORS.name, SPEED.name)
# A suite may require these, but only `bench` measures them.
TIMEOUTS = Metric(
    "timeouts",
    "time-outs",
    "cases",
    "lower",
    description="The timed cases that passed the tool's `timeout`. Only `bench` measures it.",
)
LEAKED = Metric(
    "leaked_bytes",
    "leaked bytes",
    "bytes",
    "lower",
    description="The memory that the tool leaked on its worst recording, with `--leaks` of `bench` "
    "or `scale`. For a program it is what valgrind finds definitely lost at exit, with all that "
    "only that memory pointed to. Programs that it starts count too, except `ffmpeg`, `ffprobe` "
    "and `sox`. For a Python or built-in tool it is what tracemalloc finds left behind by every "
    "call after the first. The calls go on, up to 100 times or for 20 s, while anything under "
    "10 kB still grows, so that caches do not count. The summary names the three largest origins, "
    "and the report and the run's `leaks` detail have twenty. A device needs its own valgrind.",
)
TIME_RATIO = Metric(
    "wall_ratio",
    "time ratio",
    "x",
    "lower",
    role="cost",
    description="The tool's mean `wall_s` over that of the suite's first tool that could be timed. "
    "Its interval pairs the two tools by round. Only `bench` measures it.",
)
CPU_RATIO = Metric(
    "cpu_ratio",
    "CPU time ratio",
    "x",
    "lower",
    role="cost",
    description="The same as `wall_ratio`, for `cpu_s`.",
)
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
