"""Turning a table into events. Every format ends here, so all are checked alike.

`interpret` finds each field's column by its name, lets a dialect correct that choice, and reads and
checks the cells. Columns that hold no field are kept as the events' extra columns.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from earbench.core.events import ALL_LABELS, FIELDS, Events, Floats, Objects, objects
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.dialects import apply_dialect
from earbench.formats.dialects.base import Reading
from earbench.formats.dialects.file_column import find_file_column
from earbench.formats.fields.cells import (
    check_decimal_marks,
    check_magnitude,
    is_missing,
    is_nan,
    numbers_in,
    read_label_lists,
    read_plain_values,
    read_texts,
)
from earbench.formats.fields.checks import check_rows
from earbench.formats.fields.classes import (
    class_columns,
    is_absence,
    one_event_per_class,
    one_event_per_label,
    undecided_stretches,
)
from earbench.formats.fields.columns import (
    ALTERNATIVES,
    FREQUENCY_FIELDS,
    TIME_FIELDS,
    UNKNOWN_LABELS,
    FieldColumns,
    candidate_columns,
    how_to_name,
    is_own_layout,
    key_of,
    named_columns,
)
from earbench.formats.fields.failures import ERROR_KEYS, describe_failure, states_an_error
from earbench.formats.fields.frame_scores import read_frame_table
from earbench.formats.tables.table import Table
from earbench.formats.text import quoted

_NUMERIC = (*TIME_FIELDS, *FREQUENCY_FIELDS, "score")
_GENERAL_FORMATS = ("csv", "tsv", "xlsx", "json", "json_list", "jsonl", "parquet", "raven")
_FORMATS_WITHOUT_TIMES = ("audioset_weak", "birdclef", "birdnet_pi", "pexeso", "urbansound8k")
_NOT_PRESENT = ("not_present", "not present")
_sounds_like_a_time = re.compile(r"start|begin|onset|^end|end$|^t\d$", re.IGNORECASE).search
_is_certainty = re.compile(
    r"\s*(?:very )?(?:high|med|medium|low|good|fair|poor|(?:un)?(?:sure|certain|likely)|possible|"
    r"probable|definite|confident|yes|no|[a-z?])\s*",
    re.IGNORECASE,
).fullmatch


def interpret(
    table: Table, columns: Mapping[str, str], kind: str, *, has_dialects: bool = True
) -> Annotations:
    """Find the fields among a table's columns, check every row, and keep the rest as extras.

    A reader that made the table itself turns off `has_dialects`, as no program wrote that header.
    """
    if not table.header:
        return Annotations(Events.from_columns(), kind)
    if frames := read_frame_table(table, columns):
        return frames
    fields = _find_fields(table, columns)
    reading = Reading(table, kind, fields, frozenset(columns), columns.get("annotator"))
    if has_dialects:
        apply_dialect(reading)
    find_file_column(reading)
    _drop_redundant_fields(reading)
    classes = class_columns(reading, columns.get("classes"))
    extra = _read_extras(reading, classes)
    _note_failures(table, extra)
    if not classes:
        _check_understood(reading, extra)
    check_decimal_marks(table, {name: fields[name] for name in _NUMERIC if name in fields})

    start, end = _read_range(reading, "start", "end", "duration", "time")
    low, high = _read_range(reading, "low", "high", "bandwidth", "frequency")
    if reading.format in ("raven", "pamguard"):  # both write unknown edges as 0
        unknown = (low == 0) & (high == 0)
        low[unknown] = high[unknown] = np.nan
    label, lists = _read_labels(reading)
    _mark_absences(reading, label, extra)
    if lists is not None:
        extra[ALL_LABELS] = lists
    score, file = np.full(table.count, np.nan), np.empty(table.count, dtype=object)
    if "score" in fields:
        score = reading.numbers("score")
    if "file" in fields:
        file = read_texts(table, fields["file"])
    events = Events(start, end, low, high, label, score, file, extra)
    recordings = tuple(filter(None, dict.fromkeys(events.file))) if "file" in fields else ()

    is_event = check_rows(reading, events, len(recordings), has_classes=bool(classes))
    unjudged = undecided_stretches(reading, events)
    if classes:
        events = one_event_per_class(table, events, classes)
    elif is_event is not None:
        events = events.select(is_event)
    if lists is not None and (reading.is_event_per_label or np.isnan(events.start).all()):
        events = one_event_per_label(events)
    sources = {name: table.header[fields[name]] for name in fields}
    return Annotations(events, reading.format, recordings, sources, tuple(table.notes), unjudged)


def _find_fields(table: Table, columns: Mapping[str, str]) -> FieldColumns:
    fields = named_columns(table.header, columns, where=table.name) if columns else {}
    taken = set(fields.values())
    for name, fitting in candidate_columns(tuple(table.header)).items():
        free = [index for index in fitting if index not in taken]
        if name in columns or not free:
            continue
        if len(free) > 1:
            filled = [at for at in free if not all(map(is_missing, table.cells(at)))]
            free = filled or free[:1]
        if len(free) > 1:
            first, second = free[:2]
            are_named_alike = key_of(table.header[first]) == key_of(table.header[second])
            if are_named_alike and table.cells(first) != table.cells(second):
                raise EarbenchError(
                    f"{table.name}: columns {first + 1} and {second + 1} are both called "
                    f"{table.header[first]!r}. Rename one, or choose with "
                    f"{how_to_name(name, str(first + 1))}."
                )
        if name != "score" or not _is_in_words(table, free[0]):
            fields[name] = free[0]
    return fields


def _is_in_words(table: Table, index: int) -> bool:
    """Whether a "Confidence" column is an annotator's remark, and so no score."""
    cells = table.cells(index)
    # An array from a Python tool has no truth value, and is refused later.
    filled = (cell for cell in cells if getattr(cell, "ndim", 0) or cell)
    return all(_is_certainty(str(cell)) for cell in filled) and any(cells)


