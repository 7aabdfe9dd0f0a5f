"""A suite's measurements for each tool, and its gates on them.

Each tool's task sums up its cases. What is measured of every tool is added here: its costs, the
share of its cases that passed, and where it breaks under each sweep.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from earbench.commands.shared.costs import BENCH_ONLY, ERRORS, SPEED, TIMINGS, measure_costs
from earbench.commands.shared.gates import applies, check_gate, needs_conditions
from earbench.commands.shared.placement import Placement
from earbench.commands.shared.slicing import measure_slices, slices_of
from earbench.commands.shared.sweeps import BREAKING_POINT, condition_where, measure_sweeps
from earbench.core.details.summary import declare
from earbench.core.details.sweep import SettingSweep
from earbench.core.events import Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Ratio
from earbench.core.ratios import measure_ratios
from earbench.entries.gates import Gate
from earbench.runner import Case
from earbench.runs import CLEAN, CaseRecord, Cases, Run
from earbench.suite import Suite

if TYPE_CHECKING:
    from earbench.metadata.slices import Slices

_PASS_RATE = Ratio(
    "pass_rate",
    "share of cases passed",
    None,
    "higher",
    numerator="passed",
    denominator="cases",
    description="The share of cases without a mistake. It is measured if the suite has conditions "
    "or requires it.",
)
_COSTS = tuple(metric.name for metric in (SPEED, *TIMINGS))
_BENCH_ONLY = tuple(metric.name for metric in BENCH_ONLY)
# What is measured of any tool, however well it does its task.
RUN_METRICS = (*_COSTS, ERRORS.name, *_BENCH_ONLY)
# What `require` may name besides the metrics of tasks.
MORE_METRICS = (*RUN_METRICS, BREAKING_POINT, _PASS_RATE.name)
# Why a required metric may be missing.
_HINTS = {
    **dict.fromkeys(_COSTS, "cached, saved and broken cases have no timings"),
    **dict.fromkeys(_BENCH_ONLY, "only `earbench bench` measures it"),
}

_Found = list[Measurement | Detail]


def judges_clean_accuracy(gate: Gate) -> bool:
    """Whether a gate says how well a tool must do on the recordings as they are."""
    return not needs_conditions(gate) and gate.metric not in RUN_METRICS


def measure_suites(
    suites: Sequence[Suite],
    run: Run,
    records: Cases,
    *,
    placement: Placement,
    seed: int,
    checks_gates: bool = True,
    slices: "Mapping[str, Slices | None] | None" = None,
) -> None:
    """Add each suite's measurements, details and requirements to the run."""
    has_conditions = any(suite.conditions for suite in suites)
    for suite in suites:
        subjects = placement.by_subject(records.where(suite=suite.name))
        for subject, cases in subjects:
            where = {"suite": suite.name, **subject}
            if suite.conditions:
                found = _under_conditions(suite, cases, where, run, seed)
            else:
                place = {**where, "condition": CLEAN} if has_conditions else where
                found = [*score_cases(suite, cases, place, run, seed), *measure_costs(cases, place)]
                if any(gate.metric == _PASS_RATE.name for gate in suite.gates):
                    found += _pass_rate(cases, place)
            if sliced := (slices or {}).get(suite.name):
                found += _of_slices(
                    suite, cases, where, sliced, seed, has_conditions=has_conditions
                )
            run.add(found)
            for gate in suite.gates:
                if checks_gates and applies(gate, where, placement.targets):
                    task = suite.task_of(str(where["tool"]))
                    hint = _HINTS.get(gate.metric) or task.why_unmeasured(gate.metric)
                    run.requirements += check_gate(
                        gate,
                        found,
                        where,
                        conditions=suite.conditions,
                        hint=hint,
                        why_unproven=task.why_unproven,
                    )
        for tool, own in groupby(suite.variants, key=attrgetter("tool")):
            settings = {x.name: {key: str(value) for key, value in x.settings.items()} for x in own}
            run.add([SettingSweep(tool, settings).at({"suite": suite.name})])
        if suite.gates and subjects and not checks_gates:
            run.warnings.append(f"{suite.name}: `require` is not checked on --last-failed.")


def find_suite_slices(
    suites: Sequence[Suite], cases: Iterable[Case], run: Run
) -> "dict[str, Slices | None]":
    """Divide each suite's recordings, before they are run, so that a mistake costs no time."""
    slices = {}
    for suite in suites:
        if suite.by and (paths := {x.file: x.path for x in cases if x.suite == suite.name}):
            slices[suite.name] = slices_of(
                list(paths), suite.by, suite.metadata, paths, run.warnings
            )
    return slices


def _of_slices(
    suite: Suite, cases: Cases, where: Where, slices: "Slices", seed: int, *, has_conditions: bool
) -> _Found:
    task, found = suite.task_of(str(where["tool"])), _Found()
    parts = [(cases.where(condition=x.text), condition_where(x)) for x in suite.conditions]
    for own, condition in parts or [(cases, {"condition": CLEAN} if has_conditions else {})]:

        def measure(
            positions: Indices, place: Where, own: Cases = own
        ) -> Sequence[Measurement | Detail]:
            return task.summarise(own[positions], place, seed).items

        files = [file for (file,) in own.values("file")]
        found += measure_slices(slices, files, {**where, **condition}, measure)
    return found


def score_cases(
    suite: Suite, cases: Iterable[CaseRecord], where: Where, run: Run, seed: int
) -> _Found:
    """Measure how well one tool did its task under one condition."""
    figures = suite.task_of(str(where["tool"])).summarise(cases, where, seed)
    # What is wrong with the truth would be said again for every strength.
    if where.get("condition", CLEAN) == CLEAN:
        warnings = [f"{suite.name}, {where['tool']}: {warning}" for warning in figures.warnings]
        run.warnings += [warning for warning in warnings if warning not in run.warnings]
    return list(figures.items)


def _under_conditions(suite: Suite, cases: Cases, where: Where, run: Run, seed: int) -> _Found:
    found: _Found = []
    # Each condition, with its overall measurements by the names of their metrics.
    measured = []
    for condition in suite.conditions:
        if chosen := cases.where(condition=condition.text):
            place = {**where, **condition_where(condition)}
            part = score_cases(suite, chosen, place, run, seed)
            part += [*measure_costs(chosen, place), *_pass_rate(chosen, place)]
            overall = [x for x in part if isinstance(x, Measurement) and x.is_overall]
            measured.append((condition, {x.metric: x for x in reversed(overall)}))
            found += part
    clean = next((scores for condition, scores in measured if condition.is_clean), None)
    candidates = suite.task_of(str(where["tool"])).swept_metrics()
    if clean is not None:
        candidates = [x for x in candidates if x.name in clean and clean[x.name].value is not None]
    metric = candidates[0] if candidates else _PASS_RATE
    chance = (clean or {}).get(f"chance_{metric.name}")
    curve = [(condition, scores.get(metric.name)) for condition, scores in measured]
    return [*found, *measure_sweeps(curve, metric, where, chance.value if chance else None)]


def _pass_rate(cases: Cases, where: Where) -> _Found:
    fields = cases.values("file", "status")
    counts = ((file, {"passed": status == "passed", "cases": 1}) for file, status in fields)
    declared = declare([_PASS_RATE], where, columns=[], stand_ins=[_PASS_RATE.name])
    return [*measure_ratios([_PASS_RATE], counts, where), declared]
