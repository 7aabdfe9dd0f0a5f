"""JSON and JSON Lines: lists of events, AviaNZ and BatDetect2."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.containers.json_text import (
    Item,
    array_items,
    documents_in,
    explaining_errors,
    looks_like_json,
    skip_space,
)
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.columns import field_of, key_of
from earbench.formats.fields.failures import failure_in
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.known_fields import table_of_records
from earbench.formats.fields.nested import refuse_inner_events
from earbench.formats.fields.records import as_mapping, table_of
from earbench.formats.fields.tiers import chosen_rows
from earbench.formats.text import line_at, quoted

_LIST_KEYS = frozenset((
    "events", "detections", "annotation", "annotations", "results", "segments", "predictions",
    "onsets", "data",
))  # fmt: skip


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read JSON, JSON Lines and AviaNZ.

    The events may be objects with known keys, rows of `[start, end, label, score]`, or onset times.
    Their list may stand under a key such as `events` or `detections`, or under each recording's
    name. An object of columns works too, and so does the JSON of BatDetect2 and AnalysisPrograms.
    JSON may be nested about 1,000 levels deep, and an extra column keeps 50 levels.

    In an AviaNZ `.data` file the first species is the label, and the extra column `labels` has them
    all. Two frequencies of zero mean that there is no band. An old file's `[-1, ...]` row is
    metadata, and the `?` after a doubted species is dropped.

    These are refused, because they would be misread:

    - an object or a list as a label or as a recording's name;
    - objects that lack times or a label, and list events under an unknown key;
    - JSON that begins below other lines, such as a log.
    """
    if not looks_like_json(text):
        return None
    failures: list[Item] = []
    with explaining_errors(name):
        read = chosen_rows(_read(text, name, columns, failures), columns, name)
    refuse_inner_events(read, name, columns)
    if not failures:
        return read
    position, failure = failures[0]
    more = f" So do {len(failures) - 1:,} more." if len(failures) > 1 else ""
    return read.with_note(f"{name}: line {line_at(text, position)} {failure}{more}")


def _read(text: str, name: str, columns: Mapping[str, str], failures: list[Item]) -> Annotations:
    start = skip_space(text, 0)
    if text[start] == "[" and not re.search(r"\]\s*\n\s*\[", text[:4096]):
        listed = _noting_failures(failures, array_items(text, start, is_whole_text=True))
        return _read_items(listed, text, name, columns, "json_list")
    documents = _noting_failures(failures, documents_in(text))
    head = list(islice(documents, 2))
    if len(head) == 1:
        return _read_object(head[0][1], text, name, columns)
    items = chain.from_iterable(map(_events_of_document, chain(head, documents)))
    return _read_items(items, text, name, columns, "jsonl")


def _noting_failures(failures: list[Item], items: Iterator[Item]) -> Iterator[Item]:
    """Pass the items on, and note those around a list of events that report a failure."""
    for at, item in enumerate(items):
        position, value = item
        may_wrap = isinstance(value, dict) and (not at or not _LIST_KEYS.isdisjoint(value))
        if may_wrap and _list_key(value) and (failure := failure_in(value)):
            failures.append((position, failure))
        yield item


def _events_of_document(item: Item) -> Iterable[Item]:
    """A line of JSON Lines holds an event, a list of events, or a recording with its events."""
    position, value = item
    if isinstance(value, list) and all(isinstance(each, dict | list) for each in value):
        return [(position, each) for each in value]
    return _events_of_recording(item)


def _events_of_recording(item: Item) -> Iterable[Item]:
    position, value = item
    if isinstance(value, dict) and not _LIST_KEYS.isdisjoint(value) and (key := _list_key(value)):
        return [(position, each) for each in _with_file(value[key], _file_of(value))]
    return (item,)


def _read_items(
    items: Iterator[Item], text: str, name: str, columns: Mapping[str, str], kind: str
) -> Annotations:
    head = list(islice(items, 2))
    items = chain(head, items)
    if kind == "json_list" and _is_avianz([value for _, value in head]):
        kind, items = "avianz", _avianz_events(items, text, name)
    elif kind == "json_list":
        items = chain.from_iterable(map(_events_of_recording, items))
    table = table_of_records(items, name, partial(_place, text, kind=kind))
    return interpret(table, columns, kind)


