"""The small tables that steer scoring: label maps, thresholds and durations.

Each is a table of two columns (text or xlsx, with or without a header), or a JSON or YAML mapping.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any, TypeVar

from earbench.errors import EarbenchError
from earbench.formats import parse_number, read_rows, spreadsheet_safe
from earbench.formats.fields.columns import key_of
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.tables.numbers import LARGEST, find_doubtful
from earbench.formats.tables.table import Row
from earbench.formats.text import quoted
from earbench.runs import CLEAN, Run
from earbench.scoring.labels import label_key
from earbench.support import outputs
from earbench.support.folders import files_under

THRESHOLDS_VERSION = 1

_MOST_TITLE_ROWS = 20
_MAPPING_SUFFIXES = (".json", ".yaml", ".yml")
_LABEL = ("label", "eventlabel", "class", "species", "commonname", "name")
_FILE = ("filename", "file", "path", "filepath", "recording", "audio", "name")
_THRESHOLD = ("threshold", "bestthreshold", "cutoff", "score", "confidence")
_SECONDS_IN = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
}
# The seconds in one unit of each column of durations; the first that a table has wins.
_DURATION = {
    owner + word + link + unit: seconds
    for word in ("duration", "dur", "length", "len", "dauer", "durée", "duración", "time", "")
    for owner in ("", "audio", "file", "clip", "recording", "wav", "total")
    for link in ("", "in")
    for unit, seconds in _SECONDS_IN.items()
    # Alone, "time" may be the time of day and "min" a minimum.
    if (unit or not (link or word in ("time", ""))) and (word or len(unit) > 3 or unit == "sec")
}
_SUMS = ("total", "sum", "grand total")
_ARROW = re.compile(r"=>|->|→|=")
_LAST_SPACE = re.compile(r"(?<!\s)\s+(?=[^\s(]+(?: \(\w+\))?$)")
_FROM, _TO = ("from", "old", "source", "alias"), ("to", "new", "target", "label")

_T = TypeVar("_T")
# Where it stands, a name, and what is said of it.
_Entry = tuple[str, str, Any]
# Where it stands, and the name of the column of values.
_Heading = tuple[str, str]


def read_label_map(path: Path) -> dict[str, str]:
    """Read what each label becomes. In a mapping, `new: [old, other]` renames several."""
    entries = []
    for place, name, value in _entries(path, _FROM, _TO, numeric=False)[0]:
        if isinstance(value, list):
            entries += [(place, _label(old, place), name) for old in value]
        else:
            entries.append((place, name, value))
    return _collect(entries, _label, label_key)


def read_thresholds(path: Path) -> dict[str, float]:
    """Read the least score that is kept, per label."""
    return _collect(_entries(path, _LABEL, _THRESHOLD)[0], _number, label_key)


def read_threshold(text: str) -> float | dict[str, float]:
    """Read what `--threshold` is given: a number, or the name of a file of thresholds."""
    try:
        return parse_number(text)
    except ValueError:
        if not text or not Path(text).exists():
            raise EarbenchError(
                f"--threshold: {text!r} is neither a number nor a file. Try 0.5, or a file that "
                "--save-thresholds wrote."
            ) from None
    return read_thresholds(Path(text))


def read_durations(path: Path) -> dict[str, float]:
    """Read each recording's length in seconds from a table, or measure a folder of audio."""
    if not Path(path).is_dir():
        entries, heading = _entries(path, _FILE, list(_DURATION))
        unit = _seconds_per_unit(*heading) if heading else 1
        # A spreadsheet's sum is no recording, and would double the hours that PSDS divides by.
        listed = [entry for entry in entries if label_key(entry[1]) not in _SUMS]
        # A spreadsheet writes an hour as 3,600.
        cells = [str(cell) for _, _, cell in listed]
        if doubt := find_doubtful([("duration", cells)], lambda _, mark: mark == ","):
            raise EarbenchError(f"{listed[doubt[0]][0]}: {doubt[1]}")
        return {name: length * unit for name, length in _collect(listed, _duration, str).items()}
    from earbench.audio import AUDIO_SUFFIXES, measure_audio

    if not (audio := files_under(path, AUDIO_SUFFIXES)):
        raise EarbenchError(f"{path}: there is no audio here. Give the folder of the recordings.")
    return {str(file.absolute()): measure_audio(file).duration for file in audio}


