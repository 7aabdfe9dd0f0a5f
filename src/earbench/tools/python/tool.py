"""A tool that is a Python callable, or a built-in. Either runs in a supervised child."""

import ast
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

from earbench import __version__
from earbench.errors import EarbenchError
from earbench.runs import Problem, Timing
from earbench.support.plugins import load_plugin
from earbench.support.secrets.variables import Settings
from earbench.targets.target import Limits
from earbench.tools.files import ToolFiles, bytes_on_disk
from earbench.tools.identifiers.references import PRIVATE_INDEX, USUAL_REFERENCE_S, References
from earbench.tools.leaks import SLOWDOWN
from earbench.tools.python.supervisor import Supervisor
from earbench.tools.python.worker import Call, Change, Load, Process, Trace
from earbench.tools.reading import Reader, unreadable
from earbench.tools.supervision import Allowance, as_error
from earbench.tools.tool import Clip, Output, Traits, Workspace, share_output

_MOST_TRACED_CALLS = 100


@dataclass(frozen=True, eq=False)
class PythonTool:
    """`entry` is `file.py:function`, `module:function`, or the name of a built-in."""

    name: str
    entry: str
    config_dir: Path
    config: Mapping[str, Any]
    reader: Reader
    allowance: Allowance
    sample_rate: int | None = None
    mono: bool = True
    depends: tuple[Path, ...] = ()
    batch_size: int = 1
    # What the suite adds to its environment.
    variables: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        # Variables are read here and now, and not by the worker that the tool is sent to.
        object.__setattr__(self, "config", Settings.of(self.config))

    @cached_property
    def files(self) -> ToolFiles:
        """The tool's own source, what its settings name, and what the suite lists."""
        inputs = [*self._source_files(), *self.depends]
        return ToolFiles.gather(inputs, _texts([self.config, self.variables]), self.config_dir)

    @cached_property
    def traits(self) -> Traits:
        """How it may be run. earbench's own built-ins draw nothing at random, and need no seed."""
        is_builtin = not self._source
        is_ours = is_builtin and load_plugin("tools", self.entry).__name__.startswith("earbench.")
        return Traits(
            is_plugin=is_builtin,
            sees_path=is_builtin or self._may_ask_about_recordings(),
            seed_scope=None if is_ours else "case",
            working_folder=self.config_dir,
        )

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {
            "kind": "python" if self._source else "builtin",
            "entry": self.entry,
            **Settings.of(self.config).definition("config"),
            **(self.variables.definition("env") if self.variables else {}),
            "sample_rate": self.sample_rate,
            "mono": self.mono,
            "earbench": __version__,
            **self.reader.definition(),
        }

    def set_up(self, workspace: Workspace) -> Self:
        """It is loaded when it is first needed."""
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Call the tool on each clip."""
        return [self._read(self._process(clip, self.config, workspace)) for clip in clips]

    def tear_down(self, workspace: Workspace) -> None:
        """Its process ends with the workspace, and its folders are removed with the target's."""

    def _process(self, clip: Clip, config: Mapping[str, Any], workspace: Workspace) -> Output:
        """Call the tool on one clip. The output's result is not yet read."""
        conversion = self.reader.conversion
        request = Process(
            clip.path,
            config,
            self.sample_rate,
            self._reads_mono,
            conversion,
            clip.seed,
            clip.text,
            clip.source,
            clip.metadata,
        )
        arguments = [
            repr(str(clip.path)),
            *(f"{k}={v!r}" for k, v in Settings.of(self.config).shown.items()),
        ]
        calls = [request] * (_MOST_TRACED_CALLS if workspace.leaks else 1)
        output = self._ask(calls, self.allowance.limits([clip.duration]), workspace)
        return replace(output, command=f"{self.entry}({', '.join(arguments)})")

    def _read(self, output: Output) -> Output:
        if output.error:
            return output
        try:
            return replace(output, result=self.reader.read_value(output.result))
        except EarbenchError as error:
            return Output(command=output.command, error=Problem("tool", unreadable(error)))

    def _ask(self, calls: Sequence[Call], limits: Limits, workspace: Workspace) -> Output:
        """Have the child make one timed call, or several traced ones."""
        supervisor = self._supervisor(workspace)
        if workspace.leaks:
            limits = replace(limits, timeout_s=limits.timeout_s * SLOWDOWN)
        request = Trace(tuple(calls)) if workspace.leaks else calls[0]
        answer = supervisor.ask(request, limits, measure_memory=workspace.measure_memory)
        if isinstance(answer, Problem):
            is_timed = answer.timed_out and not answer.cannot_start and not workspace.leaks
            timing = Timing(limits.timeout_s) if is_timed else None
            return Output(timing=timing, error=answer)
        value, timing, leaks = answer
        if timing and supervisor.tree:
            timing = replace(timing, tree_rss_mb=supervisor.tree.peak_mb(timing.peak_rss_mb))
        return Output(value, timing, version=supervisor.version, leaks=leaks)

    @property
    def _source(self) -> str:
        return self.entry.rpartition(":")[0]

    @property
    def _reads_mono(self) -> bool:
        return self.mono

    @property
    def _worker_name(self) -> str:
        """Tools with one name here share a child process."""
        return self.entry

    def _supervisor(self, workspace: Workspace) -> Supervisor:
        is_file = self._source.endswith(".py")
        entry = str(self.config_dir / self.entry) if is_file else self.entry
        key = f"{self.config_dir}\0{self._worker_name}\0{self.allowance.load_timeout_s}"
        key += repr(self.variables)
        if key not in workspace.residents:
            workspace.residents[key] = Supervisor(
                Load(entry),
                self.config_dir,
                workspace.host,
                self.allowance,
                variables=self.variables,
            )
        supervisor = workspace.residents[key]
        assert isinstance(supervisor, Supervisor)
        return supervisor

    def _may_ask_about_recordings(self) -> bool:
        """Whether the function may take `path` or `metadata`. Importing it would run its code."""
        name = self.entry.rpartition(":")[2]
        with suppress(OSError, SyntaxError, ValueError, IndexError):
            for node in reversed(ast.parse(self._source_files()[0].read_bytes()).body):
                if isinstance(node, ast.FunctionDef) and node.name == name:
                    names = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
                    return bool(node.decorator_list or names & {"path", "metadata"})
        return True

    def _source_files(self) -> list[Path]:
        if not self._source:
            return [Path(load_plugin("tools", self.entry).__file__)]
        if self._source.endswith(".py"):
            return [self.config_dir / self._source]
        # Found without importing, which would run the tool's code in this process.
        folders, origin = [str(self.config_dir), *sys.path], None
        for part in self._source.split("."):
            spec = PathFinder.find_spec(part, folders)
            if spec is None:
                return []
            folders, origin = list(spec.submodule_search_locations or ()), spec.origin
        return [Path(origin)] if origin else []


