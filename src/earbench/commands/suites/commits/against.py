"""`test --against` and `bench --against`: the tools of a commit beside those of today."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from earbench.commands.compare import compare
from earbench.commands.compare.gate import DEFAULT_MAX_DROP
from earbench.commands.shared.origins import tool_origins
from earbench.commands.shared.reuse import Reuse
from earbench.commands.shared.suite_cases import make_cases, select_cases
from earbench.commands.suites.bench.options import BenchOptions
from earbench.commands.suites.bench.run import bench_suites
from earbench.commands.suites.commits.sides import Project, Side, side_of
from earbench.commands.suites.test import (
    RunSuiteOptions,
    SuiteOptions,
    load_suite_file,
    run_cases,
    start_run,
)
from earbench.core.details.comparison import Comparison
from earbench.errors import EarbenchError, ToolError
from earbench.runs import Cases, Requirement, Run, RunStore
from earbench.suite.schema import Document
from earbench.support.dependencies.survey import survey
from earbench.support.git import Commit, state_of

_WORKING_FOLDER = "the working folder"


@dataclass(frozen=True)
class Gate:
    """What counts as a regression. These are the options of `compare`."""

    metric: str | None = None
    max_drop: float = DEFAULT_MAX_DROP


class Against(NamedTuple):
    """A comparison, the saved run of today's tools, and the exit code that they earn together."""

    comparison: Run
    run: Run
    exit_code: int


def run_against(options: RunSuiteOptions, reference: str, gate: Gate) -> Against:
    """Run a suite with a commit's tools and with today's, save both runs, and compare them."""
    for flag in ("resume", "last_failed", "update_references"):
        if getattr(options, flag):
            raise EarbenchError(f"--{flag.replace('_', '-')} does not go with --against.")
    project = Project.of(Path(options.suite), options.tools)
    commit = project.repository.commit(reference)
    with side_of(project, commit) as old:
        before = run_side(old, options)
    require_working(before, commit)
    with side_of(project, None) as new:
        after = run_side(new, options)
    comparison = judge(before, after, (commit, None), gate, options)
    comparison.warnings[:0] = old.warnings
    return _conclude(comparison, after)


def bench_against(options: BenchOptions, reference: str, gate: Gate) -> Against:
    """Time a commit's tools and today's in turns, as one saved run, and compare them."""
    project = Project.of(Path(options.suite), options.tools)
    commit = project.repository.commit(reference)
    with side_of(project, commit) as old, side_of(project, None) as new:
        run, before, after = bench_sides(old, new, options)
    require_working(before, commit)
    comparison = judge(before, after, (commit, None), gate, options)
    comparison.warnings[:0] = [*old.warnings, *run.warnings]
    return _conclude(comparison, after)


def _conclude(comparison: Run, today: Run) -> Against:
    """Fail on an unmet `require` or an error of today's tools, even if the commit had it too.

    The comparison is what gets published, so it must show why the command fails.
    """
    faults = [requirement for requirement in today.requirements if not requirement.passed]
    if errors := len(today.cases.where(status="error")):
        faults.append(Requirement("errors", "0", errors, False, {}, "is above 0"))
    if not faults:
        return Against(comparison, today, comparison.exit_code)
    exit_code = comparison.exit_code or today.exit_code
    comparison.requirements += faults
    comparison.details = [
        replace(found, fails_by_itself=True).at(where)
        for where, found in Comparison.among(comparison.details)
    ]
    comparison.conclude()
    return Against(comparison, today, exit_code)


def run_side(side: Side, options: RunSuiteOptions) -> Run:
    """Run today's tests with one side's tools."""
    store = RunStore()
    loaded = load_suite_file(
        Path(options.suite),
        store,
        side.tools,
        options.conditions,
        options.by,
        options.metadata,
        side.adapt,
    )
    cases = options.spread(select_cases(make_cases(loaded, seed=options.seed), options.keyword))
    run, reuse = start_run(loaded, options), Reuse(store)
    run.settings = side.as_in_working_folder(run.settings)
    if side.commit:
        run.environment |= state_of(side.commit, has_changes=False) | {"from_commit": True}
    run = run_cases(loaded, cases, run, store, options, reuse)
    names = {tool.name for suite in loaded.suites for tool in suite.tools}
    side.require_own_files(
        file for name, tracker in reuse.trackers.values() if name in names for file in tracker.names
    )
    return run


def bench_sides(old: Side, new: Side, options: BenchOptions) -> tuple[Run, Run, Run]:
    """Return the run, in which the old tools are called NAME@COMMIT, and each side's part of it."""
    assert old.commit
    mark = f"@{old.commit.short}"

    def with_both(today: Document) -> Document:
        suites = {}
        for key, suite in today.test_suites.items():
            configs = {name + mark: x for name, x in old.configs_in(key).items()}
            suites[key] = suite.model_copy(update={"tool_configs": configs | new.configs_in(key)})
        tools = {name + mark: x for name, x in old.tools.items()} | today.tools | new.tools
        return today.model_copy(update={"tools": tools, "test_suites": suites})

    names = [*(name + mark for name in old.tools), *new.tools]
    loaded = load_suite_file(Path(options.suite), RunStore(), names, adapt=with_both)
    for tool in {x for suite in loaded.suites for x in suite.tools if mark in x.name}:
        old.require_own_files(survey(tool_origins(tool)).names)
    run = bench_suites(loaded, options)
    return run, _part(run, old, mark, is_old=True), _part(run, new, mark, is_old=False)


def _part(run: Run, side: Side, mark: str, *, is_old: bool) -> Run:
    """Return one side's tools of a run, under their usual names."""

    def own(items: list[Any]) -> list[Any]:
        return [
            replace(x, where={**x.where, "tool": tool.replace(mark, "")})
            for x in items
            if (tool := str(x.where.get("tool", ""))) and (mark in tool) == is_old
        ]

    cases = (x for x in run.cases if (mark in x.tool) == is_old)
    suites = {}
    for name, suite in side.as_in_working_folder(run.settings["suites"]).items():
        tools = {x.replace(mark, ""): y for x, y in suite["tools"].items() if (mark in x) == is_old}
        suites[name] = suite | {"tools": tools}
    part = replace(
        run,
        settings=run.settings | {"suites": suites},
        measurements=own(run.measurements),
        details=own(run.details),
        requirements=own(run.requirements),
        cases=Cases([replace(x, tool=x.tool.replace(mark, "")) for x in cases]),
    )
    part.conclude()
    return part


def require_working(run: Run, commit: Commit) -> None:
    """Anything would pass beside a tool that does not run at all."""
    for (tool,), cases in run.cases.grouped("tool").items():
        if cases and len(cases.where(status="error")) == len(cases) and (error := cases[0].error):
            raise ToolError(f"{tool} does not run at {commit.short}: {error.message}")


def judge(
    before: Run,
    after: Run,
    commits: tuple[Commit, Commit | None],
    gate: Gate,
    options: SuiteOptions,
) -> Run:
    """Compare two sides, and call them by their commits."""
    old, new = (f"{x.short} ({x.subject})" if x else _WORKING_FOLDER for x in commits)
    return compare(
        replace(before, name=old),
        replace(after, name=new),
        metric=gate.metric,
        max_drop=gate.max_drop,
        fail_on_regression=True,
        seed=options.seed,
        command=options.command,
    )
