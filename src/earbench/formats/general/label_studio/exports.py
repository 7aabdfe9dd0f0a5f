"""Label Studio's exports as submissions.

The full JSON lists tasks, each with its annotations and predictions. JSON-MIN and CSV have a flat
row for each annotation, in which the task's data and the controls' results stand side by side.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from earbench.errors import EarbenchError
from earbench.formats.containers.json_text import (
    as_shape,
    first_object,
    looks_like_json,
    values_by_line,
)
from earbench.formats.fields.columns import key_of
from earbench.formats.general.label_studio.submissions import (
    Result,
    Submission,
    audio_key,
    file_name,
)
from earbench.formats.tables.delimited import split_rows

_HEAD_CHARACTERS = 1 << 16
_TABLE_HEAD_CHARACTERS = 4096
_BOOKKEEPING = frozenset((
    "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement",
    "history", "",
))  # fmt: skip
_has_own_key = re.compile(r'"(?:from_name|completed_by|annotation_id|drafts|predictions)"').search
_starts_list_of_objects = re.compile(r"\s*\[\s*\{").match
_header = re.compile(
    r'^(?=.*\bannotator\b)(?=.*\blead.time\b).*?(?:\bannotation.id[ "]*([,;\t|])'
    r'|([,;\t|])[ "]*annotation.id\b)',
    re.MULTILINE | re.IGNORECASE,
).search
# Older exports, and those that people have trimmed, are known by the regions below their header.
_header_above_regions = re.compile(
    r'\A(?=.*\bid\b)[^,;\t\n]*+([,;\t])().*+\n.*?\[\{""start"": ?[^{}]*""labels""'
).search


@dataclass
class _Result:
    value: dict[str, Any] = field(default_factory=dict)
    from_name: str = ""
    id: str | int | None = None
    score: float | None = None


@dataclass
class _Annotation:
    result: list[_Result] | None = None
    completed_by: Any = None
    model_version: Any = None
    score: float | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None
    ground_truth: bool | None = None
    updated_at: Any = None


@dataclass
class _Task:
    data: dict[str, Any]
    annotations: list[_Annotation] = field(default_factory=list)
    completions: list[_Annotation] = field(default_factory=list)
    """The name of annotations before Label Studio 1.0."""
    predictions: list[Any] = field(default_factory=list)
    """An export may give only their ids."""


def export_kind(text: str) -> Literal["full", "flat", "table"] | None:
    """Return which export the text is, if it is one."""
    if not looks_like_json(text):
        return "table" if _table_header(text) else None
    if not (_starts_list_of_objects(text) or _has_own_key(text, 0, _HEAD_CHARACTERS)):
        return None
    first = first_object(text)
    if _is_task(first):
        return "full"
    if {"annotation_id", "annotator", "lead_time"} <= first.keys():
        return "flat"
    return "flat" if "id" in first and any(map(_lists_regions, _controls(first))) else None


def read_submissions(text: str, kind: str, name: str, file_key: str | None) -> Iterator[Submission]:
    """Yield every submission. `file_key` is the user's choice of the data that names recordings."""
    rows = _table_rows(text, name) if kind == "table" else values_by_line(text, name)
    for number, (line, value) in enumerate(rows):
        where = f"{name}, line {line}"
        if not isinstance(value, dict):
            raise EarbenchError(f"{where}: this is not a Label Studio task. Export the file again.")
        if kind == "full":
            yield from _of_task(value, number, line, where, file_key)
        else:
            yield _of_row(value, line, where, file_key, is_ordered=kind == "flat")


def _is_task(value: Mapping[str, Any]) -> bool:
    if "result" in value and isinstance(value.get("task"), dict):
        return True  # an annotation with its task inside, as a cloud storage holds it
    lists = ("annotations", "completions", "predictions")
    given = [value[key] for key in lists if isinstance(value.get(key), list)]
    firsts = [each[0] for each in given if each and isinstance(each[0], dict)]
    has_results = all("result" in first for first in firsts)
    return isinstance(value.get("data"), dict) and bool(given) and has_results


def _controls(row: Mapping[str, Any]) -> list[Any]:
    # Other programs list their events under these keys.
    return [value for key, value in row.items() if key not in ("events", "detections")]


