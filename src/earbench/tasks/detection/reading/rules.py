"""A suite's rules of judgement: the other names of labels, and the options of scoring."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from earbench.core.events import fold
from earbench.entries.loading import Loading
from earbench.errors import EarbenchError
from earbench.formats.yaml_files import typed
from earbench.scoring import Scoring
from earbench.tasks.detection.expectations.labels import Aliases
from earbench.tasks.detection.expectations.spelling import forbids, misspellings, named_labels
from earbench.tasks.detection.reading.keys import DetectorKeys, ScoringKeys, ScoringSection
from earbench.tasks.detection.scoring_files import read_label_map, read_thresholds
from earbench.tasks.detection.truth import Expected


def alias_groups(suite: ScoringKeys, truths: Sequence[Expected]) -> dict[str, list[str]]:
    """Return each label with its other names. A flat list goes to the label that it can mean."""
    groups = {label: others for label, others in suite.label_aliases.items() if label}
    if flat := suite.label_aliases.get(""):
        expected = _expected_labels(truths)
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


def misspelt_labels(truths: Sequence[Expected], aliases: Aliases) -> Iterable[str]:
    """Warn of forbidden labels that are nearly, but not quite, some that the suite wants."""
    expectations = [expectation for truth in truths for expectation in truth.expectations]
    return misspellings(expectations, dict.fromkeys([*_expected_labels(truths), *aliases]))


def build_scoring(suite: ScoringKeys, groups: Mapping[str, list[str]], loading: Loading) -> Scoring:
    """Return the scoring of label tables, whose label map takes in the aliases."""
    scoring = Scoring()
    if section := suite.scoring:
        options = section.model_dump(exclude={"place", "label_map", "threshold", "exhaustive"})
        if isinstance(section.annotated, str):
            options["annotated"] = None  # each test has its own ranges from that file
        with section.place.blaming("label_map"):
            options["label_map"] = _label_map(section, loading)
        with section.place.blaming("threshold"):
            options["threshold"] = _threshold(section, loading)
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


def with_own_threshold(scoring: Scoring, tool: DetectorKeys, loading: Loading) -> Scoring:
    """Put a tool's `threshold` in place of the suite's. Two tools' scores seldom mean the same."""
    with tool.place.blaming("threshold"):
        return replace(scoring, threshold=_threshold(tool, loading))


def _expected_labels(truths: Iterable[Expected]) -> dict[str, str]:
    """Return the labels that the suite wants to hear or, failing any, those that it forbids."""
    wanted: dict[str, None] = {}
    forbidden: dict[str, None] = {}
    for truth in truths:
        if truth.events:
            wanted.update(dict.fromkeys(filter(None, truth.events.label)))
        for expectation in truth.expectations:
            names = forbidden if forbids(expectation) else wanted
            names.update(dict.fromkeys(named_labels(expectation)))
    return {fold(name): name for name in wanted or forbidden}


def _label_map(section: ScoringSection, loading: Loading) -> dict[str, str] | None:
    written = section.label_map
    if isinstance(written, str):
        return read_label_map(loading.source(written, section))
    if isinstance(written, dict) and all(isinstance(new, str) for new in written.values()):
        return {old: str(new) for old, new in written.items()}
    if written is not None:
        raise EarbenchError("write a file's name, or a map such as {WOTH: Wood Thrush}.")
    return None


def _threshold(section: ScoringSection | DetectorKeys, loading: Loading) -> Any:
    written = typed(section.threshold)
    if not isinstance(written, str):
        return written
    try:
        return float(written)
    except ValueError:
        return read_thresholds(loading.source(written, section))
