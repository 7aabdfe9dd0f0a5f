"""A suite's measurements for each tool, and its gates on them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from earbench.commands.shared.costs import TIMING_UNITS, realtime_factor, total_timing
from earbench.commands.shared.gates import applies, check_gate, needs_conditions
from earbench.commands.shared.placement import by_entrant
from earbench.commands.shared.sweeps import BREAKING_POINT, condition_where, measure_sweeps
from earbench.commands.shared.uncertainty import ratio_tally
from earbench.core.events import NO_EVENTS
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError
from earbench.runs import CLEAN, CaseRecord, Run
from earbench.scoring import Recording, Scores, headline_metric, score_counts, score_recordings
from earbench.suite import Gate, Suite
from earbench.suite.model import LATENCY_UNITS
from earbench.tools.tool import MeasuredTool

# What is measured of any tool, whatever it is expected to hear.
_COSTS = ("realtime_factor", "wall_s", "cpu_s", "peak_rss_mb", "tree_rss_mb")
_BENCH_ONLY = ("timeouts", "leaked_bytes", "wall_ratio", "cpu_ratio")
RUN_METRICS = (*_COSTS, "errors", *_BENCH_ONLY)
# What `require` may name besides the metrics of scoring.
MORE_METRICS = (*RUN_METRICS, BREAKING_POINT, "pass_rate")

_WRITTEN = "Each written expectation is paired with one result that passes all of its checks."
_SOUNDS = "Each output is compared with its recording. Intervals are 95%, by recording."
_SOUND_COLUMNS = {
    "raw_pitch_accuracy": "pitch accuracy", "loudness_accuracy": "loudness accuracy",
    "mmd_squared": "MMD²", "stft_distance": "STFT distance", "latency_ms": "latency (ms)",
    "realtime_factor": "speed", "errors": "errors",
}  # fmt: skip
# What a sweep follows when there is no F1 to halve: a share that falls as the tool does worse.
_SWEPT_INSTEAD = ("raw_pitch_accuracy", "loudness_accuracy")
_HINTS = dict.fromkeys(_COSTS, "cached, saved and broken cases have no timings") | dict.fromkeys(
    _BENCH_ONLY, "only `earbench bench` measures it"
)


def judges_clean_accuracy(gate: Gate) -> bool:
    """Whether a gate says how well a tool must hear the recordings as they are."""
    return not needs_conditions(gate) and gate.metric not in RUN_METRICS


def measure_suites(suites: Sequence[Suite], run: Run, records: list[CaseRecord]) -> None:
    """Add each suite's measurements, details and requirements to the run."""
    groups: dict[str, list[CaseRecord]] = defaultdict(list)
    for record in records:
        groups[record.suite].append(record)
    has_conditions = any(suite.conditions for suite in suites)
    for suite in suites:
        for entrant, cases in by_entrant(run, groups[suite.name]):
            where = {"suite": suite.name, **entrant}
            if suite.conditions:
                found = _under_conditions(suite, cases, where, run)
            else:
                place = {**where, "condition": CLEAN} if has_conditions else where
                found = [*score_cases(suite, cases, place, run), *_costs(cases, place)]
                if any(x.metric == "pass_rate" for x in suite.gates):
                    found += _pass_rate(cases, place)
            run.measurements += [item for item in found if isinstance(item, Measurement)]
            run.details += [item for item in found if isinstance(item, Detail)]
            # The cases that failed last time are no fair sample of the suite.
            for gate in () if run.settings.get("last_failed") else suite.gates:
                if applies(gate, where, run):
                    hint = _HINTS.get(gate.metric, "")
                    run.requirements += check_gate(
                        gate, found, where, conditions=suite.conditions, hint=hint
                    )
        if suite.gates and groups[suite.name] and run.settings.get("last_failed"):
            run.warnings.append(f"{suite.name}: `require` is not checked on --last-failed.")


def score_cases(
    suite: Suite, cases: list[CaseRecord], where: Where, run: Run
) -> list[Measurement | Detail]:
    """Measure how well one tool heard under one condition."""
    scores = _score(suite, cases, where, run.settings["seed"])
    # What is wrong with the labels would be said again for every strength.
    if where.get("condition", CLEAN) == CLEAN:
        warnings = [f"{suite.name}, {where['tool']}: {warning}" for warning in scores.warnings]
        run.warnings += [warning for warning in warnings if warning not in run.warnings]
    return [*scores.measurements, *scores.details]


