"""Comparing two runs, or two tools.

The result is itself a run, of kind "compare", whose measurements are differences (after minus
before). Its detail "comparison" is

    {"before": side, "after": side, "figures": [...], "fixed": [...], "broken": [...],
     "regressions": [...], "gate": "passed", "failed" or null, "max_drop": 0.02,
     "same_truth": true}

"fixed", "broken" and "regressions" name cases. A figure has "metric", "where", "unit", "better",
"before", "after", "difference", "interval", "p_value", "recordings", "differing" (how many of
them), "primary", "gates", "regression" (why it is one, or null) and "change": "better", "worse",
"different", "unclear", "same", "too few" (recordings differ) or "untested".
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from earbench.commands.compare import gate
from earbench.commands.compare.cases import (
    compares_targets,
    describe_changes,
    differences_in_setup,
    files_left_out,
    pair_cases,
)
from earbench.commands.compare.conditions import GatedConditions
from earbench.commands.compare.figures import Figure, choose_roles, figures_of
from earbench.commands.compare.judging import judge
from earbench.commands.compare.sides import require_tool, tools_of
from earbench.commands.compare.significance import fewest_for_a_test
from earbench.commands.compare.subjects import Subject, subjects_of
from earbench.commands.compare.truth import change_of_truth
from earbench.core.measurements import Detail, Measurement
from earbench.errors import EarbenchError, suggest
from earbench.runs import Run, RunStore, new_run


def compare(
    before: Run,
    after: Run,
    *,
    tools: tuple[str | None, str | None] = (None, None),
    metric: str | None = None,
    fail_on_regression: bool = False,
    max_drop: float = gate.DEFAULT_MAX_DROP,
    conditions: Sequence[str] = (),
    primary_only: bool = False,
    seed: int = 0,
    command: Sequence[str] = (),
) -> Run:
    """Say what changed from one run to another. The comparison is returned, and not saved.

    Args:
        before: The baseline.
        after: The run to judge. It may be the same run, with two `tools`.
        tools: The tool to take from each run. By default, tools are paired by name.
        metric: The primary measurement. The default is the headline.
        fail_on_regression: Fail on a case that newly breaks or fails a written expectation, and
            on a loss in the primary measurement or in a label, under any condition. Raise
            `EarbenchError` if the runs differ in their truth or their rules of scoring, or if
            nothing fails but they cannot show that nothing got worse.
        max_drop: The share of its value that the primary measurement may lose when too few
            recordings differ for a test.
        conditions: The conditions that gate beside clean audio. The default is all.
        primary_only: Leave out the other measurements, unless they fail the gate. It is quicker.
        seed: Seeds the permutations.
        command: The command line, for the record.
    """
    if not max_drop >= 0:
        raise EarbenchError(f"max_drop is {max_drop}. Give a share of the value, such as 0.05.")
    tools = _choose_tools(before, after, tools)
    old, new = subjects_of(before, tools[0]), subjects_of(after, tools[1])
    shared = [(old[key], new[key]) for key in new if key in old]
    if not shared:
        raise EarbenchError(
            f"Runs {before.id} and {after.id} have no suite and tool in common. "
            "To compare different tools, name them as RUN:TOOL."
        )
    if metric and not any(subject.find(metric) for subject, _ in shared):
        known = {m.metric for subject, _ in shared for m in subject.measurements}
        raise EarbenchError(f"--metric: the runs share no {metric!r}. {suggest(metric, known)}")
    gated = GatedConditions(conditions, [subject.where for subject, _ in shared])

    figures: list[Figure] = []
    for pair in shared:
        roles = choose_roles(*pair, metric) if gated.covers_figures(pair[0].where) else {}
        if primary_only and not fail_on_regression:
            roles = {key: role for key, role in roles.items() if role == "primary"}
        figures += figures_of(*pair, roles, all_figures=not primary_only, seed=seed)
    judge(figures, max_drop)
    for figure in figures:
        if gate.is_timed(figure, after.kind) and figure.change in ("too few", "untested"):
            # Times differ from run to run, so without a test a drop says nothing.
            figure.regression = figure.regression if figure.after is None else None

    sides = zip((before, after), tools, strict=True)
    cases = [[case for case in side.cases if tool in (None, case.tool)] for side, tool in sides]
    by_target = compares_targets(before) or compares_targets(after)
    pairs = pair_cases(*cases, same_tools=tools[0] == tools[1], by_target=by_target)
    changes = describe_changes(pairs, *cases, gates=gated.covers_case)

    settings = {"before": _name(before, tools[0]), "after": _name(after, tools[1]), "seed": seed}
    settings |= {"max_drop": max_drop, "conditions": list(conditions)}
    run = new_run("compare", after.subject, settings | {"metric": metric}, command)
    run.warnings += differences_in_setup(
        before, after, pairs, sum(map(len, cases)) - 2 * len(pairs)
    )
    run.warnings += _doubts(figures, len(old) + len(new) - 2 * len(shared))
    other_truth = change_of_truth(before, after, shared, pairs)
    if fail_on_regression:
        _require_direction(figures)
        if not changes["regressions"]:
            gate.require_same_terms(before, after, other_truth)
        run.requirements += gate.requirements(
            figures, changes["regressions"], has_cases=bool(pairs)
        )
    run.conclude()
    if fail_on_regression and not run.exit_code:
        # A suite may hold nothing but expectations that no measurement counts.
        has_verdicts = after.kind == "test" and any(not (a.error or b.error) for a, b in pairs)
        obstacles = chain(
            gate.obstacles_in_figures(
                figures, after.kind, may_be_undefined=has_verdicts and not metric
            ),
            gate.obstacles_in_data(
                _gated(shared, gated),
                [old[key] for key in old if key not in new],
                files_left_out(pairs, *cases, kind=after.kind),
            ),
        )
        if obstacle := next(obstacles, None):
            raise EarbenchError(obstacle)

    if primary_only:
        figures = [x for x in figures if x.role == "primary" or x.regression]
    run.measurements = [
        Measurement(x.metric, x.difference, x.unit, x.better, x.interval, x.where) for x in figures
    ]
    outcome = {
        "figures": [figure.to_json() for figure in figures],
        "gate": run.status if fail_on_regression else None,
        "same_truth": not other_truth,
    }
    run.details = [Detail("comparison", {}, {**settings, **outcome, **changes})]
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


def _gated(
    shared: list[tuple[Subject, Subject]], conditions: GatedConditions
) -> list[tuple[Subject, Subject]]:
    return [pair for pair in shared if conditions.covers_figures(pair[0].where)]


def _require_direction(figures: list[Figure]) -> None:
    for figure in figures:
        if figure.role and figure.better is None:
            raise EarbenchError(
                f"Neither more nor less {figure.metric} is better, so it cannot gate. Name another "
                "measurement with --metric."
            )


def _doubts(figures: list[Figure], unpaired: int) -> Iterator[str]:
    if unpaired:
        yield f"{unpaired:,} combinations of suite, tool and condition are on one side only."
    for figure in figures:
        if figure.role == "primary" and figure.change == "too few" and figure.test:
            yield (
                f"The change in {figure.metric} cannot be significant: that takes a clear "
                f"difference in at least {fewest_for_a_test()} recordings or timed rounds (more "
                f"with several suites or tools), and there is one in "
                f"{figure.test.differing_clearly}."
            )
            return


def _name(run: Run, tool: str | None) -> dict[str, Any]:
    return {"id": run.id, "name": run.name, "tool": tool, "started": run.started}
