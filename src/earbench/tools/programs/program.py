"""A tool that is a program."""

import fnmatch
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError, ToolError, some
from earbench.formats import Annotations, is_side_file, split_by_recording
from earbench.formats.corpus.copies import DoubledError, ResultFile, without_copies
from earbench.formats.corpus.folders import may_hold_annotations
from earbench.runs import Problem, Timing
from earbench.support.secrets import Settings, hide_in_words, seal
from earbench.targets import Outcome, Target, TargetLostError, mirrored
from earbench.tasks.detection.results import Reader, by_recording
from earbench.tools.files import ToolFiles
from earbench.tools.programs.command import Command
from earbench.tools.programs.deployment import Deployment, in_mini_batches
from earbench.tools.programs.halving import History, run_halving, write_control
from earbench.tools.supervision import Allowance, problem_of, tail
from earbench.tools.tool import Clip, Output, Workspace, share_output

if TYPE_CHECKING:
    from regex import Pattern

_NOT_YET_KNOWN = "\0"
_CHOOSE_RESULTS = "Make `result_pattern` match only one of them."
_TOO_NEW = "valgrind lacks some instructions, such as AVX-512: build it for a generic processor."


@dataclass(frozen=True, eq=False)
class Program:
    """Started once per recording or, with `per_folder`, once for a folder of many."""

    name: str
    command: Command
    config_dir: Path
    reader: Reader
    allowance: Allowance
    result_stream: Literal["stdout", "stderr"] | None
    result_pattern: str | None
    version_pattern: "Pattern[str] | None" = None
    per_folder: bool = False
    batch_size: int = 1
    depends: tuple[Path, ...] = ()
    deploy: tuple[Path, ...] = ()
    # An identifier works in its private index, and may have that as its home.
    index: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    # What the suite adds to its environment.
    variables: Settings = field(default_factory=Settings)

    @cached_property
    def files(self) -> ToolFiles:
        """The program itself, what its command names, and what the suite lists."""
        program = [Path(self._executable)] if self._executable else []
        inputs = [*program, *self.depends, *self.deploy]
        return ToolFiles.gather(
            inputs, [*self._fixed_words[1:], *self.variables.values()], self.config_dir
        )

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {
            "kind": "program",
            "command": self.command.template(),
            "result_stream": self.result_stream,
            "result_pattern": self.result_pattern,
            "version_pattern": self.version_pattern and self.version_pattern.pattern,
            "per": "folder" if self.per_folder else "file",
            **self.reader.definition(),
            **seal(self.command.secrets),
            **(self.variables.definition("env") if self.variables else {}),
        }

    def set_up(self, workspace: Workspace) -> Self:
        """Send its files to the device, if it runs on one."""
        if workspace.device:
            workspace.device.deploy(self._deployment.files, self.config_dir)
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run on the clips."""
        start = partial(self._start, workspace=workspace)
        control = partial(self._start_on_control, workspace=workspace)
        halving = partial(
            run_halving, start=start, history=self.history(workspace), control=control
        )
        if not (device := workspace.device):
            return halving(clips)
        if self.per_folder:
            return in_mini_batches(clips, device, self.batch_size, halving)

        def one_by_one(batch: Sequence[Clip]) -> list[Output]:
            with device.holding(clip.path for clip in batch):
                return [start([clip])[0][0] for clip in batch]

        return in_mini_batches(clips, device, len(clips), one_by_one)

    def act(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Start once on the clips as they lie, for what it does: its results are not read."""
        target = workspace.target
        sources = [_path_of(clip, workspace) for clip in clips]
        folder = target.make_folder()
        try:
            done, _ = self._launch("".join(sources[:1]), sources, clips, folder, workspace)
        finally:
            target.remove(folder)
        return share_output(done, clips) if clips else [done]

    def history(self, workspace: Workspace) -> History:
        """Return what this worker has seen of the command, on its target."""
        key = repr((self.name, self.command, self.config_dir, self.index, workspace.target.name))
        return workspace.histories.setdefault(key, History())

    def _start_on_control(self, like: Clip, workspace: Workspace) -> Output:
        folder = workspace.host.make_folder()
        try:
            return self._start([write_control(like, folder)], workspace)[0][0]
        finally:
            workspace.host.remove(folder)

    def _start(self, clips: list[Clip], workspace: Workspace) -> tuple[list[Output], bool]:
        """Start the program once. Also say whether fewer clips might fare differently."""
        target = workspace.target
        folder = target.make_folder()
        source = target.make_folder() if self.per_folder else _path_of(clips[0], workspace)
        try:
            names = _stage(clips, source, target) if self.per_folder else [source]
            done, outcome = self._launch(source, names, clips, folder, workspace)
            if done.error or not outcome:
                return share_output(done, clips), outcome is not None
            try:
                heard = self._results(outcome, folder, names, workspace)
            except TargetLostError:
                raise
            except EarbenchError as error:
                message = f"the tool's results cannot be read: {error}"
                problem = Problem("tool", message, tail(outcome.stderr))
                may_differ = not isinstance(error, _NamelessResultsError)
                return [Output(command=done.command, error=problem)] * len(clips), may_differ
        finally:
            target.remove(folder)
            if self.per_folder:
                target.remove(source)
        version = self._version(outcome)
        return [
            replace(own, timing=x.timing, command=x.command, version=version, leaks=x.leaks)
            for own, x in zip(heard, share_output(done, clips), strict=True)
        ], True

    def _results(
        self, outcome: Outcome, folder: str, names: list[str], workspace: Workspace
    ) -> list[Output]:
        """Return what the program made of each recording, or raise `EarbenchError`."""
        unmatched: list[str] = []
        tables = self._read(outcome, workspace.target, folder, unmatched)
        if unmatched and not tables:
            self._refuse_missed_results(workspace.target, folder, unmatched)
        shares = self._share_out(tables, names, unmatched)
        return [self._pooled(files, notes) for files, notes in shares]

    def _refuse_missed_results(self, target: Target, folder: str, unmatched: list[str]) -> None:
        """Stop if `result_pattern` matched nothing, although the program wrote a file of events."""
        most_bytes = self.allowance.limits([0]).stream_bytes
        for name, content in target.get(folder, set(unmatched).__contains__, most_bytes):
            try:
                events = self.reader.read(content, name).events
            except EarbenchError:
                continue  # such as a log, or features
            if len(events):
                raise EarbenchError(
                    f"`result_pattern` is {self.result_pattern!r}, which does not match {name}, "
                    "where the tool wrote events. Make it match that file."
                )

    def _pooled(self, files: list[ResultFile], notes: tuple[str, ...]) -> Output:
        """Add up one recording's results, and count once what is there in several formats."""
        try:
            events = Events.concatenate(without_copies(files, _CHOOSE_RESULTS))
        except DoubledError as error:
            return Output(error=Problem("input", str(error)))
        return Output(self.reader.finish(events), warnings=notes)

    def _launch(
        self, source: str, names: list[str], clips: Sequence[Clip], folder: str, space: Workspace
    ) -> tuple[Output, Outcome | None]:
        """Run the command, and return all but its results. The outcome is None if it never ran."""
        device = space.device

        def filled(command: Command) -> list[str]:
            words = command.fill(
                source=source,
                folder=folder,
                config_dir=device.tool_folder(self.config_dir) if device else str(self.config_dir),
                index=self.index or "",
                sources=names,
            )
            return self._deployment.adapt(words, device) if device else words

        words = filled(self.command)
        has_secrets = bool(self.command.secrets)
        shown = hide_in_words(filled(self.command.without_secrets()), []) if has_secrets else words
        command = shlex.join(shown)
        limits = self.allowance.program_limits([clip.duration for clip in clips] or [0])
        environment, leaks = {**self.environment, **self.variables}, None
        if self.index:
            # An index may be of any size, and temporary files are no part of it.
            limits = replace(limits, folder_bytes=None)
            environment = {**environment, "TMPDIR": folder}
        run = partial(space.target.run, folder=self.index or folder, environment=environment)
        try:
            words[0] = words[0] if device else self.require_executable()
            if space.leaks and (not device or "valgrind" in device.target.abilities.programs):
                from earbench.tools.leaks import SLOWDOWN, read_valgrind, under_valgrind

                limits = replace(limits, timeout_s=limits.timeout_s * SLOWDOWN)
                reports = space.target.make_folder()
                outcome = run(under_valgrind(words, reports), limits=limits)
                found = space.target.get(reports, bool, limits.stream_bytes)
                leaks = read_valgrind(content for _, content in found)
                space.target.remove(reports)
            else:
                outcome = run(words, limits=limits, weigh=space.weigh)
        except TargetLostError:
            raise
        except ToolError as error:
            return Output(command=command, error=Problem("tool", str(error))), None
        problem = None
        if outcome.ending != "exited" or outcome.status:
            problem = self._with_advice(problem_of(outcome, limits))
            if space.leaks and outcome.status == -signal.SIGILL:
                problem = replace(problem, message=f"{problem.message} {_TOO_NEW}")
        timing = None
        if outcome.wall_s and not space.leaks and (not problem or problem.timed_out):
            timing = Timing(outcome.wall_s, outcome.cpu_s, outcome.peak_rss_mb, outcome.tree_rss_mb)
        return Output(NO_EVENTS, timing, command, error=problem, leaks=leaks), outcome

    def _read(
        self, outcome: Outcome, target: Target, folder: str, unmatched: list[str]
    ) -> list[tuple[str | None, Annotations]]:
        """Return each result file's name, or None for a stream, with what it holds.

        The names of other files that may hold results are added to `unmatched`.
        """

        def is_wanted(name: str) -> bool:
            is_match = self._is_result_file.match(name) is not None
            if not is_match and may_hold_annotations(name):
                unmatched.append(name)
            return is_match

        tables: list[tuple[str | None, Annotations]] = []
        if self.result_stream:
            content = getattr(outcome, self.result_stream)
            tables.append((None, self.reader.read(content, self.result_stream)))
        if self.result_pattern:
            most_bytes = self.allowance.limits([0]).stream_bytes
            files = list(target.get(folder, is_wanted, most_bytes))
            # A pattern such as *.csv also catches the settings that a tool saves beside results.
            files = [x for x in files if not is_side_file(Path(x[0]).name)] or files
            tables += [(name, self.reader.read(content, name)) for name, content in files]
        return tables

    def _share_out(
        self, tables: list[tuple[str | None, Annotations]], names: list[str], unmatched: list[str]
    ) -> list[tuple[list[ResultFile], tuple[str, ...]]]:
        """Return the results and warnings of each recording."""
        notes = tuple(note for _, table in tables for note in table.notes)
        stream = self.result_stream or "stream"
        absence = "the tool wrote no result file for it, which counts as no events."
        if unmatched:
            absence += (
                f" `result_pattern` does not match {some(sorted(unmatched))}, which it wrote."
            )
        absent = (*notes, absence)
        if len(names) == 1 and all(len(table.recordings) < 2 for _, table in tables):
            files = [ResultFile(Path(file or stream), x.format, x.events) for file, x in tables]
            return [(files, notes if tables else absent)]
        named: list[tuple[str, ResultFile]] = []
        for file, table in tables:
            if file is None and len(table.events) and not table.recordings:
                raise _NamelessResultsError(
                    "with `per: folder`, results on a stream need a column that names the file."
                )
            if file or table.recordings:
                path = Path(file or stream)
                split = split_by_recording(table, path)
                named += [(name, ResultFile(path, table.format, split[name])) for name in split]
        found, strays = by_recording(named, names)
        lost = [name for name, part in named if len(part.events) and name in strays]
        if lost and self.per_folder:
            raise _NamelessResultsError(
                f"results for {lost[0]!r} fit no recording. With `per: folder`, name each result "
                "file after its recording, or add a column that names the file."
            )
        if lost and not found:
            notes += (f"its results name only other recordings, such as {lost[0]!r}.",)
        # A table of many recordings has no rows for one in which nothing was heard.
        is_complete = bool(self.result_stream) or any(len(t.recordings) > 1 for _, t in tables)
        return [
            (found.get(name, []), notes if name in found or is_complete else absent)
            for name in names
        ]

    def _version(self, outcome: Outcome) -> str | None:
        for stream in (outcome.stdout, outcome.stderr) if self.version_pattern else ():
            assert self.version_pattern
            with suppress(TimeoutError):
                if found := self.version_pattern.search(stream.decode(errors="replace"), timeout=2):
                    return found[1]
        return None

    def _with_advice(self, problem: Problem) -> Problem:
        for word in self._fixed_words[1:]:
            is_relative = word and not word.startswith("/") and word in problem.stderr
            if is_relative and os.access(self.config_dir / word, os.F_OK):
                advice = f"It runs in an empty folder: for {word}, write {{ConfigDir}}/{word}."
                return replace(problem, message=f"{problem.message} {advice}")
        return problem

    def require_executable(self) -> str:
        """Return the program's path, or raise `ToolError`."""
        if self._executable is None:
            raise ToolError(
                f"cannot start {self._fixed_words[0]}: no such program was found, or it is not "
                "executable. Install it, or give its path as `executable`."
            )
        return self._executable

    @cached_property
    def _fixed_words(self) -> list[str]:
        return self.command.fill(
            source=_NOT_YET_KNOWN,
            folder=_NOT_YET_KNOWN,
            config_dir=str(self.config_dir),
            index=_NOT_YET_KNOWN,
        )

    @cached_property
    def _deployment(self) -> Deployment:
        return Deployment.of(self._fixed_words, self.deploy, self.config_dir)

    @cached_property
    def _executable(self) -> str | None:
        program = self._fixed_words[0].replace("\\", "/")
        if "/" in program:
            return shutil.which(self.config_dir / Path(program).expanduser())
        # Beside Python are the programs of a virtual environment that was never activated.
        folders = [*os.get_exec_path(), str(self.config_dir), str(Path(sys.executable).parent)]
        found = shutil.which(program, path=os.pathsep.join(folders))
        return found and str(Path(found).absolute())

    @cached_property
    def _is_result_file(self) -> re.Pattern[str]:
        name = (self.result_pattern or "").replace("\\", "/").rpartition("/")[2]
        return re.compile(fnmatch.translate(name.replace("[", "[[]")), re.IGNORECASE)


class _NamelessResultsError(EarbenchError):
    """Results do not say which recording of a folder they belong to."""


def _path_of(clip: Clip, workspace: Workspace) -> str:
    """Return where a program finds a clip: an absolute path, which it cannot take for an option."""
    device = workspace.device
    return device.audio_folder + mirrored(clip.path) if device else str(clip.path.absolute())


def _stage(clips: list[Clip], folder: str, target: Target) -> list[str]:
    """Put clips in a folder under their own names, unless two would then look alike."""
    taken: set[str] = set()
    files = {}
    for number, clip in enumerate(clips):
        name = clip.path.name
        while Path(name).stem.casefold() in taken:
            name = f"{number}_{name}"
        taken.add(Path(name).stem.casefold())
        files[name] = clip.path
    target.put(files, folder)
    return [f"{folder}/{name}" for name in files]
