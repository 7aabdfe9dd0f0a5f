"""`earbench watch`: run a suite again whenever something that it depends on changes."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import watchfiles

from earbench.errors import EarbenchError
from earbench.experiments.cases import make_cases, select_cases
from earbench.experiments.reuse import changed_files, reuse_outputs
from earbench.experiments.test import load_suite_file, run_cases, start_run
from earbench.runner import Case, Progress
from earbench.runs import Run, RunStore
from earbench.suite import SuiteFile
from earbench.tools.files import signature

_FIRST_LOOK_MS = 200
_SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules"))


def watch_suite(
    suite: Path,
    *,
    tools: Collection[str] = (),
    keyword: str | None = None,
    conditions: Collection[str] = (),
    jobs: int | None = None,
    poll: bool = False,
    seed: int = 0,
    command: Sequence[str] = (),
    progress: Progress | None = None,
) -> Iterator[Run | EarbenchError]:
    """Yield a run, or the suite's mistake, at first and after each change. It never ends.

    Cases that no change affects keep their outputs, and are marked as cached.
    """
    if not suite.is_file():
        raise EarbenchError(f"{suite}: there is no such file.")
    store, last = RunStore(), None
    options: dict[str, object] = {
        "tools": sorted(tools),
        "keyword": keyword,
        "last_failed": False,
        "jobs": jobs,
    }
    options |= {"conditions": list(conditions), "cache": False, "seed": seed}
    watcher = _Watcher(suite.absolute(), store, tools, keyword, conditions, seed, poll)
    now = watcher.look()
    while True:
        if now.loaded is None:
            yield EarbenchError(now.mistake)
        else:
            run = start_run(now.loaded, options, command)
            cases = reuse_outputs(now.cases, last, keep_timings=False) if last else now.cases
            try:
                last = run_cases(now.loaded, cases, run, store, progress)
                yield last
            except EarbenchError as error:
                yield error
        now = watcher.wait_for_change(now, last)


@dataclass(frozen=True)
class _Look:
    """The suite as it stands, with the state of everything that its outcome depends on."""

    loaded: SuiteFile | None = None
    mistake: str = ""
    cases: list[Case] = field(default_factory=list)
    state: object = None


@dataclass
class _Watcher:
    suite: Path
    store: RunStore
    tools: Collection[str]
    keyword: str | None
    conditions: Collection[str]
    seed: int
    poll: bool
    # Kept through a mistake in the suite, whose cure may lie in any of them.
    outside_folders: set[Path] = field(default_factory=set)

    def look(self) -> _Look:
        try:
            loaded = load_suite_file(self.suite, self.store, self.tools, self.conditions)
            cases = select_cases(make_cases(loaded, seed=self.seed), self.keyword)
        except (EarbenchError, OSError) as error:
            return _Look(mistake=str(error), state=str(error))
        paths = [*loaded.sources, *(case.path for case in cases if not case.uri)]
        for tool in {case.tool for case in cases}:
            paths += [*tool.files.inputs, *tool.files.named]
        self.outside_folders = {path.parent for path in paths}
        sources = [signature(path) for path in loaded.sources]
        return _Look(loaded, "", cases, (sources, [(case.id, case.inputs) for case in cases]))

    def wait_for_change(self, seen: _Look, last: Run | None) -> _Look:
        while True:
            folders = self._folders()
            # A folder may vanish before it is watched.
            with suppress(FileNotFoundError):
                for number, changes in enumerate(self._events(folders)):
                    # The first look also catches what changed while the cases ran.
                    if changes or not number:
                        now = self.look()
                        if now.state != seen.state or (now.loaded and last and changed_files(last)):
                            return now
                        if self._folders() != folders:
                            break

    def _events(self, folders: set[Path]) -> Iterator[object]:
        return watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            force_polling=self.poll or None,
            rust_timeout=_FIRST_LOOK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )

    def _folders(self) -> set[Path]:
        folders = {folder for folder in self.outside_folders if folder.is_dir()}
        for parent, names, _ in os.walk(self.suite.parent):
            folders.add(Path(parent))
            names[:] = [
                name
                for name in names
                if name[0] != "."
                and name not in _SKIPPED_FOLDERS
                and Path(parent, name) != self.store.home
            ]
        return folders
