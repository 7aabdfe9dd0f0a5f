"""JAMS, the JSON Annotated Music Specification.

A file holds annotations, each of one namespace (chords, beats, tags and so on) and by one
annotator. Only one is read, unless the user asks for more. The namespace says what a value means.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from earbench.core.events import NO_EVENTS, Events
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.containers.json_text import (
    as_shape,
    first_object,
    looks_like_json,
    top_values,
)
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.known_fields import (
    Record,
    interpret_known,
    table_of_records,
    with_extras,
)
from earbench.formats.fields.tiers import EVERY, MOST_LISTED, chosen_tiers
from earbench.formats.music.pitches import label_of_hertz, label_of_midi

_INSTANTS = ("beat", "beat_position", "onset")
# Where a value is an object, the keys that make up its label.
_LABEL_KEYS = {
    "beat_position": ("position",),
    "chord_roman": ("tonic", "chord"),
    "pattern_jku": ("pattern_id",),
    "pitch_class": ("tonic", "pitch"),
}
_ROUNDING_S = 0.05


@dataclass
class _Metadata:
    annotator: Any = None
    data_source: Any = None


@dataclass
class _Annotation:
    namespace: str
    data: list[dict[str, Any]] | dict[str, list[Any]]
    """An object for each observation, or, in dense namespaces, a list for each key."""
    annotation_metadata: _Metadata | None = None
    time: float | None = None
    duration: float | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.data.get("time") if isinstance(self.data, dict) else self.data)

    @property
    def annotators(self) -> list[str]:
        """The names by which the user can choose it."""
        metadata = self.annotation_metadata or _Metadata()
        who = metadata.annotator
        names = [who.get("name"), who.get("id"), *who.values()] if isinstance(who, dict) else [who]
        names.append(metadata.data_source)
        return [str(each) for each in names if isinstance(each, str | int) and each != ""]


@dataclass
class _FileMetadata:
    duration: float | None = None


@dataclass
class _Document:
    annotations: list[_Annotation]
    file_metadata: _FileMetadata = field(default_factory=_FileMetadata)


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read JAMS.

    Each observation is an event, and its confidence is the score. If the file holds several
    annotations, choose one by its namespace with `tier`; otherwise the file is refused with a list
    of them. If the annotation says that it covers only an excerpt, only that excerpt is judged.

    The namespace decides the label:

    - `beat`, `beat_position` and `onset` give points. A beat's label is its position in the bar.
    - `note_*`, `pitch_hz`, `pitch_midi` and `pitch_contour` are labelled with the nearest MIDI
      number. Unvoiced frames are not events.
    - `chord_roman` and `pitch_class` are labelled with the tonic too, as in `C:V`.
    - `scaper`, `multi_segment` and `pattern_jku` are labelled by `label` or `pattern_id`, and their
      other keys become extra columns. Scaper's background is not an event.
    - `vector`, `mood_thayer` and `lyrics_bow` have no label. The value becomes an extra column.
    - In any other namespace the value is the label, including a chord of `N`.
    """
    if not _is_jams(text, name):
        return None
    values = [value for _, value in top_values(text, name)]
    if len(values) != 1:
        raise EarbenchError(f"{name}: a JAMS file is one JSON object. Give each recording a file.")
    document = as_shape(_Document, values.pop(), where=name, what="a JAMS file")
    chosen = _choose(document.annotations, columns, name)
    records = (record for each in chosen for record in _records(each, name))
    table = table_of_records(records, name, "observation {}".format)
    read = interpret_known(table, columns, "jams", score="confidence")
    return replace(read, annotated=_annotated(chosen, document.file_metadata, read.events))


def _is_jams(text: str, name: str) -> bool:
    """Whether the text is a JSON object whose annotations have namespaces."""
    if not looks_like_json(text):
        return False
    if name.lower().endswith((".jams", ".jamz")):
        return True
    if '"namespace"' not in text:
        return False
    annotations = first_object(text).get("annotations")
    first = annotations[0] if isinstance(annotations, list) and annotations else None
    return isinstance(first, dict) and {"namespace", "data"} <= first.keys()


