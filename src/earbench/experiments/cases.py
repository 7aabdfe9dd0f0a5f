"""The cases of a suite file."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeVar

from earbench.cache import data_digest, file_digest
from earbench.errors import EarbenchError
from earbench.experiments.suite_scores import judges_clean_accuracy
from earbench.runner import Case, Oracle
from earbench.suite import Suite, SuiteFile, Test
from earbench.tools.files import signature
from earbench.tools.tool import Tool

_Change = TypeVar("_Change")


def make_cases(loaded: SuiteFile, *, seed: int = 0, cache: bool = False) -> list[Case]:
    """Return a case for each test, condition and tool of each suite."""
    return [
        case for suite in loaded.suites for case in _cases(suite, loaded.path.parent, seed, cache)
    ]


def select_cases(cases: list[Case], keyword: str | None) -> list[Case]:
    """Keep the cases whose names hold a text in any case, or else fit it with and, or and not."""
    if keyword is None:
        return cases
    text = keyword.casefold()
    names = [f"{case.suite}/{case.test}/{case.file}/{case.tool.name}".casefold() for case in cases]
    choices = [choice.split(" and ") for choice in text.split(" or ")]
    fits = (any(all(_holds(name, term) for term in terms) for terms in choices) for name in names)
    if chosen := list(compress(cases, (text in x for x in names))) or list(compress(cases, fits)):
        return chosen
    raise EarbenchError(f"-k {keyword!r} selects no case. It looks in suite, test, file and tool.")


def _holds(name: str, term: str) -> bool:
    return term[4:].strip() not in name if term.startswith("not ") else term.strip() in name


def _cases(suite: Suite, folder: Path, seed: int, cache: bool) -> list[Case]:
    # A suite that says how good is good enough does not also demand every single call.
    held = {gate.where.get("tool") for gate in suite.gates if judges_clean_accuracy(gate)}
    is_scored = {tool: not held.isdisjoint((None, tool.name)) for tool in suite.tools}
    states = {tool: tool_state(tool) for tool in suite.tools}
    changes = [None, *dict.fromkeys(x for x in suite.conditions if not x.is_clean)]
    files = {change: change.files if change else () for change in changes}
    stamps = {change: list(map(signature, files[change])) for change in changes}
    cache_keys = _cache_keys(suite.tools, files) if cache else {}
    seen: Counter[tuple[str | None, str]] = Counter()
    stated: dict[int, str] = {}
    cases = []
    for test in suite.tests:
        file = test.uri or _relative(test.path, folder)
        name = "" if test.truth is not None else test.written_name or "#"
        seen[name, file] += 1
        oracle = Oracle(
            test.expectations, suite.aliases, test.truth, suite.scoring, test.exhaustive,
            test.annotated,
        )  # fmt: skip
        if id(test.expectations) not in stated:
            stated[id(test.expectations)] = data_digest(repr(test.expectations))
        inputs = _audio_state(test), stated[id(test.expectations)], seed
        cases += [
            Case(
                suite.name,
                str(test.name),
                f"{name}/{seen[name, file]}",
                file,
                test.path,
                tool,
                replace(oracle, truth_gates=False) if is_scored[tool] else oracle,
                test.uri,
                test.checksum,
                change,
                run_seed=seed,
                inputs=data_digest(states[tool], *inputs, *stamps[change])[:16],
                cache_key=cache_keys.get((tool, change)),
            )
            for change in changes
            for tool in suite.tools
        ]
    return cases


def _relative(path: Path, folder: Path) -> str:
    text, prefix = str(path), f"{folder}/"
    if text.startswith(prefix):
        return text.removeprefix(prefix)
    return min(os.path.relpath(path, folder), text, key=len)


def tool_state(tool: Tool) -> str:
    """Digest a tool's definition, and the sizes and times of its files."""
    return data_digest(tool.definition(), [(str(x), signature(x)) for x in tool.files.inputs])


def _audio_state(test: Test) -> object:
    return (test.uri, test.checksum) if test.uri else signature(test.path)


def _cache_keys(
    tools: list[Tool], files: Mapping[_Change, tuple[Path, ...]]
) -> dict[tuple[Tool, _Change], str]:
    """Key each tool under each condition by their files' content. Jobs add the audio and seed."""
    digests = {file: file_digest(file) for file in {x for paths in files.values() for x in paths}}
    # Saved results go by a recording's name, not its content, and cost nothing to read again.
    states = {
        tool: data_digest(tool.definition(), tool.files.digests())
        for tool in tools
        if tool.definition()["kind"] != "results"
    }
    return {
        (tool, change): data_digest(state, [digests[file] for file in paths])
        for tool, state in states.items()
        for change, paths in files.items()
    }
