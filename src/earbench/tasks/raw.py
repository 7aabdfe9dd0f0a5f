"""The usual way to read a tool: one value, stream or file for each recording."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats import join_recordings
from earbench.formats.text import decode
from earbench.tools.python.values import plain_data
from earbench.tools.reading import Written
from earbench.tools.tool import Output, Workspace


@dataclass(frozen=True)
class RawOutput:
    """What a tool gave for one recording."""

    # What a Python tool returned, as numbers, text, lists and dictionaries.
    returned: Any = None
    # What a program printed or wrote, or what a saved file holds, and that stream's or file's name.
    content: bytes | None = None
    name: str = ""

    @property
    def value(self) -> Any:
        """The returned value, or else the content as text."""
        return self.returned if self.content is None else decode(self.content, self.name)


@dataclass(frozen=True)
class RawReader:
    """Hands each recording's raw output to a task's `read_output`."""

    task_name: str
    read_output: Callable[[RawOutput], Any]
    conversion: Callable[[Any], Any] = plain_data

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the results."""
        return {"returns": self.task_name}

    def read_value(self, value: Any) -> Any:
        """Read what a Python tool returned."""
        return self._read(RawOutput(returned=value))

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Read what a program printed or wrote."""
        return [Output(self._read(raw)) for raw in one_for_each_recording(written)]

    def read_file(self, path: Path) -> Any:
        """Read a saved result."""
        return self._read(RawOutput(content=path.read_bytes(), name=path.name))

    def _read(self, raw: RawOutput) -> Any:
        try:
            result = self.read_output(raw)
            # A result must be the same when it comes back from the cache or from a stored run.
            result = json.loads(json.dumps(result, allow_nan=False))
        except (ValueError, TypeError, LookupError) as error:
            raise EarbenchError(f"{str(error)[:300]} ({type(error).__name__}).") from error
        if result is None:
            raise EarbenchError("there is no result in its output.")
        return result


def one_for_each_recording(written: Written) -> list[RawOutput]:
    """Return the stream or the file that holds each recording's result."""
    files = dict([written.stream] if written.stream else [])
    if written.pattern:
        files = dict(written.fetch(written.is_result))
    if len(written.recordings) == 1:
        if len(files) != 1:
            raise EarbenchError(f"{len(files)} files match {written.pattern!r}, not one.")
        return [RawOutput(content=content, name=name) for name, content in files.items()]
    file_of = {ours: name for name, ours in join_recordings(written.recordings, files).items()}
    for recording in written.recordings:
        if recording not in file_of:
            raise EarbenchError(f"no result file is named after {Path(recording).name}.")
    return [RawOutput(content=files[file_of[x]], name=file_of[x]) for x in written.recordings]
