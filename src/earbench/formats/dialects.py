"""What particular programs mean by their tables: Raven, BirdNET, Kaleidoscope, AnalysisPrograms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.events import Indices, Mask
from earbench.formats.cells import is_missing, read_numbers, read_texts
from earbench.formats.columns import Found, how_to_name, is_own_layout, key_of
from earbench.formats.numbers import looks_numeric
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.table import Table


@dataclass
class Reading:
    """A table on its way to becoming events."""

    table: Table
    format: str
    found: Found
    chosen: frozenset[str]
    """The fields whose columns the user named, which no dialect overrules."""
    spent: set[int] = field(default_factory=set)
    """Columns that are neither fields nor worth keeping as extras."""
    placeholders: Mask | None = None
    """Rows that only say that their recording had no events."""

    def prefer(self, name: str, index: int | None) -> None:
        """Take a field from this column, if the table has it and the user named no other."""
        if index is not None and name not in self.chosen:
            self.found[name] = index


def apply_dialect(reading: Reading) -> None:
    """Recognise the program that wrote a table, and undo its peculiarities."""
    table = reading.table
    if is_own_layout(table.header):
        if table.is_text:
            _unescape(table)
        return
    keys = set(map(key_of, table.header))
    if "begintimes" in keys or {"selection", "view"} <= keys:
        _raven(reading)
    elif {"infile", "offset"} <= keys:
        _kaleidoscope(reading)
    elif "eventstartseconds" in keys or "evstartabs" in keys:
        _analysis_programs(reading)
    elif {"detprob", "starttime"} <= keys and table.is_text:
        reading.format = "batdetect2_csv"
    elif "filename" in keys and keys & {"eventlabel", "eventlabels"} and table.is_text:
        reading.format = "dcase_tsv"
    if "confidence" in keys and keys & {"commonname", "speciescode"}:
        _birdnet(reading)
    elif "label" in reading.found and "label" not in reading.chosen:
        _birdnet_labels(reading)


def _unescape(table: Table) -> None:
    table.header[:] = map(undo_spreadsheet_safe, table.header)
    for index in range(len(table.header)):
        if table.holds(index, "'"):
            table.columns[index] = list(map(undo_spreadsheet_safe, table.cells(index)))


# Raven's own columns that hold text; its measurements end with a unit.
_is_raven_column = re.compile(
    r"selection|view|channel|(?:beg|begin|end)\b.*|.*\((?:s|hz|db.*|u|bits|samples|frames|.*/.*)\)",
    re.IGNORECASE,
).fullmatch
# File Offset is written with fewer decimals than Begin Time.
_OFFSET_ROUNDING = 0.051


def _raven(reading: Reading) -> None:
    reading.format = "raven"
    table, found = reading.table, reading.found
    reading.prefer("start", table.find("begintimes"))
    reading.prefer("end", table.find("endtimes"))
    for name in ("low", "high"):
        # Min and Max Freq are measurements of the sound, not edges of the box.
        index = found.get(name)
        is_measured = index is not None and key_of(table.header[index])[:3] in (
            "min",
            "max",
        )
        if is_measured and name not in reading.chosen:
            del found[name]
    if "start" not in found:
        return
    _one_row_per_selection(reading)
    _label_from_own_column(reading)
    path = table.find("beginpath")
    if path is not None and "file" in found and _shares_names(table, found["file"], path):
        reading.prefer("file", path)
    if "start" not in reading.chosen:
        _times_within_files(reading)


def _label_from_own_column(reading: Reading) -> None:
    """Raven's users name their label column as they like."""
    table, found = reading.table, reading.found
    known = found.get("label", found.get("labels"))
    if reading.chosen & {"label", "labels"} or (known is not None and any(table.cells(known))):
        return
    free = (at for at, name in enumerate(table.header) if not _is_raven_column(name[:200]))
    index = next((at for at in free if at not in found.values() and _holds_text(table, at)), None)
    if known is None:
        reading.prefer("label", index)
    elif index is not None and not table.header[index].startswith("Source "):
        table.note(
            f"the column {table.header[known]!r} is empty. If {table.header[index]!r} holds the "
            f"labels, name it with {how_to_name('label')}."
        )


