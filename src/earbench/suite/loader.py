"""Loading a suite file. Every mistake that can be found without running a tool is found here."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earbench.entries.building import build_tools
from earbench.entries.gates import Gate, read_gates
from earbench.entries.loading import Loading
from earbench.entries.section import Section
from earbench.entries.sections import SuiteSection, TestSection, ToolSection
from earbench.entries.tools import ToolEntry
from earbench.errors import EarbenchError, suggest
from earbench.suite.conditions import read_conditions, with_clean
from earbench.suite.includes import Gatherer, Library
from earbench.suite.model import Part, Suite, SuiteFile
from earbench.suite.schema import Document
from earbench.suite.variants import variants_of
from earbench.tasks.registry import installed_tasks, task_of
from earbench.tasks.task import AnyTask, Test

if TYPE_CHECKING:
    from earbench.conditions import Condition
    from earbench.metadata.table import MetadataTable


def load_suites(
    path: Path,
    *,
    downloads: Path,
    tools: Collection[str] = (),
    more_metrics: Collection[str] = (),
    conditions: Collection[str] = (),
    by: Collection[str] = (),
    metadata: Any = None,
    adapt: Callable[[Document], Document] | None = None,
) -> SuiteFile:
    """Load a suite file, with only the named `tools` if any are named.

    `more_metrics` are those that `require` may name besides the metrics of the tools' tasks.
    `conditions` and `by` are added to each suite's own, and `metadata` replaces its table.
    The tools are built, unless `adapt` puts others in their place.
    """
    path = path.absolute()
    library = Library(downloads)
    document = library.document(path)
    for key in ("tools", "test_suites"):
        if not getattr(document, key):
            raise document.place.error(key, "there are none. `earbench demo` writes an example.")
    if adapt:
        document = adapt(document)
    for name in tools:
        if name not in document.tools:
            raise EarbenchError(f"--tool: no tool is {name!r}. {suggest(name, document.tools)}")
    if not adapt:
        build_tools(x for name, x in document.tools.items() if name in tools or not tools)
    loader = _Loader(
        document, library, tools, more_metrics, read_conditions(conditions), by, metadata
    )
    suites = loader.suites()
    return SuiteFile(path, suites, list(loader.warnings.values()), list(library.sources))


def load_document(path: Path) -> Document:
    """Read and check a suite file, without what it includes."""
    return Library(path.parent).document(path.absolute())


def load_tool_entries(path: Path) -> list[ToolEntry]:
    """Load only a file's `tools`. It needs no suites."""
    return [ToolEntry(name, section, {}) for name, section in load_document(path).tools.items()]


