"""The cases of a suite file."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from earbench.commands.shared.suite_scores import judges_clean_accuracy
from earbench.errors import EarbenchError
from earbench.runner import Case, LazyCases
from earbench.suite import Suite, SuiteFile
from earbench.suite.model import Part
from earbench.support.cache import data_digest
from earbench.tasks.task import Test


def make_cases(loaded: SuiteFile, *, seed: int = 0) -> LazyCases:
    """Return a case for each test, condition and tool of each suite."""
    folder = loaded.path.parent
    parts = [_cases(suite, part, folder, seed) for suite in loaded.suites for part in suite.parts]
    return LazyCases(lambda: (case for part in parts for case in part))


def select_cases(cases: Iterable[Case], keyword: str | None) -> Iterable[Case]:
    """Keep the cases whose names hold a text in any case, or else fit it with and, or and not."""
    if keyword is None:
        return cases
    text = keyword.casefold()
    choices = [choice.split(" and ") for choice in text.split(" or ")]
    for chosen in (
        _named(cases, lambda name: text in name),
        _named(cases, lambda name: any(all(_holds(name, x) for x in terms) for terms in choices)),
    ):
        if any(chosen):
            return chosen
    raise EarbenchError(f"-k {keyword!r} selects no case. It looks in suite, test, file and tool.")


def _named(cases: Iterable[Case], fits: Callable[[str], bool]) -> LazyCases:
    return LazyCases(
        lambda: (x for x in cases if fits(f"{x.suite}/{x.test}/{x.file}/{x.tool.name}".casefold()))
    )


def _holds(name: str, term: str) -> bool:
    return term[4:].strip() not in name if term.startswith("not ") else term.strip() in name


def _cases(suite: Suite, part: Part, folder: Path, seed: int) -> LazyCases:
    # A suite that says how good is good enough does not also demand every single call.
    gated = {gate.where.get("tool") for gate in suite.gates if judges_clean_accuracy(gate)}
    definitions = {tool: data_digest(part.task.name, tool.definition()) for tool in part.tools}
    changes = [None, *dict.fromkeys(x for x in suite.conditions if not x.is_clean)]
    # Tests of one recording that have the same key are told apart by a number.
    seen: Counter[tuple[str, str]] = Counter()
    numbers, stated = [], []
    digests: dict[int, tuple[object, str]] = {}
    for test in part.tests:
        identity = test.key, _file_of(test, folder)
        seen[identity] += 1
        numbers.append(seen[identity])
        # The tests of one pattern of files share what is written of them.
        if id(written := part.task.written_truth(test.truth)) not in digests:
            digests[id(written)] = written, data_digest(repr(written))
        stated.append(digests[id(written)][1])

    rows: Sequence[Mapping[str, str] | None] = [None] * len(part.tests)
    if suite.metadata:
        files = [_file_of(test, folder) for test in part.tests]
        is_exact = all(file in suite.metadata.rows for file in files)
        rows = suite.metadata.rows_of(files if is_exact else [str(x.path) for x in part.tests])

    @lru_cache(len(part.tools))
    def inputs(*texts: str | None) -> str:
        return data_digest(*texts, seed)[:16]

    def make() -> Iterator[Case]:
        for test, number, truth_digest, row in zip(part.tests, numbers, stated, rows, strict=True):
            stated_of_it = f"{truth_digest}{row}" if row else truth_digest
            file = _file_of(test, folder)
            for change, (tool, task) in product(changes, part.tools.items()):
                is_gated = None in gated or tool.name in gated
                yield Case(
                    suite.name,
                    str(test.name),
                    f"{test.key}/{number}",
                    file,
                    test.path,
                    tool,
                    task,
                    test.truth,
                    uri=test.uri,
                    checksum=test.checksum,
                    companion=task.companion(test.truth),
                    metadata=row,
                    change=change,
                    excerpt=test.excerpt,
                    fails_on="written checks" if is_gated else "any check",
                    run_seed=seed,
                    inputs=inputs(definitions[tool], test.uri, test.checksum, stated_of_it),
                )

    return LazyCases(make)


def _file_of(test: Test[Any], folder: Path) -> str:
    if name := test.shown_as or test.uri:
        return name
    text, prefix = str(test.path), f"{folder}/"
    if text.startswith(prefix):
        return text.removeprefix(prefix)
    return min(os.path.relpath(test.path, folder), text, key=len)