def _place(text: str, position: int, row: int, kind: str) -> str:
    line = f"line {line_at(text, position)}"
    return line if kind == "jsonl" else f"{line} (event {row + 1})"


def _read_object(document: Any, text: str, name: str, columns: Mapping[str, str]) -> Annotations:
    if not isinstance(document, dict):
        return interpret(table_of(document, name), columns, "json_list")
    if key := _list_key(document):
        table = table_of(_with_file(document[key], _file_of(document)), name, _locator(text, key))
        is_batdetect = key == "annotation" and "time_exp" in document
        read = interpret(table, columns, "json")
        return replace(read, format="batdetect2") if is_batdetect else read
    if document and all(is_audio_name(key) and type(v) is list for key, v in document.items()):
        records = chain.from_iterable(_with_file(each, file) for file, each in document.items())
        return interpret(table_of(records, name), columns, "json")
    line = f"line {line_at(text, skip_space(text, 0))}"
    is_single = not all(isinstance(value, list) for value in document.values())
    table = table_of(document, name, (lambda _: line) if is_single else None)
    return interpret(table, columns, "jsonl" if is_single else "json")


def _list_key(document: dict[str, Any]) -> str | None:
    """Return the key under which an object lists its events, unless it is an event itself."""
    lists = [key for key, value in document.items() if isinstance(value, list)]
    if any(field_of(key) in ("start", "time") and key != "onsets" for key in document):
        lists = [key for key in lists if document[key] and isinstance(document[key][0], dict)]
    known = [key for key in lists if key_of(key) in _LIST_KEYS]
    if "onsets" in known and len(lists) > 1:
        return None
    nested = [
        key
        for key in lists
        if document[key]
        and isinstance(first := document[key][0], dict)
        and any(field_of(inner) in ("start", "time") for inner in first)
        and not is_audio_name(key)
    ]
    choices = [key for key in known if document[key]] or nested or known[:1]
    return choices[0] if len(choices) == 1 else None


def _file_of(document: dict[str, Any]) -> str | None:
    for key, value in document.items():
        if isinstance(value, str) and (
            field_of(key) == "file" or (key == "id" and is_audio_name(value))
        ):
            return value
    return None


def _with_file(records: list[Any], file: str | None) -> list[Any]:
    if file is None:
        return records
    if not records:
        return [{"file": file}]
    return [{"file": file} | dict(as_mapping(record) or {"start": record}) for record in records]


def _locator(text: str, key: str) -> Callable[[int], str]:
    def locate(row: int) -> str:
        opening = re.search(rf"{re.escape(json.dumps(key))}\s*:\s*\[", text)
        items = array_items(text, opening.end() - 1) if opening else iter(())
        item = next(islice(items, row, None), None)
        return _place(text, item[0], row, "json") if item else f"event {row + 1}"

    return locate


def _is_avianz(head: list[Any]) -> bool:
    if head and isinstance(head[0], dict):
        if len(head) > 1:
            return isinstance(head[1], list)
        return not {"Operator", "Reviewer"}.isdisjoint(head[0]) or head[0].keys() == {"Duration"}
    return bool(head) and isinstance(head[0], list) and (len(head[0]) == 5 or head[0][:1] == [-1])


def _avianz_events(items: Iterable[Item], text: str, name: str) -> Iterator[Item]:
    for number, (position, row) in enumerate(items):
        if (number == 0 and isinstance(row, dict)) or (isinstance(row, list) and row[:1] == [-1]):
            continue  # who annotated it; old files say so in a row that starts with -1
        if not isinstance(row, list) or len(row) != 5:
            raise EarbenchError(
                f"{name}, line {line_at(text, position)} (item {number + 1}): {quoted(row)} is not "
                "an AviaNZ segment. Write [start, end, low, high, labels]."
            )
        start, end, low, high, labels = row
        if low == high == 0:
            low = high = None
        labels = labels if isinstance(labels, list) else [labels]
        # Old files mark doubt with a question mark, where new ones give a certainty.
        details = [
            each if isinstance(each, dict) else {"species": str(each or "").removesuffix("?")}
            for each in labels
        ]
        event = {"start": start, "end": end, "low": low, "high": high}
        more = dict(details[0]) if details else {}
        more.pop("species", None)
        species = [each.get("species") for each in details]
        yield position, event | {"label": species} | more