def _drop_redundant_fields(reading: Reading) -> None:
    """Of two ways to say one thing, keep what the user chose, or else the more direct."""
    fields, chosen = reading.fields, reading.chosen
    if not fields.keys() & {"start", "time"} and fields.keys() >= {"end", "duration"}:
        table = reading.table
        end, duration = reading.numbers("end"), reading.numbers("duration")
        fields["start"] = table.add("end − duration", table.columns[fields["duration"]])
        table.numbers[fields["start"]] = np.round(end - duration, 12)
        check_magnitude(table, table.numbers[fields["start"]], "start")
    for direct, indirect in ALTERNATIVES:
        if direct in fields and indirect in fields:
            prefers_indirect = direct not in chosen and (
                indirect in chosen or all(map(is_missing, reading.table.cells(fields[direct])))
            )
            del fields[direct if prefers_indirect else indirect]
    if "start" not in fields and "time" not in fields and "duration" not in chosen:
        fields.pop("duration", None)  # of the whole recording
    if "label" in chosen and "labels" not in chosen:
        fields.pop("labels", None)
    if "labels" in chosen and "label" not in chosen:
        fields.pop("label", None)
    if "label" in fields and "labels" in fields:
        own = read_texts(reading.table, fields["label"], is_label=True)
        lists = read_label_lists(reading.table, fields["labels"])
        if any(one and more and one not in more for one, more in zip(own, lists, strict=True)):
            del fields["labels"]  # remarks such as "faint", beside the label


def _read_extras(reading: Reading, classes: Iterable[int]) -> dict[str, Objects]:
    table = reading.table
    used = {*reading.fields.values(), *reading.consumed, *classes}
    extra: dict[str, Objects] = {}
    for index, name in enumerate(table.header):
        if index in used:
            continue
        values = read_plain_values(table, index)
        if not name and not any(value is not None for value in values):
            continue
        name = name or f"column {index + 1}"
        if name in FIELDS or name == ALL_LABELS:
            name = f"source_{name}"
        extra[f"{name} {index + 1}" if name in extra else name] = values
    return extra


def _note_failures(table: Table, extra: Mapping[str, Objects]) -> None:
    """A row that only names a recording may be a tool's report that it failed there."""
    for name, cells in extra.items():
        if key_of(name) in ERROR_KEYS:
            row = next((at for at, cell in enumerate(cells) if states_an_error(cell)), None)
            if row is not None:
                table.note(f"{table.locate(row)} {describe_failure(name, cells[row])}")


def _check_understood(reading: Reading, extra: Mapping[str, Objects]) -> None:
    """Stop or warn where a column that was not recognised may hold times or labels."""
    table, fields = reading.table, reading.fields
    is_labelled = "label" in fields or "labels" in fields
    is_timed = "start" in fields or "time" in fields
    if is_timed and not (extra and reading.format in _GENERAL_FORMATS):
        return
    if is_timed and is_labelled and fields.keys() & {"end", "duration"}:
        return
    numeric = {name: got for name, cells in extra.items() if (got := numbers_in(cells)) is not None}
    if not is_timed:
        if not _labels_whole_recordings(reading, extra, numeric):
            raise UnknownFormatError(
                f"{table.name}: no column among {quoted(table.header)} is known to hold start "
                f"times. Name it with {how_to_name('start')}. If the rows label whole "
                "recordings, name the label column; if each class has a column, use classes=*."
            )
        return
    if numeric and not fields.keys() & {"end", "duration"} and "time" not in fields:
        if "end" not in reading.chosen:
            _refuse_unnamed_ends(reading, numeric)
        table.note(
            f"no column is known to hold end times, so events are points. If "
            f"{next(iter(numeric))!r} or another does, name it with {how_to_name('end')}."
        )
    if is_labelled or reading.format == "raven":
        return
    others = (name for name in extra if name not in numeric and key_of(name) not in ERROR_KEYS)
    if texts := [name for name in others if any(extra[name])]:
        table.note(
            f"{UNKNOWN_LABELS}. If {texts[0]!r} or another does, name it "
            f"with {how_to_name('label')}."
        )
    elif sum(((values >= 0) & (values <= 1)).all() for values in numeric.values()) > 1:
        table.note(
            "if each further column scores a class, say so with --column 'classes=*', or "
            "`columns:` in a suite."
        )


