"""Collects `*.earbench.yml` files as pytest tests, one for each case.

pytest loads this in every project, so it imports the rest of earbench only on finding a suite.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from earbench.runner import Case
    from earbench.runs import Run


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Claim the files that are suites."""
    if file_path.name.endswith((".earbench.yml", ".earbench.yaml")):
        return _SuiteFile.from_parent(parent, path=file_path)
    return None


class _SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from earbench.commands.suites.test import RunSuiteOptions, load_cases
        from earbench.errors import EarbenchError
        from earbench.runs import CLEAN, RunStore

        try:
            self._loaded, planned = load_cases(RunSuiteOptions(self.path), RunStore())
        except EarbenchError as error:
            raise self.CollectError(str(error)) from error
        self._cases = list(planned)
        self._runs: list[tuple[set[str], Run]] = []
        names: set[str] = set()
        for case in self._cases:
            condition = "" if str(case.condition) == CLEAN else f", {case.condition}"
            name = f"{case.suite}: {case.test}: {case.file} [{case.tool.name}{condition}]"
            name += f" {case.id[:6]}" if name in names else ""
            names.add(name)
            yield _CaseItem.from_parent(self, name=name, cases=[case])
        for suite in self._loaded.suites:
            for tool in suite.tools:
                if any(gate.where.get("tool", tool.name) == tool.name for gate in suite.gates):
                    cases = [case for case in self._cases if case.tool is tool]
                    name = f"{suite.name}: require [{tool.name}]"
                    yield _RequireItem.from_parent(self, name=name, cases=cases)

    def run_with(self, item: _Item) -> Run:
        """Return a run that has an item's cases. All selected items are served by the first."""
        from earbench.commands.suites.test import RunSuiteOptions, run_cases, start_run
        from earbench.runs import RunStore

        needed = {case.id for case in item.cases}
        for done, run in self._runs:
            if needed <= done:
                return run
        # Under xdist every worker sees every item, but runs only its share.
        if not hasattr(self.config, "workerinput"):
            siblings = (x for x in self.session.items if isinstance(x, _Item) and x.parent is self)
            needed |= {case.id for sibling in siblings for case in sibling.cases}
        cases = [case for case in self._cases if case.id in needed]
        keyword = "(selected by pytest)" if len(cases) < len(self._cases) else None
        options = RunSuiteOptions(self.path, keyword=keyword)
        run = start_run(self._loaded, options)
        self._runs.append((needed, run_cases(self._loaded, cases, run, RunStore(), options)))
        return run


class _Item(pytest.Item):
    def __init__(self, *, cases: list[Case], **options: Any) -> None:
        super().__init__(**options)
        self.cases = cases

    def runtest(self) -> None:
        from earbench.report.words import printable

        assert isinstance(self.parent, _SuiteFile)
        if faults := self.faults(self.parent.run_with(self)):
            pytest.fail(printable("\n".join(faults)), pytrace=False)

    def faults(self, run: Run) -> list[str]:
        raise NotImplementedError

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class _CaseItem(_Item):
    def faults(self, run: Run) -> list[str]:
        from earbench.report.words import case_reasons

        record = next(case for case in run.cases if case.id == self.cases[0].id)
        return case_reasons(record) if record.exit_code else []


class _RequireItem(_Item):
    def faults(self, run: Run) -> list[str]:
        from earbench.report.words import requirement_text

        ours = {"suite": self.cases[0].suite, "tool": self.cases[0].tool.name}.items()
        unmet = (x for x in run.requirements if not x.passed and ours <= x.where.items())
        return [requirement_text(requirement) for requirement in unmet]
