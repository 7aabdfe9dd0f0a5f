"""A tool whose results were made elsewhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from earbench.errors import EarbenchError
from earbench.formats import join_recordings
from earbench.runs import Problem
from earbench.tools.files import ToolFiles
from earbench.tools.tool import Clip, Output, Traits, Workspace


@dataclass(frozen=True, eq=False)
class SavedResults:
    """Result files, joined to a suite's recordings."""

    name: str
    files: ToolFiles
    # Returns the output for the path of a recording.
    output_of: Callable[[str], Output]
    # The settings by which the files are read.
    settings: Mapping[str, Any] = field(default_factory=dict)
    traits: Traits = field(default=Traits(is_saved=True))
    batch_size: int = 1

    @classmethod
    def one_file_each(
        cls, name: str, paths: Sequence[Path], audio: Iterable[Path], read: Callable[[Path], Any]
    ) -> Self:
        """Join files to recordings by name. One file and one recording pair whatever their names.

        `read` makes a result of a file, when its case is run.
        """
        recordings = list(dict.fromkeys(map(str, audio)))
        joined = join_recordings(recordings, map(str, paths))
        if len(recordings) == len(paths) == 1:
            joined = {str(paths[0]): recordings[0]}
        file_of = {recording: Path(path) for path, recording in joined.items()}
        return cls(name, ToolFiles(tuple(paths)), partial(_read_own_file, file_of, read))

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {"kind": "results", **self.settings}

    def set_up(self, workspace: Workspace) -> Self:
        """Saved results need no setting up."""
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Look up each clip's result."""
        return [self.output_of(str(clip.path)) for clip in clips]

    def tear_down(self, workspace: Workspace) -> None:
        """There is nothing to undo."""


def _read_own_file(
    file_of: Mapping[str, Path], read: Callable[[Path], Any], recording: str
) -> Output:
    if recording not in file_of:
        return Output(error=Problem("input", "no saved result is named after this recording."))
    try:
        return Output(read(file_of[recording]))
    except (EarbenchError, OSError) as error:
        return Output(error=Problem("input", f"{file_of[recording]}: {error}"))