def _refuse_unnamed_ends(reading: Reading, numeric: Mapping[str, Floats]) -> None:
    """Refuse an unrecognised column of end times, without which events would become points."""
    starts = reading.numbers("start")
    for name, values in numeric.items():
        lengths = values - starts
        if len(lengths) < 2 or not (lengths >= 0).all() or not lengths.any():
            continue
        # Ends move along with the starts, as a pitch or a level would not.
        if np.ptp(lengths) < np.ptp(starts) / 2 and np.median(lengths) < np.ptp(starts):
            raise EarbenchError(
                f"{reading.table.name}: the column {name!r} seems to hold end times. If it does, "
                f"name it with {how_to_name('end')}; end=none says that events are points."
            )


def _labels_whole_recordings(
    reading: Reading, extra: Mapping[str, Objects], numeric: Mapping[str, Floats]
) -> bool:
    """Tell a table without times from one whose times were not recognised, or from any other."""
    fields = reading.fields
    if "end" in fields:
        return False
    if reading.chosen & {"label", "labels"}:
        return True
    if reading.format in _FORMATS_WITHOUT_TIMES:
        return "label" in fields or "labels" in fields
    fractional = [name for name, values in numeric.items() if (values % 1 > 0).any()]
    if len(fractional) > 1 or any(map(_sounds_like_a_time, extra)):
        return False
    index = fields.get("label", fields.get("labels"))
    if index is None:
        return "score" in fields or (fields.keys() == {"file"} and not extra)
    is_vague = key_of(reading.table.header[index]) in ("name", "names", "text", "event")
    return not is_vague or "file" in fields or "score" in fields


def _read_range(
    reading: Reading, lower: str, upper: str, size: str, centre: str
) -> tuple[Floats, Floats]:
    """Return the lower and upper edges, in time or frequency, from the fields at hand."""
    table, fields = reading.table, reading.fields
    values = {
        name: reading.numbers(name) for name in (lower, upper, size, centre) if name in fields
    }
    first = values.get(lower, values.get(centre))
    if first is None:
        first = np.full(table.count, np.nan)
        return first, values[upper] if upper in values else first.copy()
    if size in values:
        # A time with a duration is an onset, unless it calls itself a centroid.
        if centre in values:
            is_centroid = centre != "time" or "centr" in key_of(table.header[fields[centre]])
            first = first - values[size] / 2 if is_centroid else first
        check_magnitude(table, first, lower)
        check_magnitude(table, exact := first + values[size], upper)
        return first, np.where(values[size] == 0, first, np.round(exact, 12))
    if upper not in values:
        return first, first.copy()
    if upper == "end" and np.isnan(values[upper]).all():
        cells = table.cells(fields[upper])
        if all(is_missing(cell) and not is_nan(cell) for cell in cells):
            return first, first.copy()
    return first, values[upper]


def _mark_absences(reading: Reading, label: Objects, extra: Mapping[str, Objects]) -> None:
    """Leave out rows whose label says that nothing was heard, or that are marked NOT_PRESENT."""
    if is_own_layout(reading.table.header):
        return
    if reading.fields.keys() & {"label", "labels"}:
        for text in set(label):
            if is_absence(text) or (text is None and reading.is_event_per_label):
                reading.mark_absent(label == text)
    for cells in extra.values():
        if len(cells) and str(cells[0]).casefold() in ("present", *_NOT_PRESENT):
            reading.mark_absent(np.array([str(x).casefold() in _NOT_PRESENT for x in cells]))


def _read_labels(reading: Reading) -> tuple[Objects, Objects | None]:
    """Return each row's first label, and all its labels if any row has several."""
    table, fields = reading.table, reading.fields
    label = np.empty(table.count, dtype=object)
    listed = fields.get("labels")
    if "label" in fields:
        if not table.is_text and {list, tuple} & set(map(type, table.cells(fields["label"]))):
            listed = fields["label"]
        else:
            label = read_texts(table, fields["label"], is_label=True)
    if listed is None:
        return label, None
    lists = read_label_lists(table, listed)
    lists = [
        [own, *(each for each in more if each != own)] if own else more
        for own, more in zip(label, lists, strict=True)
    ]
    if not is_own_layout(table.header):
        # Beside other labels, `nocall` says nothing.
        lists = [
            each if len(each) < 2 else [one for one in each if not is_absence(one)] or each[:1]
            for each in lists
        ]
    label = objects([each[0] if each else None for each in lists])
    if all(len(each) < 2 for each in lists):
        return label, None
    return label, objects([each if len(each) > 1 else None for each in lists])
