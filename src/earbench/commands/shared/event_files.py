"""Writing a table of events to a file that the user names."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError, suggest
from earbench.formats import write_events
from earbench.support import outputs

EVENTS = outputs.Kind("a table of detections")
_BY_ENDING = {".csv": "csv", ".jsonl": "jsonl", ".txt": "raven", ".tsv": "raven"}
_FORMATS = ("csv", "jsonl", "raven", "audacity")


def event_format(path: Path, asked: str | None) -> str:
    """Return the format that was asked for, or else that of the file's ending."""
    if asked and asked.lower() not in _FORMATS:
        raise EarbenchError(f"Events cannot be written as {asked!r}. {suggest(asked, _FORMATS)}")
    if not asked and path.suffix.lower() not in _BY_ENDING:
        raise EarbenchError(f"{path}: end the name with .csv, .jsonl, or .txt for Raven.")
    return asked.lower() if asked else _BY_ENDING[path.suffix.lower()]


def write_event_file(
    events: Events, path: Path, file_format: str, recordings: Iterable[str] = ()
) -> None:
    """Write a table whole or not at all. Audacity's labels go in a folder, for each recording."""
    if file_format == "audacity" and not path.suffix:
        rows: dict[str, list[int]] = {name: [] for name in recordings}
        for row, name in enumerate(events.file.tolist()):
            rows.setdefault(name, []).append(row)
        for name, own in rows.items():
            inner = Path(*(part for part in Path(name).parts if part not in ("/", "..")))
            write_event_file(
                events.select(np.array(own, np.intp)), path / f"{inner}.txt", "audacity"
            )
        return
    with outputs.writing(path, EVENTS) as draft, draft.open("wb") as file:
        stream = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        write_events(events, file_format, stream)
        stream.flush()
