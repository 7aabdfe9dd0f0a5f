"""A table as events. Every format ends up here, so every format is checked alike."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from earbench.core.events import ALL_LABELS, FIELDS, Events, Floats, Objects, objects
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.dialects import Reading, apply_dialect
from earbench.formats.dialects.file_column import find_file_column
from earbench.formats.fields.cells import (
    check_decimal_marks,
    check_magnitude,
    is_missing,
    is_nan,
    numbers_in,
    read_label_lists,
    read_numbers,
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
    FREQUENCY_FIELDS,
    TIME_FIELDS,
    Found,
    candidate_columns,
    how_to_name,
    is_own_layout,
    key_of,
    named_columns,
)
from earbench.formats.fields.doubts import UNKNOWN_LABELS, looks_like_ends
from earbench.formats.fields.failures import ERROR_KEYS, describe_failure, is_complaint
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
    reading = Reading(table, kind, _find_fields(table, columns), frozenset(columns))
    reading.annotator = columns.get("annotator")
    if has_dialects:
        apply_dialect(reading)
    find_file_column(reading)
    _drop_redundant_fields(reading)
    table, found = reading.table, reading.found
    classes = class_columns(reading, columns.get("classes"))
    extra = _read_extras(reading, classes)
    _note_failures(table, extra)
    if not classes:
        _check_understood(reading, extra)
    check_decimal_marks(table, {name: found[name] for name in _NUMERIC if name in found})

    start, end = _read_range(reading, "start", "end", "duration", "time")
    low, high = _read_range(reading, "low", "high", "bandwidth", "frequency")
    if reading.format in ("raven", "pamguard"):  # both write unknown edges as 0
        unknown = (low == 0) & (high == 0)
        low[unknown] = high[unknown] = np.nan
    label, lists = _read_labels(reading)
    _mark_absences(reading, label)
    _mark_not_present(reading, extra)
    if lists is not None:
        extra[ALL_LABELS] = lists
    events = Events(
        start, end, low, high, label, _read_scores(reading), _read_files(reading), extra
    )
    recordings = tuple(filter(None, dict.fromkeys(events.file))) if "file" in found else ()

    is_event = check_rows(reading, events, len(recordings), has_classes=bool(classes))
    unjudged = undecided_stretches(reading, events)
    if classes:
        events = one_event_per_class(table, events, classes)
    elif is_event is not None:
        events = events.select(is_event)
    if lists is not None and (reading.is_event_per_label or np.isnan(events.start).all()):
        events = one_event_per_label(events)
    sources = {name: table.header[found[name]] for name in found}
    return Annotations(events, reading.format, recordings, sources, tuple(table.notes), unjudged)


def _find_fields(table: Table, columns: Mapping[str, str]) -> Found:
    found = named_columns(table.header, columns, where=table.name) if columns else {}
    taken = set(found.values())
    for name, fitting in candidate_columns(tuple(table.header)).items():
        free = [index for index in fitting if index not in taken]
        if name in columns or not free:
            continue
        if len(free) > 1:
            filled = [at for at in free if not all(map(is_missing, table.cells(at)))]
            free = filled or free[:1]
            _reject_twins(table, name, free)
        if name != "score" or not _is_in_words(table, free[0]):
            found[name] = free[0]
    return found


def _is_in_words(table: Table, index: int) -> bool:
    """Whether a "Confidence" column is an annotator's remark, and so no score."""
    return all(_is_certainty(str(cell)) for cell in table.cells(index) if cell) and any(
        table.cells(index)
    )


def _reject_twins(table: Table, name: str, fitting: list[int]) -> None:
    first, second = fitting[0], fitting[1 % len(fitting)]
    if first == second or key_of(table.header[first]) != key_of(table.header[second]):
        return
    if table.cells(first) != table.cells(second):
        raise EarbenchError(
            f"{table.name}: columns {first + 1} and {second + 1} are both called "
            f"{table.header[first]!r}. Rename one, or choose with "
            f"{how_to_name(name, str(first + 1))}."
        )


def _drop_redundant_fields(reading: Reading) -> None:
    """Of two ways to say one thing, keep what the user chose, or else the more direct."""
    found, chosen = reading.found, reading.chosen
    if not found.keys() & {"start", "time"} and found.keys() >= {"end", "duration"}:
        table = reading.table
        end, duration = (read_numbers(table, found[name], name) for name in ("end", "duration"))
        found["start"] = table.add("end − duration", table.columns[found["duration"]])
        table.numbers[found["start"]] = np.round(end - duration, 12)
        check_magnitude(table, table.numbers[found["start"]], "start")
    for direct, indirect in (
        ("start", "time"),
        ("end", "duration"),
        ("low", "frequency"),
        ("high", "bandwidth"),
    ):
        if direct in found and indirect in found:
            is_unused = direct not in chosen and all(
                map(is_missing, reading.table.cells(found[direct]))
            )
            del found[
                direct if is_unused or (indirect in chosen and direct not in chosen) else indirect
            ]
    if "start" not in found and "time" not in found and "duration" not in chosen:
        found.pop("duration", None)  # of the whole recording
    if "label" in chosen and "labels" not in chosen:
        found.pop("labels", None)
    if "labels" in chosen and "label" not in chosen:
        found.pop("label", None)
    if "label" in found and "labels" in found:
        own = read_texts(reading.table, found["label"], is_label=True)
        lists = read_label_lists(reading.table, found["labels"])
        if any(one and more and one not in more for one, more in zip(own, lists, strict=True)):
            del found["labels"]  # remarks such as "faint", beside the label


