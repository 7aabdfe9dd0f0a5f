"""Whether the batches of an earlier run still hold: its programs, scripts and data are the same."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from earbench.commands.batch.spec.model import Benchmark, Command
from earbench.commands.batch.spec.placeholders import INDEX, PROGRAM, fill, mark, marks_in
from earbench.commands.batch.steps.items import read_rows
from earbench.commands.shared.origins import device_state
from earbench.errors import EarbenchError
from earbench.support.cache import data_digest
from earbench.support.dependencies.outputs import Change
from earbench.support.dependencies.paths import possible_paths
from earbench.support.dependencies.states import settle, stamp
from earbench.support.dependencies.survey import Origins
from earbench.support.dependencies.tracing import Use
from earbench.support.dependencies.tracker import Surroundings, Tracker
from earbench.support.folders import files_under
from earbench.targets.target import Target

_SNAPSHOT_FILE = "snapshot"
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list", ".scp")
# A file is taken for a list of items if one of its first rows names a file.
_ROWS_TRIED = 5
_LONGEST_LIST = 200_000_000


class Dependencies:
    """All that the batches of a run read on this machine. `key` stands for the spec itself."""

    def __init__(
        self,
        benchmarks: Sequence[Benchmark],
        fixed: Sequence[Mapping[str, Path]],
        program: str | None,
        key: str,
        home: Path,
    ) -> None:
        self._cwd = str(Path.cwd())
        inputs = [os.path.normpath(path.absolute()) for own in fixed for path in own.values()]
        inputs += [program] if program and Path(program).is_absolute() else []
        words = [x for pair in zip(benchmarks, fixed, strict=True) for x in _words(*pair)]
        words += [program] if program else []
        origins = Origins(self._cwd, tuple(inputs), tuple(words), is_program=True)
        key = data_digest("batch", key, self._cwd, inputs)
        self._tracker = Tracker(key, origins, Surroundings(home))
        self._observed = {name: stamp(name) for name in self._tracker.observed}
        self._lists: set[Path] = set()
        self._own_folders: tuple[str, ...] = ()

    @property
    def changed(self) -> list[str]:
        """The files that changed during the run, and that no step is likely to have written."""
        return [name for name in self._tracker.changed if name not in self._observed]

    def hold_for(self, folder: Path) -> bool:
        """Whether the work in an earlier run's folder was done with the files as they are now."""
        file = folder / _SNAPSHOT_FILE
        return file.is_file() and file.read_text() in self._tracker.valid_ids

    def begin(self, folder: Path) -> None:
        """Tie the work in this run's folder to the files as they are now."""
        (folder / _SNAPSHOT_FILE).write_text(self._tracker.id)
        self._own_folders = f"{folder}/", f"{folder.resolve()}/"

    @contextmanager
    def model_stage(self, commands: Sequence[Command]) -> Iterator[None]:
        """Around the model's `preprocess` or `postprocess`, which may make the data set itself."""
        if any(not x.step or not all(map(marks_in, _outputs_of(x))) for x in commands):
            with self._tracker.making_inputs():
                yield
        else:
            yield
        self._observed = {name: stamp(name) for name in self._tracker.observed}
        self.read_lists(map(Path, self._observed))
        self._tracker.review()

    @contextmanager
    def batch_stage(self, texts: Iterable[str], index: int) -> Iterator[None]:
        """Around a stage of one batch. A numbered file that changes in it is its output."""
        numbered = [fill(x, {INDEX: str(index)}) for x in texts]
        before = {name: stamp(name) for name in self._files_named(numbered)}
        try:
            yield
        finally:
            uses = []
            for name in self._files_named(numbered):
                is_read = stamp(name) == before.get(name)
                uses.append(Use("read", name, before[name]) if is_read else Use("wrote", name))
            if uses:
                self._tracker.learn(uses)
            self._tracker.review()

    def batch_ended(self) -> None:
        """Note which of the files that the commands name were changed by this batch."""
        before, self._observed = self._observed, {name: stamp(name) for name in self._observed}
        self._tracker.observe([Change(x, before[x], now) for x, now in self._observed.items()])

    def read_lists(self, paths: Iterable[Path]) -> None:
        """Add the items of those files that are named like lists."""
        for path in paths:
            if path.suffix.lower() in _LIST_SUFFIXES:
                self.read_list(path)

    def read_list(self, path: Path) -> None:
        """Add the items that a list names, wherever those lie."""
        if path not in self._lists:
            self._lists.add(path)
            items = _listed(path.absolute(), self._cwd)
            # The run's own folder is kept as it is.
            stamps = {x: stamp(x) for x in items if not x.startswith(self._own_folders)}
            settle(stamps.values())
            self._tracker.learn(Use("read", *item) for item in stamps.items())

    def close(self) -> None:
        """Check the files once more, and let a later run use the record of them."""
        self._tracker.close()

    def _files_named(self, words: Iterable[str]) -> Iterator[str]:
        for part in (x for word in words for x in possible_paths(word, self._cwd)):
            path = Path(os.path.normpath(Path(self._cwd, part)))
            if os.path.isfile(path):  # noqa: PTH113
                yield str(path)
            elif os.path.isdir(path) and not Path(self._cwd).is_relative_to(path):  # noqa: PTH112
                yield from map(str, files_under(path))


