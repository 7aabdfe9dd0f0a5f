"""Comparing two runs, or two tools.

The result is itself a run, whose measurements are differences (after minus before) and whose one
detail is a `Comparison`. Nothing here knows a task, a command or a metric by name: each run
records its metrics, its headlines and its counts per recording.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from earbench.commands.compare import gate
from earbench.commands.compare.cases import CaseOutcomes, compare_cases
from earbench.commands.compare.conditions import GatedConditions
from earbench.commands.compare.events import EventChanges
from earbench.commands.compare.figures import Figure, choose_gating, figures_of
from earbench.commands.compare.files import moved_files
from earbench.commands.compare.judging import judge
from earbench.commands.compare.setups import (
    change_of_rules,
    change_of_truth,
    changed_settings,
    differences_in_setup,
)
from earbench.commands.compare.sides import choose_tools
from earbench.commands.compare.significance import fewest_for_a_test
from earbench.commands.compare.slices import sliced_pairs
from earbench.commands.compare.subjects import SubjectPair, compares_targets, pair_subjects
from earbench.commands.shared.mistakes import Rules
from earbench.core.details.comparison import Comparison, MovedFiles, Side
from earbench.core.measurements import Measurement
from earbench.errors import EarbenchError, suggest
from earbench.runs import Cases, Run, RunStore, new_run


def compare(
    before: Run,
    after: Run,
    *,
    tools: tuple[str | None, str | None] = (None, None),
    metric: str | None = None,
    fail_on_regression: bool = False,
    max_drop: float = gate.DEFAULT_MAX_DROP,
    conditions: Sequence[str] = (),
    by: Sequence[str] = (),
    metadata: Any = None,
    audio: Path | None = None,
    primary_only: bool = False,
    seed: int = 0,
    command: Sequence[str] = (),
) -> Run:
    """Say what changed from one run to another. The comparison is returned, and not saved.

    >>> compare(find_run(), find_run(), fail_on_regression=True).status
    'passed'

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
        by: Also compare each value of these, such as "site" or "hour". Slices do not gate.
        metadata: A table of what is known of each recording, or a DataFrame.
        audio: The folder of the recordings, if the runs do not know where they are.
        primary_only: Leave out the other measurements, unless they fail the gate. It is quicker.
        seed: Seeds the permutations.
        command: The command line, for the record.
    """
    if not max_drop >= 0:
        raise EarbenchError(f"max_drop is {max_drop}. Give a share of the value, such as 0.05.")
    tools = choose_tools(before, after, tools)
    shared, gone, unpaired = pair_subjects(before, after, tools)
    _require_something_shared(before, after, shared, metric)
    gated = GatedConditions(conditions, [pair.before.where for pair in shared])

    figures: list[Figure] = []
    files: list[MovedFiles | None] = []
    doubts: list[str] = []
    for pair in [*shared, *sliced_pairs(shared, after, by, metadata, audio, doubts)]:
        gating = choose_gating(pair, metric) if gated.covers_figures(pair.before.where) else {}
        if primary_only and not fail_on_regression:
            gating = {key: why for key, why in gating.items() if why == "primary"}
        own = list(figures_of(pair, gating, all_figures=not primary_only, seed=seed))
        figures += own
        files.append(moved_files(pair, own) if gating else None)
    judge(figures, max_drop)
    events = EventChanges(Rules(before), Rules(after))
    cases = _compare_cases(before, after, tools, gated, events)
    other_truth = change_of_truth(before, after, shared, cases)

    first = Side(before.id, before.name, tools[0], before.started)
    second = Side(after.id, after.name, tools[1], after.started)
    settings = {"before": asdict(first), "after": asdict(second), "seed": seed, "metric": metric}
    settings |= {"max_drop": max_drop, "conditions": list(conditions)}
    run = new_run("compare", after.subject, settings, command)
    run.warnings += [
        *differences_in_setup(before, after, cases),
        *doubts,
        *_doubts(figures, unpaired),
    ]
    if fail_on_regression:
        gate.require_direction(figures)
        if not cases.regressions:
            gate.require_same_terms(change_of_rules(before, after), other_truth)
        run.requirements += gate.requirements(figures, cases)
    run.conclude()
    if fail_on_regression and not run.exit_code:
        gated_pairs = [pair for pair in shared if gated.covers_figures(pair.before.where)]
        obstacles = chain(
            # A suite may hold nothing but expectations that no measurement counts.
            gate.obstacles_in_figures(figures, may_be_undefined=cases.has_verdicts and not metric),
            gate.obstacles_in_data(gated_pairs, gone, cases),
        )
        if obstacle := next(obstacles, None):
            raise EarbenchError(obstacle)

    if primary_only:
        figures = [x for x in figures if x.gating == "primary" or x.regression]
    differences = [figure.recorded() for figure in figures]
    run.measurements = [
        Measurement(x.metric, x.difference, x.unit, x.better, x.interval, x.where)
        for x in differences
    ]
    comparison = Comparison(
        before=first,
        after=second,
        seed=seed,
        max_drop=max_drop,
        conditions=list(conditions),
        figures=differences,
        gate=run.status if fail_on_regression else None,
        same_truth=not other_truth,
        fixed=cases.fixed,
        broken=cases.broken,
        regressions=cases.regressions,
        events=events.found,
        files=list(filter(None, files)),
        settings=changed_settings(before, after, tools),
    )
    run.details = [comparison.at({})]
    return run


def is_whole(run: Run) -> bool:
    """Whether a run ended, and left out none of its suite's tests."""
    is_part = run.settings.get("keyword") or run.settings.get("last_failed")
    return run.status not in ("running", "interrupted") and not is_part


