"""Taking secrets out of a run as it is saved, and out of older runs as they are read.

Cases are judged and measured first, so masking never changes a verdict or a figure.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from earbench.runs.cases import Cases
from earbench.runs.record import CaseRecord
from earbench.runs.run import Run
from earbench.support.secrets.masker import Masker, Secret
from earbench.support.secrets.named import (
    hide_in_settings,
    hide_in_text,
    hide_in_urls,
    hide_in_words,
)

# The parts of a run's settings in which users choose the names. Elsewhere, a name such as "key"
# may be a label, a suite or a tool.
_USERS_SETTINGS = ("config", "env", "string_map")
_COMMANDS = ("command", "store", "query", "delete", "clear", "create")
# The slow digests in a tool's definition, which the run has no use for.
_SEALS = ("secrets", "config_secrets", "env_secrets")
_RESULTS = ("found", "truth", "marks", "counts", "checks")
# As a case's `inputs` this matches nothing, so results with masked labels are never reused.
_NOT_REUSABLE = "masked"


def secrets_of(run: Run) -> list[Secret]:
    """Return the secrets that a run's settings and command line name."""
    found: list[Secret] = []
    _masked_settings(run.settings, found, Masker())
    hide_in_words(run.command, found)
    return found


def masked_run(run: Run, masker: Masker) -> Run:
    """Return a copy of a run that was read, without any secret that it names."""
    masking = Masking(masker)
    masker.add(secrets_of(run))
    return masking.head(replace(run, cases=Cases(map(masking.case, run.cases))))


@dataclass
class Masking:
    """Masks a run's cases one at a time, and then the rest of the run to match them."""

    masker: Masker
    _has_masked_labels: bool = False
    _has_masked_files: bool = False

    def case(self, case: CaseRecord) -> CaseRecord:
        """Return a case that holds no secret."""
        masked = _masked_case(case, self.masker)
        self._has_masked_labels |= masked.inputs == _NOT_REUSABLE
        self._has_masked_files |= masked.file != case.file
        return masked

    def head(self, run: Run) -> Run:
        """Return a copy of the run that holds no secret outside its cases."""
        masker = self.masker
        masker.add(secrets_of(run))
        masked = replace(
            run,
            command=hide_in_words([masker.result(word) for word in run.command], []),
            settings=_masked_settings(run.settings, [], masker),
            warnings=[_message(warning, masker) for warning in run.warnings],
        )
        if self._has_masked_labels or (masker and masker.occurs_in(_names_measured(run))):
            _change_figures(masked, masker.result, "label")
        if self._has_masked_files:
            _change_figures(masked, lambda text: hide_in_urls(text, []), "file")
        return masked


def changes_figures(case: CaseRecord, masked: CaseRecord) -> bool:
    """Whether measuring the masked case might give other figures."""
    return masked.inputs == _NOT_REUSABLE or masked.file != case.file


def _masked_case(case: CaseRecord, masker: Masker) -> CaseRecord:
    changes: dict[str, Any] = {}
    if case.command:
        found: list[Secret] = []
        changes["command"] = hide_in_text(masker.message(case.command), found)
        if found:
            masker.add(found)
    if case.error:
        message, stderr = (_message(x, masker) for x in (case.error.message, case.error.stderr))
        changes["error"] = replace(case.error, message=message, stderr=stderr)
    if case.tool_version:
        changes["tool_version"] = masker.result(case.tool_version)
    if case.warnings:
        changes["warnings"] = [_message(warning, masker) for warning in case.warnings]
    if "://" in case.file:
        changes["file"], changes["test"] = (hide_in_urls(x, []) for x in (case.file, case.test))
    if any(getattr(case, name) != value for name, value in changes.items()):
        case = replace(case, **changes)
    if masker and masker.occurs_in(_texts_found(case)):
        data = case.to_json()
        data |= {name: _each_text(data[name], masker.result) for name in _RESULTS}
        case = CaseRecord.from_json(data | {"inputs": _NOT_REUSABLE})
    return case


def _texts_found(case: CaseRecord) -> list[str]:
    """Return each distinct text that came from the tool's results."""
    found = case.found
    if not len(found):
        return []
    columns = [found.label, found.file, *found.extra.values()]
    return [*found.extra, *{str(x) for column in columns for x in column if x is not None}]


def _names_measured(run: Run) -> list[Any]:
    """Return the names that a tool may have chosen: labels, and the metrics that a batch prints."""
    return list({x for m in run.measurements for x in (m.metric, m.where.get("label"))})


def _change_figures(run: Run, change: Callable[[str], str], place: str) -> None:
    """Change the text of the details, of the metrics' names, and of one key of each `where`."""

    def changed(where: Mapping[str, Any]) -> dict[str, Any]:
        return {key: _each_text(x, change) if key == place else x for key, x in where.items()}

    run.measurements = [
        replace(x, metric=change(x.metric), where=changed(x.where)) for x in run.measurements
    ]
    run.requirements = [replace(x, where=changed(x.where)) for x in run.requirements]
    run.details = [
        replace(x, where=changed(x.where), data=_each_text(x.data, change)) for x in run.details
    ]


def _message(text: str, masker: Masker) -> str:
    return hide_in_urls(masker.message(text), [])


def _masked_settings(settings: Mapping[str, Any], found: list[Secret], masker: Masker) -> Any:
    is_tool = isinstance(settings.get("kind"), str)
    masked = {}
    for key, value in settings.items():
        if is_tool and key in _SEALS:
            continue
        # A suite or a tool may be called "config", too.
        is_users = key in _USERS_SETTINGS and not _is_suite_or_tool(value)
        if is_users or (is_tool and key in _COMMANDS):
            masked[key] = _each_text(hide_in_settings(value, found), masker.result)
        elif isinstance(value, Mapping):
            masked[key] = _masked_settings(value, found, masker)
        elif isinstance(value, str):
            masked[key] = hide_in_urls(value, found)
        else:
            masked[key] = value
    return masked


def _is_suite_or_tool(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        {"scoring", "tools"} <= value.keys() or {"kind", "columns"} <= value.keys()
    )


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, Mapping):
        return {_each_text(key, change): _each_text(x, change) for key, x in data.items()}
    if isinstance(data, list | tuple):
        return [_each_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
