"""The protocol of a task: what a tool returns, and how that is judged.

A simple task declares its `keys` and its `metrics`, and defines `read_truth`, `read_output` and
`judge`. Its truth and its result are JSON data, and each metric is a `Ratio` of the counts in its
verdicts. That is enough for conditions, intervals, `require`, `compare`, the cache, devices and the
report; `examples/plugin` has such a task. The other methods are there for tasks that need more.

A task is sent to workers, so it must be picklable.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from earbench.core.details.summary import declare
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import measure_ratios
from earbench.entries.gates import Gate
from earbench.entries.loading import Loading
from earbench.entries.section import Section
from earbench.entries.sections import SuiteSection, ToolSection
from earbench.entries.tools import ToolEntry, build_running_tool, existing_paths
from earbench.errors import EarbenchError
from earbench.runs import CaseRecord, Check
from earbench.support.folders import files_under
from earbench.tasks.raw import RawOutput, RawReader
from earbench.tools.saved import SavedResults
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Degraded

Truth = TypeVar("Truth")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, slots=True)
class Test(Generic[Truth]):
    """One recording of a suite, and what is true of it."""

    __test__ = False

    path: Path
    truth: Truth
    # For people to read. Without one, the test is numbered.
    name: str | None = None
    # Tells tests of one recording apart. It stays the same when other tests come and go.
    key: str = "#"
    # Where the recording is downloaded from, if it is.
    uri: str | None = None
    checksum: str | None = None
    # The start and end of the part of the recording that the test is about.
    excerpt: tuple[float, float] | None = None
    # What results call the file, if its path would tell a reader nothing.
    shown_as: str | None = None


class Heard(NamedTuple):
    """The recording that a result is about. Its duration is None if it could not be read."""

    file: str
    duration: float | None


@dataclass(frozen=True)
class Verdict:
    """The judgement of one case. It passes if all of its `checks` do.

    `counts` are what the case adds to the totals that metrics are made of. A subclass may add other
    fields of `CaseRecord`.
    """

    # A suite that requires a metric waives those of kind "truth".
    checks: Sequence[Check] = ()
    counts: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Figures:
    """The figures of one tool under one condition, and what a reader of them must be told."""

    items: Sequence[Measurement | Detail]
    warnings: Sequence[str] = ()


class Task(ABC, Generic[Truth, Result]):
    """The base of every task. The methods are in the order in which a run calls them.

    A subclass has a `name`, which tools give as their `returns`, and `keys`, the sections whose
    fields it adds to a suite file. This one judges a tempo, and is called here as a run would:

    >>> from types import SimpleNamespace
    >>> class Tempo(Task):
    ...     name = "tempo"
    ...     metrics = (Ratio("accuracy", "accuracy", numerator="right", denominator="all"),)
    ...
    ...     def read_truth(self, test, loading):
    ...         return test.tempo
    ...
    ...     def read_output(self, raw):
    ...         return float(raw.value)
    ...
    ...     def to_source(self, result, degraded):
    ...         return result * degraded.time_scale
    ...
    ...     def judge(self, result, truth, heard):
    ...         is_right = result is not None and abs(result - truth) < 2
    ...         return Verdict([Check("tempo", "truth", is_right)], {"right": is_right, "all": 1})
    >>> task = Tempo()
    >>> truth = task.read_truth(SimpleNamespace(tempo=120), None)
    >>> slowed = task.read_output(RawOutput(content=b"60.5", name="stdout"))
    >>> task.judge(task.to_source(slowed, SimpleNamespace(time_scale=2)), truth, None).counts
    {'right': True, 'all': 1}
    """

    # What a tool gives as its `returns`, and the name of the task's entry point.
    name: ClassVar[str]
    # The keys that it adds to a suite file, as subclasses of those in `entries.sections`.
    keys: ClassVar[Sequence[type[Section]]] = ()

    @property
    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """What it measures. One of them is the headline."""

    @property
    def has_unknown_metrics(self) -> bool:
        """Whether it measures more than `metrics`, which is known only once cases have run."""
        return False

    # Loading a suite.

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool that has no `returns` is plainly one of this task's."""
        return False

    @classmethod
    def reassign(
        cls, usual: "type[AnyTask]", suite: SuiteSection, every: Sequence[SuiteSection]
    ) -> "type[AnyTask] | None":
        """Return the task that judges tools of the `usual` one in one of a file's suites.

        Every installed task is asked. None leaves such tools out of that suite.
        """
        return usual

    @abstractmethod
    def read_truth(self, test: Any, loading: Loading) -> Truth:
        """Return what a test's entry says is true, or raise `EarbenchError`."""

    def test_without_recording(self, name: str | None, truth: Truth) -> Test[Truth] | None:
        """Return the test of an entry, if the task's tools are given no recording."""
        return None

    def find_included(self, folder: Path) -> list[Path] | None:
        """List the files to read in an included folder, if they are not annotation files."""
        return None

    def read_include(
        self, include: Any, paths: Sequence[Path], loading: Loading
    ) -> Iterable[Test[Truth]]:
        """Make tests from the files that an entry of `include_tests` names, other than suites."""
        raise EarbenchError(
            f"a tool here returns {self.name}, so nothing can be expected of it from these files."
        )

    def combine(self, tests: list[Test[Truth]]) -> list[Test[Truth]]:
        """Return a suite's tests as they are to be run, once all of them are known."""
        return tests

    def for_suite(self, tests: Sequence[Test[Truth]], loading: Loading) -> Self:
        """Return the task as a suite's own keys configure it."""
        return self

    def spell_gate(self, gate: Gate) -> Gate:
        """Return a gate of the suite with its `where` spelt as the measurements spell it."""
        return gate

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Return the task as it judges one tool."""
        return self

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make the tool of an entry, with a reader for its output."""
        reader = RawReader(self.name, self.read_output)
        if entry.kind != "results":
            return build_running_tool(entry, reader)
        with entry.section.place.blaming("results"):
            named = existing_paths([entry.section.results], entry.folder)
            paths = files_under(named[0]) if named[0].is_dir() else named
            return SavedResults.one_file_each(entry.name, paths, entry.recordings, reader.read_file)

    def written_truth(self, truth: Truth) -> object:
        """Return what the suite itself states of a test. If its `repr` changes, cases run again."""
        return truth

    def companion(self, truth: Truth) -> Path | None:
        """Return a file that a test's result depends on besides its recording, if there is one."""
        return None

    def why_unmeasured(self, metric: str) -> str:
        """Return a hint for a metric that is required, and was not measured."""
        return ""

    def why_unproven(self, measured: Measurement, found: Sequence[Measurement | Detail]) -> str:
        """Say why a figure cannot meet a requirement, whatever its value, if it cannot."""
        return ""

    def rules(self) -> dict[str, Any]:
        """Return the settings that decide what is right. `compare` demands that they are equal."""
        return {}

    def suite_settings(self) -> dict[str, Any]:
        """Return what else the run records of the suite, as JSON data."""
        return {}

    def tool_settings(self) -> dict[str, Any]:
        """Return what the run records of one tool besides its definition."""
        return {}

    # Running a case.

    def read_output(self, raw: RawOutput) -> Result:
        """Return the result in a tool's raw output. A `ValueError` is put down to the tool."""
        result: Result = raw.value
        return result

    def to_source(self, result: Result, degraded: "Degraded") -> Result:
        """Undo in a result what a condition did to times and frequencies."""
        return result

    @abstractmethod
    def judge(self, result: Result | None, truth: Truth, heard: Heard) -> Verdict:
        """Judge one case. The result is None if the tool broke, which must count as wholly wrong.

        If this raises `EarbenchError`, the case is an error, and is judged again without a result.
        """

    # Keeping results. A task whose truth or result is not JSON data replaces these four.

    def to_json(self, result: Result) -> Any:
        """Return a result as the cache keeps it."""
        return result

    def from_json(self, data: Any) -> Result:
        """Undo `to_json`."""
        result: Result = data
        return result

    def record_fields(self, result: Result | None, truth: Truth) -> dict[str, Any]:
        """Return the fields of a case's record that hold its result and its truth."""
        return {"result": result, "expected": truth}

    def recorded_result(self, case: CaseRecord) -> Result | None:
        """Return the result in a case's record, so that it can be judged again."""
        result: Result | None = case.result
        return result

    # Summing up.

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Measure one tool under one condition. `cases` may be too many to hold in memory."""
        ratios = [metric for metric in self.metrics if isinstance(metric, Ratio)]
        measured = measure_ratios(ratios, ((case.file, case.counts) for case in cases), where)
        return Figures([*measured, declare(self.metrics, where)])

    def swept_metrics(self) -> Sequence[Metric]:
        """Return what a sweep may follow. It takes the first that is defined on clean audio."""
        return [metric for metric in self.metrics if metric.is_headline]


AnyTask = Task[Any, Any]
