"""The figures of `bench`. A sample is one round: a tool's total over a suite's recordings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earbench.commands.shared import costs
from earbench.commands.shared.costs import CPU_TIME, PEAK_MEMORY, SPEED, TIME, TREE_MEMORY
from earbench.commands.shared.gates import applies, check_gate
from earbench.commands.shared.leaks import measure_leaks
from earbench.commands.shared.placement import name_of
from earbench.commands.shared.suite_scores import RUN_METRICS, score_cases
from earbench.commands.suites.bench.options import BenchOptions
from earbench.core.details.costs import Rounds
from earbench.core.details.summary import Column, Summary
from earbench.core.events import Floats
from earbench.core.intervals import mean_interval, ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.core.ratios import RatioCounts, tally_ratios
from earbench.runs import CaseRecord, Cases, Run
from earbench.suite import Suite
from earbench.targets.target import LOCAL

WARM_UP, TIMED, LEAKS = "warm-up", "timed", "leaks"

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_MEAN = {"statistic": "mean"}
_NOISY_SPREAD = 0.1
_OUTLIER_FACTOR = 1.5
_SHORTEST_START_S = 0.005
_METRICS = [*costs.TIMINGS, SPEED, costs.ERRORS, *costs.BENCH_ONLY]
_COLUMNS = [
    Column(TIME.title, TIME.name),
    Column("median", TIME.name, "p50"),
    Column("p90", TIME.name, "p90"),
    Column("at least", TIME.name, "at least"),
    Column("ratio", costs.TIME_RATIO.name),
    Column(CPU_TIME.title, CPU_TIME.name, interval="never"),
    costs.SPEED_COLUMN,
    Column(PEAK_MEMORY.title, PEAK_MEMORY.name),
    Column("all processes", TREE_MEMORY.name),
    Column(costs.TIMEOUTS.title, costs.TIMEOUTS.name, needs="nonzero"),
    costs.ERRORS_COLUMN,
]


@dataclass(frozen=True)
class _Rounds:
    """One tool's timed cases, and the figures that every round has, by round."""

    cases: list[list[CaseRecord]]
    figures: dict[Metric, Floats]

    @classmethod
    def of(cls, cases: Cases) -> "_Rounds":
        rounds: dict[int, list[CaseRecord]] = defaultdict(list)
        for case in cases.where(step=TIMED):
            # A recording that cannot be read is an error, and was given to no tool.
            if case.reached_tool:
                rounds[case.repeat].append(case)
        timings = [costs.total_timing(each) for each in rounds.values()]
        figures = {}
        for metric in costs.TIMINGS:
            values = [getattr(timing, metric.name, None) for timing in timings]
            if values and None not in values:
                figures[metric] = np.array(values, float)
        return cls(list(rounds.values()), figures)

    @property
    def audio_s(self) -> float:
        return sum(case.duration or 0 for each in self.cases[:1] for case in each)


def measure_bench(
    suites: Sequence[Suite], options: BenchOptions, load: float, run: Run, _: Cases
) -> None:
    """Add each tool's figures and requirements to the run. `load` is the machine's at the start."""
    cores = run.environment["cores"] or 1
    if load > 0.75 * cores and LOCAL in options.targets:
        run.warnings.append(
            f"Noise: the machine was busy (load {load:.1f} on {cores} cores). Close other "
            "programs, or go by CPU time."
        )
    for suite in suites:
        order = [tool.name for tool in suite.tools]
        subjects = options.by_subject(run.cases.where(suite=suite.name), order)
        rounds = {name_of(subject): _Rounds.of(cases) for subject, cases in subjects}
        baseline = next((name for name, own in rounds.items() if TIME in own.figures), None)
        for subject, cases in subjects:
            where, name = {"suite": suite.name, **subject}, name_of(subject)
            own = rounds[name]
            figures: list[Measurement | Detail] = [*_costs(own, where)]
            notes = [
                "Times are a round's total over the recordings. The first is the mean of "
                f"{options.repeat} rounds, with its 95% interval."
            ]
            if baseline and len(rounds) > 1:
                figures += _ratios(own, rounds[baseline], where)
                notes.append(f"A ratio is to the time of {baseline}.")
            figures += _failures(cases, own, where)
            if options.leaks:
                figures += measure_leaks(cases.where(step=LEAKS), where)
            summary = Summary(_METRICS, TIME.name, _COLUMNS, notes)
            run.add([summary.at(where), *figures, *_by_round(own, where)])
            run.warnings += [f"{suite.name}, {name}: {text}" for text in _warnings(own)]
            gates = [gate for gate in suite.gates if applies(gate, where, options.targets)]
            if any(gate.metric not in RUN_METRICS for gate in gates):
                first_round = (case for case in cases.where(step=TIMED) if not case.repeat)
                figures += score_cases(suite, first_round, where, run, options.seed)
            hint = "a case broke or timed out" if cases.where(status="error") else ""
            for gate in gates:
                run.requirements += check_gate(gate, figures, where, hint=hint)


