"""Comparing two runs, or two tools.

The result is itself a run, of kind "compare", whose measurements are differences (after minus
before). Its detail "comparison" is

    {"before": side, "after": side, "figures": [...], "fixed": [...], "broken": [...],
     "regressions": [...]}

A figure has "metric", "where", "unit", "before", "after", "difference", "interval", "p_value",
"recordings", "primary", and "change": "better", "worse", "different", "unclear", "same",
"too few" (recordings) or "untested". The last three lists name cases.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from earbench.cache import data_digest
from earbench.errors import EarbenchError, suggest
from earbench.experiments.compare.cases import (
    compares_targets,
    cost_tally,
    describe_changes,
    differences_in_setup,
    pair_cases,
)
from earbench.experiments.compare.paired import (
    FEWEST_RECORDINGS,
    LEVEL,
    Key,
    Paired,
    compare_tallies,
    holm,
    key_of,
)
from earbench.experiments.compare.sides import require_tool, tools_of
from earbench.measurements import Detail, Measurement, Where, split_average, subject_of
from earbench.runs import CLEAN, CaseRecord, Requirement, Run, RunStore, new_run
from earbench.stats import Tally

_Figure = dict[str, Any]
# What a `where` leaves unsaid.
_USUAL = {"condition": CLEAN, "target": "local"}


def compare(
    before: Run,
    after: Run,
    *,
    tools: tuple[str | None, str | None] = (None, None),
    metric: str | None = None,
    fail_on_regression: bool = False,
    primary_only: bool = False,
    seed: int = 0,
    command: Sequence[str] = (),
) -> Run:
    """Say what changed from one run to another. The comparison is returned, and not saved.

    Args:
        before: The baseline.
        after: The run to judge. It may be the same run, with two `tools`.
        tools: The tool to take from each run. By default, each is compared with its namesake.
        metric: The primary measurement. The default is the headline.
        fail_on_regression: Fail on a written expectation that newly fails, or on a significant
            loss in the primary measurement.
        primary_only: Leave out all other measurements, which is quicker.
        seed: Seeds the resampling.
        command: The command line, for the record.
    """
    tools = _choose_tools(before, after, tools)
    old, new = _subjects(before, tools[0]), _subjects(after, tools[1])
    shared = [(old[key], new[key]) for key in new if key in old]
    if not shared:
        raise EarbenchError(
            f"Runs {before.id} and {after.id} have no suite and tool in common. "
            "To compare different tools, name them as RUN:TOOL."
        )
    settings = {"before": _name(before, tools[0]), "after": _name(after, tools[1]), "seed": seed}
    run = new_run("compare", after.subject, settings | {"metric": metric}, command)
    figures = [x for pair in shared for x in _figures(*pair, metric, primary_only, seed)]
    primary = [figure for figure in figures if figure["primary"]]
    if metric and not primary:
        known = {m.metric for _, subject in shared for m in subject.measurements}
        raise EarbenchError(f"--metric: the runs share no {metric!r}. {suggest(metric, known)}")
    _judge(figures, primary)

    sides = zip((before, after), tools, strict=True)
    cases = [[case for case in side.cases if tool in (None, case.tool)] for side, tool in sides]
    by_target = compares_targets(before) or compares_targets(after)
    pairs = pair_cases(*cases, same_tools=tools[0] == tools[1], by_target=by_target)
    changes = describe_changes(pairs)
    run.warnings += differences_in_setup(
        before, after, pairs, sum(map(len, cases)) - 2 * len(pairs)
    )
    run.warnings += _doubts(primary, len(old) + len(new) - 2 * len(shared))
    run.measurements = [
        Measurement(x["metric"], x["difference"], x["unit"], x["better"], x["interval"], x["where"])
        for x in figures
    ]
    run.details = [Detail("comparison", {}, {**settings, "figures": figures, **changes})]
    if fail_on_regression and any(cases) and not pairs:
        raise EarbenchError(
            "The runs have no case in common, so nothing gates. Make a new baseline."
        )
    if fail_on_regression:
        run.requirements = list(_gates(primary, changes["regressions"], bool(pairs)))
    run.conclude()
    return run


def is_whole(run: Run) -> bool:
    """Whether a run ended, and left out none of its suite's tests."""
    is_part = run.settings.get("keyword") or run.settings.get("last_failed")
    return run.status not in ("running", "interrupted") and not is_part


