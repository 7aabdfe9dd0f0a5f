"""Tables that classify: a list of labels in a cell, or a column for each class."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from earbench.core.events import ALL_LABELS, NO_EVENTS, Events, objects
from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Reading
from earbench.formats.fields.cells import is_nan, read_numbers
from earbench.formats.fields.columns import NO_COLUMN, field_of, find_column
from earbench.formats.tables.numbers import parse_number
from earbench.formats.tables.table import Table

_ABSENCES = frozenset({"nocall", "not_present"})
_is_fraction = re.compile(r"-?\d+[.,]\d+(?:e-\d+)?").fullmatch


def is_absence(label: str | None) -> bool:
    """Whether a label states that nothing was heard."""
    return label is not None and label.casefold() in _ABSENCES


def class_columns(reading: Reading, wanted: str | None) -> Mapping[int, str | None]:
    """Return the columns that each score one class, with the label of each."""
    if wanted == NO_COLUMN:
        return {}
    if reading.classes and wanted in (None, "*"):
        return reading.classes
    return {index: reading.table.header[index] for index in _find_classes(reading, wanted)}


def _find_classes(reading: Reading, wanted: str | None) -> list[int]:
    """Return the columns that are `wanted`, or else those that can only be classes."""
    table, fields = reading.table, reading.fields
    if "label" in fields and "label" not in reading.chosen:
        # A class may be called "speaker" or "text", but no label is called 0.25.
        cells = table.cells(fields["label"]) if fields.keys() == {"file", "label"} else ()
        are_scores = cells and all(_is_fraction(str(cell)) for cell in cells)
        if wanted == "*" or (are_scores and not _holds_class_ids(table, fields["label"])):
            del fields["label"]
    if wanted is None and (fields.keys() != {"file"} or not table.count):
        return []
    rest = reading.free_columns()
    if wanted == "*":
        return rest
    if wanted is not None:
        return [find_column(table.header, n.strip(), where=table.name) for n in wanted.split(",")]
    try:
        scores = np.array([read_numbers(table, index, "score") for index in rest])
    except EarbenchError:
        return []
    # Probabilities or logits. Other numbers may as well be times or measurements.
    is_duration = any(field_of(table.header[index]) == "duration" for index in rest)
    if not rest or is_duration or np.isnan(scores).all():
        return []
    return rest if np.nanmax(scores) <= 1 or (len(rest) > 1 and np.nanmin(scores) < 0) else []


def _holds_class_ids(table: Table, index: int) -> bool:
    """Whether a column of labels has whole numbers, which pandas may write as 3.0."""
    values = {parse_number(str(cell)) for cell in set(table.cells(index))}
    # Beside other classes, 0.0 and 1.0 under "speaker" say whether one is heard.
    is_alone = sum(map(bool, table.header)) == 2
    is_named_so = re.search("label|class|categ|predict", table.header[index], re.IGNORECASE)
    return all(map(float.is_integer, values)) and bool(is_alone or is_named_so or max(values) > 1)


def one_event_per_class(table: Table, rows: Events, classes: Mapping[int, str | None]) -> Events:
    """Give each row an event per class. Columns of 0 and 1 say which classes are present."""
    scores = np.column_stack([read_numbers(table, index, "score") for index in classes])
    for index in np.array(list(classes))[np.isnan(scores).any(axis=0)].tolist():
        cells = table.cells(index)
        if bad := [row for row, cell in enumerate(cells) if is_nan(cell)]:
            name = table.header[index]
            table.reject(bad, f"the score of {name!r} is NaN. Correct it, or leave it blank.")
    given = ~np.isnan(scores)
    is_presence = np.isin(scores[given], (0, 1)).all()
    is_sound = np.array([not is_absence(label) for label in classes.values()])
    row, column = np.nonzero((scores == 1 if is_presence else given) & is_sound)
    return replace(
        rows.select(row),
        label=objects(list(classes.values()))[column],
        score=np.full(len(row), np.nan) if is_presence else scores[row, column],
    )


def undecided_stretches(reading: Reading, rows: Events) -> Events:
    """Return a stretch for each row and class of which the annotator could not tell."""
    if reading.undecided is None:
        return NO_EVENTS
    row, column = np.nonzero(reading.undecided)
    labels = objects(list(reading.classes.values()))
    return replace(rows.select(row), label=labels[column], extra={})


def one_event_per_label(clips: Events) -> Events:
    """Give each label of a whole recording, or of a window, an event of its own."""
    extra = dict(clips.extra)
    pairs = zip(extra.pop(ALL_LABELS), clips.label, strict=True)
    lists = [several or [one] for several, one in pairs]
    rows = np.repeat(np.arange(len(clips)), [len(each) for each in lists])
    labels = objects([label for each in lists for label in each])
    return replace(replace(clips, extra=extra).select(rows), label=labels)