def write_thresholds(run: Run, path: Path) -> None:
    """Save each label's best threshold, in a form that `read_thresholds` reads."""
    best = [
        m
        for m in run.measurements
        if m.metric == "best_threshold" and "label" in m.where and m.value is not None
        if m.where.get("condition", CLEAN) == CLEAN
    ]
    if not best:
        raise EarbenchError(
            f"{path}: there are no thresholds to save. They need detections that have scores."
        )
    thresholds = {str(m.where["label"]): m.value for m in best}
    if len(thresholds) < len(best) or len({m.where.get("tool") for m in best}) > 1:
        raise EarbenchError(
            f"{path}: thresholds belong to one tool on one set of recordings, and this run has "
            "several. Score one at a time."
        )
    save_thresholds(thresholds, path)


def save_thresholds(thresholds: Mapping[str, float | None], path: Path) -> None:
    """Write a threshold for each label, as a table or as JSON."""
    text = io.StringIO()
    if path.suffix.lower() in _MAPPING_SUFFIXES:
        saved = {"format_version": THRESHOLDS_VERSION, "thresholds": thresholds}
        print(json.dumps(saved, indent=2, ensure_ascii=False), file=text)
    else:
        table = csv.writer(
            text, delimiter="\t" if path.suffix == ".tsv" else ",", lineterminator="\n"
        )
        table.writerow(["label", "threshold", "format_version"])
        table.writerows((spreadsheet_safe(k), v, THRESHOLDS_VERSION) for k, v in thresholds.items())
    outputs.write(path, text.getvalue().encode(errors="backslashreplace"), outputs.THRESHOLDS)


def _collect(
    entries: list[_Entry], convert: Callable[[Any, str], _T], identity: Callable[[str], str]
) -> dict[str, _T]:
    """Gather entries. A name may be repeated, but not contradicted."""
    first: dict[str, tuple[str, _T]] = {}
    for place, name, cell in entries:
        value = convert(cell, place)
        _, earlier = first.setdefault(identity(name), (name, value))
        if earlier != value and label_key(earlier) != label_key(value):
            raise EarbenchError(
                f"{place}: {quoted(name)} has {value!r} here and {earlier!r} before. Keep one."
            )
    return dict(first.values())


def _label(cell: Any, place: str) -> str:
    if not isinstance(cell, str) or not cell.strip():
        raise EarbenchError(f"{place}: a label is missing. Give the old label, then the new one.")
    return str(cell)


def _number(cell: Any, place: str) -> float:
    try:
        return parse_number(str(cell))
    except ValueError:
        raise EarbenchError(
            f"{place}: {quoted(cell)} is not a number. Give a name, then a number."
        ) from None


def _seconds_per_unit(place: str, column: str) -> float:
    if key_of(column) not in _DURATION:
        raise EarbenchError(
            f"{place}: the column {quoted(column)} is not known to hold durations. If it does, "
            "head it 'duration' for seconds, or add the unit: duration_ms, _min or _h."
        )
    return _DURATION[key_of(column)]


def _duration(cell: Any, place: str) -> float:
    seconds = _number(cell, place)
    if seconds <= 0:
        raise EarbenchError(f"{place}: a duration must be above 0, not {cell}.")
    if not 1 / LARGEST <= seconds <= LARGEST:
        raise EarbenchError(f"{place}: no recording lasts {seconds:g}. Correct it.")
    return seconds


def _entries(
    path: Path, names: Sequence[str], values: Sequence[str], *, numeric: bool = True
) -> tuple[list[_Entry], _Heading | None]:
    if Path(path).suffix.lower() in _MAPPING_SUFFIXES:
        entries, heading = _mapping_entries(path), None
    else:
        entries, heading = _table_entries(path, names, values, numeric)
    if not entries:
        raise EarbenchError(f"{path}: there are no entries. Give rows of two cells each.")
    return entries, heading