def changes_since_previous(run: Run) -> Run | None:
    """Compare a run's headlines and cases with the last whole run before it, if one compares."""
    store = RunStore()
    earlier = [head for head in store.history(run) if head.started < run.started and is_whole(head)]
    try:
        return compare(store.load(earlier[-1].id), run, primary_only=True) if earlier else None
    except EarbenchError:
        return None


@dataclass
class _Subject:
    """One tool in one suite, under one condition."""

    where: Where
    measurements: list[Measurement] = field(default_factory=list)
    tallies: list[Any] = field(default_factory=list)
    cases: list[CaseRecord] = field(default_factory=list)
    headline: str | None = None

    def keyed_tallies(self) -> dict[object, Tally]:
        """Key each tally by what it measures, so that only like is compared with like."""
        tallies = [Tally.from_json(data) for data in self.tallies]
        keyed: dict[object, Tally] = {}
        for tally in [*tallies, *([cost_tally(self.cases)] if self.cases else [])]:
            ratios = tally.parameters.get("ratios")
            kind = ratios[0]["metric"] if ratios else data_digest(tally.parameters)
            keyed.setdefault((tally.formula, kind), tally)
        return keyed


def _choose_tools(
    before: Run, after: Run, tools: tuple[str | None, str | None]
) -> tuple[str | None, str | None]:
    if before.kind != after.kind:
        raise EarbenchError(
            f"A run of `{before.kind}` cannot be compared with one of `{after.kind}`."
        )
    names = [tools_of(before), tools_of(after)]
    first, second = tools
    if first or second:
        first = first or (names[0][0] if len(names[0]) == 1 else second)
        second = second or (names[1][0] if len(names[1]) == 1 else first)
    elif len(names[0]) == len(names[1]) == 1:
        # Two runs of one tool each, such as the scores of two files, pair whatever its name.
        first, second = names[0][0], names[1][0]
    for run, tool in ((before, first), (after, second)):
        if run.status in ("running", "interrupted"):
            cure = "Run it again" if run.kind in ("bench", "scale") else "Finish it with --resume"
            raise EarbenchError(f"Run {run.id} is {run.status}. {cure}.")
        require_tool(run, tool)
    return first, second


def _subjects(run: Run, tool: str | None) -> dict[object, _Subject]:
    unsaid = {"tool"} if tool else set()
    unsaid |= set() if compares_targets(run) else {"target"}

    def key(where: Where) -> object:
        said = ((k, v) for k, v in where.items() if _USUAL.get(k) != v)
        return frozenset((k, v) for k, v in said if k not in unsaid)

    subjects: dict[object, _Subject] = {}
    for measurement in run.measurements:
        if tool in (None, measurement.where.get("tool")):
            where = subject_of(measurement.where)
            subjects.setdefault(key(where), _Subject(where)).measurements.append(measurement)
    for detail in run.details:
        if tool in (None, detail.where.get("tool")) and (
            subject := subjects.get(key(detail.where))
        ):
            if detail.kind == "tally":
                subject.tallies.append(detail.data)
            elif detail.kind == "scoring":
                subject.headline = detail.data["headline"]
    for case in run.cases if run.kind == "test" else ():
        where = {"suite": case.suite, "condition": case.condition}
        where |= run.entrant(case.tool, case.target)
        if tool in (None, case.tool) and (subject := subjects.get(key(where))):
            subject.cases.append(case)
    return subjects


