"""The figures of `bench`. A sample is one round: a tool's total over a suite's recordings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from earbench.commands.shared.costs import total_timing
from earbench.commands.shared.gates import applies, check_gate
from earbench.commands.shared.leaks import measure_leaks
from earbench.commands.shared.placement import name_of
from earbench.commands.shared.suite_scores import RUN_METRICS, score_cases
from earbench.commands.shared.uncertainty import mean_interval, ratio_tally
from earbench.commands.suites.bench.options import BenchOptions
from earbench.core.events import Floats
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.runs import CaseRecord, Run
from earbench.suite import Suite
from earbench.targets.target import LOCAL

WARM_UP, TIMED, LEAKS = "warm-up", "timed", "leaks"

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}
_NOISY_SPREAD = 0.1
_OUTLIER_FACTOR = 1.5
_SHORTEST_START_S = 0.005
_COLUMNS = [
    ["time", "wall_s", None], ["median", "wall_s", "p50"], ["p90", "wall_s", "p90"],
    ["at least", "wall_s", "at least"], ["ratio", "wall_ratio", None], ["CPU time", "cpu_s", None],
    ["speed", "realtime_factor", None], ["peak memory", "peak_rss_mb", None],
    ["all processes", "tree_rss_mb", None], ["leaked bytes", "leaked_bytes", None],
    ["time-outs", "timeouts", None], ["errors", "errors", None],
]  # fmt: skip


@dataclass(frozen=True)
class _Rounds:
    """One tool's timed cases, and each figure by round: None unless every round has it."""

    cases: list[list[CaseRecord]]
    figures: dict[str, Floats | None]

    @classmethod
    def of(cls, cases: list[CaseRecord]) -> "_Rounds":
        rounds: dict[int, list[CaseRecord]] = defaultdict(list)
        for case in cases:
            # A recording that cannot be read is an error, and was given to no tool.
            if case.step == TIMED and case.duration:
                rounds[case.repeat].append(case)
        timings = [total_timing(each) for each in rounds.values()]
        figures = {}
        for name in ("wall_s", "cpu_s", "peak_rss_mb", "tree_rss_mb"):
            values = [getattr(timing, name, None) for timing in timings]
            figures[name] = np.array(values, float) if values and None not in values else None
        return cls(list(rounds.values()), figures)

    @property
    def audio_s(self) -> float:
        return sum(case.duration or 0 for each in self.cases[:1] for case in each)


def measure_bench(
    suites: Sequence[Suite], options: BenchOptions, load: float, run: Run, _: list[CaseRecord]
) -> None:
    """Add each tool's figures and requirements to the run. `load` is the machine's at the start."""
    cores = run.environment["cores"] or 1
    if load > 0.75 * cores and LOCAL in options.targets:
        run.warnings.append(
            f"Noise: the machine was busy (load {load:.1f} on {cores} cores). Close other "
            "programs, or go by CPU time."
        )
    groups: dict[str, list[CaseRecord]] = defaultdict(list)
    for record in run.cases:
        groups[record.suite].append(record)
    for suite in suites:
        order = [tool.name for tool in suite.tools]
        found = sorted(
            options.by_subject(groups[suite.name]), key=lambda x: order.index(x[1][0].tool)
        )
        subjects = {name_of(subject): subject for subject, _ in found}
        cases = {name_of(subject): own for subject, own in found}
        rounds = {tool: _Rounds.of(own) for tool, own in cases.items()}
        baseline = next((x for x in rounds if rounds[x].figures["wall_s"] is not None), None)
        for tool, own in rounds.items():
            where = {"suite": suite.name, **subjects[tool]}
            first = len(run.measurements)
            run.measurements += _costs(own, where)
            notes = [
                "Times are a round's total over the recordings. The first is the mean of "
                f"{options.repeat} rounds, with its 95% interval."
            ]
            if baseline and len(rounds) > 1:
                run.measurements += _ratios(own, rounds[baseline], where)
                notes.append(f"A ratio is to the time of {baseline}.")
            run.measurements += _failures(cases[tool], own, where)
            if options.leaks:
                notes += measure_leaks([x for x in cases[tool] if x.step == LEAKS], where, run)
            run.details += _details(own, where, notes)
            run.warnings += [f"{suite.name}, {tool}: {text}" for text in _doubts(own)]
            _require(suite, cases[tool], run.measurements[first:], where, run, options)