def _costs(rounds: _Rounds, where: Where) -> Iterator[Measurement]:
    for metric in (TIME, CPU_TIME):
        if (values := rounds.figures.get(metric)) is None:
            yield metric.measured(None, where)
            continue
        yield metric.measured(float(values.mean()), where, mean_interval(values))
        for name, percent in _PERCENTILES.items():
            value = float(np.percentile(values, percent))
            yield metric.measured(value, {**where, "statistic": name})
    speed = interval = None
    if (wall := rounds.figures.get(TIME)) is not None:
        speed = rounds.audio_s / float(wall.mean())
        if ends := mean_interval(wall):
            interval = rounds.audio_s / ends[1], rounds.audio_s / ends[0]
    yield SPEED.measured(speed, where, interval)
    for metric in (PEAK_MEMORY, TREE_MEMORY):
        values = rounds.figures.get(metric)
        yield metric.measured(None if values is None else float(values.max()), where)
        if values is not None:
            yield metric.measured(float(values.mean()), {**where, **_MEAN}, mean_interval(values))


def _ratios(rounds: _Rounds, baseline: _Rounds, where: Where) -> Iterator[Measurement]:
    for metric, figure in ((costs.TIME_RATIO, TIME), (costs.CPU_RATIO, CPU_TIME)):
        values, base = rounds.figures.get(figure), baseline.figures.get(figure)
        ratio = interval = None
        # With -k, tools may have been given different recordings.
        if values is not None and base is not None and rounds.audio_s == baseline.audio_s:
            ratio = float(values.mean() / base.mean()) if base.any() else None
            interval = None if rounds is baseline else ratio_interval(values, base, "positive")
        yield metric.measured(ratio, where, interval)


def _failures(cases: Cases, rounds: _Rounds, where: Where) -> Iterator[Measurement]:
    errors = [case.error for case in cases.where(step=TIMED) if case.error]
    timeouts = sum(error.timed_out for error in errors)
    yield costs.TIMEOUTS.measured(timeouts, where)
    yield costs.ERRORS.measured(len(errors), where)
    if timeouts and rounds.cases:
        spent = sum(case.timing.wall_s for each in rounds.cases for case in each if case.timing)
        yield TIME.measured(spent / len(rounds.cases), {**where, "statistic": "at least"})


def _by_round(rounds: _Rounds, where: Where) -> Iterator[Detail]:
    """Yield each round's figures, for the report and for `compare`."""
    if not rounds.figures:
        return
    yield Rounds(**{x.name: values.tolist() for x, values in rounds.figures.items()}).at(where)
    ones = np.ones(len(rounds.cases))
    parts = [
        RatioCounts(metric.name, values, ones, {} if metric in (TIME, CPU_TIME) else _MEAN)
        for metric, values in rounds.figures.items()
    ]
    parts.append(RatioCounts(SPEED.name, rounds.audio_s * ones, rounds.figures[TIME]))
    yield tally_ratios([f"round {x + 1}" for x in range(len(ones))], parts).at(where)


def _warnings(rounds: _Rounds) -> Iterator[str]:
    first = rounds.cases[0] if rounds.cases else []
    unmet = sum(
        any(not x.passed and x.kind != "truth" for x in case.checks)
        for case in first
        if not case.error
    )
    if unmet:
        yield f"it failed the expectations of {unmet} of {len(first)} tests. See `earbench test`."
    if (wall := rounds.figures.get(TIME)) is None:
        return
    if len(wall) < 3:
        yield "too few rounds to tell the noise. Raise --repeat."
    elif (factor := wall.max() / np.median(wall)) > _OUTLIER_FACTOR:
        advice = "Raise --warmup." if wall.argmax() == 0 else "Try a quieter machine."
        yield f"noisy timings: round {wall.argmax() + 1} took {factor:.1f}× the median. {advice}"
    elif (spread := wall.std(ddof=1) / wall.mean()) > _NOISY_SPREAD:
        yield f"noisy timings: rounds vary by {spread:.0%}. Try a quieter machine."
    if wall.mean() / len(first) < _SHORTEST_START_S:
        yield "a recording takes under 5 ms, so overhead counts for much. Use longer ones."
