"""`earbench test`: run a suite file through its tools, and judge what they heard."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from earbench.commands.shared.origins import reload_changed_plugins
from earbench.commands.shared.placement import Placement
from earbench.commands.shared.reuse import Reuse, take_over_interrupted, warn_of_lost
from earbench.commands.shared.suite_cases import make_cases, select_cases
from earbench.commands.shared.suite_scores import MORE_METRICS, measure_suites
from earbench.errors import EarbenchError
from earbench.runner import Case, Plan, Progress, Stage, group_into_jobs, run_plan
from earbench.runs import CaseRecord, Run, RunStore, new_run
from earbench.scoring import headline_metric
from earbench.suite import Suite, SuiteFile, load_suites
from earbench.support.cache import Cache
from earbench.support.outputs import declare_inputs
from earbench.tools.tool import Tool, tear_down

_HERE = Placement()


def run_suite(
    suite: str | os.PathLike[str],
    *,
    tools: Collection[str] = (),
    keyword: str | None = None,
    conditions: Collection[str] = (),
    jobs: int | None = None,
    cache: bool = False,
    resume: bool = False,
    last_failed: bool = False,
    seed: int = 0,
    targets: Sequence[str] = (),
    shard: bool = False,
    batch_mb: float | None = None,
    cluster: str | None = None,
    command: Sequence[str] = (),
    progress: Progress | None = None,
) -> Run:
    """Run every test of a suite file against every tool, then save and return the run.

    Args:
        suite: The suite file. It runs programs, like a Makefile.
        tools: Run only these tools.
        keyword: Run only the cases whose suite, test, file or tool holds this text.
        conditions: Also run every suite under these, such as "noise:snr_db=20,10,0".
        jobs: How many cases run at once. The default is one per core.
        cache: Reuse a tool's outputs for audio, and a tool, that have not changed.
        resume: Go on with the last run of this suite, if it was interrupted.
        last_failed: Run only the cases that failed or broke in the last run.
        seed: Seeds whatever is random, such as the intervals.
        targets: Where programs run: "local", "ssh://HOST" or "adb://SERIAL". Each runs it all.
        shard: Split the work among the targets instead.
        batch_mb: The most that a device holds at once. The default is half of its free space.
        cluster: Run on the Dask scheduler at this address, or on "local".
        command: The command line that repeats the run, for the record.
        progress: Called with the number of finished cases, and of all.

    Raises:
        EarbenchError: The suite has a mistake. A case that breaks is recorded, not raised.
    """
    store, placement = RunStore(), Placement.of(targets, shard, batch_mb, cluster)
    loaded = load_suite_file(Path(suite), store, tools, conditions)
    cases = placement.spread(select_cases(make_cases(loaded, seed=seed), keyword))
    selection: dict[str, object] = {
        "tools": sorted(tools),
        "keyword": keyword,
        "conditions": list(conditions),
        "last_failed": last_failed,
        "targets": list(placement.targets),
        "shard": placement.shard,
    }
    options = {**selection, **placement.settings, "jobs": jobs, "cache": cache, "seed": seed}
    run = start_run(loaded, options, command)
    if last_failed:
        cases = _failed_last_time(cases, run, store)
    earlier = take_over_interrupted(run, selection, store) if resume else None
    return run_cases(loaded, cases, run, store, progress, placement, Reuse(store, earlier))


def load_suite_file(
    path: Path, store: RunStore, tools: Collection[str] = (), conditions: Collection[str] = ()
) -> SuiteFile:
    """Load a suite file, keeping its downloads beside the runs."""
    downloads = store.home / "downloads"
    reload_changed_plugins()
    loaded = load_suites(
        path, downloads=downloads, tools=tools, more_metrics=MORE_METRICS, conditions=conditions
    )
    declare_inputs(_files_read(loaded))
    return loaded


def _files_read(loaded: SuiteFile) -> Iterator[Path]:
    yield from loaded.sources
    for suite in loaded.suites:
        for test in suite.tests:
            yield from (test.path, *test.tables)
        for tool in suite.tools:
            yield from (*tool.files.inputs, *tool.files.named)


def start_run(
    loaded: SuiteFile, options: dict[str, object], command: Sequence[str], kind: str = "test"
) -> Run:
    """Begin the record of a run of a suite file."""
    suites = {
        suite.name: {
            "scoring": suite.scoring.to_json(),
            "headline": headline_metric(suite.scoring) if suite.has_tables else "f1",
            "tools": {tool.name: _tool_settings(suite, tool) for tool in suite.tools},
            "conditions": list(dict.fromkeys(condition.text for condition in suite.conditions)),
        }
        for suite in loaded.suites
    }
    words = command or ["earbench", kind, str(loaded.path)]
    run = new_run(kind, str(loaded.path.resolve()), {**options, "suites": suites}, words)
    run.warnings += loaded.warnings
    return run


def run_cases(
    loaded: SuiteFile,
    cases: list[Case],
    run: Run,
    store: RunStore,
    progress: Progress | None,
    placement: Placement = _HERE,
    reuse: Reuse | None = None,
) -> Run:
    """Carry out some cases of a suite file, as `run.settings` say."""
    settings, reuse = run.settings, reuse or Reuse(store)
    weigh = any(gate.metric.endswith("_rss_mb") for suite in loaded.suites for gate in suite.gates)
    cache = Cache(store.home / "cache") if settings["cache"] else None
    executor = placement.executor(run, settings["jobs"], cache=cache, weigh=weigh, cases=cases)
    with reuse.tracking(cases, run, executor, cache) as tracked:
        plan = Plan([_stage(loaded, tracked, is_serial=settings["jobs"] == 1)], reuse)
        return run_plan(plan, run, store, executor, progress)


def _stage(loaded: SuiteFile, cases: list[Case], *, is_serial: bool) -> Stage:
    return Stage(
        jobs=group_into_jobs(cases),
        size=len(cases),
        stations=list(
            dict.fromkeys((case.tool, case.target) for case in cases if not case.earlier)
        ),
        set_up=lambda tool, workspace: tool.set_up(workspace),
        tear_down=tear_down,
        serial=is_serial,
        reduce=partial(_measure, loaded),
    )


def _measure(loaded: SuiteFile, run: Run, records: list[CaseRecord]) -> None:
    measure_suites(loaded.suites, run, records)
    warn_of_lost(run, records)


def _failed_last_time(cases: list[Case], run: Run, store: RunStore) -> list[Case]:
    ended = [head for head in store.history(run) if head.status not in ("running", "interrupted")]
    if not ended:
        raise EarbenchError("--last-failed: this suite has not been run yet. Run it without.")
    # A run of some of the cases says nothing of the others.
    latest: dict[str, bool] = {}
    for head in reversed(ended):
        for case in store.load(head.id, details=False).cases:
            latest.setdefault(case.id, bool(case.exit_code))
        if not any(head.settings.get(key) for key in ("keyword", "last_failed", "tools")):
            break
    failed = {case_id for case_id, has_failed in latest.items() if has_failed}
    if chosen := [case for case in cases if case.id in failed]:
        return chosen
    run.settings["last_failed"] = False
    run.warnings.append("No case failed in the last run, so all of them ran.")
    return cases


def _tool_settings(suite: Suite, tool: Tool) -> dict[str, Any]:
    if tool.name not in suite.own_scorings:
        return tool.definition()
    return tool.definition() | {"threshold": suite.own_scorings[tool.name].to_json()["threshold"]}
