"""`earbench test`: run a suite file through its tools, and judge what they heard."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import product
from pathlib import Path

from earbench.commands.shared.options import Options, StrPath, takes_options
from earbench.commands.shared.origins import reload_changed_plugins
from earbench.commands.shared.placement import Placement
from earbench.commands.shared.reuse import Reuse, take_over_interrupted, warn_of_lost
from earbench.commands.shared.suite_cases import make_cases, select_cases
from earbench.commands.shared.suite_scores import MORE_METRICS, find_suite_slices, measure_suites
from earbench.errors import EarbenchError
from earbench.runner import Case, LazyCases, Plan, Stage, group_into_jobs, run_plan
from earbench.runs import Cases, Run, RunStore
from earbench.suite import SuiteFile, load_suites
from earbench.suite.schema import Document
from earbench.support.cache import Cache
from earbench.support.outputs import declare_inputs

# A run resumes an earlier one only if these settings are the same.
_SELECTION = ("tools", "keyword", "conditions", "last_failed", "targets", "shard")


@dataclass(frozen=True)
class SuiteOptions(Placement, Options):
    """What `test`, `watch` and `bench` all take.

    Attributes:
        suite: The suite file. It runs programs, like a Makefile.
        tools: Run only these tools.
        keyword: Run only the cases whose suite, test, file or tool holds this text.
    """

    suite: StrPath
    _: KW_ONLY
    tools: Collection[str] = ()
    keyword: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunSuiteOptions(SuiteOptions):
    """The options of `earbench test`, and of the pytest plug-in.

    Attributes:
        conditions: Also run every suite under these, such as "noise:snr_db=20,10,0".
        by: Also give the figures for each value of these, such as "site" or "hour".
        metadata: A table of what is known of each recording.
        jobs: How many cases run at once. The default is one per core.
        cache: Reuse a tool's outputs for audio, and a tool, that have not changed.
        resume: Go on with the last run of this suite, if it was interrupted.
        last_failed: Run only the cases that failed or broke in the last run.
        update_references: First write the golden files that are missing or have changed.
        cluster: Run on the Dask scheduler at this address, or on "local".
    """

    conditions: Collection[str] = ()
    by: Collection[str] = ()
    metadata: StrPath | None = None
    jobs: int | None = None
    cache: bool = False
    resume: bool = False
    last_failed: bool = False
    update_references: bool = False
    cluster: str | None = None


@takes_options(RunSuiteOptions)
def run_suite(options: RunSuiteOptions) -> Run:
    """Run every test of a suite file against every tool, then save and return the run.

    >>> run_suite("earbench-demo/suite.yml", tools=["cautious"]).status
    'passed'

    Raises:
        EarbenchError: The suite has a mistake. A case that breaks is recorded, not raised.
    """
    store = RunStore()
    loaded, cases = load_cases(options, store)
    run = start_run(loaded, options)
    if options.update_references:
        from earbench.commands.suites.golden import update_references

        run.warnings.append(update_references(cases, options, options.jobs))
    if options.last_failed:
        if any(failed := _failed_last_time(cases, run, store)):
            cases = failed
        else:
            options = replace(options, last_failed=False)
            run = start_run(loaded, options)
            run.warnings.append("No case failed in the last run, so all of them ran.")
    earlier = take_over_interrupted(run, _SELECTION, store) if options.resume else None
    return run_cases(loaded, cases, run, store, options, Reuse(store, earlier))


def load_cases(options: RunSuiteOptions, store: RunStore) -> tuple[SuiteFile, Iterable[Case]]:
    """Load the suite file, and make the cases that the options select."""
    loaded = load_suite_file(
        Path(options.suite), store, options.tools, options.conditions, options.by, options.metadata
    )
    cases = select_cases(make_cases(loaded, seed=options.seed), options.keyword)
    return loaded, options.spread(cases)


def load_suite_file(
    path: Path,
    store: RunStore,
    tools: Collection[str] = (),
    conditions: Collection[str] = (),
    by: Collection[str] = (),
    metadata: StrPath | None = None,
    adapt: Callable[[Document], Document] | None = None,
) -> SuiteFile:
    """Load a suite file, keeping its downloads beside the runs."""
    downloads = store.home / "downloads"
    reload_changed_plugins()
    loaded = load_suites(
        path,
        downloads=downloads,
        tools=tools,
        more_metrics=MORE_METRICS,
        conditions=conditions,
        by=by,
        metadata=metadata,
        adapt=adapt,
    )
    declare_inputs(_files_read(loaded))
    return loaded


def _files_read(loaded: SuiteFile) -> Iterator[Path]:
    yield from loaded.sources
    for suite in loaded.suites:
        yield from (test.path for part in suite.parts for test in part.tests)
        for part in suite.parts:
            judged = product(part.tools.values(), part.tests)
            yield from filter(None, (task.companion(test.truth) for task, test in judged))
        for tool in suite.tools:
            yield from (*tool.files.inputs, *tool.files.named)


def start_run(loaded: SuiteFile, options: SuiteOptions, kind: str = "test") -> Run:
    """Begin the record of a run of a suite file."""
    suites, rules = {}, {}
    for suite in loaded.suites:
        tasks = [part.task for part in suite.parts]
        suites[suite.name] = {
            **{key: value for task in tasks for key, value in task.suite_settings().items()},
            "tools": {
                x.name: x.definition() | task.tool_settings() for x, task in suite.tools.items()
            },
            "conditions": list(dict.fromkeys(condition.text for condition in suite.conditions)),
        }
        rules[suite.name] = {key: value for task in tasks for key, value in task.rules().items()}
    tools = sorted(options.tools)
    run = options.start_run(kind, loaded.path, tools=tools, suites=suites, rules=rules)
    run.warnings += loaded.warnings
    return run


def run_cases(
    loaded: SuiteFile,
    cases: Iterable[Case],
    run: Run,
    store: RunStore,
    options: RunSuiteOptions,
    reuse: Reuse | None = None,
) -> Run:
    """Run some cases of a suite file, and measure them."""
    reuse = reuse or Reuse(store)
    slices = find_suite_slices(loaded.suites, cases, run)
    measure_memory = any(
        gate.metric.endswith("_rss_mb") for suite in loaded.suites for gate in suite.gates
    )
    cache = Cache(store.home / "cache") if options.cache else None
    executor = options.executor(
        run, options.jobs, cache=cache, measure_memory=measure_memory, cases=cases
    )

    def measure(run: Run, records: Cases) -> None:
        seed, checks_gates = options.seed, not options.last_failed
        measure_suites(
            loaded.suites,
            run,
            records,
            placement=options,
            seed=seed,
            checks_gates=checks_gates,
            slices=slices,
        )
        warn_of_lost(run)

    with reuse.tracking(cases, run, executor, cache) as tracked:
        stage = Stage(
            jobs=group_into_jobs(tracked.cases),
            size=tracked.size,
            stations=tracked.stations,
            set_up=lambda tool, workspace: tool.set_up(workspace),
            tears_down=True,
            serial=options.jobs == 1,
            reduce=measure,
        )
        return run_plan(Plan([stage], reuse), run, store, executor, options.progress)


def _failed_last_time(cases: Iterable[Case], run: Run, store: RunStore) -> LazyCases:
    ended = [head for head in store.history(run) if head.status not in ("running", "interrupted")]
    ended = [head for head in ended if not head.environment.get("from_commit")]
    if not ended:
        raise EarbenchError("--last-failed: this suite has not been run yet. Run it without.")
    # A run of some of the cases says nothing of the others.
    latest: dict[str, bool] = {}
    for head in reversed(ended):
        for case_id, status in store.load(head.id, details=False).cases.values("id", "status"):
            latest.setdefault(case_id, status in ("failed", "error"))
        if not any(head.settings.get(key) for key in ("keyword", "last_failed", "tools")):
            break
    failed = {case_id for case_id, has_failed in latest.items() if has_failed}
    return LazyCases(lambda: (case for case in cases if case.id in failed))