def _holds_text(table: Table, index: int) -> bool:
    return any(not is_missing(cell) and not looks_numeric(str(cell)) for cell in table.cells(index))


def _codes(table: Table, index: int | None) -> Indices:
    """Return, for each row, the first row that has the same cell."""
    if index is None:
        return np.zeros(table.count, dtype=np.intp)
    seen: dict[str, int] = {}
    codes = map(seen.setdefault, map(str, table.cells(index)), range(table.count))
    return np.fromiter(codes, np.intp, table.count)


def _one_row_per_selection(reading: Reading) -> None:
    """Keep a selection's spectrogram row. Joined tables reuse numbers, so times must agree too."""
    table, found = reading.table, reading.found
    view, selection = table.find("view"), table.find("selection")
    if view is not None:
        reading.spent.add(view)
    if table.count < 2 or (view is None and selection is None):
        return
    views, channels = _codes(table, view), _codes(table, table.find("channel"))
    view_names = [""] if view is None else _distinct(table.cells(view), views)
    keys: list[NDArray[Any]] = [channels if selection is None else _codes(table, selection)]
    panes = views * table.count + channels
    if view_names == [""]:
        # With the View column gone, a repeated row is the other view.
        keys += [_codes(table, found.get(name)) for name in ("file", "label")]
        panes = np.arange(table.count)
    if not panes.any():
        return
    keys += [read_numbers(table, found[name], name) for name in ("start", "end") if name in found]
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
    twins = np.where(panes[lasts] == panes[rows], rows, lasts)
    in_file_order = np.argsort(rows)
    table.keep(rows[in_file_order], twins[in_file_order])


def _distinct(cells: Sequence[Any], codes: Indices) -> list[str]:
    return [str(cells[row] or "").strip() for row in np.unique(codes).tolist()]


def _shares_names(table: Table, file: int, place: int) -> bool:
    """Whether one file name stands for recordings in different places."""
    if file == place:
        return False
    pairs = set(zip(read_texts(table, file), read_texts(table, place), strict=True))
    pairs = {(name, where.replace("\\", "/")) for name, where in pairs if name and where}
    return len(pairs) > len({name for name, _ in pairs})


def _times_within_files(reading: Reading) -> None:
    """Over a sequence of files Begin Time runs on, while File Offset starts again."""
    table, found = reading.table, reading.found
    files = set(read_texts(table, found["file"])) - {None} if "file" in found else set()
    index = table.find("fileoffsets", "fileoffset")
    if index is None:
        if len(files) > 1:
            table.note(
                "it names several recordings but has no File Offset (s), so times were taken to "
                "restart in each. If they run on, add that measurement in Raven."
            )
        return
    reading.spent.add(index)
    if not files:
        return
    begin, offset = (
        read_numbers(table, found["start"], "start"),
        read_numbers(table, index, "start"),
    )
    if len(files) == 1 and not (np.abs(begin - offset) > _OFFSET_ROUNDING).any():
        return
    if np.isnan(begin[~np.isnan(offset)]).any():
        return  # reported with the other bad rows
    if "end" in found and (begin != offset).any():
        end = read_numbers(table, found["end"], "end")
        if (end < begin).any():
            return  # likewise, and with the times as they were written
        moved = np.where(begin == offset, end, offset + np.round(end - begin, 9))
        table.numbers[found["end"]] = moved
    reading.spent.add(found["start"])
    found["start"] = index


