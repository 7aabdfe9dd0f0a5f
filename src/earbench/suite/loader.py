"""Loading a suite file. Every mistake that can be found without running a tool is found here."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from earbench.entries.tools import build_identifier, build_tool, is_identifier
from earbench.errors import EarbenchError, suggest
from earbench.scoring import Scoring, metric_names
from earbench.suite.conditions import read_conditions, with_clean
from earbench.suite.includes import Gatherer, Library
from earbench.suite.model import Suite, SuiteFile
from earbench.suite.schema import Document, SuiteSection, ToolSection
from earbench.tasks.audio.task import audio_metrics, build_synthesizer, returns_audio
from earbench.tasks.detection.reading.expect import ValueReader
from earbench.tasks.detection.reading.rules import (
    alias_groups,
    as_measured,
    build_aliases,
    build_gates,
    build_scoring,
    misspelt_labels,
    with_own_threshold,
)
from earbench.tasks.detection.reading.sequences import with_songs
from earbench.tools.tool import Identifier

if TYPE_CHECKING:
    from earbench.conditions import Condition


def load_suites(
    path: Path,
    *,
    downloads: Path,
    tools: Collection[str] = (),
    more_metrics: Collection[str] = (),
    conditions: Collection[str] = (),
) -> SuiteFile:
    """Load a suite file, with only the named `tools` if any are named.

    `more_metrics` are those that `require` may name besides the metrics of scoring.
    `conditions` are added to each suite's own.
    """
    path = path.absolute()
    library = Library(downloads)
    document = library.document(path)
    for key in ("tools", "test_suites"):
        if not getattr(document, key):
            raise document.place.error(key, "there are none. `earbench demo` writes an example.")
    for name in set(tools) - document.tools.keys():
        raise EarbenchError(f"--tool: no tool is {name!r}. {suggest(name, document.tools)}")
    chosen = {name: tool for name, tool in document.tools.items() if name in tools or not tools}
    added = read_conditions(conditions)
    warnings: dict[str, str] = {}
    readers = {key: ValueReader({}, x.epsilon, warnings) for key, x in document.test_suites.items()}
    tests_of = {
        key: Gatherer(library, x).tests(readers[key]) for key, x in document.test_suites.items()
    }
    # Saved results are joined to all of them, or one suite might take another's.
    recordings = [test.path for tests in tests_of.values() for test in tests]
    if any(map(returns_audio, document.tools.values())):
        more_metrics = [*more_metrics, *audio_metrics()]
    suites: dict[str, Suite] = {}
    for key, section in document.test_suites.items():
        name, tests = section.name or key, tests_of[key]
        if name in suites:
            raise section.place.error("name", f"two suites are called {name!r}.")
        if not tests:
            raise section.place.error(key, "this suite has no `tests` and includes none.")
        _check_tool_configs(section, document, warnings)
        groups = alias_groups(section, tests)
        has_tables = any(test.truth is not None for test in tests)
        if section.scoring and not has_tables:
            place = section.place.at("scoring")
            warnings[place] = f"{place}: `scoring` applies to label tables, and none is scored."
        scoring = build_scoring(section, groups if has_tables else {}, library.sources)
        metrics = [*metric_names(scoring), *more_metrics]
        gates = build_gates(section, readers[key], metrics, document.tools)
        gates = [as_measured(gate, scoring, has_tables=has_tables) for gate in gates]
        changes = _conditions(section, added, chosen)
        built = [
            build_synthesizer(tool, entry, section, tests, gates, has_conditions=bool(changes))
            if returns_audio(entry)
            else with_songs(
                build_tool(tool, entry, section.tool_configs.get(tool) or {}, recordings),
                entry,
                library.sources,
                warnings,
            )
            for tool, entry in chosen.items()
        ]
        library.sources.update(dict.fromkeys(file for x in changes for file in x.files))
        aliases = build_aliases(groups)
        warnings |= {warning: warning for warning in misspelt_labels(tests, aliases)}
        own_scorings = {
            tool: _own_scoring(scoring, entry, library)
            for tool, entry in chosen.items()
            if entry.threshold is not None
        }
        suites[name] = Suite(name, tests, built, aliases, scoring, gates, changes, own_scorings)
    return SuiteFile(path, list(suites.values()), list(warnings.values()), list(library.sources))


def load_identifiers(path: Path) -> dict[str, Identifier]:
    """Load the identifiers among a file's `tools`. It needs no suites and no `references`."""
    document = Library(path.parent).document(path.absolute())
    tools = {
        name: build_identifier(name, section)
        for name, section in document.tools.items()
        if is_identifier(section)
    }
    if not tools:
        message = "none is an identifier. Give one `store` and `query` commands, or a `preset`."
        raise document.place.error("tools", message)
    return tools


def _own_scoring(scoring: Scoring, tool: ToolSection, library: Library) -> Scoring:
    if returns_audio(tool) or is_identifier(tool):
        raise tool.place.error("threshold", "this is for detectors, whose events have scores.")
    return with_own_threshold(scoring, tool, library.sources)


def _conditions(
    suite: SuiteSection, added: list["Condition"], tools: Mapping[str, ToolSection]
) -> list["Condition"]:
    with suite.place.blaming("conditions"):
        own = read_conditions(_rejoined(suite.conditions), suite.place.path.parent)
    if not own and not added:
        return []
    conditions = with_clean([*own, *added])
    for name, tool in tools.items():
        if tool.results is not None and len(conditions) > 1:
            message = (
                f"{name!r} has saved results, which cannot be made again under a condition. "
                "Choose the other tools with --tool, or do without conditions."
            )
            if any(not condition.is_clean for condition in own):
                raise suite.place.error("conditions", message)
            raise EarbenchError(f"--condition: {message}")
    return conditions


def _rejoined(items: list[str]) -> list[str]:
    """YAML cuts an unquoted `[noise:snr_db=20,10]` at its commas."""
    texts: list[str] = []
    for item in items:
        if texts and re.match(r"[-+.\d]|\w+ *=", item):
            texts[-1] += f",{item}"
        else:
            texts.append(item)
    return texts


def _check_tool_configs(suite: SuiteSection, document: Document, warnings: dict[str, str]) -> None:
    """Settings for a tool that is commented out are harmless; a misspelt name loses them."""
    unconfigured = [name for name in document.tools if name not in suite.tool_configs]
    for name, settings in suite.tool_configs.items():
        if name in document.tools or not settings:
            continue
        if get_close_matches(name, unconfigured):
            message = f"no tool is {name!r}. {suggest(name, unconfigured)}"
            raise suite.place.error("tool_configs", message)
        place = suite.place.at("tool_configs")
        warnings[place + name] = f"{place}: `tool_configs` names {name!r}, which is no tool."