@dataclass(frozen=True, eq=False)
class BuiltinIdentifier(PythonTool):
    """A built-in whose module has `store(references, index)`, and perhaps `delete` alike."""

    references: References = field(default_factory=References)
    index: Path | None = None

    @cached_property
    def files(self) -> ToolFiles:
        """The tool's own files, and the references."""
        inputs = [*self._source_files(), *self.depends, *self.references.paths]
        return ToolFiles.gather(inputs, _texts(self.config), self.config_dir)

    @cached_property
    def traits(self) -> Traits:
        """How it may be run."""
        return replace(super().traits, kept_in_home=PRIVATE_INDEX)

    @property
    def can_delete(self) -> bool:
        """Whether its module has `delete`."""
        return hasattr(load_plugin("tools", self.entry), "delete")

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        labels = [self.references.label(path) for path in self.references.paths]
        return super().definition() | {"references": labels}

    def with_references(self, references: References) -> Self:
        """Return the tool for other references."""
        return replace(self, references=references)

    def with_empty_index(self, workspace: Workspace) -> Self:
        """Return the tool with a private index that holds nothing."""
        return replace(self, index=Path(workspace.host.make_folder()))

    def set_up(self, workspace: Workspace) -> Self:
        """Store the references in an index of its own."""
        tool = self.with_empty_index(workspace)
        clips = [Clip(path, USUAL_REFERENCE_S) for path in self.references.paths]
        if problem := tool.store(clips, workspace)[0].error:
            raise as_error("cannot store the references", problem)
        return tool

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Query the index. A label is a reference's name."""
        config = {**self.config, "index": self.index}
        outputs = [self._read(self._process(clip, config, workspace)) for clip in clips]
        relabel = self.references.relabel
        return [x if x.error else replace(x, result=relabel(x.result)) for x in outputs]

    def store(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Add references to the index."""
        return self._change("store", clips, workspace)

    def delete(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Take references out of the index."""
        return self._change("delete", clips, workspace)

    def index_bytes(self, workspace: Workspace) -> int:
        """Return the size of the index."""
        assert self.index
        return bytes_on_disk(self.index)

    def _change(self, step: str, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        assert self.index
        paths = tuple(clip.path for clip in clips)
        batches = [(path,) for path in paths] if workspace.leaks else [paths]
        limits = self.allowance.limits([clip.duration for clip in clips])
        output = self._ask([Change(step, x, self.index) for x in batches], limits, workspace)
        return share_output(replace(output, command=f"{self.entry}.{step}(...)"), clips)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