def changes_since_previous(run: Run) -> Run | None:
    """Compare a run's headlines and cases with the last whole run before it, if one compares."""
    store = RunStore()
    earlier = [head for head in store.history(run) if head.started < run.started and is_whole(head)]
    # `bisect` saves runs of old commits. Only the baseline of this very command is worth comparing.
    earlier = [
        head
        for head in earlier
        if not head.environment.get("from_commit") or head.command == run.command
    ]
    try:
        return compare(store.load(earlier[-1].id), run, primary_only=True) if earlier else None
    except EarbenchError:
        return None


def _require_something_shared(
    before: Run, after: Run, shared: list[SubjectPair], metric: str | None
) -> None:
    if not shared and before.kind != after.kind:
        raise EarbenchError(
            f"This run of `{before.kind}` cannot be compared with this one of `{after.kind}`: "
            "they do not measure the same thing of the same tools."
        )
    if not shared:
        raise EarbenchError(
            f"Runs {before.id} and {after.id} have no suite and tool in common. "
            "To compare different tools, name them as RUN:TOOL."
        )
    if metric and not any(pair.before.find(metric) for pair in shared):
        known = {m.metric for pair in shared for m in pair.before.measurements}
        raise EarbenchError(f"--metric: the runs share no {metric!r}. {suggest(metric, known)}")


def _compare_cases(
    before: Run,
    after: Run,
    tools: tuple[str | None, str | None],
    gated: GatedConditions,
    events: EventChanges,
) -> CaseOutcomes:
    old, new = (
        run.cases.where(tool=tool) if tool else run.cases
        for run, tool in zip((before, after), tools, strict=True)
    )
    by = ["tool"] if tools[0] == tools[1] else []
    if compares_targets(before) or compares_targets(after):
        by.append("target")
    # Each command makes its cases in its own way, but an error in one is a regression all the same.
    old = old if before.kind == after.kind else Cases()
    if not (old and new):
        # Some commands record cases only on request, and their errors always.
        old, new = old.where(status="error"), new.where(status="error")
    return compare_cases(old, new, by=by, gates=gated.covers_case, events=events)


def _doubts(figures: list[Figure], unpaired: int) -> Iterator[str]:
    if unpaired:
        yield f"{unpaired:,} combinations of suite, tool and condition are on one side only."
    for figure in figures:
        if figure.gating == "primary" and figure.change == "too few" and figure.test:
            yield (
                f"The change in {figure.metric.name} cannot be significant: that takes a clear "
                f"difference in at least {fewest_for_a_test()} recordings or timed rounds (more "
                f"with several suites or tools), and there is one in "
                f"{figure.test.differing_clearly}."
            )
            return
