"""lhotse's manifests of cuts and of supervisions, as JSON or JSON Lines.

Each supervision is an event. In a cut its start counts from the cut's start, so that is added.
A mixed cut is a new sound, and so a recording of its own, named by the cut's id.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from earbench.core.events import Event, Events
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.containers.json_text import (
    as_shape,
    first_object,
    looks_like_json,
    values_by_line,
)
from earbench.formats.fields.known_fields import (
    Record,
    interpret_known,
    table_of_records,
    with_extras,
    with_recordings,
)

_HEAD_CHARACTERS = 1 << 16
_has_own_key = re.compile(r'"(?:supervisions|recording_id|num_samples)"\s*:').search
_ROUNDING_S = 0.001


@dataclass
class _Supervision:
    id: str | int
    recording_id: str | int
    start: float
    duration: float
    channel: Any = None
    text: str | None = None
    speaker: str | int | None = None
    language: Any = None
    gender: Any = None
    custom: dict[str, Any] | None = None


@dataclass
class _Source:
    """A cut's recording, or its features."""

    id: str | int | None = None
    recording_id: str | int | None = None
    duration: float | None = None


@dataclass
class _Track:
    cut: "_Cut"
    offset: float = 0


@dataclass
class _Cut:
    id: str | int
    start: float | None = None
    """Mixed cuts and padding have none."""
    duration: float = 0
    supervisions: list[_Supervision] = field(default_factory=list)
    recording: _Source | None = None
    features: _Source | None = None
    tracks: list[_Track] = field(default_factory=list)

    @property
    def file(self) -> str:
        """The id of the recording that the cut is taken from."""
        names = [
            self.recording.id if self.recording else None,
            self.features.recording_id if self.features else None,
            self.supervisions[0].recording_id if self.supervisions else None,
        ]
        return str(next((name for name in names if name is not None), self.id))

    def placed(self, offset_s: float = 0) -> Iterator[tuple[float, _Supervision]]:
        """Yield each supervision after its start, given the time at which the cut starts."""
        for each in self.supervisions:
            yield offset_s + each.start, each
        for track in self.tracks:
            yield from track.cut.placed(offset_s + track.offset)


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read lhotse manifests.

    Each supervision, alone or in a cut, is an event at its time in the recording. The label is the
    speaker, or the text if no speaker is named. If the cuts cover only part of a recording, only
    that part is judged. A mixed or padded cut is a recording of its own, named by its id.
    """
    if not _is_manifest(text):
        return None
    recordings: dict[str, None] = {}
    whole: set[str] = set()
    parts: list[Event] = []
    # A supervision that crosses from one cut into the next is listed in both.
    seen: set[tuple[str, str | int, float]] = set()

    def records() -> Iterator[Record]:
        for line, value in values_by_line(text, name):
            where = f"{name}, line {line}"
            if isinstance(value, dict) and _lists_audio(value):
                raise EarbenchError(
                    f"{name}: this lhotse manifest lists recordings or features, and has no "
                    "labels. Give the manifest of supervisions or of cuts."
                )
            if not (isinstance(value, dict) and _is_cut(value)):
                each = as_shape(_Supervision, value, where=where, what="a lhotse supervision")
                yield line, _record(str(each.recording_id), each.start, each)
                continue
            cut = as_shape(_Cut, value, where=where, what="a lhotse cut")
            recordings[file := cut.file] = None
            if cut.start is None or _covers_recording(cut):
                whole.add(file)
            else:
                parts.append(Event(cut.start, round(cut.start + cut.duration, 9), file=file))
            for start, each in cut.placed(cut.start or 0):
                if (key := (file, each.id, round(start, 3))) not in seen:
                    seen.add(key)
                    yield line, _record(file, round(start, 9), each)

    table = table_of_records(records(), name)
    label = "speaker" if "speaker" in table.header else "text"
    read = interpret_known(table, columns, "lhotse", file="recording_id", label=label)
    if "file" in columns:
        return read
    annotated = Events.of(part for part in parts if part.file not in whole)
    return replace(with_recordings(read, recordings, columns), annotated=annotated)


def _is_manifest(text: str) -> bool:
    """Whether the first object is one of lhotse's."""
    if not looks_like_json(text) or not _has_own_key(text, 0, _HEAD_CHARACTERS):
        return False
    first = first_object(text)
    if _is_cut(first) or _lists_audio(first):
        return True
    required = {"id", "recording_id", "start", "duration"}
    return required <= first.keys() <= {*_Supervision.__annotations__, "alignment"}


def _is_cut(value: Mapping[str, Any]) -> bool:
    if str(value.get("type")).endswith("Cut"):
        return True
    return {"id", "start", "duration", "supervisions"} <= value.keys()


def _lists_audio(value: Mapping[str, Any]) -> bool:
    keys = value.keys()
    return keys >= {"sources", "num_samples"} or keys >= {"storage_type", "num_frames"}


def _covers_recording(cut: _Cut) -> bool:
    length_s = cut.recording.duration if cut.recording else None
    return length_s is not None and not cut.start and cut.duration >= length_s - _ROUNDING_S


def _record(file: str, start: float, supervision: _Supervision) -> dict[str, Any]:
    record = {"recording_id": file, "start": start, "duration": supervision.duration}
    for key in ("speaker", "text", "id", "channel", "language", "gender"):
        if (value := getattr(supervision, key)) is not None:
            record[key] = value
    return with_extras(record, supervision.custom or {})