def _choose(
    annotations: list[_Annotation], columns: Mapping[str, str], name: str
) -> list[_Annotation]:
    namespaces = [each.namespace for each in annotations]
    tiers = chosen_tiers(namespaces, columns, name)
    fitting = list(range(len(annotations))) if tiers is None else sorted(tiers)
    annotator = columns.get("annotator")
    if annotator not in (None, EVERY):
        own = [at for at in fitting if annotator in annotations[at].annotators]
        if not own:
            raise EarbenchError(
                f"{name}: no annotation is by {annotator!r}. It has "
                f"{_describe(annotations, fitting)}."
            )
        fitting = own
    filled = [at for at in fitting if not annotations[at].is_empty]
    if tiers is None and len({namespaces[at] for at in filled}) > 1:
        raise EarbenchError(
            f"{name}: it has several kinds of annotation: {_describe(annotations, filled)}. "
            f"Choose a namespace or a number with {how_to_name('tier', namespaces[filled[0]])}."
        )
    # An empty annotation beside a filled one of its kind is a second opinion too.
    kinds = {namespaces[at] for at in filled}
    similar = [at for at in fitting if namespaces[at] in kinds]
    wanted = [part.strip() for part in columns.get("tier", "").split(",")]
    is_deliberate = EVERY in (annotator, *wanted) or all(map(str.isdecimal, wanted))
    if len(similar) > len(kinds) and not is_deliberate:
        raise EarbenchError(
            f"{name}: it has several annotations of one kind: {_describe(annotations, similar)}. "
            f"Choose one with {how_to_name('tier', str(similar[0] + 1))}, or with annotator=NAME. "
            "If they are parts of a whole, such as a guitar's strings, add 'annotator=*'."
        )
    return [annotations[at] for at in filled or fitting]


def _describe(annotations: list[_Annotation], positions: list[int]) -> str:
    described = []
    for at in positions:
        names = annotations[at].annotators
        by = f" by {names[0]!r}" if names and len(names[0]) < 40 else ""
        described.append(f"{at + 1} ({annotations[at].namespace}{by})")
    if len(described) > MOST_LISTED:
        described[MOST_LISTED:] = [f"and {len(described) - MOST_LISTED:,} more"]
    return ", ".join(described) or "none"


def _records(annotation: _Annotation, name: str) -> Iterator[Record]:
    namespace = annotation.namespace
    for number, observation in enumerate(_observations(annotation, name), 1):
        value, confidence = observation.get("value"), observation.get("confidence")
        if _is_no_event(namespace, value):
            continue
        if observation.get("time") is None:
            raise EarbenchError(f"{name}, observation {number}: it has no time. Fill it in.")
        record = {
            "start": observation["time"],
            # Some collections let a beat last until the next.
            "duration": 0 if namespace in _INSTANTS else observation.get("duration") or 0,
            "label": _label(namespace, value),
            "confidence": confidence if _is_number(confidence) else None,
            "tier": namespace,
        }
        if isinstance(value, dict):
            with_extras(record, {key: each for key, each in value.items() if key != "label"})
        elif value is not None and value is not record["label"]:
            record["value"] = value
        yield number, record


def _observations(annotation: _Annotation, name: str) -> Iterator[dict[str, Any]]:
    data = annotation.data
    if isinstance(data, list):
        return iter(data)
    if len(set(map(len, data.values()))) > 1:
        raise EarbenchError(
            f"{name}: the lists of its {annotation.namespace} annotation differ in length. "
            "Export the file again."
        )
    return (dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True))


def _is_no_event(namespace: str, value: Any) -> bool:
    """Whether an observation is an unvoiced frame, or the background of a Scaper soundscape."""
    if namespace == "pitch_hz":
        return _is_number(value) and value <= 0
    if not isinstance(value, dict):
        return False
    if namespace == "pitch_contour":
        return not value.get("voiced", True)
    return namespace in ("scaper", "sound_event") and value.get("role") == "background"


def _label(namespace: str, value: Any) -> Any:
    if namespace == "pitch_contour" and isinstance(value, dict):
        namespace, value = "pitch_hz", value.get("frequency")
    if namespace in ("note_hz", "pitch_hz") and _is_number(value):
        return label_of_hertz(value)
    if namespace in ("note_midi", "pitch_midi") and _is_number(value):
        return label_of_midi(value)
    if isinstance(value, dict):
        parts = [value.get(key) for key in _LABEL_KEYS.get(namespace, ("label",))]
        if not all(isinstance(part, str | int | float) for part in parts):
            return None
        return parts[0] if len(parts) == 1 else ":".join(map(str, parts))
    return None if isinstance(value, list) else value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e100


def _annotated(chosen: list[_Annotation], metadata: _FileMetadata, events: Events) -> Events:
    """Return the stretch that the annotations say that they cover, if that is not the whole."""
    spans = {(each.time or 0, each.duration) for each in chosen}
    if len(spans) != 1:
        return NO_EVENTS
    [(start, duration)] = spans
    if not duration or not metadata.duration or not 0 < duration < metadata.duration - _ROUNDING_S:
        return NO_EVENTS
    end = start + duration
    # A stretch that the observations contradict was not meant as one.
    if not math.isfinite(end) or ((events.start < start) | (events.start > end)).any():
        return NO_EVENTS
    return Events.from_columns(start=[start], end=[end])
