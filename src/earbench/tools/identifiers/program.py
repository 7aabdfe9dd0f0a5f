"""An identifier that is a program: `store`, `query`, `delete` and `clear` commands."""

import shutil
import site
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from earbench.errors import AudioError, ToolError
from earbench.runs import Problem
from earbench.support.secrets.masker import seal
from earbench.targets.target import Limits
from earbench.tools.files import ToolFiles, bytes_on_disk
from earbench.tools.identifiers.references import PRIVATE_INDEX, USUAL_REFERENCE_S, References
from earbench.tools.programs.command import Command
from earbench.tools.programs.deployment import in_mini_batches
from earbench.tools.programs.halving import run_halving
from earbench.tools.programs.program import Program
from earbench.tools.supervision import as_error
from earbench.tools.tool import Clip, Output, Traits, Workspace

# Keeps a command line, and the decoded copies that exist at one time, within bounds.
_MOST_STORED_AT_ONCE = 200
_MOST_COPIED_S = 7200
_HOMES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")
_UNNAMED = "results without a label name no reference, and count as no match."
_NOT_PRIVATE = (
    "it stored nothing in its private folder, so it may be using an index that is not empty. "
    "Tell its commands where the index is, with {index}."
)


@dataclass(frozen=True, eq=False)
class ProgramIdentifier:
    """`query` is an ordinary program. All commands work in a private folder, the index."""

    query: Program
    # By step: "store", and any of "delete", "clear" and "create", which stores in an empty index.
    commands: Mapping[str, Command]
    references: References = field(default_factory=References)
    # The suffixes that it reads, if not all. Other references reach it as WAV files.
    formats: frozenset[str] = frozenset()
    # Files that an empty index starts with. `{index}` in their text is filled in.
    settings_files: Mapping[str, str] = field(default_factory=dict)
    # Whether references reach it as `1.mp3`, `2.ogg` and so on, since it misreads some names.
    numbers_references: bool = False
    # Programs that it starts, and without which it would find nothing instead of failing.
    needs: tuple[str, ...] = ()
    index: Path | None = None
    # Whether it keeps anything in that folder, once the first query has asked.
    _is_private: list[bool] = field(default_factory=list, init=False)

    @property
    def name(self) -> str:
        """What the suite calls it."""
        return self.query.name

    @property
    def batch_size(self) -> int:
        """How many queries one start takes."""
        return self.query.batch_size

    @property
    def traits(self) -> Traits:
        """How it may be run."""
        return replace(self.query.traits, kept_in_home=PRIVATE_INDEX)

    @property
    def can_delete(self) -> bool:
        """Whether it has a `delete` command."""
        return "delete" in self.commands

    @cached_property
    def files(self) -> ToolFiles:
        """What any of its commands names, and the references."""
        parts = [program.files for program in (self.query, *map(self._program, self.commands))]
        return ToolFiles.of_all(parts, self.references.paths)

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        commands = [self.query.command, *self.commands.values()]
        return self.query.definition() | {
            **seal(secret for command in commands for secret in command.secrets),
            **{step: command.template() for step, command in self.commands.items()},
            "formats": sorted(self.formats),
            "references": [self.references.label(path) for path in self.references.paths],
        }

    def require_programs(self) -> None:
        """Raise `ToolError` if a program is not installed."""
        for program in (self.query, *map(self._program, self.commands)):
            program.require_executable()
        self._require_needed()

    def with_references(self, references: References) -> Self:
        """Return the tool for other references."""
        return replace(self, references=references)

    def with_empty_index(self, workspace: Workspace) -> Self:
        """Return the tool with a private index that holds nothing."""
        if not workspace.device:
            self._require_needed()
        for program in (self.query, *map(self._program, self.commands)):
            program.set_up(workspace)
        index, copies = workspace.target.make_folder(), Path(workspace.host.make_folder())
        device = workspace.device
        environment = {}
        commands = [self.query.command, *self.commands.values()]
        if not all(command.uses("index") for command in commands):
            # It decides for itself where its index is, so it must not see the user's folders.
            environment = {name: f"{index}/.{name[4:-5].lower()}" for name in _HOMES}
            packages = f"{device.target.abilities.home}/.local" if device else site.getuserbase()
            environment |= {"HOME": index, "PYTHONUSERBASE": packages}
        tool = replace(
            self,
            query=replace(self.query, index=index, environment=environment),
            references=replace(
                self.references,
                copies=copies,
                device_folder=device.audio_folder if device else None,
                are_numbered=self.numbers_references,
            ),
            index=Path(index),
        )
        tool._write_settings(workspace)
        if "clear" in self.commands and self.commands["clear"].uses("index"):
            tool._clear(workspace)
        return tool

    def set_up(self, workspace: Workspace) -> Self:
        """Store the references in an index of its own."""
        tool = self.with_empty_index(workspace)
        clips = [Clip(path, USUAL_REFERENCE_S) for path in self.references.paths]
        for clip, output in zip(clips, tool._each_batch("store", clips, workspace), strict=True):
            if output.error:
                raise as_error(f"cannot store {clip.path}", output.error)
        return tool

    def tear_down(self, workspace: Workspace) -> None:
        """Run `clear`, but only if it is sure to mean the private index."""
        clear = self.commands.get("clear")
        if self.index and clear and (clear.uses("index") or self.index_bytes(workspace)):
            self._clear(workspace)

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Query the index. A label is a reference's name."""
        if not self._is_private:
            self._is_private.append(bool(self.index_bytes(workspace)))
        return [self._as_matches(output) for output in self.query.run(clips, workspace)]

    def store(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Add references to the index."""
        return list(self._each_batch("store", clips, workspace))

    def delete(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Take references out of the index."""
        return list(self._each_batch("delete", clips, workspace))

    def index_bytes(self, workspace: Workspace) -> int:
        """Return the size of what the tool keeps in its private folder."""
        assert self.index
        if workspace.device:
            return workspace.device.bytes_under(str(self.index), but=[*self.settings_files])
        return bytes_on_disk(self.index, but=[self.index / name for name in self.settings_files])

    def _each_batch(
        self, step: str, clips: Sequence[Clip], workspace: Workspace
    ) -> Iterator[Output]:
        """Yield the outputs batch by batch, so that a caller can stop at the first failure."""
        takes_many, device = self.commands[step].uses("sources"), workspace.device
        most = _MOST_STORED_AT_ONCE if takes_many or device else 1
        start = partial(self._act, step, workspace=workspace)

        def work(given: Sequence[Clip]) -> list[Output]:
            with device.holding(clip.path for clip in given) if device else nullcontext():
                if takes_many:
                    # No test recording is tried, as it would be left in the index.
                    return run_halving(given, start, self._program(step).history(workspace))
                return [start([clip])[0][0] for clip in given]

        done = 0
        while done < len(clips):
            with ExitStack() as copies:
                given, copied_s = [], 0.0
                unreadable = []
                for clip in clips[done : done + most]:
                    try:
                        given.append(self._readable(clip, copies))
                    except AudioError as error:
                        unreadable.append(Output(error=Problem("input", str(error))))
                    copied_s += clip.duration if given and given[-1].is_temporary else 0
                    if unreadable or copied_s > _MOST_COPIED_S:
                        break
                outputs = in_mini_batches(given, device, most, work) if device else work(given)
            done += len(outputs) + len(unreadable)
            yield from outputs + unreadable

    def _act(self, step: str, clips: list[Clip], workspace: Workspace) -> tuple[list[Output], bool]:
        is_first = step == "store" and "create" in self.commands and not self.index_bytes(workspace)
        outputs = self._program("create" if is_first else step).act(clips, workspace)
        return outputs, not (outputs[0].error and outputs[0].error.timed_out)

    def _as_matches(self, output: Output) -> Output:
        if output.error:
            return output
        named = output.result.select(output.result.label.astype(bool))
        warnings = list(output.warnings)
        if len(named) < len(output.result):
            warnings.append(_UNNAMED)
        if not self._is_private[0]:
            warnings.append(_NOT_PRIVATE)
        return replace(output, result=self.references.relabel(named), warnings=tuple(warnings))

    def _readable(self, clip: Clip, copies: ExitStack) -> Clip:
        is_listed = not self.formats or clip.path.suffix.lower() in self.formats
        if is_listed and not _defeats_ffmpeg(clip.path):
            if not self.numbers_references:
                return clip
            link = self.references.copy_of(clip.path, clip.path.suffix)
            link.symlink_to(clip.path.absolute())
            copies.callback(link.unlink)
            return Clip(link, clip.duration)
        from earbench.audio import read_audio
        from earbench.conditions.writing import write_temporary_audio

        copy = self.references.copy_of(clip.path)
        copies.callback(copy.unlink, missing_ok=True)
        write_temporary_audio(read_audio(clip.path, mono=False), copy)
        return Clip(copy, clip.duration, is_temporary=True)

    def _require_needed(self) -> None:
        for name in self.needs:
            if not shutil.which(name, path=self.query.variables.get("PATH")):
                raise ToolError(f"it needs {name}, which is not on PATH. Install it.")

    def _program(self, step: str) -> Program:
        return replace(self.query, command=self.commands[step])

    def _clear(self, workspace: Workspace) -> None:
        [output] = self._program("clear").act([], workspace)
        if output.error:
            raise as_error("cannot clear its index", output.error)
        # `clear` may have removed the folder itself.
        workspace.target.run(["mkdir", "-p", str(self.index)], "/", Limits(60, 10_000))
        self._write_settings(workspace)

    def _write_settings(self, workspace: Workspace) -> None:
        for name, text in self.settings_files.items():
            draft = Path(workspace.host.make_folder(), "settings")
            draft.write_text(text.replace("{index}", str(self.index)))
            workspace.target.push({name: draft}, str(self.index))


def _defeats_ffmpeg(path: Path) -> bool:
    """Most programs decode with FFmpeg, which refuses some Ogg files that earbench can read."""
    if path.suffix.lower() not in (".ogg", ".oga"):
        return False
    from earbench.audio.ffmpeg import FfmpegSource
    from earbench.audio.source import UndecodableError

    try:
        FfmpegSource(path).close()
    except UndecodableError:
        return True
    return False
