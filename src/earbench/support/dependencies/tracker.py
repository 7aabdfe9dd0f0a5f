"""Following one tool's dependencies through a run, and finding the earlier runs that are valid."""

import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import which

from earbench.support.dependencies import kinds, states
from earbench.support.dependencies.outputs import Change, OutputFinder
from earbench.support.dependencies.paths import possible_paths
from earbench.support.dependencies.snapshots import Snapshot, SnapshotFolder
from earbench.support.dependencies.states import Stamp, digest, is_library, stamp
from earbench.support.dependencies.survey import Found, Origins, survey
from earbench.support.dependencies.tracing import Use

# A file without a digest is known by its stamp alone, and counts as changed when it is touched.
_MOST_BYTES_READ = 256_000_000
_LEAST_BYTES_A_FILE = 16_000
_MOST_OBSERVED = 32
# Fewer files are checked after every case. More may take only this share of the time.
_FEW_FILES = 64
_SHARE_OF_TIME = 0.02
_LEAST_SURVEY_PAUSE_S = 2
# A tool that starts a program for each recording names another file each time.
_MOST_COMMANDS_OF_A_PROGRAM = 4


@dataclass(frozen=True)
class Surroundings:
    """What the trackers of one run share."""

    home: Path
    # Whether to read even large files and libraries, so that an equal copy of one is recognised.
    reads_everything: bool = False
    recording_folders: Collection[str] = ()
    recording_stems: Collection[str] = ()
    # The recordings that earbench makes hard links to.
    linked: Collection[str] = ()
    # On a cluster: returns each worker's stamps for some names.
    ask_workers: Callable[[list[str]], list[list[Stamp]]] | None = None


