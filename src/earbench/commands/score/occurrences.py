"""Reading the annotations and the matches of a fingerprinting benchmark, and joining their names.

The files are read as any table of events is: the query is the recording, and the reference is the
label. Times in the reference, and what was done to a chunk, are among the extra columns.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError, some
from earbench.formats import read_annotations
from earbench.formats.annotations import UnknownFormatError
from earbench.formats.corpus.joining import join_recordings
from earbench.formats.corpus.recordings import recording_name
from earbench.formats.fields.cells import is_missing
from earbench.formats.fields.columns import how_to_name, key_of
from earbench.formats.tables.numbers import LARGEST, parse_number
from earbench.scoring.fingerprinting.pairs import Occurrence, Span
from earbench.scoring.fingerprinting.pexeso_tags import NUMBER_COLUMNS, TEXT_COLUMNS, tags_of

_REFERENCE_STARTS = ("reference_begin", "reference_start", "ref_start")
_REFERENCE_ENDS = ("reference_end", "reference_stop", "ref_end")
# Anything lower is a factor, such as 1.04.
_LEAST_TEMPO_PERCENT = 5


@dataclass(frozen=True)
class Listed:
    """The rows of one file. `queries` has all that it names, even those without a row."""

    path: Path
    rows: list[Occurrence]
    queries: list[str]
    notes: list[str]


def read_occurrences(
    path: Path, columns: Mapping[str, str], *, threshold: float | None = None, in_full: bool = False
) -> Listed:
    """Read a file, without the rows that score below `threshold`.

    Only `in_full` are the times in the reference read, and the tempo and the tags.
    """
    try:
        read = read_annotations(path, columns=columns)
    except UnknownFormatError as error:
        advice = "From `fingerprint query`, give its CSV or `--format jsonl`."
        raise UnknownFormatError(f"{error} {advice}") from error
    events = read.events
    if "ongoing" in events.extra:
        # `fingerprint query` prints such a match again once it has ended.
        events = events.select(~events.extra["ongoing"].astype(bool))
    for field, what in (("file", "query"), ("label", "reference")):
        if None in getattr(events, field).tolist():
            raise EarbenchError(
                f"{path}: a row names no {what}. Fill it in, or name its column with "
                f"{how_to_name(field)}."
            )
    if threshold is not None:
        if len(events) and np.isnan(events.score).all():
            raise EarbenchError(f"{path}: --threshold needs scores, and the file has none.")
        events = events.select(~(events.score < threshold))
    rows = [
        Occurrence(query, reference, None if math.isnan(start) else (start, end))
        for query, reference, start, end in zip(
            events.file, events.label, events.start.tolist(), events.end.tolist(), strict=True
        )
    ]
    if rows and rows[0].in_query and not read.columns.keys() & {"end", "duration"}:
        raise EarbenchError(f"{path}: no column has the ends. Name it with {how_to_name('end')}.")
    if in_full:
        rows = list(_in_full(rows, events, path))
    return Listed(path, rows, list(read.recordings), list(read.notes))


def _in_full(rows: list[Occurrence], events: Events, path: Path) -> Iterator[Occurrence]:
    given = {key_of(name): cells for name, cells in events.extra.items()}
    names = (*_REFERENCE_STARTS, *_REFERENCE_ENDS, *NUMBER_COLUMNS, *TEXT_COLUMNS)
    columns = {name: given[key_of(name)] for name in names if key_of(name) in given}
    describes_chunks = not columns.keys().isdisjoint((*NUMBER_COLUMNS, *TEXT_COLUMNS))
    for at, row in enumerate(rows):
        place = f"{path}: the row of {row.query} and {row.reference}"
        cells = {name: own[at] for name, own in columns.items() if not is_missing(own[at])}
        texts = {x: str(cell).casefold() for x, cell in cells.items() if x in TEXT_COLUMNS}
        numbers = {x: _number(cell, x, place) for x, cell in cells.items() if x not in texts}
        if (tempo := numbers.get("tempo", 100)) < _LEAST_TEMPO_PERCENT:
            raise EarbenchError(f"{place} has the tempo {tempo:g}. Give it in percent, as 100.")
        yield row._replace(
            in_reference=_reference_span(numbers, place),
            tempo=tempo / 100,
            tags=tuple(tags_of(numbers, texts)) if describes_chunks else (),
        )


def _number(cell: Any, column: str, place: str) -> float:
    try:
        number = parse_number(str(cell))
    except ValueError:
        number = math.inf
    if abs(number) > LARGEST:
        raise EarbenchError(f"{place} has the {column} {str(cell)!r}. Write a number there.")
    return number


def _reference_span(numbers: Mapping[str, float], place: str) -> Span | None:
    start, end = (
        next((numbers[name] for name in names if name in numbers), None)
        for names in (_REFERENCE_STARTS, _REFERENCE_ENDS)
    )
    if start is None or end is None:
        return None
    if end < start:
        raise EarbenchError(
            f"{place} ends at {end:g} s of the reference, before its start at {start:g} s. "
            "Correct it."
        )
    return start, end


def with_true_names(found: Listed, true: Listed, warnings: list[str]) -> list[Occurrence]:
    """Spell the matches' names as the truth does, which may have no folders and no endings."""
    true_references, references = (
        list(dict.fromkeys(row.reference for row in side.rows)) for side in (true, found)
    )
    query_of = _join(true.queries, found.queries, found.path)
    reference_of = _join(true_references, references, found.path)
    if found.queries and not query_of:
        raise EarbenchError(
            f"{found.path} names none of the queries of {true.path}: it has "
            f"{some(found.queries, 3)}, and the truth {some(true.queries, 3)}. Name them alike."
        )
    if references and not reference_of:
        warnings.append(
            f"{found.path} names none of the references of {true.path}: it has "
            f"{some(references, 3)}, and the truth {some(true_references, 3)}."
        )
    if others := dict.fromkeys(row.query for row in found.rows if row.query not in query_of):
        warnings.append(
            f"{found.path}: the matches of queries that the truth does not name count as false "
            f"({len(others):,}): {some(others)}."
        )
    return [
        row._replace(
            query=query_of.get(row.query, row.query),
            reference=reference_of.get(row.reference, row.reference),
        )
        for row in found.rows
    ]


def _join(true_names: Collection[str], names: Collection[str], path: Path) -> dict[str, str]:
    """Map names to the true ones. A spreadsheet that saves the id 007 as 7 must not go unseen."""
    joined = join_recordings(true_names, names)
    unjoined = _by_number(set(true_names) - set(joined.values()))
    for number, name in _by_number(name for name in names if name not in joined).items():
        if number in unjoined:
            raise EarbenchError(
                f"{path} has {name} where the truth has {unjoined[number]}. If a spreadsheet "
                "dropped the zeros, save the ids as text."
            )
    return joined


def _by_number(names: Iterable[str]) -> dict[str, str]:
    stems = {name: Path(recording_name(name)).name for name in sorted(names)}
    return {stem.lstrip("0"): name for name, stem in stems.items() if stem.isdecimal()}