def _mapping_entries(path: Path) -> list[_Entry]:
    from earbench.formats.yaml_files import Map, read_document

    data = read_document(Path(path))
    if isinstance(data, Map) and isinstance(data.get("thresholds"), Map):
        _require_known_version(data.get("format_version"), data.place.at("format_version"))
        data = data["thresholds"]
    if not isinstance(data, Map):
        raise EarbenchError(f'{path}: this is not a mapping. Write {{"name": value, ...}}.')
    return [(f"{data.place.at(name)}, at {quoted(name)}", name, data[name]) for name in data]


def _table_entries(
    path: Path, names: Sequence[str], values: Sequence[str], numeric: bool
) -> tuple[list[_Entry], _Heading | None]:
    rows = [row for row in read_rows(path) if not row[1][0].startswith("# ")]
    if all(not any(cells[1:]) for _, cells in rows):
        rows = _split_pairs(path, [(line, cells[0]) for line, cells in rows], numeric)
    for top, (header_line, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        header = {key_of(cell): at for at, cell in enumerate(cells)}
        name_at, value_at = (
            next((header[w] for w in words if w in header), None) for words in (names, values)
        )
        if name_at is not None and value_at is not None:
            named = (f"{path}, line {header_line}", cells[value_at])
            rows = [(line, row + [""] * (len(cells) - len(row))) for line, row in rows[top + 1 :]]
            for line, row in rows:
                if any(row[len(cells) :]):
                    raise EarbenchError(
                        f"{path}, line {line}: this row has more cells than the header. Write "
                        "decimals with a point, and put a name that has a comma in quotes."
                    )
            for line, cells in rows if "formatversion" in header else ():
                _require_known_version(cells[header["formatversion"]], f"{path}, line {line}")
            return [_entry(path, line, row[name_at], row[value_at]) for line, row in rows], named

    filled = [(line, [cell for cell in cells if cell]) for line, cells in rows]
    filled = list(dropwhile(lambda row: len(row[1]) < 2, filled)) or filled
    heading = None
    # A header with other words has no digit where the numbers are.
    line, first = filled[0] if filled else (0, [])
    if numeric and len(first) > 1 and not re.search(r"\d|^(nan|inf)$", first[1], re.IGNORECASE):
        heading = (f"{path}, line {line}", first[1])
        del filled[0]
    for line, cells in filled:
        if len(cells) != 2:
            raise EarbenchError(
                f"{path}, line {line}: two cells are needed, not {len(cells)}. Where there are "
                f"more, head the two that count {names[0]!r} and {values[0]!r}."
            )
    return [_entry(path, line, *cells) for line, cells in filled], heading


def _split_pairs(path: Path, lines: list[tuple[int, str]], numeric: bool) -> list[Row]:
    """Split lines that have no separator of cells: `a=b`, `a -> b` or `a b`."""
    if sum(bool(_ARROW.search(text)) for _, text in lines) * 2 > len(lines):
        return [(line, [part.strip() for part in _ARROW.split(text)]) for line, text in lines]
    if numeric:
        # A unit in brackets belongs to the header's last word.
        return [(line, _LAST_SPACE.split(text)) for line, text in lines]
    for line, text in lines:
        if len(text.split()) != 2:
            raise EarbenchError(
                f"{path}, line {line}: {quoted(text)} is not clearly two labels. Put a comma, a "
                "tab or = between the old label and the new one."
            )
    return [(line, text.split()) for line, text in lines]


def _entry(path: Path, line: int, name: str, value: str) -> _Entry:
    if not name:
        raise EarbenchError(f"{path}, line {line}: the name is missing. Add it, or delete the row.")
    return f"{path}, line {line}", undo_spreadsheet_safe(name), value


def _require_known_version(version: Any, place: str) -> None:
    if version and _number(version, place) > THRESHOLDS_VERSION:
        raise EarbenchError(f"{place}: a later earbench saved these thresholds. Upgrade earbench.")
