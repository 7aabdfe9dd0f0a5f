"""Checking a table's rows for reversed, missing or NaN values, and for a spreadsheet's totals."""

import re

import numpy as np

from earbench.core.events import Events, Floats, Mask
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.dialects.base import Reading
from earbench.formats.fields.cells import is_missing, is_nan
from earbench.formats.fields.columns import TIME_FIELDS, how_to_name, is_own_layout
from earbench.formats.tables.table import Table
from earbench.formats.text import quoted

_is_footer = re.compile(r"\s*(?:(?:grand )?totals?|sum|mean|average):?\s*", re.IGNORECASE).fullmatch


def check_rows(
    reading: Reading, events: Events, recordings: int, *, has_classes: bool
) -> Mask | None:
    """Reject bad rows. Return which rows are events, or None if all are."""
    table, fields = reading.table, reading.fields
    last = table.last_cell(0) if table.count > 1 and table.is_text else ""
    if _is_footer(last) and table.cells(0).count(last) == 1:
        table.reject([table.count - 1], f"{quoted(last)} seems to sum up the table. Remove it.")
    is_event = None if reading.eventless_rows is None else ~reading.eventless_rows
    if np.count_nonzero(events.end >= events.start) < table.count:
        is_eventless = _check_times(reading, events, has_classes)
        is_event = ~is_eventless if is_event is None else is_event & ~is_eventless
    if "high" in fields or "bandwidth" in fields:
        problem = "the high frequency, {1}, is below the low, {0}"
        _check_order(table, events.low, events.high, problem, "high")
    if "score" in fields and np.count_nonzero(unscored := np.isnan(events.score)):
        cells = table.cells(fields["score"])
        unscored = unscored if is_event is None else unscored & is_event
        if bad := [row for row in np.flatnonzero(unscored).tolist() if is_nan(cells[row])]:
            table.reject(bad, "the score is NaN. Correct it, or leave it blank.")
        if unscored.any() and not np.isnan(events.score).all():
            table.note(f"{table.locate(int(unscored.argmax()))} has no score, though others do.")
    if recordings > 1 and None in set(files := events.file):
        table.reject(
            [row for row, file in enumerate(files) if file is None],
            "the row names no recording, though the table has several. Fill in its file.",
        )
    if np.count_nonzero(early := events.start < 0):
        table.note(f"{table.locate(int(early.argmax()))} starts before the recording does.")
    return is_event


def _check_order(table: Table, lower: Floats, upper: Floats, problem: str, field: str) -> None:
    if np.count_nonzero(backwards := upper < lower):
        rows = np.flatnonzero(backwards)
        shown = problem.format(f"{lower[rows[0]]:.12g}", f"{upper[rows[0]]:.12g}")
        table.reject(
            rows,
            f"{shown}. Correct it, or choose another column (by name, or by number from 1) with "
            f"{how_to_name(field)}.",
        )


def _check_times(reading: Reading, events: Events, has_classes: bool) -> Mask:
    """Reject missing and reversed times. Return the rows that only name a recording."""
    table, fields = reading.table, reading.fields
    _check_order(table, events.start, events.end, "the end, {1}, is before the start, {0}", "end")
    timing = {name: table.cells(fields[name]) for name in TIME_FIELDS if name in fields}
    labels = table.cells(fields["label"]) if "label" in fields else [None] * table.count
    no_start, no_end = np.isnan(events.start), np.isnan(events.end)
    are_clips = no_start.all() and no_end.all() and reading.format not in ("raven", "audacity")
    is_own = is_own_layout(table.header)
    is_eventless = np.zeros(table.count, dtype=bool)
    bad = []
    for row in np.flatnonzero(no_start | no_end).tolist():
        if reading.eventless_rows is not None and reading.eventless_rows[row] and events.file[row]:
            continue
        failed = any(is_nan(cells[row]) for cells in timing.values())
        is_bare = no_start[row] and no_end[row] and np.isnan(events.score[row])
        label = events.label[row]
        # R fills a row with NA. Beside the blank times that `convert` writes, "none" is a class.
        is_filler = (
            timing and is_missing(label) and (not is_own or any(c[row] for c in timing.values()))
        )
        if is_bare and events.file[row] and (label is None or is_filler):
            # pandas fills the whole of such a row with NaN.
            is_eventless[row] = not failed or is_nan(labels[row])
            if is_eventless[row]:
                continue
        if failed or not are_clips or (is_bare and label is None and not has_classes):
            bad.append(row)
    if bad:
        row = bad[0]
        name = next((name for name, cells in timing.items() if is_missing(cells[row])), "label")
        state = "NaN" if name in timing and is_nan(timing[name][row]) else "missing"
        table.reject(bad, f"the {name} is {state}. Fill it in, or remove the row.")
    is_mixed = is_eventless.any() and not is_eventless.all()
    if is_mixed and is_audio_name(events.file[is_eventless.argmin()] or ""):
        rows = np.flatnonzero(is_eventless).tolist()
        if remarks := [row for row in rows if not is_audio_name(events.file[row])]:
            shown = quoted(events.file[remarks[0]])
            table.reject(remarks, f"{shown} is neither an event nor a recording. Remove the row.")
    return is_eventless
