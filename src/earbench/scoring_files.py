"""The small tables that steer scoring: label maps, thresholds and durations.

Each is a table of two columns (text or xlsx, with or without a header), or a JSON or YAML mapping.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any, TypeVar

from earbench.cache import write_atomically
from earbench.errors import EarbenchError
from earbench.formats import parse_number, read_rows, spreadsheet_safe
from earbench.formats.recordings import files_under
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.text import decode, quoted
from earbench.runs import CLEAN, Run
from earbench.scoring.labels import fold

THRESHOLDS_VERSION = 1

_MOST_TITLE_ROWS = 20
_MAPPING_SUFFIXES = (".json", ".yaml", ".yml")
_LABEL = ("label", "eventlabel", "class", "species", "commonname", "name")
_FILE = ("filename", "file", "path", "filepath", "recording", "audio", "name")
_THRESHOLD = ("threshold", "bestthreshold", "cutoff", "score", "confidence")
_DURATION = (
    "duration",
    "durations",
    "durationsec",
    "durationseconds",
    "length",
    "lengths",
    "seconds",
)
_SUMS = ("total", "sum", "grand total")
_FROM, _TO = ("from", "old", "source", "alias"), ("to", "new", "target", "label")

_T = TypeVar("_T")
# Where it stands, a name, and what is said of it.
_Entry = tuple[str, str, Any]


def read_label_map(path: Path) -> dict[str, str]:
    """Read what each label becomes. In a mapping, `new: [old, other]` renames several."""
    entries = []
    for place, name, value in _entries(path, _FROM, _TO, numeric=False):
        if isinstance(value, list):
            entries += [(place, _label(old, place), name) for old in value]
        else:
            entries.append((place, name, value))
    return _collect(entries, _label, fold)


def read_thresholds(path: Path) -> dict[str, float]:
    """Read the least score that is kept, per label."""
    return _collect(_entries(path, _LABEL, _THRESHOLD), _number, fold)


def read_durations(path: Path) -> dict[str, float]:
    """Read each recording's length in seconds from a table, or measure a folder of audio."""
    if not Path(path).is_dir():
        # A spreadsheet's sum is no recording, and would double the hours that PSDS divides by.
        listed = [e for e in _entries(path, _FILE, _DURATION) if fold(e[1]) not in _SUMS]
        return _collect(listed, _duration, str)
    from earbench.audio import AUDIO_SUFFIXES, measure_audio

    audio = [file for file in files_under(path) if file.suffix.lower() in AUDIO_SUFFIXES]
    if not audio:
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
            f"{path}: there are no thresholds to save. They need detections that have scores, "
            "and that match the truth."
        )
    thresholds = {str(m.where["label"]): m.value for m in best}
    if len(thresholds) < len(best) or len({m.where.get("tool") for m in best}) > 1:
        raise EarbenchError(
            f"{path}: thresholds belong to one tool on one set of recordings, and this run has "
            "several. Score one at a time."
        )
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
    write_atomically(path, text.getvalue().encode())


def _collect(
    entries: list[_Entry], convert: Callable[[Any, str], _T], identity: Callable[[str], str]
) -> dict[str, _T]:
    """Gather entries. A name may be repeated, but not contradicted."""
    first: dict[str, tuple[str, _T]] = {}
    for place, name, cell in entries:
        value = convert(cell, place)
        _, earlier = first.setdefault(identity(name), (name, value))
        if earlier != value and fold(earlier) != fold(value):
            raise EarbenchError(
                f"{place}: {quoted(name)} has {value!r} here and {earlier!r} before. Keep one."
            )
    return dict(first.values())


def _label(cell: Any, place: str) -> str:
    if not isinstance(cell, str) or not cell.strip():
        raise EarbenchError(f"{place}: a label is missing. Give the old label, then the new one.")
    return cell


def _number(cell: Any, place: str) -> float:
    try:
        return parse_number(str(cell))
    except ValueError:
        raise EarbenchError(
            f"{place}: {quoted(cell)} is not a number. Give a name, then a number."
        ) from None


def _duration(cell: Any, place: str) -> float:
    seconds = _number(cell, place)
    if seconds <= 0:
        raise EarbenchError(f"{place}: a duration must be above 0 seconds, not {cell}.")
    return seconds


def _entries(
    path: Path, names: Sequence[str], values: Sequence[str], *, numeric: bool = True
) -> list[_Entry]:
    is_mapping = Path(path).suffix.lower() in _MAPPING_SUFFIXES
    entries = _mapping_entries(path) if is_mapping else _table_entries(path, names, values, numeric)
    if not entries:
        raise EarbenchError(f"{path}: there are no entries. Give rows of two cells each.")
    return entries


def _mapping_entries(path: Path) -> list[_Entry]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text = decode(Path(path).read_bytes(), str(path))
    try:
        # Everything stays text, so that the label 007 is not the number 7.
        if Path(path).suffix.lower() == ".json":
            data = json.loads(text, parse_int=str, parse_float=str)
        else:
            data = YAML(typ="base", pure=True).load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        raise EarbenchError(f"{path}: cannot be read: {error}") from None
    if isinstance(data, dict) and isinstance(data.get("thresholds"), dict):
        _require_known_version(data.get("format_version"), str(path))
        data = data["thresholds"]
    if not isinstance(data, dict):
        raise EarbenchError(f'{path}: this is not a mapping. Write {{"name": value, ...}}.')
    return [(f"{path}, at {quoted(name)}", str(name), value) for name, value in data.items()]


def _table_entries(
    path: Path, names: Sequence[str], values: Sequence[str], numeric: bool
) -> list[_Entry]:
    rows = [row for row in read_rows(path) if not row[1][0].startswith("# ")]
    for top, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        header = {re.sub(r"[\W_]", "", cell.casefold()): at for at, cell in enumerate(cells)}
        name_at, value_at = (
            next((header[w] for w in words if w in header), None) for words in (names, values)
        )
        if name_at is not None and value_at is not None:
            rows = [(line, row + [""] * (len(cells) - len(row))) for line, row in rows[top + 1 :]]
            for line, cells in rows if "formatversion" in header else ():
                _require_known_version(cells[header["formatversion"]], f"{path}, line {line}")
            return [_entry(path, line, cells[name_at], cells[value_at]) for line, cells in rows]

    filled = [(line, [cell for cell in cells if cell]) for line, cells in rows]
    if numeric and all(len(cells) == 1 for _, cells in filled):
        filled = [(line, cells[0].rsplit(maxsplit=1)) for line, cells in filled]
    filled = list(dropwhile(lambda row: len(row[1]) < 2, filled))
    # A header with other words has no digit where the numbers are.
    if numeric and filled and not re.search(r"\d|^(nan|inf)$", filled[0][1][1], re.IGNORECASE):
        del filled[0]
    for line, cells in filled:
        if len(cells) != 2:
            raise EarbenchError(
                f"{path}, line {line}: two cells are needed, not {len(cells)}. Where there are "
                f"more, head the two that count {names[0]!r} and {values[0]!r}."
            )
    return [_entry(path, line, *cells) for line, cells in filled]


def _entry(path: Path, line: int, name: str, value: str) -> _Entry:
    if not name:
        raise EarbenchError(f"{path}, line {line}: the name is missing. Add it, or delete the row.")
    return f"{path}, line {line}", undo_spreadsheet_safe(name), value


def _require_known_version(version: Any, place: str) -> None:
    if version and _number(version, place) > THRESHOLDS_VERSION:
        raise EarbenchError(f"{place}: a later earbench saved these thresholds. Upgrade earbench.")
