"""The cases of a suite file."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import compress, product
from pathlib import Path

from earbench.commands.shared.suite_scores import judges_clean_accuracy
from earbench.errors import EarbenchError
from earbench.runner import Case
from earbench.suite import Suite, SuiteFile
from earbench.suite.model import Part
from earbench.support.cache import data_digest


def make_cases(loaded: SuiteFile, *, seed: int = 0) -> list[Case]:
    """Return a case for each test, condition and tool of each suite."""
    folder = loaded.path.parent
    parts = ((suite, part) for suite in loaded.suites for part in suite.parts)
    return [case for suite, part in parts for case in _cases(suite, part, folder, seed)]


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


def _cases(suite: Suite, part: Part, folder: Path, seed: int) -> Iterator[Case]:
    # A suite that says how good is good enough does not also demand every single call.
    gated = {gate.where.get("tool") for gate in suite.gates if judges_clean_accuracy(gate)}
    definitions = {tool: data_digest(part.task.name, tool.definition()) for tool in part.tools}
    changes = [None, *dict.fromkeys(x for x in suite.conditions if not x.is_clean)]
    seen: Counter[tuple[str, str]] = Counter()
    for test in part.tests:
        file = test.uri or _relative(test.path, folder)
        seen[test.key, file] += 1
        for change, (tool, task) in product(changes, part.tools.items()):
            is_gated = None in gated or tool.name in gated
            yield Case(
                suite.name,
                str(test.name),
                f"{test.key}/{seen[test.key, file]}",
                file,
                test.path,
                tool,
                task,
                test.truth,
                uri=test.uri,
                checksum=test.checksum,
                change=change,
                fails_on="written checks" if is_gated else "any check",
                run_seed=seed,
                inputs=data_digest(definitions[tool], test.uri, test.checksum, seed)[:16],
            )


def _relative(path: Path, folder: Path) -> str:
    text, prefix = str(path), f"{folder}/"
    if text.startswith(prefix):
        return text.removeprefix(prefix)
    return min(os.path.relpath(path, folder), text, key=len)