def _figures(
    before: _Subject, after: _Subject, metric: str | None, primary_only: bool, seed: int
) -> Iterator[_Figure]:
    def keyed(subject: _Subject) -> dict[Key, Measurement]:
        return {
            key_of(m.metric, {k: v for k, v in m.where.items() if k not in subject.where}): m
            for m in subject.measurements
            if "file" not in m.where
        }

    old, new = keyed(before), keyed(after)
    wanted, average = split_average(metric or after.headline or after.measurements[0].metric)
    gates = (
        after.where.get("condition", CLEAN) == CLEAN and after.where.get("mode") != "expectations"
    )
    named = (k for k, m in new.items() if m.metric == wanted and average.items() <= m.where.items())
    primary = next((key for key in named if "label" not in new[key].where), None)
    if primary_only and not gates:
        return
    earlier, paired = before.keyed_tallies(), dict[Key, Paired]()
    for kind, tally in after.keyed_tallies().items():
        if kind in earlier and not (primary_only and primary in paired):
            paired = compare_tallies(earlier[kind], tally, seed=seed) | paired
    for key, measurement in new.items():
        if key not in old or (primary_only and key != primary):
            continue
        values = [old[key].value, measurement.value]
        test = paired.get(key) if None not in values else None
        if test:
            values = [x if math.isfinite(x) else None for x in (test.before, test.after)]
        if isinstance(measurement.value, int):
            values = [None if x is None else round(x) for x in values]
        yield {
            "metric": measurement.metric,
            "where": dict(measurement.where),
            "unit": measurement.unit,
            "better": measurement.better,
            "before": values[0],
            "after": values[1],
            "difference": None if values[0] is None or values[1] is None else values[1] - values[0],
            "interval": test and test.interval,
            "p_value": test and test.p_value,
            "recordings": test and test.recordings,
            "primary": gates and key == primary,
        }


def _judge(figures: list[_Figure], primary: list[_Figure]) -> None:
    tested = [x for x in primary if x["p_value"] is not None]
    for figure, adjusted in zip(tested, holm([x["p_value"] for x in tested]), strict=True):
        figure["p_value"] = adjusted
        if adjusted > LEVEL:
            figure["interval"] = min(figure["interval"][0], 0.0), max(figure["interval"][1], 0.0)
    for figure in figures:
        difference, interval = figure["difference"], figure["interval"]
        if difference is not None and abs(difference) < 1e-12:
            figure["change"] = "same"
        elif interval is None:
            figure["change"] = "untested"
        elif interval[0] <= 0 <= interval[1]:
            figure["change"] = "unclear" if figure["recordings"] >= FEWEST_RECORDINGS else "too few"
        elif figure["better"] is None:
            figure["change"] = "different"
        else:
            is_gain = (difference > 0) == (figure["better"] == "higher")
            figure["change"] = "better" if is_gain else "worse"


def _doubts(primary: list[_Figure], unpaired: int) -> Iterator[str]:
    if unpaired:
        yield f"{unpaired:,} combinations of suite, tool and condition are on one side only."
    changed = [x for x in primary if x["change"] != "same" and x["difference"] is not None]
    if few := [x for x in changed if x["recordings"] and x["recordings"] < FEWEST_RECORDINGS]:
        yield (
            f"A change in {few[0]['metric']} cannot be significant here: the test needs results "
            f"for at least {FEWEST_RECORDINGS} recordings that both sides share, and has "
            f"{few[0]['recordings']}. In `bench`, each round of --repeat counts as one."
        )


def _gates(
    primary: list[_Figure], regressions: list[Any], has_cases: bool
) -> Iterator[Requirement]:
    if has_cases:
        reason = "is above 0" if regressions else ""
        yield Requirement(
            "newly failing expectations", "0", len(regressions), not reason, {}, reason
        )
    for figure in primary:
        if figure["better"] is None:
            raise EarbenchError(f"--metric: neither more nor less {figure['metric']} is better.")
        if figure["recordings"] is None and figure["difference"] and figure["change"] != "same":
            raise EarbenchError(
                f"{figure['metric']} went from {figure['before']:.4g} to {figure['after']:.4g}, "
                "which cannot be tested: the runs share no recording by name, were scored in "
                "different modes, or keep no counts per recording for it. Make a new baseline, or "
                "gate with `require`."
            )
        reason = "is a significant loss" if figure["change"] == "worse" else ""
        if figure["after"] is None and figure["before"] is not None:
            reason = "is no longer defined"
        name, where = f"the change in {figure['metric']}", subject_of(figure["where"])
        yield Requirement(
            name, "no significant loss", figure["difference"], not reason, where, reason
        )


def _name(run: Run, tool: str | None) -> dict[str, Any]:
    return {"id": run.id, "name": run.name, "tool": tool, "started": run.started}