@dataclass
class _Loader:
    document: Document
    library: Library
    chosen_names: Collection[str]
    more_metrics: Collection[str]
    added_conditions: list["Condition"]
    added_keys: Collection[str]
    metadata: Any

    def __post_init__(self) -> None:
        self.warnings: dict[str, str] = {}
        self._chosen: dict[type[AnyTask], dict[str, ToolSection]] = {}
        # Those of tools that were not chosen too, since the suites may have keys for them.
        self._tasks: set[type[AnyTask]] = set()
        for name, section in self.document.tools.items():
            if name in self.chosen_names or not self.chosen_names:
                self._chosen.setdefault(task_of(section), {})[name] = section
            with suppress(EarbenchError):
                self._tasks.add(task_of(section))

    def suites(self) -> list[Suite]:
        gathered = []
        for key, section in self.document.test_suites.items():
            loading = Loading(section, self.warnings, self.library.sources, {}, section.epsilon)
            loading = replace(loading, tools=self.document.tools)
            if not any(self._task_in(section, usual) for usual in self._tasks):
                message = "no tool takes this suite. A `text` without a `file` is for a voice."
                raise section.place.error(key, message)
            tests = {
                task: Gatherer(self.library, task(), self._unused_keys(task)).tests(loading)
                for task in self._chosen_in(section)
            }
            if not all(tests.values()):
                raise section.place.error(key, "this suite has no `tests` and includes none.")
            if tests:
                gathered.append((section.name or key, loading, tests))
        if not gathered:
            raise EarbenchError("No suite tests the tools that are chosen. Choose others, or all.")
        self._recordings: dict[type[AnyTask], list[Path]] = {}
        for _, _, tests in gathered:
            for task, own in tests.items():
                self._recordings.setdefault(task, []).extend(test.path for test in own)
        suites: dict[str, Suite] = {}
        for name, loading, tests in gathered:
            if name in suites:
                raise loading.suite.place.error("name", f"two suites are called {name!r}.")
            suites[name] = self._suite(name, loading, tests)
        return list(suites.values())

    def _chosen_in(self, suite: SuiteSection) -> dict[type[AnyTask], dict[str, ToolSection]]:
        """Return the chosen tools that take a suite, by the task that judges them there."""
        chosen: dict[type[AnyTask], dict[str, ToolSection]] = {}
        for usual, tools in self._chosen.items():
            if kind := self._task_in(suite, usual):
                chosen.setdefault(kind, {}).update(tools)
        return chosen

    def _task_in(self, suite: SuiteSection, usual: type[AnyTask]) -> type[AnyTask] | None:
        every = list(self.document.test_suites.values())
        answers = (task.reassign(usual, suite, every) for task in installed_tasks().values())
        return next((answer for answer in answers if answer is not usual), usual)

    def _unused_keys(self, task: type[AnyTask]) -> dict[str, str]:
        return _foreign_keys(self._tasks | {task}, TestSection)

    def _suite(
        self, name: str, loading: Loading, tests: Mapping[type[AnyTask], list[Test[Any]]]
    ) -> Suite:
        _check_tool_configs(loading, self.document)
        table, by = self._slicing(loading)
        loading = replace(loading, by=by)
        tasks = {kind: kind().for_suite(tests[kind], loading) for kind in tests}
        gates = self._gates(loading, tasks)
        chosen = self._chosen_in(loading.suite)
        sections = {name: x for tools in chosen.values() for name, x in tools.items()}
        conditions = _conditions(loading.suite, self.added_conditions, sections)
        loading.sources.update(dict.fromkeys(file for x in conditions for file in x.files))
        variants = {tool: variants_of(tool, section) for tool, section in sections.items()}
        parts = []
        for kind, task in tasks.items():
            part = Part(task, tests[kind], {})
            for tool, section in chosen[kind].items():
                for key, owner in _foreign_keys([kind], ToolSection).items():
                    section.refuse([key], f"this is for {owner}, and the tool returns {kind.name}.")
                definitions = set()
                for variant in variants[tool]:
                    overrides = loading.suite.tool_configs.get(tool) or {}
                    overrides = {**overrides, **variant.settings} if variant.settings else overrides
                    entry = ToolEntry(
                        variant.name,
                        section,
                        overrides,
                        self._recordings[kind],
                        gates,
                        bool(conditions),
                    )
                    own_task = task.for_tool(entry, loading)
                    part.tools[built := own_task.build_tool(entry, loading)] = own_task
                    definitions.add(repr(built.definition()) if section.sweep else "")
                if len(definitions) < len(variants[tool]):
                    message = "a setting changes nothing. In a command, write it as {name}."
                    raise section.place.error("sweep", message)
            parts.append(part)
        swept = [variant for own in variants.values() for variant in own if variant.settings]
        return Suite(name, parts, gates, conditions, swept, by, table)

    def _slicing(self, loading: Loading) -> "tuple[MetadataTable | None, list[str]]":
        suite, source = loading.suite, self.metadata
        keys = [
            *suite.by,
            *([self.added_keys] if isinstance(self.added_keys, str) else self.added_keys),
        ]
        if source is None and not (keys or suite.metadata):
            return None, []
        from earbench.metadata.slices import slice_keys
        from earbench.metadata.table import read_metadata

        if isinstance(source, str | os.PathLike):
            loading.sources[Path(source).absolute()] = None
        elif source is None and suite.metadata:
            source = loading.source(suite.metadata, suite)
        table = None if source is None else read_metadata(source)
        with suite.place.blaming("by") if suite.by else nullcontext():
            return table, slice_keys(keys, table)

    def _gates(self, loading: Loading, tasks: Mapping[type[AnyTask], AnyTask]) -> list[Gate]:
        unheard = replace(loading, warnings={})
        kinds = {self._task_in(loading.suite, usual) for usual in self._tasks} - tasks.keys()
        others = [kind().for_suite([], unheard) for kind in kinds if kind]
        metrics = [metric.name for task in (*tasks.values(), *others) for metric in task.metrics]
        is_open = any(task.has_unknown_metrics for task in (*tasks.values(), *others))
        # A tool's name stands for all of its variants.
        names = {x: [v.name for v in variants_of(x, y)] for x, y in self.document.tools.items()}
        names |= {name: [name] for own in names.values() for name in own}
        gates = []
        for gate in read_gates(loading, None if is_open else [*metrics, *self.more_metrics], names):
            if "tool" in gate.where:
                tools = names[gate.where["tool"]]
                gates += [replace(gate, where={**gate.where, "tool": name}) for name in tools]
            else:
                gates.append(gate)
        for task in tasks.values():
            gates = [task.spell_gate(gate) for gate in gates]
        return gates


def _foreign_keys(tasks: Collection[type[AnyTask]], common: type[Section]) -> dict[str, str]:
    """Return the keys of one kind of section that only other tasks have, each with such a task."""

    def keys_of(task: type[AnyTask]) -> list[str]:
        return [key for own in task.keys if issubclass(own, common) for key in own.model_fields]

    known = {*common.model_fields, *(key for task in tasks for key in keys_of(task))}
    foreign: dict[str, str] = {}
    for name, task in installed_tasks().items():
        for key in keys_of(task):
            if key not in known:
                foreign.setdefault(key, name)
    return foreign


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


def _check_tool_configs(loading: Loading, document: Document) -> None:
    """Settings for a tool that is commented out are harmless; a misspelt name loses them."""
    suite = loading.suite
    unconfigured = [name for name in document.tools if name not in suite.tool_configs]
    for name, settings in suite.tool_configs.items():
        if name in document.tools or not settings:
            continue
        if get_close_matches(name, unconfigured):
            message = f"no tool is {name!r}. {suggest(name, unconfigured)}"
            raise suite.place.error("tool_configs", message)
        place = suite.place.at("tool_configs")
        loading.warn(f"{place}: `tool_configs` names {name!r}, which is no tool.")