def _kaleidoscope(reading: Reading) -> None:
    reading.format = "kaleidoscope"
    table, found = reading.table, reading.found
    reading.prefer("file", table.find("infile"))
    # Fmin and Fmax are in kHz for bats and in Hz otherwise, and nothing says which.
    for name in {"low", "high", "time"} - reading.chosen:
        found.pop(name, None)
    folder = table.find("folder")
    if folder is not None and "file" in found and _shares_names(table, found["file"], folder):
        places = zip(read_texts(table, folder), read_texts(table, found["file"]), strict=True)
        table.columns[found["file"]] = ["/".join(filter(None, place)) for place in places]
    manual, automatic = table.find("manualid"), table.find("autoid", "top1match")
    if manual is None or automatic is None or found.get("label") != manual:
        return
    by_hand, by_machine = read_texts(table, manual), read_texts(table, automatic)
    if "label" not in reading.chosen and None in by_hand.tolist():
        merged = [own or other or "" for own, other in zip(by_hand, by_machine, strict=True)]
        found["label"] = table.add(
            f"{table.header[manual]}, else {table.header[automatic]}", merged
        )
        table.note(
            f"rows without a {table.header[manual]} took their label from "
            f"{table.header[automatic]}. To use one alone, name it with {how_to_name('label')}."
        )


def _analysis_programs(reading: Reading) -> None:
    table, found = reading.table, reading.found
    reading.format = "ap_csv" if table.is_text else "ap_json"
    if "file" in found and "file" not in reading.chosen:
        # It names the minute that it cut out, but counts time from the start of the whole.
        names = read_texts(table, found["file"])
        table.columns[found["file"]] = [
            re.sub(r"_[\d.]+(-[\d.]+)?min$", "", n or "") for n in names
        ]
    if "score" in found:
        scores = table.cells(found["score"])
        table.columns[found["score"]] = ["" if is_missing(cell) else cell for cell in scores]


def _birdnet(reading: Reading) -> None:
    table = reading.table
    if reading.format in ("csv", "tsv"):
        reading.format = "birdnet_csv"
    index = table.find("commonname", "speciescode")
    assert index is not None
    reading.prefer("label", index)
    reading.prefer("score", table.find("confidence"))
    reading.placeholders = read_texts(table, index) == "nocall"
    scientific = table.find("scientificname")
    if scientific is not None and scientific not in reading.found.values():
        table.header[scientific] = "scientific_name"


# "Strix varia, Barred Owl", "Strix varia_Barred Owl", "Engine_Engine"; once "Barred Owl;0.57".
_BOTH_NAMES = re.compile(r"([A-Z][a-z]+(?: [a-z-]+){1,2}|([^,_]+)(?=(?:, |_)\2$))(?:, |_)(.+)")
_NAME_AND_SCORE = re.compile(r"([^;]+);([01](?:\.\d+)?)")


def _birdnet_labels(reading: Reading) -> None:
    """BirdNET packs two things in the label where a format has no other place for them."""
    table, found = reading.table, reading.found
    is_audacity = reading.format == "audacity"
    if not table.count or not (is_audacity or "confidence" in map(key_of, table.header)):
        return
    pattern = _BOTH_NAMES if "score" in found else _NAME_AND_SCORE
    labels = read_texts(table, found["label"])
    parts = {label: pattern.fullmatch(label or "") for label in set(labels) - {"nocall"}}
    is_named_so = "birdnet" in table.name.casefold()
    if not (any(parts.values()) if is_named_so else parts and all(parts.values())):
        return
    name, other = (3, 1) if "score" in found else (1, 2)
    split = {label: (match[name], match[other]) for label, match in parts.items() if match}
    table.columns[found["label"]] = [split.get(label, (label or "",))[0] for label in labels]
    rest = [split.get(label, ("", ""))[1] for label in labels]
    if "score" in found:
        table.add("scientific_name", rest)
    else:
        found["score"] = table.add("score", rest)
    reading.placeholders = np.array([cell == "nocall" for cell in table.cells(found["label"])])
    if is_audacity:
        reading.format = "birdnet_audacity"
