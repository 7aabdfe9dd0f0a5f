"""`earbench watch`: run a suite again whenever something that it depends on changes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import watchfiles

from earbench.commands.shared.options import takes_options
from earbench.commands.shared.reuse import Reuse
from earbench.commands.suites.test import RunSuiteOptions, load_cases, run_cases, start_run
from earbench.errors import EarbenchError
from earbench.runner import Case
from earbench.runs import Run, RunStore
from earbench.suite import SuiteFile
from earbench.support.dependencies.states import Stamp, is_library, stamp
from earbench.support.dependencies.tracker import Tracker
from earbench.support.folders import walk

_FIRST_LOOK_MS = 200
# Libraries are in too many folders to watch, so their files are checked once in this many waits.
_WAITS_BETWEEN_LOOKS = 10
# A tool that changes its own inputs would otherwise start the next round for ever.
_MOST_SELF_MADE_ROUNDS = 2
_SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules"))


@dataclass(frozen=True, kw_only=True)
class WatchOptions(RunSuiteOptions):
    """The options of `earbench watch`.

    Attributes:
        poll: Look for changes at intervals, which network drives need.
    """

    poll: bool = False


@takes_options(WatchOptions)
def watch_suite(options: WatchOptions) -> Iterator[Run | EarbenchError]:
    """Yield a run, or the suite's mistake, at first and after each change. It never ends.

    Cases that no change affects keep their outputs, and are marked as cached.
    """
    suite = Path(options.suite)
    if not suite.is_file():
        raise EarbenchError(f"{suite}: there is no such file.")
    store, last = RunStore(), None
    watcher = _Watcher(suite.absolute(), store, options)
    now = watcher.look()
    while True:
        if now.loaded is None:
            yield EarbenchError(now.mistake)
        else:
            run = start_run(now.loaded, options)
            reuse = Reuse(store, last)
            try:
                last = run_cases(now.loaded, now.cases, run, store, options, reuse)
                watcher.follow(reuse)
                yield last
            except EarbenchError as error:
                watcher.follow(reuse)
                yield error
        now = watcher.wait_for_change(now)


@dataclass(frozen=True)
class _Look:
    """The suite as it stands, with the state of everything that its outcome depends on."""

    loaded: SuiteFile | None = None
    mistake: str = ""
    cases: Iterable[Case] = ()
    state: object = None


@dataclass
class _Watcher:
    suite: Path
    store: RunStore
    options: WatchOptions
    # Still watched while the suite has a mistake, since a change in any of them may mend it.
    outside_folders: set[Path] = field(default_factory=set)
    trackers: list[Tracker] = field(default_factory=list)
    # The changes to the tools' files that start no new round.
    accepted: dict[str, Stamp] = field(default_factory=dict)
    # What had changed by the end of each of the last rounds.
    changed_in_rounds: list[set[str]] = field(default_factory=list)

    def follow(self, reuse: Reuse) -> None:
        """Watch the files that the tools used in the round that has just ended."""
        self.trackers = [tracker for _, tracker in reuse.trackers.values()]
        changes = self._tool_changes()
        earlier = self.changed_in_rounds[-_MOST_SELF_MADE_ROUNDS:]
        self.changed_in_rounds = [*earlier, set(changes)]
        is_self_made = len(earlier) == _MOST_SELF_MADE_ROUNDS and all(self.changed_in_rounds)
        self.accepted = changes if is_self_made else {}

    def look(self) -> _Look:
        try:
            loaded, cases = load_cases(replace(self.options, suite=self.suite), self.store)
        except (EarbenchError, OSError) as error:
            return _Look(mistake=str(error), state=str(error))
        read = [*loaded.sources, *(case.path for case in cases if not case.uri)]
        read += (case.companion for case in cases if case.companion)
        paths = list(read)
        for tool in {case.tool for case in cases}:
            paths += [*tool.files.inputs, *tool.files.named]
            read += [path for path in tool.files.given or tool.files.inputs if not path.is_dir()]
        self.outside_folders = {path.parent for path in paths}
        stamps = [stamp(str(path)) for path in dict.fromkeys(read)]
        return _Look(loaded, "", cases, (stamps, [(case.id, case.inputs) for case in cases]))

    def wait_for_change(self, seen: _Look) -> _Look:
        while True:
            folders = self._folders()
            # A folder may vanish before it is watched.
            with suppress(FileNotFoundError):
                for number, changes in enumerate(self._events(folders)):
                    if number and not changes and not self._has_unwatched_change(number):
                        continue
                    # The first look also catches what changed while the cases ran.
                    now = self.look()
                    if now.state != seen.state:
                        return now
                    if now.loaded and self._tool_changes() != self.accepted:
                        return now
                    if self._folders() != folders:
                        break

    def _tool_changes(self, *, for_new_files: bool = True) -> dict[str, Stamp]:
        looks = [tracker.look(for_new_files=for_new_files) for tracker in self.trackers]
        return {name: state for look in looks for name, state in look.items()}

    def _has_unwatched_change(self, waits: int) -> bool:
        is_due = waits % _WAITS_BETWEEN_LOOKS == 0
        return is_due and self._tool_changes(for_new_files=False) != self.accepted

    def _events(self, folders: set[Path]) -> Iterator[object]:
        return watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            force_polling=self.options.poll or None,
            rust_timeout=_FIRST_LOOK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )

    def _folders(self) -> set[Path]:
        names = (name for tracker in self.trackers for name in tracker.names)
        used = {name.rpartition("/")[0] for name in names if not is_library(name)} - {""}
        folders = {x for x in (*self.outside_folders, *map(Path, used)) if x.is_dir()}
        inside = walk(
            self.suite.parent,
            lambda error: None,
            skip=lambda folder: folder.name in _SKIPPED_FOLDERS or folder == self.store.home,
            follow_links=False,
        )
        folders.update(folder for folder, _ in inside)
        return folders