def _under_conditions(
    suite: Suite, cases: list[CaseRecord], where: Where, run: Run
) -> list[Measurement | Detail]:
    by_condition: dict[str, list[CaseRecord]] = defaultdict(list)
    for case in cases:
        by_condition[case.condition].append(case)
    metric = headline_metric(suite.scoring) if suite.has_tables else "f1"
    found: list[Measurement | Detail] = []
    scores = []
    chance = 0.0
    for condition in suite.conditions:
        if not (chosen := by_condition[condition.text]):
            continue
        place = {**where, **condition_where(condition)}
        part = [*score_cases(suite, chosen, place, run), *_costs(chosen, place)]
        part += _pass_rate(chosen, place)
        overall = {
            x.metric: x for x in reversed(part) if isinstance(x, Measurement) and x.is_overall
        }
        if condition.is_clean and (metric not in overall or overall[metric].value is None):
            metric = next((name for name in _SWEPT_INSTEAD if name in overall), "pass_rate")
        if condition.is_clean and f"chance_{metric}" in overall:
            chance = overall[f"chance_{metric}"].value or 0.0
        scores.append((condition, overall.get(metric)))
        found += part
    return [*found, *measure_sweeps(scores, metric, where, chance)]


def _pass_rate(cases: list[CaseRecord], where: Where) -> list[Measurement | Detail]:
    """Measure the share of cases that passed, with the tally that lets `compare` test it."""
    tried = Counter(case.file for case in cases)
    passed = Counter(case.file for case in cases if case.status == "passed")
    columns = {"passed": [passed[file] for file in tried], "cases": list(tried.values())}
    interval = ratio_interval(columns["passed"], columns["cases"], "share")
    return [
        Measurement("pass_rate", passed.total() / len(cases), None, "higher", interval, where),
        ratio_tally(where, list(tried), columns, [("pass_rate", "passed", "cases", {})]),
    ]


def _score(suite: Suite, cases: list[CaseRecord], where: Where, seed: int) -> Scores:
    """Label tables give the headline if the suite has any; otherwise written expectations do."""
    if any(x.name == where["tool"] and isinstance(x, MeasuredTool) for x in suite.tools):
        return _score_sounds(suite, cases, where, seed)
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
            case.duration,
            case.exhaustive,
            case.annotated,
            case.unjudged or NO_EVENTS,
        )
        for case in cases
        if case.truth is not None
    ]
    scoring = suite.scoring_of(str(where["tool"]))
    try:
        scores = score_recordings(recordings, scoring, where=where, seed=seed)
    except EarbenchError as error:
        if not any(case.error for case in cases):
            raise
        return Scores([], [], [f"the label tables cannot be scored: {error}"])
    if not any(case.error for case in cases):
        return scores
    # The hours that a broken tool never heard would lower its rate.
    rate = "false_alarms_per_hour"
    sound = [replace(x, value=None) if x.metric == rate else x for x in scores.measurements]
    return replace(scores, measurements=sound)


def _score_sounds(suite: Suite, cases: list[CaseRecord], where: Where, seed: int) -> Scores:
    from earbench.synth.pooling import pool_pairs

    pairs = [(case.file, case.pair) for case in cases]
    is_clean = where.get("condition", CLEAN) == CLEAN
    measurements, details = pool_pairs(pairs, where=where, seed=seed, per_file=is_clean)
    # Recordings at different rates give different latencies, of which the worst counts.
    latencies = [case.pair["latency"] for case in cases if case.pair and "latency" in case.pair]
    for metric, unit in LATENCY_UNITS.items() if latencies else ():
        values = [latency[metric] for latency in latencies]
        worst = None if None in values else max(values)
        measurements.append(Measurement(metric, worst, unit, "lower", None, where))
    required = {gate.metric: gate.metric for gate in suite.gates}
    columns = [[name, metric, None] for metric, name in (required | _SOUND_COLUMNS).items()]
    summary = Detail("summary", where, {"columns": columns, "notes": [_SOUNDS]})
    # A report shows the worst pairs on clean audio only.
    details = [x for x in details if is_clean or x.kind != "synthesis"]
    return Scores(measurements, [summary, *details], [])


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
    yield Measurement("errors", sum(bool(c.error) for c in cases), "cases", "lower", None, where)
    given = [case for case in cases if case.duration]
    timing = total_timing(given)
    yield Measurement("realtime_factor", realtime_factor(given), "x", "higher", None, where)
    for metric, unit in TIMING_UNITS.items():
        yield Measurement(metric, getattr(timing, metric, None), unit, "lower", None, where)
