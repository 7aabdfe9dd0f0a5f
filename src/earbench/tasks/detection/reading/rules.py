"""A suite's rules of judgement: aliases, scoring and required measurements."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from earbench.core.events import fold
from earbench.core.measurements import split_average
from earbench.entries.forms import as_list, as_value
from earbench.entries.globs import local_path
from earbench.errors import EarbenchError, suggest
from earbench.formats.yaml_files import Map, typed
from earbench.scoring import Scoring
from earbench.suite.model import Gate, Test
from earbench.suite.schema import ScoringSection, SuiteSection, ToolSection
from earbench.tasks.detection.expectations import Aliases
from earbench.tasks.detection.expectations.spelling import forbids, misspellings, named_labels
from earbench.tasks.detection.reading.expect import ValueReader
from earbench.tasks.detection.scoring_files import read_label_map, read_thresholds

_WHERE_KEYS = ("tool", "condition", "strength", "target", "label", "average", "mode", "statistic")


def alias_groups(suite: SuiteSection, tests: Sequence[Test]) -> dict[str, list[str]]:
    """Return each label with its other names. A flat list goes to the label that it can mean."""
    groups = {label: others for label, others in suite.label_aliases.items() if label}
    if flat := suite.label_aliases.get(""):
        expected = _expected_labels(tests)
        listed = [label for key, label in expected.items() if key in set(map(fold, flat))]
        owners = listed or (list(expected.values()) if len(expected) == 1 else flat)
        groups[owners[0]] = flat
    return groups


def build_aliases(groups: Mapping[str, list[str]]) -> Aliases:
    """Let every name of a group count as each of the others."""
    folded = [dict.fromkeys(map(fold, [label, *others])) for label, others in groups.items()]
    memberships: dict[str, list[int]] = {}
    for number, names in enumerate(folded):
        for name in names:
            memberships.setdefault(name, []).append(number)

    # Shared, or a list of all birds would be held once for each bird.
    @cache
    def union(*numbers: int) -> frozenset[str]:
        return frozenset().union(*(folded[number] for number in numbers))

    return {name: union(*numbers) for name, numbers in memberships.items()}


def misspelt_labels(tests: Sequence[Test], aliases: Aliases) -> Iterable[str]:
    """Warn of forbidden labels that are nearly, but not quite, some that the suite wants."""
    expectations = [expectation for test in tests for expectation in test.expectations]
    return misspellings(expectations, dict.fromkeys([*_expected_labels(tests), *aliases]))


def build_scoring(
    suite: SuiteSection, groups: Mapping[str, list[str]], sources: dict[Path, None]
) -> Scoring:
    """Return the scoring of label tables, whose label map takes in the aliases."""
    scoring = Scoring()
    if section := suite.scoring:
        options = section.model_dump(exclude={"place", "label_map", "threshold", "exhaustive"})
        if isinstance(section.annotated, str):
            options["annotated"] = None  # each test has its own ranges from that file
        with section.place.blaming("label_map"):
            options["label_map"] = _label_map(section, sources)
        with section.place.blaming("threshold"):
            options["threshold"] = _threshold(section, sources)
        try:
            scoring = Scoring(**options)
        except EarbenchError as error:
            named = [key for key in section.given(*options) if f"`{key}`" in str(error)]
            raise section.place.error(named[0] if named else "scoring", str(error)) from error
    renamed: dict[str, str] = {}
    for label, others in groups.items():
        for other in [label, *others]:
            if fold(renamed.setdefault(other, scoring.rename(label))) != fold(
                scoring.rename(label)
            ):
                message = f"{other!r} stands for two labels, which a label table cannot score."
                raise suite.place.error("label_aliases", message)
    with suite.place.blaming("label_aliases"):
        return replace(scoring, label_map={**renamed, **(scoring.label_map or {})} or None)


def with_own_threshold(scoring: Scoring, tool: ToolSection, sources: dict[Path, None]) -> Scoring:
    """Put a tool's `threshold` in place of the suite's. Two tools' scores seldom mean the same."""
    with tool.place.blaming("threshold"):
        return replace(scoring, threshold=_threshold(tool, sources))


