"""What a run holds, and its form as JSON. Every report and comparison is made from this alone."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self

from earbench.core.events import Events, dataframe
from earbench.core.measurements import Detail, Measurement, Where
from earbench.errors import EarbenchError, ExitCode
from earbench.runs.cases import Cases
from earbench.runs.events import detections_of, mistakes_of
from earbench.runs.files import DAMAGE, as_text
from earbench.runs.migration import (
    FORMAT_VERSION,
    migrated_case,
    migrated_run,
    require_known_format,
)
from earbench.runs.record import CaseRecord
from earbench.runs.validation import require_types

RunStatus = Literal["running", "interrupted", "passed", "failed", "error"]


@dataclass(frozen=True)
class Requirement:
    """A gate on one measurement, and whether it held."""

    metric: str
    expected: str
    value: float | None
    passed: bool
    where: Where
    reason: str = ""


@dataclass
class Run:
    """The record of one measuring command.

    >>> run = run_suite("earbench-demo/suite.yml", tools=["cautious"])
    >>> run.to_json()["format_version"], run.status
    (2, 'passed')
    >>> len(run.detections()) > len(run.mistakes()) > 0
    True
    >>> list(run.to_dataframe().query("metric == 'f1'")["tool"].unique())
    ['cautious']

    Attributes:
        id: Its start time and six random digits, such as "20260301-093000-1a2b3c".
        kind: The command that made it, such as "test".
        subject: What was measured, such as a suite file. Runs of one kind and subject form a
            history.
        started: When it began.
        status: "passed", "failed", "error", "running" or "interrupted".
        finished: When it ended.
        name: The name that `earbench runs name` gave it.
        command: The words of the command that repeats it, from `environment["folder"]`.
        settings: Its options, and under `rules` its rules of scoring.
        environment: The machine and its software. `targets` describes each device, and `workers`
            each kind of machine in a cluster.
        warnings: What was noticed, as sentences.
        requirements: Each requirement, and whether it held.
        measurements: Its figures. A figure's `where` has whichever apply of `suite`, `tool`,
            `condition`, `strength`, `query_seconds`, `target`, `mode`, `label`, `average`,
            `statistic`, `file`, `frequency`, `size` and `step`. Any other key comes from `--by`.
            A tool's headline figure has no `label`, and its `average`, if any, is "micro".
        details: What charts and comparisons need: curves, confusion matrices, and counts for each
            recording. A tool's `summary` detail gives the title, unit and direction of each of its
            metrics, and names the headline.
        cases: A sequence of `CaseRecord`, which reads each one when it is asked for.
    """

    id: str
    kind: str
    subject: str
    started: str
    status: RunStatus = "running"
    finished: str | None = None
    name: str | None = None
    command: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)
    cases: Cases = field(default_factory=Cases)

    def __setattr__(self, name: str, value: Any) -> None:
        """Accept a list as `cases`, from a program that keeps only some of them."""
        is_list = name == "cases" and not isinstance(value, Cases)
        super().__setattr__(name, Cases(value) if is_list else value)

    @property
    def exit_code(self) -> ExitCode:
        """The highest code that any case or requirement earns."""
        if self.status in ("running", "interrupted"):
            return ExitCode.INTERRUPTED
        unmet = not all(requirement.passed for requirement in self.requirements)
        return max([ExitCode(unmet), *(case.exit_code for case in self.cases.failures()[:1])])

    def add(self, found: Iterable[Measurement | Detail]) -> None:
        """Add measurements and details."""
        for item in found:
            if isinstance(item, Measurement):
                self.measurements.append(item)
            else:
                self.details.append(item)

    def detections(self) -> Events:
        """Return all that its tools found, as one table."""
        return detections_of(self.cases)

    def mistakes(self) -> Events:
        """Return its missed calls and false alarms, with their kinds in the column `mistake`."""
        return mistakes_of(self.cases)

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each measurement, and a column for each key."""
        return dataframe(
            [
                {**x.where, "metric": x.metric, "value": x.value}
                | dict(zip(("low", "high"), x.interval or (None, None), strict=True))
                | {"unit": x.unit}
                for x in self.measurements
            ]
        )

    def conclude(self) -> None:
        """Set the status that the cases and requirements earn."""
        self.status = "passed"
        if self.exit_code:
            self.status = "failed" if self.exit_code == ExitCode.FAILED else "error"

    def to_json(self) -> dict[str, Any]:
        """Return the run as JSON data, with all of its cases in memory."""
        return self.head_json() | {"cases": [json.loads(text) for text in self.cases.texts()]}

    def json_pieces(self) -> Iterator[str]:
        """Yield the run as JSON text, one case at a time."""
        yield json.dumps(self.head_json(), allow_nan=False).removesuffix("}") + ', "cases": ['
        for number, text in enumerate(self.cases.texts()):
            yield f", {text}" if number else text
        yield "]}\n"

    def head_json(self) -> dict[str, Any]:
        """Return all of the run but its cases as JSON data."""
        return {
            "format_version": FORMAT_VERSION,
            **{
                part.name: getattr(self, part.name) for part in fields(self) if part.name != "cases"
            },
            "requirements": [vars(requirement) for requirement in self.requirements],
            "measurements": [vars(measurement) for measurement in self.measurements],
            "details": [vars(detail) for detail in self.details],
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], *, origin: object = "this run") -> Self:
        """Undo `to_json`, also that of an earlier release. `origin` names the file in errors."""
        try:
            require_known_format(version := data["format_version"], origin)
            require_types(cls, data)
            cases = (CaseRecord.from_json(migrated_case(x, version)) for x in data["cases"])
            data = migrated_run(dict(data), version)
            parts = {
                "requirements": [Requirement(**item) for item in data["requirements"]],
                "measurements": [Measurement(**item) for item in data["measurements"]],
                "details": [Detail(**item) for item in data["details"]],
                "cases": Cases(cases),
            }
            run = cls(**{k: v for k, v in {**data, **parts}.items() if k != "format_version"})
            datetime.fromisoformat(run.started)
            # Python reads NaN in JSON, but no run holds one, and it could not be exported.
            as_text(run.head_json())
        except DAMAGE as error:
            raise EarbenchError(
                f"{origin}: this is not a whole earbench run ({error!r}). "
                "Export one with `earbench runs export`."
            ) from error
        return run
