"""Writing events in forms that other programs open, and that read back the same."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import numpy as np

from earbench.core.events import ALL_LABELS, FIELDS, Events
from earbench.errors import EarbenchError, suggest
from earbench.formats.fields.columns import field_of, key_of
from earbench.formats.spreadsheets import spreadsheet_safe

_ROWS_PER_BLOCK = 10_000


def write_events(events: Events, format: str, stream: TextIO) -> None:
    """Write events in order, as `jsonl`, `csv`, `raven` or `audacity`."""
    if format not in _WRITERS:
        raise EarbenchError(f"Events cannot be written as {format!r}. {suggest(format, _WRITERS)}")
    _WRITERS[format](events, stream)


def _extra_names(events: Events) -> list[str]:
    return [name for name in events.extra if name not in FIELDS]


def _rows(events: Events, extras: list[str]) -> Iterator[tuple[Any, ...]]:
    """Yield the fields and then the extras of each event, with None for what is absent."""
    columns = [*(getattr(events, name) for name in FIELDS), *(events.extra[n] for n in extras)]
    for first in range(0, len(events), _ROWS_PER_BLOCK):
        block = (column[first : first + _ROWS_PER_BLOCK].tolist() for column in columns)
        plain = ([None if cell != cell else cell for cell in cells] for cells in block)
        yield from zip(*plain, strict=True)


def _write_jsonl(events: Events, stream: TextIO) -> None:
    extras = _extra_names(events)
    keys = [*FIELDS, *extras]
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    for row in _rows(events, extras):
        stream.write(encode(dict(zip(keys, row, strict=True))) + "\n")


def _as_cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _write_csv(events: Events, stream: TextIO) -> None:
    extras = _extra_names(events)
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([*FIELDS, *map(spreadsheet_safe, extras)])
    writer.writerows(
        [spreadsheet_safe(cell) if isinstance(cell, str) else _as_cell(cell) for cell in row]
        for row in _rows(events, extras)
    )


def _write_line(stream: TextIO, *values: Any) -> None:
    """Raven and Audacity know no escapes, so a tab or a line end in a cell becomes a space."""
    cells = []
    for value in values:
        cell = "" if value is None else str(_as_cell(value))
        if not isinstance(value, float | int):
            cell = re.sub(r"[\t\r\n]+", " ", cell)
            if cell.startswith('"'):
                cell = '"' + cell.replace('"', '""') + '"'
        cells.append(cell)
    stream.write("\t".join(cells) + "\n")


def _require_times(events: Events, program: str) -> None:
    if np.isnan(events.start).any():
        raise EarbenchError(
            f"{program} needs times, and these events label whole recordings. Use csv or jsonl."
        )


def _write_raven(events: Events, stream: TextIO) -> None:
    _require_times(events, "Raven")
    has_files, has_scores = any(events.file), not np.isnan(events.score).all()
    header = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]
    header += ["Low Freq (Hz)", "High Freq (Hz)"]
    if has_files:
        header += ["Begin File", "File Offset (s)"]
    header += ["Annotation", "Score"] if has_scores else ["Annotation"]
    # An extra column is renamed if it would be read back as a field.
    own = {*map(key_of, header), "fileoffsets"}
    extras = [name for name in _extra_names(events) if key_of(name) not in own]
    names = [f"Source {n}" if field_of(n) and n != ALL_LABELS else n for n in extras]
    _write_line(stream, *header, *names)
    channels = next((cells for n, cells in events.extra.items() if key_of(n) == "channel"), None)
    for at, (file, start, end, low, high, label, score, *more) in enumerate(_rows(events, extras)):
        channel = channels[at] if channels is not None and type(channels[at]) is int else 1
        band = (0, 0) if low is None and high is None else (low, high)
        cells = [at + 1, "Spectrogram 1", max(channel, 1), start, end, *band]
        if has_files:
            cells += [file, start]
        cells += [label, score] if has_scores else [label]
        _write_line(stream, *cells, *more)


def _write_audacity(events: Events, stream: TextIO) -> None:
    _require_times(events, "Audacity")
    files = {file.replace("\\", "/") for file in set(events.file.tolist()) if file}
    if len(files) > 1:
        raise EarbenchError(
            f"Audacity labels are for one recording, and these events are from {len(files):,}. "
            f"Choose one, as in --recording {min(files)!r}, or use another format."
        )
    for _, start, end, low, high, label, score in _rows(events, []):
        cells = [start, end, label] if score is None else [start, end, label, score]
        _write_line(stream, *cells)
        if low is not None or high is not None:
            _write_line(stream, "\\", -1 if low is None else low, -1 if high is None else high)


_WRITERS: dict[str, Callable[[Events, TextIO], None]] = {
    "jsonl": _write_jsonl,
    "csv": _write_csv,
    "raven": _write_raven,
    "audacity": _write_audacity,
}