def build_gates(
    suite: SuiteSection, values: ValueReader, metrics: Collection[str], tools: Collection[str]
) -> list[Gate]:
    """Read `require`: a map of metrics to values, or a list of such maps, each with a `where`."""
    gates = []
    for entry in as_list(suite.require) if suite.require is not None else ():
        if not isinstance(entry, Map):
            raise suite.place.error("require", 'write a map, such as {f1: ">0.8"}.')
        demands = {key: value for key, value in entry.items() if key != "where"}
        if demands.keys() == {"metric", "value"}:
            demands = {str(demands["metric"]): demands["value"]}
        if not demands:
            raise entry.place.error("require", "this names no measurement.")
        for key, demand in demands.items():
            metric, average = split_average(key)
            if metric not in metrics:
                raise entry.place.error(key, f"no such measurement. {suggest(metric, metrics)}")
            where = _where(entry, tools) | average
            if isinstance(demand, Map) and demand.keys() <= {"value", "where"}:
                where, demand = where | _where(demand, tools), demand.get("value")
            if not isinstance(text := as_value(demand), str):
                raise entry.place.error(key, 'expected a value, such as ">0.8".')
            gates.append(Gate(metric, values.read(metric, text, entry.place, key), where))
    return gates


def as_measured(gate: Gate, scoring: Scoring, *, has_tables: bool) -> Gate:
    """Spell a gate's `where` as measurements do: without the usual mode, and with no alias."""
    usual = scoring.mode if has_tables else "expectations"
    where = {key: value for key, value in gate.where.items() if (key, value) != ("mode", usual)}
    if "label" in where and "mode" not in where:
        where["label"] = scoring.rename(where["label"])
    return replace(gate, where=where)


def _where(entry: Map, tools: Collection[str]) -> dict[str, str]:
    where = entry.get("where")
    if where is None:
        return {}
    if not isinstance(where, Map) or not all(isinstance(value, str) for value in where.values()):
        raise entry.place.error("where", "write a map, such as {label: owl}.")
    for key in where.keys() - _WHERE_KEYS:
        raise where.place.error(key, f"unknown key. {suggest(key, _WHERE_KEYS)}")
    if (tool := where.get("tool")) is not None and tool not in tools:
        raise where.place.error("tool", f"no tool is {str(tool)!r}. {suggest(tool, tools)}")
    return {key: str(value) for key, value in where.items()}


def _expected_labels(tests: Iterable[Test]) -> dict[str, str]:
    """Return the labels that the suite wants to hear or, failing any, those that it forbids."""
    wanted: list[str] = []
    forbidden: list[str] = []
    for test in tests:
        wanted += filter(None, dict.fromkeys(test.truth.label)) if test.truth else ()
        for expectation in test.expectations:
            (forbidden if forbids(expectation) else wanted).extend(named_labels(expectation))
    return {fold(name): name for name in wanted or forbidden}


def _label_map(section: ScoringSection, sources: dict[Path, None]) -> dict[str, str] | None:
    written = section.label_map
    if isinstance(written, str):
        return read_label_map(_source(written, section, sources))
    if isinstance(written, dict) and all(isinstance(new, str) for new in written.values()):
        return {old: str(new) for old, new in written.items()}
    if written is not None:
        raise EarbenchError("write a file's name, or a map such as {WOTH: Wood Thrush}.")
    return None


def _threshold(section: ScoringSection | ToolSection, sources: dict[Path, None]) -> Any:
    written = typed(section.threshold)
    if not isinstance(written, str):
        return written
    try:
        return float(written)
    except ValueError:
        return read_thresholds(_source(written, section, sources))


def _source(text: str, section: ScoringSection | ToolSection, sources: dict[Path, None]) -> Path:
    path = local_path(text, section.place.path.parent)
    sources[path] = None
    return path
