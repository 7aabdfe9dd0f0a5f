"""The cases of a suite file."""

import os
from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path

from earbench.commands.shared.suite_scores import judges_clean_accuracy
from earbench.errors import EarbenchError
from earbench.runner import Case, Oracle
from earbench.scoring import Scoring
from earbench.suite import Suite, SuiteFile
from earbench.support.cache import data_digest


def make_cases(loaded: SuiteFile, *, seed: int = 0) -> list[Case]:
    """Return a case for each test, condition and tool of each suite."""
    return [case for suite in loaded.suites for case in _cases(suite, loaded.path.parent, seed)]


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


def _cases(suite: Suite, folder: Path, seed: int) -> list[Case]:
    # A suite that says how good is good enough does not also demand every single call.
    held = {gate.where.get("tool") for gate in suite.gates if judges_clean_accuracy(gate)}
    is_scored = {tool: not held.isdisjoint((None, tool.name)) for tool in suite.tools}
    states = {tool: data_digest(tool.definition()) for tool in suite.tools}
    changes = [None, *dict.fromkeys(x for x in suite.conditions if not x.is_clean)]
    seen: Counter[tuple[str | None, str]] = Counter()
    stated: dict[int, str] = {}
    cases = []
    for test in suite.tests:
        file = test.uri or _relative(test.path, folder)
        name = "" if test.truth is not None else test.written_name or "#"
        seen[name, file] += 1
        oracle = Oracle(
            test.expectations, suite.aliases, test.truth, suite.scoring, test.exhaustive,
            test.annotated, test.unjudged,
        )  # fmt: skip
        if id(test.expectations) not in stated:
            stated[id(test.expectations)] = data_digest(repr(test.expectations))
        inputs = test.uri, test.checksum, stated[id(test.expectations)], seed
        cases += [
            Case(
                suite.name,
                str(test.name),
                f"{name}/{seen[name, file]}",
                file,
                test.path,
                tool,
                _for_tool(oracle, suite.own_scorings.get(tool.name), is_scored[tool]),
                test.uri,
                test.checksum,
                change,
                run_seed=seed,
                inputs=data_digest(states[tool], *inputs)[:16],
            )
            for change in changes
            for tool in suite.tools
        ]
    return cases


def _for_tool(oracle: Oracle, own_scoring: Scoring | None, is_scored: bool) -> Oracle:
    if own_scoring:
        oracle = replace(oracle, scoring=own_scoring, has_own_threshold=True)
    return replace(oracle, truth_gates=False) if is_scored else oracle


def _relative(path: Path, folder: Path) -> str:
    text, prefix = str(path), f"{folder}/"
    if text.startswith(prefix):
        return text.removeprefix(prefix)
    return min(os.path.relpath(path, folder), text, key=len)
