"""A tool that is a Python callable, or a built-in. Either runs in a supervised child."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Self

from earbench import __version__
from earbench.errors import EarbenchError, ToolError
from earbench.plugins import load_plugin
from earbench.runs import Problem
from earbench.targets import Limits
from earbench.tools.files import ToolFiles
from earbench.tools.reading import Reader
from earbench.tools.supervision import Allowance
from earbench.tools.supervisor import Supervisor
from earbench.tools.tool import Clip, Output, Workspace
from earbench.tools.worker import Detect, Store

_STORE_S_PER_REFERENCE = 600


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
    # What a built-in identifier stores, and where, once it has.
    references: tuple[Path, ...] = ()
    index: Path | None = None
    batch_size: int = 1

    @cached_property
    def files(self) -> ToolFiles:
        """The tool's own source, what its settings name, and what the suite lists."""
        inputs = [*self._source_files(), *self.depends, *self.references]
        return ToolFiles.gather(inputs, _texts(self.config), self.config_dir)

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {
            "kind": "python" if self._source else "builtin",
            "entry": self.entry,
            "config": dict(self.config),
            "sample_rate": self.sample_rate,
            "mono": self.mono,
            "references": [self._as_label(str(path)) for path in self.references],
            "earbench": __version__,
            **self.reader.definition(),
        }

    def set_up(self, workspace: Workspace) -> Self:
        """Store an identifier's references in an index of its own."""
        if not self.references:
            return self
        index = Path(workspace.target.make_folder())
        limits = self.allowance.limits([0])
        limits = Limits(_STORE_S_PER_REFERENCE * len(self.references), limits.stream_bytes)
        answer = self._supervisor(workspace).ask(Store(self.references, index), limits)
        if isinstance(answer, Problem):
            failure = EarbenchError if answer.blame == "input" else ToolError
            raise failure(f"cannot store the references: {answer.message}")
        return replace(self, index=index)

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Call the tool on each clip."""
        return [self._detect(clip, self._supervisor(workspace)) for clip in clips]

    def _detect(self, clip: Clip, supervisor: Supervisor) -> Output:
        config = {**self.config, "index": self.index} if self.index else self.config
        request = Detect(clip.path, config, self.sample_rate, self.mono, self.reader.columns)
        answer = supervisor.ask(request, self.allowance.limits([clip.duration]))
        arguments = [repr(str(clip.path)), *(f"{k}={v!r}" for k, v in self.config.items())]
        command = f"{self.entry}({', '.join(arguments)})"
        if isinstance(answer, Problem):
            return Output(command=command, error=answer)
        events, timing = answer
        if self.references:
            events.label[:] = [self._as_label(label) for label in events.label]
        return Output(self.reader.finish(events), timing, command, supervisor.version)

    def _as_label(self, reference: str | None) -> str | None:
        """Name a reference as the suite does, so that labels hold wherever the suite lies."""
        for folder in self._folder_spellings:
            if reference and reference.startswith(folder):
                return reference.removeprefix(folder)
        return reference

    @cached_property
    def _folder_spellings(self) -> tuple[str, str]:
        return f"{self.config_dir}/", f"{self.config_dir.resolve()}/"

    @property
    def _source(self) -> str:
        return self.entry.rpartition(":")[0]

    def _supervisor(self, workspace: Workspace) -> Supervisor:
        is_file = self._source.endswith(".py")
        entry = str(self.config_dir / self.entry) if is_file else self.entry
        key = f"{self.config_dir}\0{entry}"
        if key not in workspace.residents:
            workspace.residents[key] = Supervisor(entry, self.config_dir, workspace.target)
        supervisor = workspace.residents[key]
        assert isinstance(supervisor, Supervisor)
        return supervisor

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


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
