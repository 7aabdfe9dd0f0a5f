"""Raven's selection tables.

A selection has a row for each view of it, of which one is kept. Users name the label column freely.
In a table about several files, Begin Time counts from the start of the first, so File Offset is
used.
"""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.core.events import Indices
from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Reading, names_remarks, shares_names, words_of
from earbench.formats.dialects.file_column import find_file_column
from earbench.formats.fields.cells import is_missing, read_numbers, read_texts
from earbench.formats.fields.columns import UNKNOWN_LABELS, how_to_name, key_of
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Table

# Raven's own columns that hold text; its measurements end with a unit.
_is_raven_column = re.compile(
    r"selection|view|channel|(?:beg|begin|end)\b.*|.*\((?:s|hz|db.*|u|bits|samples|frames|.*/.*)\)",
    re.IGNORECASE,
).fullmatch
_names_a_species = re.compile(r"\bspp?\b|speci|especie|espèce|\bart\b|taxon|label|class").search
_names_a_sound = re.compile(r"call|song|sound|type|syllable|annot|code|\bid\b|\btag").search
# File Offset is written with fewer decimals than Begin Time.
_OFFSET_ROUNDING = 0.051


def apply(reading: Reading) -> None:
    """Read Raven selection tables.

    Each selection is one event, however many views and channels list it. Times come from `File
    Offset` if the table names several files, or if that column differs from `Begin Time`. Without
    it, times that may run on from one file to the next are refused.

    The label is a known column, or else your own column of text, but never a column of notes or
    comments. If several columns could hold the label, you must choose one.
    """
    reading.format = "raven"
    table, fields = reading.table, reading.fields
    reading.prefer_named(start="begintimes", end="endtimes")
    for name in ("low", "high"):
        # Min and Max Freq are measurements of the sound, not edges of the box.
        if name in fields and key_of(table.header[fields[name]]).startswith(("min", "max")):
            reading.drop(name)
    if "start" not in fields:
        return
    find_file_column(reading)
    _one_row_per_selection(reading)
    _label_from_own_column(reading)
    path = table.find("beginpath")
    if path is not None and "file" in fields and shares_names(table, fields["file"], path):
        reading.prefer("file", path)
    if "start" not in reading.chosen:
        _times_within_files(reading)


def _label_from_own_column(reading: Reading) -> None:
    """Raven's users name their label column as they like, so it is known by what it is not."""
    table, fields = reading.table, reading.fields
    known = fields.get("label", fields.get("labels"))
    if not reading.may_choose("label") or (known is not None and any(table.cells(known))):
        return
    own = [
        index
        for index in reading.free_columns()
        if not _is_raven_column(table.header[index][:200])
        and not table.header[index].startswith("Source ")
        and _holds_text(table, index)
    ]
    if not own:
        return
    fitting, is_named_so = _likeliest_labels(table, own)
    names = [table.header[index] for index in fitting or own]
    if known is not None or not fitting:
        cause = UNKNOWN_LABELS
        if known is not None:
            cause = f"the column {table.header[known]!r} is empty"
        table.note(f"{cause}. If {names[0]!r} holds them, name it with {how_to_name('label')}.")
    elif len(fitting) > 1:
        raise EarbenchError(
            f"{table.name}: the labels may be under {' or '.join(map(repr, names[:5]))}. Choose "
            f"one (or none) with {how_to_name('label')}."
        )
    else:
        reading.prefer("label", fitting[0])
        if not is_named_so:
            table.note(
                f"the column {names[0]!r} was taken to hold the labels. If it does not, choose "
                f"another (or none) with {how_to_name('label')}."
            )


def _likeliest_labels(table: Table, columns: list[int]) -> tuple[list[int], bool]:
    """Return the columns that may hold labels, and whether their names say so."""
    words = {index: words_of(table.header[index]) for index in columns}
    columns = [index for index in columns if not names_remarks(table.header[index])]
    for sounds_right in (_names_a_species, _names_a_sound):
        if fitting := [index for index in columns if sounds_right(words[index])]:
            return fitting, True
    return columns, False


def _holds_text(table: Table, index: int) -> bool:
    return any(not is_missing(cell) and not looks_numeric(str(cell)) for cell in table.cells(index))


