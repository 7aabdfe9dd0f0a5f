"""`earbench bisect`: find the first commit whose tools regress."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from earbench.commands.compare.gate import DEFAULT_MAX_DROP
from earbench.commands.shared import costs
from earbench.commands.shared.options import takes_options
from earbench.commands.suites.bench.options import BenchOptions
from earbench.commands.suites.commits.against import (
    Gate,
    bench_sides,
    judge,
    require_working,
    run_side,
)
from earbench.commands.suites.commits.sides import Project, side_of
from earbench.commands.suites.test import RunSuiteOptions, SuiteOptions
from earbench.core.details.comparison import Bisection, Comparison, TriedCommit
from earbench.errors import EarbenchError, ToolError
from earbench.formats.yaml_files import PlacedError
from earbench.runs import Run
from earbench.support.git import Commit

_MOST_COMMITS = 20_000
_TIMED_METRICS = {metric.name for metric in (*costs.TIMINGS, costs.SPEED)}

_Options = TypeVar("_Options", RunSuiteOptions, BenchOptions)


@dataclass(frozen=True, kw_only=True)
class BisectOptions(SuiteOptions):
    """The options of `earbench bisect`.

    Attributes:
        good: A commit from before the regression.
        bad: A commit that has it.
        metric: Only this measurement decides. A time or a peak of memory is measured as by `bench`.
        max_drop: The share of its value that may be lost when too few recordings differ for a test.
        conditions: Also run every suite under these.
        jobs: How many cases run at once. The default is one per core.
        repeat: Timed rounds, if the metric is timed.
        on_commit: Called with each commit, once it has been tried.
    """

    good: str
    bad: str = "HEAD"
    metric: str | None = None
    max_drop: float = DEFAULT_MAX_DROP
    conditions: Sequence[str] = ()
    jobs: int | None = None
    repeat: int = BenchOptions.repeat
    on_commit: Callable[[TriedCommit], None] | None = None


@takes_options(BisectOptions)
def run_bisect(options: BisectOptions) -> Run:
    """Return the comparison of the good commit with the first that regresses, which it names.

    >>> found = run_bisect("project/suite.yml", good="HEAD~2")
    >>> [commit["subject"] for commit in found.details[0].data["bisection"]["first"]]
    ['Raise the threshold']
    """
    project = Project.of(Path(options.suite), options.tools)
    repository = project.repository
    good, bad = repository.commit(options.good), repository.commit(options.bad)
    parents = repository.parents_since(good, bad)
    if len(parents) > _MOST_COMMITS:
        raise EarbenchError(f"There are over {_MOST_COMMITS:,} commits. Give a later --good.")
    with ExitStack() as copies:
        trial = _Trial(project, options, good, copies)
        if trial.verdict(bad, may_skip=False) != "bad":
            raise EarbenchError(
                f"{bad.short} is no regression from {good.short}, so there is nothing to find. "
                "Try an earlier --good, another --metric or a lower --max-drop."
            )
        *others, first = find_first(parents, lambda x: trial.verdict(repository.commit(x)))
    run = trial.comparisons[first]
    suspects = [trial.tried[commit] for commit in (*others, first)]
    bisection = Bisection(list(trial.tried.values()), suspects)
    run.details = [replace(x, bisection=bisection).at({}) for _, x in Comparison.among(run.details)]
    run.warnings[:0] = trial.warnings
    return run


def find_first(parents: Mapping[str, Sequence[str]], verdict: Callable[[str], str]) -> list[str]:
    """Return the first bad commit, after any skipped ones that may as well be it.

    The commits come after their parents, and the last is known to be bad.
    """
    commits = list(parents)
    # Sets of commits are the bits of a number. This has each commit with its ancestors.
    histories: dict[str, int] = {}
    for place, commit in enumerate(commits):
        histories[commit] = 1 << place
        for parent in parents[commit]:
            histories[commit] |= histories.get(parent, 0)
    suspects, tried = histories[commits[-1]], {commits[-1]}
    while True:
        left = [commit for place, commit in enumerate(commits) if suspects >> place & 1]
        if not (untried := [commit for commit in left if commit not in tried]):
            return left
        commit = min(
            untried, key=lambda x: abs(2 * (histories[x] & suspects).bit_count() - len(left))
        )
        tried.add(commit)
        found = verdict(commit)
        if found == "bad":
            suspects &= histories[commit]
        elif found == "good":
            suspects &= ~histories[commit]


class _Trial:
    """Sets one commit after another against the good one."""

    def __init__(
        self, project: Project, options: BisectOptions, good: Commit, copies: ExitStack
    ) -> None:
        self._project, self._options, self._good = project, options, good
        self.tried: dict[str, TriedCommit] = {}
        self.comparisons: dict[str, Run] = {}
        self._good_side = copies.enter_context(side_of(project, good))
        self.warnings = self._good_side.warnings
        self._baseline: Run | None = None
        # If the last commit does not run at all, then that is the regression.
        self._is_failure_sought = False
        if options.metric not in _TIMED_METRICS:
            self._baseline = run_side(self._good_side, self._as(RunSuiteOptions, cache=True))
            require_working(self._baseline, good)
            # The next copy then has the same path, and finds these outputs in the cache.
            copies.close()

    def verdict(self, commit: Commit, *, may_skip: bool = True) -> str:
        """Say whether a commit is good or bad, or that it was skipped."""
        tried = TriedCommit(commit.id, commit.subject, "skipped", "")
        try:
            before, after = self._measure(commit)
            self._require_working(after, commit, may_skip=may_skip)
        except (ToolError, PlacedError) as error:
            if not may_skip:
                raise ToolError(f"{commit.short} cannot be tried. {error}") from error
            tried = replace(tried, reason=str(error).splitlines()[0])
        else:
            gate = Gate(self._options.metric, self._options.max_drop)
            run = judge(before, after, (self._good, commit), gate, self._options)
            [(_, found)] = Comparison.among(run.details)
            is_bad = any(x.regression for x in found.figures) if gate.metric else run.exit_code
            tried = replace(tried, verdict="bad" if is_bad else "good")
            self.comparisons[commit.id] = run
        self.tried[commit.id] = tried
        if self._options.on_commit:
            self._options.on_commit(tried)
        return tried.verdict

    def _measure(self, commit: Commit) -> tuple[Run, Run]:
        with side_of(self._project, commit) as side:
            if self._baseline:
                return self._baseline, run_side(side, self._as(RunSuiteOptions, cache=True))
            _, before, after = bench_sides(self._good_side, side, self._as(BenchOptions))
        require_working(before, self._good)
        return before, after

    def _require_working(self, run: Run, commit: Commit, *, may_skip: bool) -> None:
        try:
            require_working(run, commit)
        except ToolError:
            self._is_failure_sought |= not may_skip
            if not self._is_failure_sought:
                raise

    def _as(self, kind: type[_Options], **more: Any) -> _Options:
        given = vars(self._options)
        return kind(**{x.name: given[x.name] for x in fields(kind) if x.name in given}, **more)