def _lists_regions(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and {"start", "end", "labels"} <= first.keys()


def _table_header(text: str) -> re.Match[str] | None:
    """Find the header of a CSV or TSV export. One of the match's two groups is the separator."""
    head = text[:_TABLE_HEAD_CHARACTERS]
    if "annotator" in head.lower() and (match := _header(head)):
        return match
    return _header_above_regions(head) if '""labels""' in head else None


def _table_rows(text: str, name: str) -> Iterator[tuple[int, Any]]:
    match = _table_header(text)
    assert match is not None
    rows = split_rows(text, match[1] or match[2], name, skip=text.count("\n", 0, match.start()))
    _, header = next(rows)
    usual = {key_of(key): key for key in (*_BOOKKEEPING, "audio") if key}
    keys = [usual.get(key_of(cell), cell.strip()) for cell in header]
    for line, cells in rows:
        if cells == header or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cell.strip() for cell in cells[len(keys) :]):
            raise EarbenchError(
                f"{name}, line {line}: the row has more cells than the header. Export it again."
            )
        values = [_decoded(cell.strip(), f"{name}, line {line}") for cell in cells]
        yield line, dict.fromkeys(keys) | dict(zip(keys, values, strict=False))


def _decoded(cell: str, where: str) -> Any:
    if not cell.startswith(("[{", '["', '{"', "[]")) and '"start":' not in cell:
        return cell or None
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise EarbenchError(
            f"{where}: a cell's JSON is broken, as when a spreadsheet has cut a long cell short. "
            "Export the project again, as JSON."
        ) from None


def _of_task(
    value: dict[str, Any], number: int, line: int, where: str, file_key: str | None
) -> Iterator[Submission]:
    if isinstance(value.get("task"), dict):
        value = value["task"] | {"annotations": [value]}
    task = as_shape(_Task, value, where=where, what="a Label Studio task")
    file = file_name(task.data[audio_key(task.data, file_key, where)])
    identifier = str(value.get("id", f"at {number}"))
    yield Submission(line, file, is_done=False)
    for each in (*task.annotations, *task.completions):
        if not (each.was_cancelled or each.skipped):
            yield Submission(
                line,
                file,
                identifier,
                _names(each.completed_by),
                _results(each),
                is_ground_truth=bool(each.ground_truth),
                updated=str(each.updated_at or ""),
            )
    for prediction in task.predictions:
        if isinstance(prediction, dict):
            each = as_shape(_Annotation, prediction, where=where, what="a prediction")
            names = _names(each.model_version)
            yield Submission(line, file, identifier, names, _results(each), is_prediction=True)


def _results(annotation: _Annotation) -> list[Result]:
    results = []
    for each in annotation.result or ():
        scores = (each.score, each.value.get("score"), annotation.score)
        score = next((score for score in scores if score is not None), None)
        region = None if each.id is None else str(each.id)
        if each.value:  # a relation between regions has none
            results.append(Result(each.from_name, each.value, score, region))
    return results


def _names(author: Any) -> list[str]:
    names = [author.get("email"), author.get("id")] if isinstance(author, dict) else [author]
    return [str(each) for each in names if isinstance(each, str | int) and each != ""]


def _of_row(
    row: dict[str, Any], line: int, where: str, file_key: str | None, *, is_ordered: bool
) -> Submission:
    keys = list(row)
    data = {key: value for key, value in row.items() if key not in _BOOKKEEPING}
    audio = audio_key(data, file_key, where)
    file = file_name(data.pop(audio))
    if row.get("annotation_id", True) in (None, ""):
        return Submission(line, file, is_done=False)
    if is_ordered and "id" in row and keys.index(audio) < keys.index("id"):
        # JSON-MIN writes the task's data, then its id, and then the results.
        for key in keys[: keys.index("id")]:
            if not _lists_regions(row[key]):
                data.pop(key, None)
    results = [
        Result(key, each if isinstance(each, dict) else {"choices": [each]})
        for key, value in data.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None
    ]
    updated = str(row.get("updated_at") or "")
    names = _names(row.get("annotator"))
    return Submission(line, file, str(row.get("id")), names, results, updated=updated)
