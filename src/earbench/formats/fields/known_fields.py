"""Tables made by the reader of a known format, which says what each column means."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import ALTERNATIVES, COLUMN_NAMES, NO_COLUMN
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.records import table_of
from earbench.formats.tables.table import Table

Record = tuple[int, dict[str, Any]]
"""A number that tells where an event is in its file, and the event's values by column."""


def table_of_records(
    records: Iterable[Record], name: str, place: Callable[[int, int], str] = "line {}".format
) -> Table:
    """Gather records. `place` turns a record's number and its row into words for a message."""
    numbers = array("q")

    def values() -> Iterator[dict[str, Any]]:
        for number, record in records:
            numbers.append(number)
            yield record

    return table_of(values(), name, lambda row: place(numbers[row], row))


def interpret_known(
    table: Table, columns: Mapping[str, str], kind: str, **sources: str
) -> Annotations:
    """Read a table without guessing at its columns.

    A field comes from the column that the user chose, or the one in `sources`, or the one of its
    own name. All other columns are extras, whatever they are called.
    """
    fields = {}
    for field in COLUMN_NAMES:
        source = sources.get(field, field)
        is_taken = field not in sources and field in sources.values()
        fields[field] = source if source in table.header and not is_taken else NO_COLUMN
    # A field that the user chose replaces its alternative.
    for direct, indirect in ALTERNATIVES:
        if direct in columns or indirect in columns:
            fields[direct] = fields[indirect] = NO_COLUMN
    if "labels" in columns:
        fields["label"] = NO_COLUMN
    return interpret(table, fields | dict(columns), kind, has_dialects=False)


def with_recordings(
    read: Annotations, recordings: Iterable[str], columns: Mapping[str, str]
) -> Annotations:
    """Add recordings that were annotated and may have no events, unless the user renamed them."""
    if "file" in columns:
        return read
    return replace(read, recordings=tuple(dict.fromkeys([*recordings, *read.recordings])))


def with_extras(record: dict[str, Any], extras: Mapping[str, Any]) -> dict[str, Any]:
    """Add the file's own named values to a record, renaming any that would be read as a field."""
    for key, value in extras.items():
        record[f"source_{key}" if key in COLUMN_NAMES or key in record else key] = value
    return record
