"""A suite's measurements for each tool, and its gates on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from earbench.errors import EarbenchError
from earbench.expectations import fold
from earbench.measurements import Detail, Measurement, Where
from earbench.runs import CLEAN, CaseRecord, Requirement, Run
from earbench.scoring import Recording, Scores, score_counts, score_recordings
from earbench.suite import Gate, Suite

# What is measured of any tool, whatever it is expected to hear.
RUN_METRICS = ("realtime_factor", "wall_s", "cpu_s", "peak_rss_mb", "errors")

_WRITTEN = "Each written expectation is paired with one result that passes all of its checks."


def measure_suites(suites: Sequence[Suite], run: Run, records: list[CaseRecord]) -> None:
    """Add each suite's measurements, details and requirements to the run."""
    groups: dict[str, dict[str, list[CaseRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        groups[record.suite][record.tool].append(record)
    for suite in suites:
        for tool, cases in groups[suite.name].items():
            where = {"suite": suite.name, "tool": tool}
            scores = _score(suite, cases, where, run.settings["seed"])
            measurements = [*scores.measurements, *_costs(cases, where)]
            run.measurements += measurements
            run.details += scores.details
            run.warnings += [f"{suite.name}, {tool}: {warning}" for warning in scores.warnings]
            # The cases that failed last time are no fair sample of the suite.
            if not run.settings.get("last_failed"):
                gates = [gate for gate in suite.gates if gate.where.get("tool", tool) == tool]
                run.requirements += [_check(gate, measurements, where) for gate in gates]
        if suite.gates and groups[suite.name] and run.settings.get("last_failed"):
            run.warnings.append(f"{suite.name}: `require` is not checked on --last-failed.")


def _score(suite: Suite, cases: list[CaseRecord], where: Where, seed: int) -> Scores:
    """Label tables give the headline if the suite has any; otherwise written expectations do."""
    parts = []
    if labelled := [case for case in cases if case.truth is not None]:
        parts.append(_score_tables(suite, labelled, where, seed))
    if written := [case for case in cases if case.counts]:
        beside = {"mode": "expectations"} if suite.has_tables else {}
        parts.append(_score_written(written, {**where, **beside}, seed))
    return Scores(
        [measurement for part in parts for measurement in part.measurements],
        [detail for part in parts for detail in part.details],
        [warning for part in parts for warning in part.warnings],
    )


def _score_tables(suite: Suite, cases: list[CaseRecord], where: Where, seed: int) -> Scores:
    recordings = [
        Recording(
            case.file,
            case.truth,
            case.found,
            case.audio.duration,
            case.exhaustive,
            (case.annotated[0], case.annotated[1]) if case.annotated else None,
        )
        for case in cases
        if case.truth is not None
    ]
    try:
        return score_recordings(recordings, suite.scoring, where=where, seed=seed)
    except EarbenchError as error:
        if not any(case.error for case in cases):
            raise
        return Scores([], [], [f"the label tables cannot be scored: {error}"])


def _score_written(cases: list[CaseRecord], where: Where, seed: int) -> Scores:
    rows = [
        (case.file, label, found, missed, wrong)
        for case in cases
        for label, found, missed, wrong in case.counts["events"]
    ]
    # A recording with nothing to count still belongs in the resampling.
    quiet = [case.file for case in cases if not case.counts["events"]]
    rows += [(file, rows[0][1] if rows else None, 0, 0, 0) for file in quiet]
    scores = score_counts(rows, where=where, seed=seed)
    segments: Counter[str] = Counter()
    for case in cases:
        segments.update(case.counts["segments"])
    summary = {
        "mode": "expectations",
        "headline": "f1",
        "exhaustive": all(case.exhaustive for case in cases),
        "recordings": len({case.file for case in cases}),
        "description": _WRITTEN,
    }
    counts = {
        "true_negatives": sum(case.counts["true_negatives"] for case in cases),
        "segments": dict(segments),
    }
    details = [Detail("scoring", where, summary), Detail("expectation_counts", where, counts)]
    return replace(scores, details=[*details, *scores.details])


def _costs(cases: list[CaseRecord], where: Where) -> Iterator[Measurement]:
    """Time counts only if every case was timed: a part would flatter a tool that hangs."""
    yield Measurement("errors", sum(bool(c.error) for c in cases), "cases", "lower", None, where)
    given = [case for case in cases if case.audio.duration]
    timings = [case.timing for case in given if case.timing]
    wall = cpu = memory = speed = None
    if timings and len(timings) == len(given):
        wall = sum(timing.wall_s for timing in timings)
        speed = sum(case.audio.duration or 0 for case in given) / wall if wall else None
        if all(timing.cpu_s is not None for timing in timings):
            cpu = sum(timing.cpu_s or 0 for timing in timings)
        if all(timing.peak_rss_mb for timing in timings):
            memory = max(timing.peak_rss_mb or 0 for timing in timings)
    yield Measurement("realtime_factor", speed, "x", "higher", None, where)
    yield Measurement("wall_s", wall, "s", "lower", None, where)
    yield Measurement("cpu_s", cpu, "s", "lower", None, where)
    yield Measurement("peak_rss_mb", memory, "MB", "lower", None, where)


def _check(gate: Gate, measurements: list[Measurement], where: Where) -> Requirement:
    implied = {"condition": CLEAN, "target": "local"}
    chosen = {"mode", "label"} - gate.where.keys()
    fitting = (
        measurement
        for measurement in measurements
        if measurement.metric == gate.metric
        and chosen.isdisjoint(measurement.where)
        and all(
            fold(str({**implied, **measurement.where}.get(key))) == fold(value)
            for key, value in gate.where.items()
        )
    )
    # Scoring lists the micro average before the macro.
    measured = next(fitting, None)
    value = measured.value if measured else None
    reason = ""
    if value is None:
        reason = "is undefined" if measured else "was not measured"
        if gate.metric in RUN_METRICS:
            reason += " (cached, saved and broken cases have no timings)"
    elif not gate.wanted.accepts(value):
        reason = gate.wanted.explain_miss(value)
        reason += (
            f'; for at least that, write ">={gate.wanted.text}"' if gate.wanted.is_bare else ""
        )
    return Requirement(
        gate.metric, gate.wanted.text, value, not reason, {**where, **gate.where}, reason
    )
