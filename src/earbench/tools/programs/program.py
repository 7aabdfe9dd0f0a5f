"""A tool that is a program.

Each start gets an empty folder to work and write in. A program that takes a folder of recordings
is given links to them, and a batch that fails is halved until the cause is found.
"""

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

from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem, Timing
from earbench.support.secrets.masker import seal
from earbench.support.secrets.named import hide_in_words
from earbench.support.secrets.variables import Settings
from earbench.targets.target import Outcome, Target, TargetLostError, mirrored
from earbench.tools.files import ToolFiles
from earbench.tools.programs.command import Command
from earbench.tools.programs.deployment import Deployment, in_mini_batches
from earbench.tools.programs.halving import History, run_halving, write_control
from earbench.tools.reading import Reader, UnattributedResultsError, Written, unreadable
from earbench.tools.supervision import Allowance, problem_of, tail
from earbench.tools.tool import Clip, Output, Traits, Workspace, share_output

if TYPE_CHECKING:
    from regex import Pattern

_NOT_YET_KNOWN = "\0"
_OUTPUT_IS_A_FOLDER = (
    "In a suite, {output} is a folder. Write a file in it, as in {output}/out.wav, and name that "
    "under `result_pattern`."
)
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
    # For a program that exits with 0 though it gave up: what it prints for each file that it has
    # dealt with. The first group tells those files apart.
    receipt: "Pattern[str] | None" = None

    @cached_property
    def files(self) -> ToolFiles:
        """The program itself, what its command names, and what the suite lists."""
        program = [Path(self._executable)] if self._executable else []
        inputs = [*program, *self.depends, *self.deploy]
        return ToolFiles.gather(
            inputs, [*self._fixed_words[1:], *self.variables.values()], self.config_dir
        )

    @cached_property
    def traits(self) -> Traits:
        """How it may be run."""
        return Traits(is_program=True, links_recordings=self.per_folder)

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

    def tear_down(self, workspace: Workspace) -> None:
        """Its files on a device are removed with the device's other folders."""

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
                written = self._written(outcome, folder, names, target)
                outputs = self.reader.read_written(written, workspace)
            except TargetLostError:
                raise
            except EarbenchError as error:
                problem = Problem("tool", unreadable(error), tail(outcome.stderr))
                may_differ = not isinstance(error, UnattributedResultsError)
                return [Output(command=done.command, error=problem)] * len(clips), may_differ
        finally:
            target.remove(folder)
            if self.per_folder:
                target.remove(source)
        version = self._version(outcome)
        return [
            replace(own, timing=x.timing, command=x.command, version=version, leaks=x.leaks)
            for own, x in zip(outputs, share_output(done, clips), strict=True)
        ], True

    def _written(self, outcome: Outcome, folder: str, names: list[str], target: Target) -> Written:
        most_bytes = self.allowance.limits([0]).stream_bytes * len(names)
        stream = self.result_stream
        return Written(
            names,
            self.per_folder,
            (stream, getattr(outcome, stream)) if stream else None,
            self.result_pattern,
            lambda name: self._is_result_file.match(name) is not None,
            lambda is_wanted: target.get(folder, is_wanted, most_bytes),
        )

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
                text=(clips[0].text or "") if clips else "",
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
                outcome = run(words, limits=limits, measure_memory=space.measure_memory)
        except TargetLostError:
            raise
        except ToolError as error:
            return Output(command=command, error=Problem("tool", str(error))), None
        problem = None
        if outcome.ending != "exited" or outcome.status:
            problem = self._with_advice(problem_of(outcome, limits), folder)
            if space.leaks and outcome.status == -signal.SIGILL:
                problem = replace(problem, message=f"{problem.message} {_TOO_NEW}")
        elif self.receipt:
            problem = _without_receipt(self.receipt, outcome, len(clips))
        timing = None
        if outcome.wall_s and not space.leaks and (not problem or problem.timed_out):
            timing = Timing(outcome.wall_s, outcome.cpu_s, outcome.peak_rss_mb, outcome.tree_rss_mb)
        return Output(timing=timing, command=command, error=problem, leaks=leaks), outcome

    def _version(self, outcome: Outcome) -> str | None:
        for stream in (outcome.stdout, outcome.stderr) if self.version_pattern else ():
            assert self.version_pattern
            with suppress(TimeoutError):
                if found := self.version_pattern.search(stream.decode(errors="replace"), timeout=2):
                    return found[1]
        return None

    def _with_advice(self, problem: Problem, folder: str) -> Problem:
        for word in self._fixed_words[1:]:
            is_relative = word and not word.startswith("/") and word in problem.stderr
            if is_relative and os.access(self.config_dir / word, os.F_OK):
                advice = f"It runs in an empty folder: for {word}, write {{ConfigDir}}/{word}."
                return replace(problem, message=f"{problem.message} {advice}")
        is_unread = "{output}" in self.command.template() and not self.result_pattern
        if is_unread and folder in problem.stderr:
            return replace(problem, message=f"{problem.message} {_OUTPUT_IS_A_FOLDER}")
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


def _without_receipt(receipt: "Pattern[str]", outcome: Outcome, files: int) -> Problem | None:
    answered = len(set(receipt.findall(outcome.stdout.decode(errors="replace"))))
    if answered >= files:
        return None
    message = f"it exited with 0, but reported on only {answered} of {files} files."
    return Problem("tool", message, tail(outcome.stdout + outcome.stderr))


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
