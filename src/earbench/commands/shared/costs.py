"""What a tool spent on several cases together."""

from collections.abc import Callable, Sequence

from earbench.runs import CaseRecord, Timing

TIMING_UNITS = {"wall_s": "s", "cpu_s": "s", "peak_rss_mb": "MB", "tree_rss_mb": "MB"}


def total_timing(cases: Sequence[CaseRecord]) -> Timing | None:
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


def realtime_factor(cases: Sequence[CaseRecord]) -> float | None:
    """Return the seconds of audio that the tool took in each second."""
    timing = total_timing(cases)
    return sum(x.duration or 0 for x in cases) / timing.wall_s if timing and timing.wall_s else None


def _of_all(combine: Callable[[list[float]], float], values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return combine(known) if len(known) == len(values) else None
