"""Python values as events: what a detector returns, and what JSON holds."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from earbench.core.events import FIELDS, Event, Events
from earbench.errors import EarbenchError
from earbench.formats.annotations import UnknownFormatError
from earbench.formats.fields.columns import check_fields
from earbench.formats.fields.frame_scores import read_frame_array
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.nested import refuse_nested
from earbench.formats.tables.table import Table, check_size
from earbench.formats.text import quoted

_BY_POSITION = ("start", "end", "label", "score")
_MAX_KEYS = 20_000
_FORMS = "Give dicts with a start and an end, (start, end, label, score) tuples, or onset times."


def events_from_records(
    records: Any, *, name: str, columns: Mapping[str, str] | None = None
) -> Events:
    """Turn what a Python detector returned into events, checked as a file's are.

    That may be `Events`; None; an iterable of `Event`s, of dicts, of `(start, end[, label[,
    score]])` tuples or of onset times; a dict of columns; a NumPy array; or a pandas DataFrame.
    Frame scores are `(scores, step, labels)`, or a dict with those keys.

    >>> events_from_records([(1.0, 2.5, "owl")], name="mine").end.tolist()
    [2.5]
    """
    columns = check_fields(columns)
    if records is None:
        return Events.from_columns()
    if (frames := read_frame_array(records, name)) is not None:
        return frames
    if isinstance(records, Events):
        fields = {field: getattr(records, field) for field in FIELDS}
        records = {
            field: [None if cell != cell else cell for cell in column.tolist()]
            for field, column in fields.items()
        } | {key: column for key, column in records.extra.items() if key not in fields}
    return refuse_nested(interpret(table_of(records, name), columns, "records"), name).events


def table_of(records: Any, name: str, locate: Callable[[int], str] | None = None) -> Table:
    """Arrange records of any accepted shape as a table."""
    locate = locate or (lambda row: f"item {row + 1}")
    if hasattr(records, "columns") and hasattr(records, "to_dict"):
        records = _frame_columns(records)
    elif isinstance(records, np.ndarray) and records.dtype.names:
        records = {key: records[key] for key in records.dtype.names}
    elif hasattr(records, "tolist"):
        records = records.tolist()
    if isinstance(records, Mapping) and records and all(map(_is_column, records.values())):
        return _table_of_columns(records, name, locate)
    if isinstance(records, Mapping | Event):
        records = [records] if records else []
    if isinstance(records, str | bytes) or not isinstance(records, Iterable):
        raise UnknownFormatError(f"{name}: {quoted(records)} is not a list of events. {_FORMS}")
    return _table_of_rows(records, name, locate)


def _frame_columns(frame: Any) -> dict[Any, Any]:
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index()
    columns = {key: list(frame[key]) for key in frame.columns}
    if list(columns) == list(range(len(columns))) and len(columns) <= len(_BY_POSITION):
        return dict(zip(_BY_POSITION, columns.values(), strict=False))
    return columns


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _table_of_columns(columns: Mapping[Any, Any], name: str, locate: Callable[[int], str]) -> Table:
    lengths = {str(key): len(column) for key, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise EarbenchError(f"{name}: the columns differ in length: {quoted(lengths)}.")
    cells = [each.tolist() if hasattr(each, "tolist") else list(each) for each in columns.values()]
    return Table(name, list(lengths), list(cells), len(cells[0]), locate, is_text=False)


def _table_of_rows(records: Iterable[Any], name: str, locate: Callable[[int], str]) -> Table:
    columns: dict[Any, list[Any]] = {}
    shared: dict[str, str] = {}
    count = 0
    for record in records:
        row = record if type(record) is dict else as_mapping(record)
        if not row:
            raise UnknownFormatError(
                f"{name}, {locate(count)}: {quoted(record)} is not an event. {_FORMS}"
            )
        for key, value in row.items():
            if (column := columns.get(key)) is None:
                if len(columns) == _MAX_KEYS:
                    raise EarbenchError(f"{name}: over {_MAX_KEYS:,} different keys. {_FORMS}")
                check_size(name, count, len(columns))
                column = columns[key] = [None] * count
            # Each decoded record brings its own copy of the same few labels and file names.
            column.append(shared.setdefault(value, value) if type(value) is str else value)
        count += 1
        if len(row) < len(columns):
            check_size(name, count, len(columns))
            for column in columns.values():
                if len(column) < count:
                    column.append(None)
    header = list(map(str, columns))
    return Table(name, header, list(columns.values()), count, locate, is_text=False)


def as_mapping(record: Any) -> Mapping[Any, Any] | None:
    """Return one record by field name, or None if it has no accepted shape."""
    if isinstance(record, Mapping):
        return record
    if isinstance(record, Event):
        fields = {field: getattr(record, field) for field in FIELDS}
        return fields | {key: value for key, value in record.extra.items() if key not in fields}
    if hasattr(record, "_asdict"):
        return dict(record._asdict())
    if hasattr(record, "__dataclass_fields__"):
        return {key: getattr(record, key) for key in record.__dataclass_fields__}
    if hasattr(record, "tolist"):
        record = record.tolist()
    if isinstance(record, Real | str):
        return {"start": record, "end": record}
    if isinstance(record, list | tuple) and 1 <= len(record) <= len(_BY_POSITION):
        return {"end": record[0]} | dict(zip(_BY_POSITION, record, strict=False))
    return None
