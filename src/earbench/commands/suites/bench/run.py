"""`earbench bench`: time a suite's tools, one at a time and in turns."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from earbench.commands.shared.costs import LEAKED
from earbench.commands.shared.gates import needs_conditions
from earbench.commands.shared.leaks import require_tracers
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.suite_cases import make_cases, select_cases
from earbench.commands.suites.bench.options import BenchOptions
from earbench.commands.suites.bench.scores import LEAKS, TIMED, WARM_UP, measure_bench
from earbench.commands.suites.test import load_suite_file, start_run
from earbench.errors import EarbenchError
from earbench.runner import Case, Job, Plan, Stage, group_into_jobs, run_plan
from earbench.runs import Run, RunStore
from earbench.suite import Suite, SuiteFile
from earbench.targets.target import LOCAL


@takes_options(BenchOptions)
def run_bench(options: BenchOptions) -> Run:
    """Time every tool on a suite file's clean recordings, then save and return the run.

    >>> run_bench("earbench-demo/suite.yml", keyword="wind", repeat=3).status
    'passed'

    Raises:
        EarbenchError: The suite has a mistake. A crash or a time-out is recorded, not raised.
    """
    return bench_suites(load_suite_file(Path(options.suite), RunStore(), options.tools), options)


def bench_suites(loaded: SuiteFile, options: BenchOptions) -> Run:
    """Time the tools of a suite file that has been loaded."""
    if options.repeat < 1 or options.warmup < 0:
        raise EarbenchError("--repeat must be above 0, and --warmup 0 or more.")
    skips_gates = any(needs_conditions(gate) for each in loaded.suites for gate in each.gates)
    loaded = replace(loaded, suites=[_clean(each) for each in loaded.suites])
    cases = select_cases(make_cases(loaded, seed=options.seed), options.keyword)
    saved = {x.name for s in loaded.suites for x in s.tools if x.traits.is_saved}
    cases = [replace(x, fails_on="nothing") for x in cases if x.tool.name not in saved]
    if not cases:
        raise EarbenchError(
            f"{options.suite}: saved results cannot be timed, and there is no other tool."
        )
    cases = list(options.spread(cases))
    stations = list(dict.fromkeys((case.tool, case.target) for case in cases))
    if any(gate.metric == LEAKED.name for each in loaded.suites for gate in each.gates):
        options = replace(options, leaks=True)
    if options.leaks:
        require_tracers(tool for tool, target in stations if target == LOCAL)
    run = start_run(loaded, options, "bench")
    run.warnings += [f"{name} has saved results, which cannot be timed." for name in sorted(saved)]
    if skips_gates:
        run.warnings.append("Only clean audio is timed, so `require` on conditions is not checked.")
    rounds = [(WARM_UP, x) for x in range(options.warmup)]
    rounds += [(TIMED, x) for x in range(options.repeat)]
    timing = Stage(
        _in_turns(cases, rounds),
        len(cases) * len(rounds),
        stations,
        set_up=lambda tool, workspace: tool.set_up(workspace),
        serial=True,
    )
    tracing = Stage(
        _traced(cases, run) if options.leaks else (),
        len(cases) if options.leaks else 0,
        stations,
        tears_down=True,
        serial=True,
        reduce=partial(measure_bench, loaded.suites, options, os.getloadavg()[0]),
    )
    executor = options.executor(run, 1, measure_memory=True)
    return run_plan(Plan([timing, tracing]), run, RunStore(), executor, options.progress)


def _clean(suite: Suite) -> Suite:
    gates = [gate for gate in suite.gates if not needs_conditions(gate)]
    return replace(suite, conditions=(), gates=gates)


def _in_turns(cases: list[Case], rounds: list[tuple[str, int]]) -> Iterator[Job]:
    """Let the tools alternate, with another one first in each round, so drift affects all."""
    by_suite: dict[str, dict[object, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in group_into_jobs(cases):
        by_suite[job.cases[0][1].suite][job.tool, job.target].append(job)
    position = 0
    for number, (step, repeat) in enumerate(rounds):
        for queues in (list(tools.values()) for tools in by_suite.values()):
            lead = number % len(queues)
            for turn in zip_longest(*queues[lead:], *queues[:lead]):
                for job in filter(None, turn):
                    own = [replace(case, step=step, repeat=repeat) for _, case in job.cases]
                    yield replace(job, cases=tuple(enumerate(own, position)))
                    position += len(own)


def _traced(cases: list[Case], run: Run) -> Iterator[Job]:
    """Leave out the tools that broke, since a traced tool that hangs gets far more time."""
    broken = {(x.suite, x.tool, x.target) for x in run.cases if x.error and x.error.blame == "tool"}
    working = [
        replace(x, step=LEAKS) for x in cases if (x.suite, x.tool.name, x.target) not in broken
    ]
    for job in group_into_jobs(working, first_position=len(run.cases)):
        yield replace(job, leaks=True)