class Tracker:
    """New outputs are recorded with `id`. Old ones with one of `valid_ids` may be reused.

    Make it before the tool is loaded, call `review` before any outputs are saved, and `close` last.
    """

    def __init__(self, key: str, origins: Origins, surroundings: Surroundings) -> None:
        self._origins, self._surroundings = origins, surroundings
        self._folder = SnapshotFolder(surroundings.home / "dependencies" / key[:32])
        self._now = Snapshot([f"{time.time_ns():016x}{os.urandom(2).hex()}"])
        self.id = self._now.ids[0]
        self._bytes_left = _MOST_BYTES_READ
        self._changed: set[str] = set()
        self._made: set[str] = set()
        self._parents: set[str] = set()
        earlier = self._folder.load()
        last = earlier[0] if earlier else self._now
        self._finder = OutputFinder(last.outputs, last.rewrites, surroundings.recording_stems)
        self._written: set[str] = set()
        self._known_digests = {
            (name, old.stamps[name]): content
            for old in earlier
            if not set(old.changed) - set(old.outputs)
            for name, content in old.digests.items()
            if name not in old.outputs
        }
        self._surveys: dict[str, Found] = {}
        self._stamps: dict[str, Stamp] = {}
        self._found = self._survey_once(self._now)
        self._stamp_once(self._found.names)
        self._began_ns = time.time_ns()
        self._valid_earlier = [old for old in earlier if self._is_valid(old)]
        for old in self._valid_earlier:
            self._merge(old)
        self.valid_ids = frozenset(self._now.ids)
        self._found = self._survey_once(self._now)
        self._record({name: self._stamps[name] for name in self._found.names})
        self._now.elsewhere = self._differences(self._now.stamps)
        self._outputs_at_start = set(self._finder.outputs)
        self._is_checked, self._is_saved, self._needs_survey = True, False, False
        self._next_check = self._next_survey = 0.0
        self._save()

    @property
    def observed(self) -> tuple[str, ...]:
        """The files that each start of the tool should be checked for changing."""
        named = (x for x in self._found.named if not (kinds.is_code(x) or kinds.is_weights(x)))
        return tuple(sorted(named, key=lambda x: (is_library(x), x))[:_MOST_OBSERVED])

    @property
    def changed(self) -> list[str]:
        """What has changed during the run, and is not the tool's own output."""
        return sorted(self._changed - self._finder.outputs)

    @property
    def names(self) -> list[str]:
        """All dependencies that are known so far."""
        return [name for name in self._now.stamps if name not in self._finder.outputs]

    def look(self, *, for_new_files: bool) -> dict[str, Stamp]:
        """Return the present stamps of the dependencies that are no longer as recorded."""
        names = set(self._now.stamps)
        if for_new_files:
            names |= self._survey(self._now).names
        stamps = {name: stamp(name) for name in names - self._finder.outputs}
        return {
            name: state
            for name, state in stamps.items()
            if name in self._changed or not self._is_as_recorded(name, state)
        }

    def observe(self, changes: Sequence[Change]) -> None:
        """Record how one start of the tool changed the `observed` files."""
        self._finder.observe([x for x in changes if x.name not in self._written])

    def learn(self, uses: Iterable[Use]) -> None:
        """Record which files the tool's process used, and which programs it ran."""
        read: dict[str, Stamp] = {}
        for kind, name, state in uses:
            if kind == "ran":
                self._learn_command(name.split("\0"))
            elif kind == "wrote":
                self._written.add(name)
                if name not in self._made:
                    self._finder.outputs.add(name)
            elif kind == "made":
                self._made.add(name)
                self._finder.outputs.discard(name)
            elif name not in self._written:
                self._finder.outputs.discard(name)
                if name not in self._now.stamps or self._now.stamps[name] != state:
                    read[name] = state
        elsewhere = self._differences(read)
        self._now.elsewhere = elsewhere | self._now.elsewhere
        self._record({name: stamp(name) for name in read if name not in self._now.stamps})
        for name, state in read.items():
            if not (
                self._is_as_recorded(name, state) or state in self._now.elsewhere.get(name, ())
            ):
                self._note_change(name)
            if name.endswith(".py") and state and not is_library(name):
                self._add_module(name)
        self._is_saved &= not read

    def review(self) -> None:
        """Check the dependencies, and save the snapshot, before more outputs are saved."""
        began = time.monotonic()
        if self._needs_survey or began >= self._next_survey:
            self._add_new_files()
            pause_s = (time.monotonic() - began) / _SHARE_OF_TIME
            self._next_survey = began + max(pause_s, _LEAST_SURVEY_PAUSE_S)
        began = time.monotonic()
        is_due = len(self._now.stamps) <= _FEW_FILES or began >= self._next_check
        if is_due:
            self._check()
            self._next_check = began + (time.monotonic() - began) / _SHARE_OF_TIME
        self._save()
        if is_due != self._is_checked:
            self._folder.set_checked(self._now, is_due)
            self._is_checked = is_due

    @contextmanager
    def making_inputs(self) -> Iterator[None]:
        """Allow the step within to write input files. A change to any code still counts."""
        self._check()
        try:
            yield
        finally:
            self._found = self._survey(self._now)
            now = {name: stamp(name) for name in self._found.names | self._now.stamps.keys()}
            states.settle(now.values())
            for name, state in now.items():
                was_code = self._now.stamps.get(name) and kinds.is_code(name)
                if self._now.stamps.get(name, state) != state and not was_code:
                    del self._now.stamps[name]
                    self._now.digests.pop(name, None)
            self._record(now)
            self._is_saved = False

    def check_workers(self) -> None:
        """Check that no dependency has changed on a cluster's workers."""
        self._changed.update(self._new_differences(self._now))

    def spoil(self, what: str) -> None:
        """Record a change that was noticed by other means."""
        self._changed.add(what)

    def close(self) -> None:
        """Check everything once more, and let later runs use the snapshot."""
        self._now.has_ended, self._is_saved = True, False
        self._next_check = self._next_survey = 0.0
        superseded: list[str] = []
        try:
            self.review()
            if not self.changed:
                superseded = [old.ids[0] for old in self._valid_earlier]
        finally:
            self._folder.release(self._now, superseded)

    def _survey(self, snapshot: Snapshot) -> Found:
        # A copy of the tool's process has no command, and may import any code beside the tool.
        sources = [*snapshot.modules, *filter(kinds.is_code, self._origins.inputs)]
        commands = [words or sources for words in snapshot.commands]
        found = survey(
            self._origins,
            modules=snapshot.modules,
            commands=commands,
            recording_folders=self._surroundings.recording_folders,
        )
        home = f"{self._surroundings.home}/"
        found.names = {name for name in found.names if not name.startswith(home)}
        found.named &= found.names
        return found

    def _survey_once(self, snapshot: Snapshot) -> Found:
        """Survey once for all the earlier snapshots that have learned the same."""
        key = repr((sorted(snapshot.modules), sorted(snapshot.commands)))
        if key not in self._surveys:
            self._surveys[key] = self._survey(snapshot)
            self._stamp_once(self._surveys[key].names)
        return self._surveys[key]

    def _stamp_once(self, names: Iterable[str]) -> None:
        new = {name: stamp(name) for name in names if name not in self._stamps}
        states.settle(new.values())
        self._stamps |= new

    def _digest(self, name: str, state: Stamp) -> str | None:
        if (name, state) not in self._known_digests:
            content = digest(name)
            if content is None or stamp(name) != state:
                return None
            self._known_digests[name, state] = content
        return self._known_digests[name, state]

    def _is_valid(self, old: Snapshot) -> bool:
        """Whether all that an earlier snapshot's outputs depend on is the same now."""
        outputs = self._finder.outputs & set(old.outputs)
        if set(old.changed) - outputs:
            return False
        self._stamp_once(old.stamps)
        is_checked = self._folder.is_checked(old)
        for name, state in old.stamps.items():
            if (now := self._stamps[name]) != state and name not in outputs:
                may_be_equal = is_checked and now and state and now[0] == state[0]
                if not may_be_equal or name not in old.digests:
                    return False
                if old.digests[name] != self._digest(name, now):
                    return False
        new = self._survey_once(old).names - old.stamps.keys() - self._finder.outputs
        if not old.has_ended:
            # The run was killed before it could see what the tool wrote last.
            new = {name for name in new if not self._finder.is_output_by_name(name)}
        return not new and not self._new_differences(old)

    def _merge(self, old: Snapshot) -> None:
        self._now.ids += [x for x in old.ids if x not in self._now.ids]
        self._now.modules += [x for x in old.modules if x not in self._now.modules]
        self._now.commands += [x for x in old.commands if x not in self._now.commands]
        self._record({name: self._stamps[name] for name in old.stamps})

    def _record(self, stamps: dict[str, Stamp]) -> None:
        """Add dependencies, with the digests of as many as can be read quickly."""
        new = {name: state for name, state in stamps.items() if name not in self._now.stamps}
        for name in list(new):
            parent = os.path.dirname(name)
            # A link such as models/current may be pointed at another folder, and back.
            while len(parent) > 1 and parent not in self._parents:
                self._parents.add(parent)
                if os.path.islink(parent) and parent not in self._now.stamps:
                    new[parent] = stamp(parent)
                parent = os.path.dirname(parent)
        self._now.stamps |= new
        for name, state in sorted(new.items(), key=lambda item: states.size_of(item[1])):
            if state is None or name in self._finder.outputs:
                continue
            if (name, state) not in self._known_digests and not self._surroundings.reads_everything:
                cost = max(states.size_of(state), _LEAST_BYTES_A_FILE)
                if is_library(name) or cost > self._bytes_left:
                    continue
                self._bytes_left -= cost
            if content := self._digest(name, state):
                self._now.digests[name] = content

    def _add_module(self, name: str) -> None:
        if name not in self._now.modules:
            self._now.modules.append(name)
            self._needs_survey = True

    def _learn_command(self, words: list[str]) -> None:
        commands = self._now.commands
        # Only paths, programs and modules are saved, since another argument may be a secret.
        folder = self._origins.folder
        parts = [x for word in words for x in dict.fromkeys(possible_paths(word, folder))]
        words = [
            part
            for before, part in zip(["", *parts], parts, strict=False)
            if "-m" in (before, part) or os.path.isfile(os.path.join(folder, part)) or which(part)
        ]
        if parts and not words:
            return
        if sum(x[:1] == words[:1] for x in commands) >= _MOST_COMMANDS_OF_A_PROGRAM:
            words = [*words[:1], *filter(kinds.is_code, words[1:])]
        if words not in commands:
            commands.append(words)
            self._needs_survey, self._is_saved = True, False

    def _add_new_files(self) -> None:
        """Add what a survey finds now. What is newer than the run is an output or a change."""
        self._found, self._needs_survey = self._survey(self._now), False
        new = {name: stamp(name) for name in self._found.names - self._now.stamps.keys()}
        recent = [x for x, state in new.items() if states.changed_at_ns(state) >= self._began_ns]
        in_folder = Counter(map(os.path.dirname, recent))
        for name in recent:
            is_data = not (kinds.is_code(name) or kinds.is_weights(name))
            is_created = self._origins.is_program and name in self._found.named
            is_one_per_start = in_folder[os.path.dirname(name)] >= max(self._finder.starts, 2)
            if self._finder.is_output_by_name(name) or (
                is_data and (is_created or is_one_per_start)
            ):
                self._finder.outputs.add(name)
            elif name not in self._made:
                self._changed.add(name)
        self._record(new)
        self._now.elsewhere = self._differences(new) | self._now.elsewhere
        self._is_saved &= not new

    def _check(self) -> None:
        for name in self._made:
            # The tool keeps this up to date itself, so only a change between runs counts.
            if self._now.stamps.get(name, ()) != (state := stamp(name)):
                self._now.stamps[name], self._is_saved = state, False
                self._now.digests.pop(name, None)
        for name, before in self._now.stamps.items():
            # Tools get the environment that the run began with.
            if name[0] == "$" or name in self._changed or name in self._made:
                continue
            if (now := stamp(name)) != before and not self._is_as_recorded(name, now):
                self._note_change(name)

    def _is_as_recorded(self, name: str, state: Stamp) -> bool:
        recorded = self._now.stamps.get(name, ())
        if name in self._surroundings.linked and states.differs_only_in_links(recorded, state):
            return True
        return state == recorded

    def _note_change(self, name: str) -> None:
        self._changed.add(name)
        # A file that is named singly may well be an input that lies in a folder such as `output`.
        if name in self._found.named:
            is_output = kinds.is_named_like_output(os.path.basename(name))
        else:
            is_output = name in self._found.listed and kinds.is_named_like_output(name)
        if is_output:
            self._finder.outputs.add(name)

    def _differences(self, names: Iterable[str]) -> dict[str, list[Stamp]]:
        """Return the stamps on a cluster's workers that are not this machine's."""
        differences: dict[str, list[Stamp]] = {}
        if self._surroundings.ask_workers and (asked := list(names)):
            answers = self._surroundings.ask_workers(asked)
            for name, *theirs in zip(asked, *answers, strict=True):
                if others := set(theirs) - {stamp(name)}:
                    differences[name] = list(others)
        return differences

    def _new_differences(self, snapshot: Snapshot) -> list[str]:
        """Return the files that, where the tool runs now, are not those that it ran with."""
        names = snapshot.stamps.keys() - self._finder.outputs
        now, before = self._differences(names), snapshot.elsewhere
        return [
            name
            for name in names & (now.keys() | before.keys())
            if name not in now or not set(now[name]) <= set(before.get(name, ()))
        ]

    def _save(self) -> None:
        now = self._now
        outputs = sorted(self._finder.outputs & now.stamps.keys())
        findings = sorted(self._changed), outputs, dict(self._finder.rewrites)
        if findings != (now.changed, now.outputs, now.rewrites) or not self._is_saved:
            now.changed, now.outputs, now.rewrites = findings
            if self._outputs_at_start - self._finder.outputs - self._made:
                # What was taken for an output is an input, which the earlier runs did not follow.
                del now.ids[1:]
            self._folder.save(now)
            self._is_saved = True
