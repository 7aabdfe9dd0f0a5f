"""Frame scores: each label's score in each of many short, adjacent stretches of time.

They come as a table with a row for each frame and a column for each label, as sed_scores_eval
writes it, or from Python as an array with its step and labels. Each cell becomes an event that is
marked with `IS_FRAME`, and scoring forms detections from runs of them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from earbench.core.events import IS_FRAME, Events, Floats, Mask, Objects, constant, objects
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.cells import check_decimal_marks, read_numbers, read_texts
from earbench.formats.fields.columns import field_of, key_of, named_columns
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Table

MOST_SCORES = 20_000_000
# Longer rows are the windows of a classifier, each of which is a detection of its own.
_LONGEST_FRAME_S = 1.0
# Longer steps between rows that have only one time may be those of beats.
_LONGEST_STEP_S = 0.1
# Times that were printed to the millisecond are this far apart at most.
_ROUNDING_S = 0.0011
_is_probability = re.compile(
    r"\s*(?:0(?:[.,]\d+)?|1(?:[.,]0+)?|\d(?:[.,]\d+)?[eE]-\d+)\s*"
).fullmatch
_PLACE_FIELDS = ("start", "end", "time", "file")


def read_frame_table(table: Table, columns: Mapping[str, str]) -> Annotations | None:
    """Read a table of frame scores; None if the table is of another kind."""
    are_named = columns.get("classes") == "*"
    other_choices = columns.keys() - {*_PLACE_FIELDS, "sheet"}
    if table.count < 2 or (other_choices and not (are_named and len(other_choices) == 1)):
        return None
    fields = [field_of(name) for name in table.header]
    places = {field: fields.index(field) for field in _PLACE_FIELDS if field in fields}
    if columns:
        places |= named_columns(table.header, columns, where=table.name)
    classes = [at for at, name in enumerate(table.header) if name and at not in places.values()]
    # A class may be called "speaker", as a column of labels is. Other fields rule frames out.
    are_classes = are_named or all(fields[at] in (None, "label") for at in classes)
    if not (classes and are_classes and places.keys() & {"start", "time"}):
        return None
    try:
        files = read_texts(table, places["file"]) if "file" in places else None
        times = _frame_times(table, places, files, may_be_beats=len(classes) < 2 and not are_named)
    except EarbenchError:
        return None
    if times is None:
        return None
    numeric = [at for at in classes if _holds_probabilities(table, at)]
    # Beside several classes, a column of text that is not known to hold labels holds remarks.
    others = set(classes).difference(numeric)
    are_remarks = all(not fields[at] and _holds_text(table, at) for at in others)
    has_several = len(numeric) > 1 and are_remarks
    if has_several:
        classes = numeric
    try:
        scores = np.array([read_numbers(table, at, "score") for at in classes]).T
    except EarbenchError:
        if has_several:
            raise
        return None
    if not are_named and not _are_scores(scores, [fields[at] for at in classes]):
        return None
    check_decimal_marks(table, {name: at for name, at in places.items() if name != "file"})
    if np.isnan(scores).any():
        rows = np.flatnonzero(np.isnan(scores).any(axis=1))
        table.reject(rows, "a frame lacks a score. Give every label a number in every frame.")
    events = _frames(*times, scores, [table.header[at] for at in classes], files, table.name)
    recordings = () if files is None else tuple(filter(None, dict.fromkeys(files.tolist())))
    sources = {field: table.header[at] for field, at in places.items()}
    return Annotations(events, "frame_scores", recordings, sources, tuple(table.notes))


def _holds_probabilities(table: Table, index: int) -> bool:
    """Whether a column begins or ends with a number from 0 to 1."""
    outer = next(table.blocks(index))[0], table.last_cell(index)
    return any(_is_probability(str(cell)) for cell in outer)


def _holds_text(table: Table, index: int) -> bool:
    first = next(filter(None, table.cells(index)), None)
    return first is not None and not looks_numeric(str(first))


def _frame_times(
    table: Table, places: Mapping[str, int], files: Objects | None, *, may_be_beats: bool
) -> tuple[Floats, Floats] | None:
    """Return when each row starts and ends, if the rows of each recording are adjacent frames."""
    first = "start" if "start" in places else "time"
    start = read_numbers(table, places[first], first)
    is_followed: Mask = np.arange(len(start)) < len(start) - 1
    if files is not None:
        is_followed[:-1] = files[1:] == files[:-1]
    following = np.concatenate([start[1:], start[:1]])
    steps = (following - start)[is_followed]
    if not (len(steps) and (steps > 0).all()):
        return None
    is_even = steps.max() - steps.min() <= 2 * _ROUNDING_S
    if "end" not in places:
        if may_be_beats or not is_even or steps[0] > _LONGEST_STEP_S + _ROUNDING_S:
            return None
        return start, np.where(is_followed, following, np.round(start + steps.mean(), 9))
    end = read_numbers(table, places["end"], "end")
    if not ((np.abs(end - following)[is_followed] <= _ROUNDING_S).all() and (end > start).all()):
        return None
    # sed_scores_eval's own tables may have frames of any lengths.
    is_named_so = key_of(table.header[places[first]]) == "onset"
    if not (is_named_so or (is_even and steps[0] < _LONGEST_FRAME_S - _ROUNDING_S)):
        return None
    return start, np.where(is_followed, following, end)


def _are_scores(scores: Floats, fields: Sequence[str | None]) -> bool:
    """Whether columns hold probabilities or logits, and not pitches or the numbers of classes."""
    lowest, highest = np.fmin.reduce(scores, axis=None), np.fmax.reduce(scores, axis=None)
    if lowest >= 0 and highest <= 1:
        columns = [at for at, field in enumerate(fields) if field == "label"]
        return not columns or _have_fractions(scores[:, columns])
    return bool(len(fields) > 1 and lowest < 0 and _have_fractions(scores))


def _have_fractions(columns: Floats) -> bool:
    return bool((columns > np.floor(columns)).any(axis=0).all())


def read_frame_array(returned: Any, name: str) -> Events | None:
    """Read `(scores, step, labels)`, or a dict with those keys; None for any other value."""
    if isinstance(returned, Mapping) and {"scores", "step"} <= returned.keys():
        if others := returned.keys() - {"scores", "step", "labels", "start"}:
            raise EarbenchError(
                f"{name}: frame scores have no {min(map(str, others))!r}. Give 'scores', 'step', "
                "'labels' and, unless the first frame starts at 0 s, 'start'."
            )
        given = dict(returned)
    elif _is_triple(returned):
        given = dict(zip(("scores", "step", "labels"), returned, strict=True))
    else:
        return None
    labels = given.get("labels")
    if not isinstance(labels, Iterable | None):
        raise EarbenchError(f"{name}: the labels of frame scores must be a list of names.")
    labels = [labels] if labels is None or isinstance(labels, str) else list(map(str, labels))
    if hasattr(given["scores"], "requires_grad"):
        # Unlike NumPy's conversion, this works for a tensor on a GPU or with a gradient.
        given["scores"] = given["scores"].tolist()
    try:
        step, first = float(given["step"]), float(given.get("start", 0))
        scores = np.asarray(given["scores"], dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise EarbenchError(f"{name}: frame scores and their step must be numbers.") from error
    if not (0 < step < np.inf and np.isfinite(first)):
        raise EarbenchError(f"{name}: the step must be a number of seconds above 0, not {step}.")
    shape = scores.shape
    if scores.ndim == 1:
        scores = scores[:, None]
    if scores.ndim != 2 or scores.shape[1] != len(labels):
        raise EarbenchError(
            f"{name}: the frame scores are shaped {shape}, and there are {len(labels):,} labels. "
            "Give a row for each frame and a column for each label."
        )
    if not np.isfinite(scores).all():
        raise EarbenchError(f"{name}: some frame scores are NaN or infinite.")
    edges = np.round(first + np.arange(len(scores) + 1, dtype=np.float64) * step, 9)
    return _frames(edges[:-1], edges[1:], scores, labels, None, name)


def _is_triple(returned: Any) -> bool:
    if not (isinstance(returned, tuple) and len(returned) == 3):
        return False
    scores, step, _ = returned
    return isinstance(step, Real) and (isinstance(scores, list) or getattr(scores, "ndim", 0) > 0)


def _frames(
    start: Floats,
    end: Floats,
    scores: Floats,
    labels: Sequence[str | None],
    files: Objects | None,
    name: str,
) -> Events:
    """List the frames label by label, which is the order that scoring needs."""
    if scores.size > MOST_SCORES:
        raise EarbenchError(
            f"{name}: {len(scores):,} frames of {len(labels):,} labels are over {MOST_SCORES:,} "
            "scores. Keep only the labels that are judged, or use shorter recordings."
        )
    unknown = constant(np.nan, scores.size, np.float64)
    return Events(
        start=np.tile(start, len(labels)),
        end=np.tile(end, len(labels)),
        low=unknown,
        high=unknown,
        label=objects(labels).repeat(len(start)),
        score=scores.T.ravel(),
        file=constant(None, scores.size) if files is None else np.tile(files, len(labels)),
        extra={IS_FRAME: constant(True, scores.size)},
    )
