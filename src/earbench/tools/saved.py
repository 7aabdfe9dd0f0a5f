"""A tool whose results were made elsewhere, and saved as one file for each recording."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from earbench.errors import EarbenchError
from earbench.formats import join_recordings
from earbench.runs import Problem
from earbench.tools.files import ToolFiles
from earbench.tools.tool import Clip, Output, Traits, Workspace


@dataclass(frozen=True, eq=False)
class SavedFiles:
    """Result files, joined to a suite's recordings by name. `read` makes a result of one."""

    name: str
    files: ToolFiles
    by_recording: Mapping[str, Path]
    read: Callable[[Path], Any]
    batch_size: int = 1
    traits = Traits(is_saved=True)

    @classmethod
    def load(
        cls, name: str, paths: Sequence[Path], audio: Iterable[Path], read: Callable[[Path], Any]
    ) -> Self:
        """Join the files. One file and one recording pair whatever their names."""
        recordings = list(dict.fromkeys(map(str, audio)))
        joined = join_recordings(recordings, map(str, paths))
        if len(recordings) == len(paths) == 1:
            joined = {str(paths[0]): recordings[0]}
        by_recording = {recording: Path(path) for path, recording in joined.items()}
        return cls(name, ToolFiles(tuple(paths)), by_recording, read)

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {"kind": "results"}

    def set_up(self, workspace: Workspace) -> Self:
        """Saved results need no setting up."""
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Read each clip's result."""
        return [self._output(self.by_recording.get(str(clip.path))) for clip in clips]

    def tear_down(self, workspace: Workspace) -> None:
        """There is nothing to undo."""

    def _output(self, path: Path | None) -> Output:
        if path is None:
            return Output(error=Problem("input", "no saved result is named after this recording."))
        try:
            return Output(self.read(path))
        except (EarbenchError, OSError) as error:
            return Output(error=Problem("input", f"{path}: {error}"))