def numbered_texts(texts: Iterable[str]) -> list[str]:
    """Return the parts of words that may be paths with `{INDEX}`, outside the run's folders."""
    parts = (part for text in texts for part in possible_paths(text, str(Path.cwd())))
    return [x for x in dict.fromkeys(parts) if set(marks_in(x)) == {INDEX} and x != mark(INDEX)]


def target_has_changed(
    target: Target, benchmark: Benchmark, program: str | None, folder: Path
) -> bool:
    """Whether a device's own programs differ from those of the last attempt, kept in `folder`."""
    starts = [words[0] for words in benchmark.commands]
    programs = [x for x in starts if x.startswith("/") and not marks_in(x)]
    if program and not Path(program).is_absolute() and mark(PROGRAM) in starts:
        programs.append(program)
    words = [word for command in benchmark.commands for word in command[1:]]
    state = device_state(target, programs, words, folder=str(Path.cwd()))
    if not state or not state[0]:
        return False
    file = folder / f"target-{data_digest(target.name)[:16]}"
    has_changed = file.exists() and file.read_text() != state[0]
    file.write_text(state[0])
    return has_changed


def _words(benchmark: Benchmark, fixed: Mapping[str, Path]) -> Iterator[str]:
    """Yield all that may name a file on this machine."""
    for command in benchmark.host_commands:
        written = _outputs_of(command)
        yield from (word for word in command.words if word not in written)
    for words in benchmark.commands:
        yield from words
    yield from benchmark.environment.values()
    preparing = " ".join(word for command in benchmark.prepare for word in command.words)
    for file in (*benchmark.files, *benchmark.inputs):
        is_prepared = mark(file.key) in preparing and file in benchmark.inputs
        if file.key not in fixed and not file.is_url and not is_prepared:
            yield file.location


def _outputs_of(command: Command) -> list[str]:
    """Return the files that a built-in step writes."""
    pairs = zip(command.words, command.words[1:], strict=False)
    flags = ("--output", "--paths", "--result-file")
    return [value for flag, value in pairs if command.step and flag.startswith(flags)]


def _listed(path: Path, cwd: str) -> list[str]:
    """Return the files that a list's rows name, in their first or last cell."""
    rows = []
    with suppress(OSError, EarbenchError):
        rows = read_rows(path) if path.stat().st_size <= _LONGEST_LIST else []

    def file_in(row: str) -> str | None:
        cells = row.split(",", 2)[-1], row.split(",")[0], *row.split()[:1], *row.split()[-1:]
        paths = (os.path.join(x, cell.strip()) for cell in cells for x in (path.parent, cwd))  # noqa: PTH118
        return next(map(os.path.normpath, filter(os.path.isfile, paths)), None)

    if not any(map(file_in, rows[:_ROWS_TRIED])):
        return []
    return list(filter(None, map(file_in, rows)))
