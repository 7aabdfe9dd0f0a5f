"""A tool whose results were made elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from earbench.errors import EarbenchError
from earbench.events import Events
from earbench.formats import join_recordings, recording_name, split_by_recording
from earbench.runs import Problem
from earbench.tools.files import ToolFiles
from earbench.tools.reading import Reader, by_recording
from earbench.tools.tool import Clip, Output, Workspace

_ABSENT = Output(warnings=("no saved result names it, which counts as no events.",))


@dataclass(frozen=True, eq=False)
class SavedResults:
    """Result files, already read and joined to a suite's recordings."""

    name: str
    files: ToolFiles
    reader: Reader
    outputs: Mapping[str, Output]
    batch_size: int = 1

    @classmethod
    def load(cls, name: str, paths: Sequence[Path], reader: Reader, audio: Iterable[Path]) -> Self:
        """Read the files. An unreadable one is an error of the recording that it is named for."""
        recordings = list(dict.fromkeys(map(str, audio)))
        named: list[tuple[str, Events]] = []
        notes: dict[str, tuple[str, ...]] = {}
        faults: dict[str, EarbenchError] = {}
        for path in paths:
            try:
                table = reader.read(path.read_bytes(), str(path))
            except EarbenchError as error:
                faults[recording_name(path)] = error
                continue
            parts = split_by_recording(table, path)
            named += parts.items()
            notes |= dict.fromkeys(parts, table.notes)
        if len(recordings) == len(paths) == 1 and len(named) + len(faults) == 1:
            # One file for one recording: the names do not matter.
            named = [(recordings[0], events) for _, events in named]
            notes = dict.fromkeys(recordings, next(iter(notes.values()), ()))
            faults = dict(zip(recordings, faults.values(), strict=False))
        found, _ = by_recording(named, recordings)
        noted = join_recordings(recordings, [key for key in notes if notes[key]])
        warnings = {recording: notes[key] for key, recording in noted.items()}
        outputs = {
            recording: Output(reader.finish(events), warnings=warnings.get(recording, ()))
            for recording, events in found.items()
        }
        blamed = join_recordings(recordings, faults)
        for key, fault in faults.items():
            if key not in blamed:
                # It might hold any recording's results.
                raise fault
            outputs[blamed[key]] = Output(error=Problem("input", str(fault)))
        return cls(name, ToolFiles(tuple(paths)), reader, outputs)

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {"kind": "results", **self.reader.definition()}

    def set_up(self, workspace: Workspace) -> Self:
        """Saved results need no setting up."""
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Look up each clip's results."""
        return [self.outputs.get(str(clip.path), _ABSENT) for clip in clips]