def _costs(rounds: _Rounds, where: Where) -> Iterator[Measurement]:
    for metric in ("wall_s", "cpu_s"):
        values = rounds.figures[metric]
        if values is None:
            yield Measurement(metric, None, "s", "lower", None, where)
            continue
        yield Measurement(metric, float(values.mean()), "s", "lower", mean_interval(values), where)
        for name, percent in _PERCENTILES.items():
            value = float(np.percentile(values, percent))
            yield Measurement(metric, value, "s", "lower", None, {**where, "statistic": name})
    speed = interval = None
    if (wall := rounds.figures["wall_s"]) is not None:
        speed = rounds.audio_s / float(wall.mean())
        if ends := mean_interval(wall):
            interval = rounds.audio_s / ends[1], rounds.audio_s / ends[0]
    yield Measurement("realtime_factor", speed, "x", "higher", interval, where)
    for metric in ("peak_rss_mb", "tree_rss_mb"):
        values = rounds.figures[metric]
        largest = None if values is None else float(values.max())
        yield Measurement(metric, largest, "MB", "lower", None, where)
        if values is not None:
            mean, place = float(values.mean()), {**where, "statistic": "mean"}
            yield Measurement(metric, mean, "MB", "lower", mean_interval(values), place)


def _ratios(rounds: _Rounds, baseline: _Rounds, where: Where) -> Iterator[Measurement]:
    for metric, figure in (("wall_ratio", "wall_s"), ("cpu_ratio", "cpu_s")):
        values, base = rounds.figures[figure], baseline.figures[figure]
        ratio = interval = None
        # With -k, tools may have been given different recordings.
        if values is not None and base is not None and rounds.audio_s == baseline.audio_s:
            ratio = float(values.mean() / base.mean()) if base.any() else None
            interval = None if rounds is baseline else ratio_interval(values, base, "positive")
        yield Measurement(metric, ratio, "x", "lower", interval, where)


def _failures(cases: list[CaseRecord], rounds: _Rounds, where: Where) -> Iterator[Measurement]:
    errors = [case.error for case in cases if case.step == TIMED and case.error]
    timeouts = sum(error.timed_out for error in errors)
    yield Measurement("timeouts", timeouts, "cases", "lower", None, where)
    yield Measurement("errors", len(errors), "cases", "lower", None, where)
    if timeouts and rounds.cases:
        spent = sum(case.timing.wall_s for each in rounds.cases for case in each if case.timing)
        place = {**where, "statistic": "at least"}
        yield Measurement("wall_s", spent / len(rounds.cases), "s", "lower", None, place)


def _details(rounds: _Rounds, where: Where, notes: list[str]) -> Iterator[Detail]:
    yield Detail("summary", where, {"columns": _COLUMNS, "notes": notes})
    known = {name: values for name, values in rounds.figures.items() if values is not None}
    if not known:
        return
    yield Detail("rounds", where, {name: values.tolist() for name, values in known.items()})
    ones = np.ones(len(rounds.cases))
    ratios: list[tuple[str, str, str | None, Where]] = [
        (name, name, "rounds", {"statistic": "mean"} if name.endswith("mb") else {})
        for name in known
    ]
    ratios.append(("realtime_factor", "audio_s", "wall_s", {}))
    columns = {**known, "rounds": ones, "audio_s": rounds.audio_s * ones}
    yield ratio_tally(where, [f"round {x + 1}" for x in range(len(ones))], columns, ratios)


def _doubts(rounds: _Rounds) -> Iterator[str]:
    first = rounds.cases[0] if rounds.cases else []
    unmet = sum(
        any(not x.passed and x.kind != "truth" for x in case.checks)
        for case in first
        if not case.error
    )
    if unmet:
        yield f"it failed the expectations of {unmet} of {len(first)} tests. See `earbench test`."
    if (wall := rounds.figures["wall_s"]) is None:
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


def _require(
    suite: Suite,
    cases: list[CaseRecord],
    costs: list[Measurement],
    where: Where,
    run: Run,
    options: BenchOptions,
) -> None:
    gates = [x for x in suite.gates if applies(x, where, options.targets)]
    found: list[Measurement | Detail] = [*costs]
    if any(gate.metric not in RUN_METRICS for gate in gates):
        once = [case for case in cases if case.step == TIMED and not case.repeat]
        found += score_cases(suite, once, where, run, options.seed)
    for gate in gates:
        hint = "a case broke or timed out" if any(case.error for case in cases) else ""
        run.requirements += check_gate(gate, found, where, hint=hint)