def _read_extras(reading: Reading, classes: Iterable[int]) -> dict[str, Objects]:
    table = reading.table
    used = {*reading.found.values(), *reading.spent, *classes}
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
            row = next((at for at, cell in enumerate(cells) if is_complaint(cell)), None)
            if row is not None:
                table.note(f"{table.locate(row)} {describe_failure(name, cells[row])}")


def _check_understood(reading: Reading, extra: Mapping[str, Objects]) -> None:
    """Stop or warn where a column that was not recognised may hold times or labels."""
    table, found = reading.table, reading.found
    is_labelled = "label" in found or "labels" in found
    is_timed = "start" in found or "time" in found
    if is_timed and not (extra and reading.format in _GENERAL_FORMATS):
        return
    if is_timed and is_labelled and found.keys() & {"end", "duration"}:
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
    if numeric and not found.keys() & {"end", "duration"} and "time" not in found:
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
    """Events that are taken for points would be scored wrongly in every timed mode."""
    starts = read_numbers(reading.table, reading.found["start"], "start")
    for name, values in numeric.items():
        if looks_like_ends(values, starts):
            raise EarbenchError(
                f"{reading.table.name}: the column {name!r} seems to hold end times. If it does, "
                f"name it with {how_to_name('end')}; end=none says that events are points."
            )


def _labels_whole_recordings(
    reading: Reading, extra: Mapping[str, Objects], numeric: Mapping[str, Floats]
) -> bool:
    """Tell a table without times from one whose times were not recognised, or from any other."""
    found = reading.found
    if "end" in found:
        return False
    if reading.chosen & {"label", "labels"}:
        return True
    if reading.format in _FORMATS_WITHOUT_TIMES:
        return "label" in found or "labels" in found
    fractional = [name for name, values in numeric.items() if (values % 1 > 0).any()]
    if len(fractional) > 1 or any(map(_sounds_like_a_time, extra)):
        return False
    index = found.get("label", found.get("labels"))
    if index is None:
        return "score" in found or (found.keys() == {"file"} and not extra)
    is_vague = key_of(reading.table.header[index]) in ("name", "names", "text", "event")
    return not is_vague or "file" in found or "score" in found


def _read_range(
    reading: Reading, lower: str, upper: str, size: str, centre: str
) -> tuple[Floats, Floats]:
    table, found = reading.table, reading.found
    values = {
        name: read_numbers(table, found[name], name)
        for name in (lower, upper, size, centre)
        if name in found
    }
    first = values.get(lower, values.get(centre))
    if first is None:
        first = np.full(table.count, np.nan)
        return first, values[upper] if upper in values else first.copy()
    if size in values:
        # A time with a duration is an onset, unless it calls itself a centroid.
        if centre in values and (
            centre != "time" or "centr" in key_of(table.header[found[centre]])
        ):
            first = first - values[size] / 2
        check_magnitude(table, first, lower)
        check_magnitude(table, exact := first + values[size], upper)
        return first, np.where(values[size] == 0, first, np.round(exact, 12))
    if upper not in values or (
        upper == "end" and np.isnan(values[upper]).all() and _is_blank(table, found[upper])
    ):
        return first, first.copy()
    return first, values[upper]


def _is_blank(table: Table, index: int) -> bool:
    return all(is_missing(cell) and not is_nan(cell) for cell in table.cells(index))


def _read_scores(reading: Reading) -> Floats:
    if "score" not in reading.found:
        return np.full(reading.table.count, np.nan)
    return read_numbers(reading.table, reading.found["score"], "score")


def _read_files(reading: Reading) -> Objects:
    if "file" not in reading.found:
        return np.empty(reading.table.count, dtype=object)
    return read_texts(reading.table, reading.found["file"])


def _mark_absences(reading: Reading, label: Objects) -> None:
    """Make no events of rows which state that nothing was heard."""
    if not reading.found.keys() & {"label", "labels"} or is_own_layout(reading.table.header):
        return
    for text in set(label):
        if is_absence(text) or (text is None and reading.is_event_per_label):
            reading.mark_absent(label == text)


def _mark_not_present(reading: Reading, extra: Mapping[str, Objects]) -> None:
    """Make no events of rows that a further column marks as AudioSet does, whatever its name."""
    if is_own_layout(reading.table.header):
        return
    for cells in extra.values():
        if len(cells) and str(cells[0]).casefold() in ("present", *_NOT_PRESENT):
            reading.mark_absent(np.array([str(x).casefold() in _NOT_PRESENT for x in cells]))


def _read_labels(reading: Reading) -> tuple[Objects, Objects | None]:
    """Return each row's first label, and all its labels if any row has several."""
    table, found = reading.table, reading.found
    label = np.empty(table.count, dtype=object)
    listed = found.get("labels")
    if "label" in found:
        if not table.is_text and {list, tuple} & set(map(type, table.cells(found["label"]))):
            listed = found["label"]
        else:
            label = read_texts(table, found["label"], is_label=True)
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
