"""The task of a tool that returns events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from earbench.core.details.scoring import ExpectationCounts
from earbench.core.events import Events, fold
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric
from earbench.entries.gates import Gate
from earbench.entries.loading import Loading
from earbench.entries.tools import ToolEntry
from earbench.runs import CaseRecord
from earbench.scoring import Scoring, scoring_metrics
from earbench.tasks.detection import figures
from earbench.tasks.detection.reading import keys, rules
from earbench.tasks.detection.reading.combining import combine_tests
from earbench.tasks.detection.reading.expect import build_expectation
from earbench.tasks.detection.reading.label_tables import tests_from_tables
from earbench.tasks.detection.reading.tools import build_detector
from earbench.tasks.detection.truth import Expected
from earbench.tasks.detection.verdict import Judge
from earbench.tasks.task import Figures, Heard, Task, Test, Verdict
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Degraded

_NEED_FALSE_ALARMS = ("precision", "f1", "false_positives")
_UNJUDGED_RESULTS = (
    "proves nothing, since the tool gave results that no expectation judges. Add "
    "`no_other_events` to each test, or require `recall`"
)


@dataclass(frozen=True, eq=False)
class Detection(Task[Expected, Events]):
    """Label tables give the headline if the suite has any; otherwise written expectations do."""

    name = "events"
    keys = (keys.DetectorKeys, keys.ExpectKeys, keys.LabelTableKeys, keys.ScoringKeys)

    judging: Judge = field(default_factory=lambda: Judge(Scoring(), {}))
    has_tables: bool = False

    @property
    def metrics(self) -> Sequence[Metric]:
        """Those of the suite's mode of scoring."""
        return list(scoring_metrics(self.judging.scoring).values())

    def read_truth(self, test: Any, loading: Loading) -> Expected:
        """Read a test's `expect`."""
        expectations = (build_expectation(entry, loading) for entry in test.expect)
        return Expected(tuple(filter(None, expectations)))

    def read_include(
        self, include: Any, paths: Sequence[Path], loading: Loading
    ) -> Iterable[Test[Expected]]:
        """Make a test for each recording that some annotation files are about."""
        return tests_from_tables(include, paths, loading.suite.scoring, loading)

    def combine(self, tests: list[Test[Expected]]) -> list[Test[Expected]]:
        """Join the tables of each recording."""
        return combine_tests(tests)

    def for_suite(self, tests: Sequence[Test[Expected]], loading: Loading) -> Self:
        """Read the suite's `label_aliases` and `scoring`."""
        suite, truths = loading.suite, [test.truth for test in tests]
        has_tables = any(truth.events is not None for truth in truths)
        if suite.scoring and not has_tables:
            place = suite.place.at("scoring")
            loading.warn(f"{place}: `scoring` applies to label tables, and none is scored.")
        groups = rules.alias_groups(suite, truths)
        scoring = rules.build_scoring(suite, groups if has_tables else {}, loading)
        aliases = rules.build_aliases(groups)
        for warning in rules.misspelt_labels(truths, aliases):
            loading.warn(warning)
        return replace(self, judging=Judge(scoring, aliases), has_tables=has_tables)

    def spell_gate(self, gate: Gate) -> Gate:
        """Measurements name neither the usual mode, nor a label by an alias."""
        scoring, where = self.judging.scoring, dict(gate.where)
        if where.get("mode") == (scoring.mode if self.has_tables else "expectations"):
            del where["mode"]
        if "label" in where and "mode" not in where:
            where["label"] = scoring.rename(where["label"])
        return replace(gate, where=where)

    def why_unproven(self, measured: Measurement, found: Sequence[Measurement | Detail]) -> str:
        """Results that no expectation judges may all be false alarms."""
        if measured.metric not in _NEED_FALSE_ALARMS:
            return ""
        labels = {
            fold(label)
            for where, counts in ExpectationCounts.among(found)
            if where.items() <= measured.where.items()
            for label in counts.unjudged_labels
        }
        if "label" in measured.where:
            labels &= {fold(str(measured.where["label"]))}
        return _UNJUDGED_RESULTS if labels else ""

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Put a tool's own `threshold` in place of the suite's."""
        if entry.section.threshold is None:
            return self
        scoring = rules.with_own_threshold(self.judging.scoring, entry.section, loading)
        return replace(self, judging=Judge(scoring, self.judging.aliases, has_own_threshold=True))

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a detector."""
        return build_detector(entry, loading)

    def written_truth(self, truth: Expected) -> object:
        """After a change to a label table, earlier results are only judged again."""
        return truth.expectations

    def rules(self) -> dict[str, Any]:
        """Return the options of scoring that decide what is right."""
        return self.judging.scoring.rules()

    def suite_settings(self) -> dict[str, Any]:
        """Return all options of scoring."""
        return {"scoring": self.judging.scoring.to_json()}

    def tool_settings(self) -> dict[str, Any]:
        """Return the tool's own threshold, if it has one."""
        if not self.judging.has_own_threshold:
            return {}
        return {"threshold": self.judging.scoring.to_json()["threshold"]}

    def to_source(self, result: Events, degraded: "Degraded") -> Events:
        """Move events to the source's times and frequencies."""
        return degraded.to_source(result)

    def judge(self, result: Events | None, truth: Expected, heard: Heard) -> Verdict:
        """Check the expectations, and compare the events with the label table."""
        return self.judging.verdict(result, truth, heard)

    def to_json(self, result: Events) -> Any:
        """Return events as columns."""
        return result.to_json()

    def from_json(self, data: Any) -> Events:
        """Undo `to_json`."""
        return Events.from_json(data)

    def record_fields(self, result: Events | None, truth: Expected) -> dict[str, Any]:
        """Record the label table. The verdict has the events that were found."""
        return {
            "truth": truth.events,
            "label_files": [str(path) for path in truth.tables],
            "annotated": list(truth.annotated) if truth.annotated else None,
            "unjudged": truth.unjudged or None,
        }

    def recorded_result(self, case: CaseRecord) -> Events:
        """Return the events that were found."""
        return case.found

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Score the label tables, and count the written expectations."""
        scoring = self.judging.scoring
        return figures.summarise(cases, scoring, where, seed, has_tables=self.has_tables)

    def swept_metrics(self) -> Sequence[Metric]:
        """Written expectations are summed up by F1, whatever the mode of scoring."""
        return super().swept_metrics() if self.has_tables else [scoring_metrics(Scoring())["f1"]]
