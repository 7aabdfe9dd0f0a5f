"""`preset: listener`: the kit's C listener as a tool under test.

Each private index gets its own build of `listen`. That program has no decoder, so a query is
decoded here first. The decoding counts in the query's time, as it does for other identifiers, but
the memory is that of `listen` alone.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from earbench.errors import AudioError
from earbench.fingerprint.export.folder import INDEX_NAME, source_files
from earbench.fingerprint.export.running import build_listen, require_compiler, write_samples
from earbench.runs import Problem
from earbench.tools.files import ToolFiles
from earbench.tools.identifiers.program import ProgramIdentifier
from earbench.tools.programs.command import Command
from earbench.tools.tool import Clip, Output, Traits, Workspace


@dataclass(frozen=True, eq=False)
class ListenerIdentifier(ProgramIdentifier):
    """Stores with `listener_index`, and queries with `listen`."""

    @property
    def traits(self) -> Traits:
        """It is built and fed by Python, so it cannot go to a device."""
        return replace(super().traits, is_program=False, starts_program=True)

    @cached_property
    def files(self) -> ToolFiles:
        """The listener's sources, and the references."""
        inputs = [*source_files(), *self.query.depends, *self.references.paths]
        return ToolFiles.gather(inputs, (), self.query.config_dir)

    def require_programs(self) -> None:
        """Raise `ToolError` if there is no compiler."""
        require_compiler()

    def with_empty_index(self, workspace: Workspace) -> Self:
        """Return the tool with a private index that holds nothing, and its own `listen`."""
        tool = super().with_empty_index(workspace)
        assert tool.index
        listen = build_listen(tool.index / "kit")
        command = Command(((str(listen),), *tool.query.command.words[1:]))
        return replace(tool, query=replace(tool.query, command=command))

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Query the index. A label is a reference's name, and the best match comes first."""
        folder = workspace.host.make_folder()
        try:
            return [self._query(clip, Path(folder, "samples"), workspace) for clip in clips]
        finally:
            workspace.host.remove(folder)

    def store(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Add references to the index. That is Python, which valgrind cannot usefully trace."""
        return super().store(clips, replace(workspace, leaks=False))

    def delete(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Take references out of the index, likewise."""
        return super().delete(clips, replace(workspace, leaks=False))

    def index_bytes(self, workspace: Workspace) -> int:
        """Return the size of the one file that a device needs."""
        assert self.index
        file = self.index / INDEX_NAME
        return file.stat().st_size if file.exists() else 0

    def _query(self, clip: Clip, raw: Path, workspace: Workspace) -> Output:
        began_s, began_cpu_s = time.perf_counter(), time.thread_time()
        try:
            write_samples(clip.path, raw)
        except AudioError as error:
            return Output(error=Problem("input", str(error)))
        wall_s, cpu_s = time.perf_counter() - began_s, time.thread_time() - began_cpu_s
        [output] = super().run([Clip(raw, clip.duration)], workspace)
        if timing := output.timing:
            cpu = None if timing.cpu_s is None else timing.cpu_s + cpu_s
            output = replace(
                output, timing=replace(timing, wall_s=timing.wall_s + wall_s, cpu_s=cpu)
            )
        if output.error:
            return output
        best_first = np.argsort(-output.result.score, kind="stable")
        return replace(output, result=output.result.select(best_first))
