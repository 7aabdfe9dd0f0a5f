"""Transcripts with named fields: tables, such as Common Voice's, and JSON Lines manifests."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from earbench.errors import EarbenchError
from earbench.formats.fields.columns import NO_COLUMN, find_column, how_to_name, key_of
from earbench.formats.tables.delimited import head_lines, split_line, split_rows
from earbench.formats.tables.numbers import parse_number
from earbench.formats.tables.table import Row
from earbench.formats.text import quoted
from earbench.formats.transcripts.model import (
    FIELD_NAMES,
    HEARD_NAMES,
    Utterance,
    require_distinct,
)

# A line's number, and its values by their names.
Record = tuple[int, Mapping[str, Any]]

_TIMES = {"start": ("offset", "start", "starttime"), "end": ("end", "endtime", "stop")}
_NAMES = {**FIELD_NAMES, **_TIMES, "duration": ("duration",)}
_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_KNOWN = frozenset(chain(HEARD_NAMES, *_NAMES.values()))


class Fields(NamedTuple):
    """The name that a file has for each field, if it has one."""

    text: str | None
    file: str | None
    id: str | None
    speaker: str | None
    start: str | None
    end: str | None
    duration: str | None

    @classmethod
    def among(
        cls, names: Sequence[str], columns: Mapping[str, str], *, is_heard: bool, where: str
    ) -> "Fields":
        """Recognise the fields among a table's columns or an object's keys."""
        by_key = {key_of(name): name for name in reversed(names)}
        found: dict[str, str | None] = {}
        for field, keys in _NAMES.items():
            keys = (*HEARD_NAMES, *keys) if is_heard and field == "text" else keys
            if field not in columns:
                found[field] = next((by_key[key] for key in keys if key in by_key), None)
            elif columns[field] == NO_COLUMN:
                found[field] = None
            else:
                found[field] = names[find_column(names, columns[field], where=where)]
        return cls(**found)


def table_in(text: str, name: str, columns: Mapping[str, str]) -> Iterator[Row] | None:
    """Return the rows from the header on, if the text is a table with a header."""
    for number, line in head_lines(text):
        for separator in "\t;|,":
            cells = split_line(line[:100_000], separator) if separator in line else []
            # "Start, stop" is a sentence, unless the file is known to be a table.
            if is_header(cells, columns) and (
                separator == "\t" or columns or name.lower().endswith(_TABLES)
            ):
                return split_rows(text, separator, name, skip=number - 1)
    return None


def is_header(cells: Sequence[str], columns: Mapping[str, str]) -> bool:
    """Whether a row names two fields or more, which no line of prose does."""
    known = _KNOWN.union(map(key_of, columns.values()))
    return len({key_of(cell) for cell in cells} & known) > 1


def records_of(rows: Iterator[Row], name: str) -> tuple[list[str], Iterator[Record]]:
    """Return a table's header, and its other rows by the names in that."""
    header = [cell.strip() for cell in next(rows)[1]]

    def records() -> Iterator[Record]:
        for line, cells in rows:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise EarbenchError(
                    f"{name}, line {line}: there are more cells than the header has. Put double "
                    "quotes around a text that holds the separator."
                )
            # Tables that were joined repeat their header.
            if cells != header:
                yield line, dict(zip(header, cells + [""] * len(header), strict=False))

    return header, records()


def utterances_in(records: Iterable[Record], fields: Fields, name: str) -> list[Utterance]:
    """Read records that each name a recording. Those of one recording must have times or ids."""
    if fields.text is None:
        raise EarbenchError(
            f"{name}: no column or key is recognised as the words. Call it text, or name it with "
            f"{how_to_name('text')}."
        )
    read, lines = [], []
    for line, record in records:
        try:
            read.append(_utterance(record, fields))
        except ValueError as error:
            raise EarbenchError(f"{name}, line {line}: {error}") from None
        lines.append(line)
    uses = Counter(utterance.name for utterance in read)
    for at, utterance in enumerate(read):
        if not utterance.excerpt:
            continue
        start = utterance.excerpt[0]
        if not fields.file or (uses[utterance.name] == 1 and not start):
            read[at] = utterance._replace(excerpt=None)
        else:
            own = f"{utterance.name}@{start:.3f}"
            read[at] = utterance._replace(name=own, audio=utterance.name)
    require_distinct(read, lines, name)
    return read


def _utterance(record: Mapping[str, Any], fields: Fields) -> Utterance:
    if not isinstance(record, Mapping):
        raise ValueError(f"expected an object, not {quoted(record)}.")
    text = record.get(fields.text or "")
    if not isinstance(text, str):
        raise ValueError(f'{fields.text} must be text, not {quoted(text)}. For no speech, give "".')
    file, own_id = _name(record, fields.file), _name(record, fields.id)
    if not (name := file or own_id):
        raise ValueError(f"there is no {fields.file or fields.id}, so the recording is unknown.")
    excerpt = None
    if (start := _seconds(record, fields.start)) is not None:
        end = _seconds(record, fields.end) or start + (
            _seconds(record, fields.duration) or math.inf
        )
        if not 0 <= start < end:
            raise ValueError(f"it starts at {start:g} s and ends at {end:g} s.")
        excerpt = start, end
    speaker = _name(record, fields.speaker)
    return Utterance(name, text, speaker, None, excerpt, own_id if file else None)


def _name(record: Mapping[str, Any], key: str | None) -> str | None:
    value = record.get(key) if key else None
    if isinstance(value, dict):  # Hugging Face's audio column
        value = value.get("path")
    if isinstance(value, list | dict):
        raise ValueError(f"{key} must be one name, not {quoted(value)}.")
    return None if value is None else str(value) or None


def _seconds(record: Mapping[str, Any], key: str | None) -> float | None:
    if key is None or record.get(key) in (None, ""):
        return None
    try:
        return parse_number(str(record[key]))
    except ValueError:
        raise ValueError(f"{key} must be seconds, not {quoted(record[key])}.") from None
