"""Things heard: detections, annotations, classes of whole clips, and matches.

Times are seconds from the start of the recording and frequencies are hertz. A point has
`start == end`; a class for a whole clip has neither.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earbench.errors import require_extra

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Objects = NDArray[np.object_]

FIELDS = ("file", "start", "end", "low", "high", "label", "score")
NUMBER_FIELDS = ("start", "end", "low", "high", "score")

# The extra column that lists every label of an event that has several; `label` is the first.
ALL_LABELS = "labels"
# The extra column that marks frame scores: one label's score in one short stretch of time. They are
# not detections yet, since a threshold forms events from runs of them.
IS_FRAME = "is_frame_score"


@lru_cache(maxsize=4096)
def fold(label: str) -> str:
    """Return what a label's spellings share, whatever their case, spacing and form of accents."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def labels_of(listed: object, label: str | None) -> list[str]:
    """Return all of an event's labels, from its cell of `ALL_LABELS` and its first label."""
    if isinstance(listed, list | tuple) and listed:
        return list(map(str, listed))
    return [label] if label else []


@dataclass(frozen=True, slots=True)
class Event:
    """One thing heard, such as a detection or a labelled call. Whatever is not known is None.

    `start` and `end` are in seconds, and `low` and `high` in hertz. `file` names the recording,
    and `extra` holds any other columns of the table that the event came from.
    """

    start: float | None = None
    end: float | None = None
    low: float | None = None
    high: float | None = None
    label: str | None = None
    score: float | None = None
    file: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Events:
    """Many events, as columns of one length. An absent number is NaN; absent text is None."""

    start: Floats
    end: Floats
    low: Floats
    high: Floats
    label: Objects
    score: Floats
    file: Objects
    extra: Mapping[str, Objects] = field(default_factory=dict)

    @classmethod
    def from_columns(cls, *, extra: Mapping[str, Any] | None = None, **columns: Any) -> Self:
        """Build from sequences of one length, named as the fields; the rest are absent."""
        extra = extra or {}
        if unknown := columns.keys() - FIELDS:
            raise TypeError(f"events have no field {min(unknown)!r}; pass it in `extra`")
        lengths = {len(column) for column in (*columns.values(), *extra.values())}
        if len(lengths) > 1:
            raise ValueError(f"columns differ in length: {sorted(lengths)}")
        count = lengths.pop() if lengths else 0
        built: dict[str, Any] = {}
        for name in FIELDS:
            if name not in columns:
                built[name] = np.full(count, np.nan if name in NUMBER_FIELDS else None)
            elif name in NUMBER_FIELDS:
                built[name] = np.asarray(columns[name], dtype=np.float64)
            else:
                built[name] = objects(columns[name])
        return cls(**built, extra={name: objects(column) for name, column in extra.items()})

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        """Gather single events."""
        rows = list(events)
        extra_names = dict.fromkeys(name for row in rows for name in row.extra)
        return cls.from_columns(
            **{name: [getattr(row, name) for row in rows] for name in FIELDS},
            extra={name: [row.extra.get(name) for row in rows] for name in extra_names},
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join end to end. An extra column that a part lacks is absent for its events."""
        if len(parts) < 2:
            return parts[0] if parts else cls.from_columns()
        extra_names = dict.fromkeys(name for part in parts for name in part.extra)
        return cls(
            **{name: _end_to_end([getattr(part, name) for part in parts]) for name in FIELDS},
            extra={
                name: _end_to_end([part._extra_or_absent(name) for part in parts])
                for name in extra_names
            },
        )

    def _extra_or_absent(self, name: str) -> Objects:
        return self.extra[name] if name in self.extra else np.full(len(self), None)

    def __reduce__(self) -> tuple[Any, ...]:
        # One buffer is pickled several times faster than seven small arrays.
        numbers = b"".join(
            np.asarray(getattr(self, x), np.float64).tobytes() for x in NUMBER_FIELDS
        )
        return _unpickle, (numbers, self.label.tolist(), self.file.tolist(), self.extra)

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[Event]:
        columns = [_plain(getattr(self, name)) for name in FIELDS]
        extras = zip(*self.extra.values(), strict=True) if self.extra else repeat(())
        for file, start, end, low, high, label, score, more in zip(*columns, extras, strict=False):
            extra = dict(zip(self.extra, more, strict=True))
            yield Event(start, end, low, high, label, score, file, extra)

    def select(self, which: Mask | Indices | slice) -> Self:
        """Return the events at a mask, a slice or an array of positions."""
        return type(self)(
            **{name: getattr(self, name)[which] for name in FIELDS},
            extra={name: column[which] for name, column in self.extra.items()},
        )

    def with_text(self, name: str, text: str | None) -> Self:
        """Return the same events with one `label` or one `file` for all."""
        column: dict[str, Any] = {name: np.full(len(self), text, dtype=object)}
        return replace(self, **column)

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each event.

        >>> read_annotations("truth.txt").events.to_dataframe()[["start", "label"]].values.tolist()
        [[1.0, 'owl'], [3.0, 'owl']]
        """
        return dataframe({name: getattr(self, name) for name in FIELDS} | dict(self.extra))

    def to_json(self) -> dict[str, Any]:
        """Return the columns as JSON data, without those that are wholly absent."""
        columns: dict[str, Any] = {name: _plain(getattr(self, name)) for name in FIELDS}
        data = {
            name: column
            for name, column in columns.items()
            if name == "start" or column.count(None) < len(column)
        }
        if self.extra:
            data["extra"] = {name: column.tolist() for name, column in self.extra.items()}
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls.from_columns(**data)


def dataframe(data: Any) -> Any:
    """Make a DataFrame. Only those who ask for one need pandas."""
    require_extra("A DataFrame", "pandas", "pandas")
    return import_module("pandas").DataFrame(data)


def label_lists(events: Events) -> Iterator[list[str]]:
    """Yield each event's labels: none, one or several."""
    return map(labels_of, events.extra.get(ALL_LABELS, repeat(None)), events.label.tolist())


def is_frame(events: Events) -> Mask:
    """Return which events are frame scores."""
    return events.extra.get(IS_FRAME, np.zeros(len(events))).astype(bool)


def _unpickle(numbers: bytes, labels: list[Any], files: list[Any], extra: Any) -> Events:
    start, end, low, high, score = np.frombuffer(bytearray(numbers)).reshape(5, len(labels))
    return Events(start, end, low, high, objects(labels), score, objects(files), extra)


def objects(values: Any) -> Objects:
    """Return the values as a column."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        return values.astype(object, copy=False)
    # `fromiter` keeps a cell that is itself a list as one cell.
    return np.fromiter(values, dtype=object, count=len(values))


@lru_cache(maxsize=16, typed=True)
def constant(value: object, count: int, dtype: type = object) -> NDArray[Any]:
    """Return a read-only column with one value for all, which takes no memory."""
    return np.broadcast_to(np.array(value, dtype=dtype), count)


def _end_to_end(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join columns. Those that `constant` made from one value still take no memory."""
    first = columns[0]
    if all(len(column) and column.strides == (0,) for column in columns):
        # For a column of objects, the bytes tell which object it is.
        value = first[:1].tobytes()
        if all(column[:1].tobytes() == value for column in columns):
            return np.broadcast_to(first[:1], sum(map(len, columns)))
    return np.concatenate(columns)


def _plain(column: NDArray[Any]) -> list[Any]:
    return [None if value != value else value for value in column.tolist()]


NO_EVENTS = Events.from_columns()