def _first_row_alike(table: Table, index: int | None) -> Indices:
    """Return, for each row, the first row that has the same cell."""
    if index is None:
        return np.zeros(table.count, dtype=np.intp)
    seen: dict[str, int] = {}
    cells = chain.from_iterable(table.blocks(index))
    codes = map(seen.setdefault, map(str, cells), range(table.count))
    return np.fromiter(codes, np.intp, table.count)


def _one_row_per_selection(reading: Reading) -> None:
    """Keep a selection's spectrogram row. Joined tables reuse numbers, so times must agree too."""
    table, fields = reading.table, reading.fields
    view, selection = table.find("view"), table.find("selection")
    if view is not None:
        reading.consumed.add(view)
    if table.count < 2 or (view is None and selection is None):
        return
    views, channels = _first_row_alike(table, view), _first_row_alike(table, table.find("channel"))
    view_names = [""] if view is None else _distinct(table.cells(view), views)
    keys: list[NDArray[Any]]
    keys = [channels if selection is None else _first_row_alike(table, selection)]
    panes = views * table.count + channels
    if view_names == [""]:
        # With the View column gone, a repeated row is the other view.
        keys += [_first_row_alike(table, fields.get(name)) for name in ("file", "label")]
        panes = np.arange(table.count)
    if not panes.any():
        return
    keys += [reading.numbers(name) for name in ("start", "end") if name in fields]
    waveforms = np.unique(views)[["wave" in name.casefold() for name in view_names]]
    order = np.lexsort([np.isin(views, waveforms), *keys])
    opens = np.ones(table.count, dtype=bool)
    opens[1:] = np.logical_or.reduce([key[order][1:] != key[order][:-1] for key in keys])
    del keys, views, channels
    firsts = np.flatnonzero(opens)
    group = np.cumsum(opens) - 1
    kept = panes[order] == panes[order[firsts]][group]
    rows = order[kept]
    lasts = order[np.append(firsts[1:], table.count) - 1][group[kept]]
    # A blank cell is filled from the selection's row in the other view.
    other_view = np.where(panes[lasts] == panes[rows], rows, lasts)
    in_file_order = np.argsort(rows)
    table.keep(rows[in_file_order], other_view[in_file_order])


def _distinct(cells: Sequence[Any], codes: Indices) -> list[str]:
    return [str(cells[row] or "").strip() for row in np.unique(codes).tolist()]


def _files_follow_each_other(reading: Reading) -> bool:
    """Whether the files follow one another in time. If their selections mingle, times restart."""
    starts = reading.numbers("start")
    files = read_texts(reading.table, reading.fields["file"])
    rows = [row for row in np.argsort(starts, kind="stable") if not np.isnan(starts[row])]
    turns = [(a, b) for a, b in pairwise(rows) if files[a] != files[b]]
    count = len({files[row] for row in rows})
    return count > 1 and len(turns) == count - 1 and all(starts[a] < starts[b] for a, b in turns)


def _times_within_files(reading: Reading) -> None:
    """Over a sequence of files Begin Time runs on, while File Offset starts again."""
    table, fields = reading.table, reading.fields
    files = set(read_texts(table, fields["file"])) - {None} if "file" in fields else set()
    index = table.find("fileoffsets", "fileoffset")
    if index is None:
        if len(files) > 1 and _files_follow_each_other(reading):
            raise EarbenchError(
                f"{table.name}: it names several recordings but has no File Offset (s), and its "
                "times may run on from one to the next. Add that measurement in Raven. If times "
                f"restart in each recording, name their column with {how_to_name('start')}."
            )
        return
    reading.consumed.add(index)
    if not files:
        return
    begin, offset = reading.numbers("start"), read_numbers(table, index, "start")
    if len(files) == 1 and not (np.abs(begin - offset) > _OFFSET_ROUNDING).any():
        return
    if np.isnan(begin[~np.isnan(offset)]).any():
        return  # reported with the other bad rows
    if "end" in fields and (begin != offset).any():
        end = reading.numbers("end")
        if (end < begin).any():
            return  # likewise, and with the times as they were written
        moved = np.where(begin == offset, end, offset + np.round(end - begin, 9))
        table.numbers[fields["end"]] = moved
    reading.consumed.add(fields["start"])
    fields["start"] = index
