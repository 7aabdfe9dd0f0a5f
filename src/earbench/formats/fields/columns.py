"""Finding which column of a table holds which field of an event.

A column is recognised by its name, in any case or spacing, and with or without a unit. The user can
overrule that with `columns`, a mapping from fields to the names or numbers of columns.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from earbench.core.events import FIELDS
from earbench.errors import EarbenchError, suggest


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


COLUMN_NAMES: Mapping[str, tuple[str, ...]] = {
    "file": _names(
        "file, filename, begin file, in file, begin path, filepath, path, audio file, "
        "audio filename, audio path, sound file, sound files, recording, recording name, "
        "recording id, file id, fname, wav file, source file, clip, audio, input, "
        "wav filename, wav name, wav path, wav, audio name, audio id, slice file name, clip name, "
        "clip id, recording file, recording filename, recording path, original file, "
        "original filename, uri"
    ),
    "start": _names(
        "start, event start, start offset, event start offset, begin time, start time, onset, "
        "onset time, event onset, begin, ev start abs, time start, t start, tmin, min t, xmin, "
        "from, window start"
    ),
    "end": _names(
        "end, event end, end offset, event end offset, end time, offset, offset time, "
        "event offset, stop, stop time, finish, time end, t end, tmax, max t, xmax, to, window end"
    ),
    "low": _names(
        "low, event low, low frequency, min hz, low freq, min freq, min frequency, freq min, "
        "frequency min, freq low, bottom freq, fmin, min f, f low, low f"
    ),
    "high": _names(
        "high, event high, high frequency, max hz, high freq, max freq, max frequency, freq max, "
        "frequency max, freq high, top freq, fmax, max f, f high, high f"
    ),
    "label": _names(
        "label, tag, species, event label, common name, annotation, class, name, species name, "
        "manual id, auto id, top1 match, species code, scientific name, class name, category, "
        "sound type, call type, speaker, scene label, prediction, predicted label, event, text, "
        "species ebird code, species id"
    ),
    "labels": _names("labels, tags, names, event labels"),
    "score": _names(
        "score, confidence, det prob, probability, prob, conf, confidence score, match ratio, "
        "logit, logits"
    ),
    "duration": _names("duration, event duration, delta time, dur, length"),
    "bandwidth": _names("bandwidth, delta freq"),
    "time": _names("time, centroid time, seconds, timestamp"),
    "frequency": _names("frequency, centroid frequency, hertz, freq"),
}
"""The accepted names of each field's column; the first that a table has wins."""

ROW_CHOICES = ("tier", "annotator")
"""These keys of `columns` choose rows of a file, not a column."""

# `classes` chooses a score column per class, and `sheet` a workbook's sheet.
COLUMN_FIELDS = (*COLUMN_NAMES, "classes", "sheet", *ROW_CHOICES)

NO_COLUMN = "none"
"""Given as a field's column, it leaves the field empty."""

TIME_FIELDS = ("start", "end", "duration", "time")
FREQUENCY_FIELDS = ("low", "high", "bandwidth", "frequency")
ALTERNATIVES = (("start", "time"), ("end", "duration"), ("low", "frequency"), ("high", "bandwidth"))
"""Pairs of fields that give the same thing, the more direct first."""

# A note about an unrecognised column has one of these phrases, and `score` looks for them.
UNKNOWN_LABELS = "no column is known to hold labels"
UNKNOWN_RECORDINGS = "no column is known to name recordings"

_TIME_UNITS = ("s", "sec", "secs", "seconds", "ssmsec", "ms", "msec", "milliseconds", "hhmmssms")
_FREQUENCY_UNITS = ("hz", "hertz", "khz")
_UNITS = dict.fromkeys(TIME_FIELDS, _TIME_UNITS) | dict.fromkeys(FREQUENCY_FIELDS, _FREQUENCY_UNITS)

FieldColumns = dict[str, int]
"""The position of each field's column."""


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _rank_names() -> dict[str, tuple[str, int]]:
    ranked: dict[str, tuple[str, int]] = {}
    for field, names in COLUMN_NAMES.items():
        units = _UNITS.get(field, ())
        for rank, name in enumerate(names):
            for place, unit in enumerate(("", *units)):
                ranked.setdefault(name.replace(" ", "") + unit, (field, rank * 10 + place))
    return ranked


_RANKED = _rank_names()


def field_of(name: str) -> str | None:
    """Return the field that a column's name stands for, if any."""
    field, _ = _RANKED.get(key_of(name), (None, 0))
    return field


@lru_cache(maxsize=256)
def scale_of(name: str) -> float:
    """Return how many of a column's units make a second or a hertz."""
    if key_of(name).endswith(("ssmsec", "mmssms")):  # ELAN's ss.msec are seconds with decimals
        return 1
    if re.search(r"(?:(?:\b|_)(?i:ms|msec)|(?<=[a-z])Ms|(?i:milliseconds))\W*$", name):
        return 1000
    if key_of(name).endswith("ms") and field_of(key_of(name)[:-2]) in TIME_FIELDS:
        return 1000
    is_warbler = name in ("bottom.freq", "top.freq")  # warbleR's tables are in kHz
    return 0.001 if is_warbler or key_of(name).endswith("khz") else 1


@lru_cache(maxsize=256)
def seconds_in_unit(name: str) -> int:
    """Return the seconds in a unit of a column in minutes or hours; else 1."""
    # Without brackets, "min" is a minimum.
    if re.search(r"(?:[(\[]mins?[)\]]|minutes\W*)$", name, re.IGNORECASE):
        return 60
    return 3600 if re.search(r"(?:[(\[]h(?:rs?)?[)\]]|hours\W*)$", name, re.IGNORECASE) else 1


def how_to_name(field: str, column: str = "NAME") -> str:
    """Say how to choose a field's column, on the command line and in a suite."""
    return f"--column {field}={column}, or `columns:` in a suite"


def is_own_layout(header: Sequence[str]) -> bool:
    """Whether a table begins with the columns that `convert` writes."""
    return tuple(header[: len(FIELDS)]) == FIELDS


def check_fields(columns: Mapping[str, str] | None) -> dict[str, str]:
    """Reject keys of `columns` that are no fields."""
    checked = {}
    for field, column in (columns or {}).items():
        if field.casefold() not in COLUMN_FIELDS:
            raise EarbenchError(
                f"columns: unknown field {field!r}. {suggest(field, COLUMN_FIELDS)}"
            )
        checked[field.casefold()] = str(column)
    return checked


def parse_column_options(options: Iterable[str] | None) -> dict[str, str]:
    """Read `--column` options that name the fields of events."""
    return check_fields(split_column_options(options))


def split_column_options(options: Iterable[str] | None) -> dict[str, str]:
    """Read `FIELD=NAME` options; one option may hold several, with commas between."""
    columns: dict[str, str] = {}
    for option in options or ():
        for pair in re.split(r",(?=\s*\w+\s*=)", option):
            field, _, column = pair.partition("=")
            if not column.strip():
                raise EarbenchError(f"--column {pair!r}: write FIELD=NAME, as in label=Species.")
            field, column = field.strip().casefold(), column.strip()
            if columns.setdefault(field, column) != column:
                raise EarbenchError(
                    f"--column: {field} is given as both {columns[field]!r} and {column!r}. "
                    "Give each field once."
                )
    return columns


def find_column(header: Sequence[str], wanted: str, *, where: str) -> int:
    """Return the position of a column that the user gave by name, or by number from 1."""
    if wanted in header:
        return header.index(wanted)
    keys = [key_of(name) for name in header]
    if key_of(wanted) and key_of(wanted) in keys:
        return keys.index(key_of(wanted))
    if wanted.isdecimal() and len(wanted) < 6 and 1 <= int(wanted) <= len(header):
        return int(wanted) - 1
    raise EarbenchError(f"{where}: there is no column {wanted!r}. {suggest(wanted, header)}")


def named_columns(header: Sequence[str], columns: Mapping[str, str], *, where: str) -> FieldColumns:
    """Locate the columns that the user named."""
    return {
        field: find_column(header, wanted, where=where)
        for field, wanted in columns.items()
        if field in COLUMN_NAMES and wanted != NO_COLUMN
    }


@lru_cache(maxsize=256)
def candidate_columns(header: tuple[str, ...]) -> Mapping[str, Sequence[int]]:
    """Return the columns whose names fit each field, best first."""
    if is_own_layout(header):
        listed = {"labels": [header.index("labels")]} if "labels" in header else {}
        return {field: [index] for index, field in enumerate(FIELDS)} | listed
    known = [(*_RANKED[key], at) for at, key in enumerate(map(key_of, header)) if key in _RANKED]
    candidates: dict[str, list[int]] = {}
    for field, _, index in sorted(known):
        candidates.setdefault(field, []).append(index)
    # Without a start, "offset" is an offset into the recording.
    if "start" not in candidates and "duration" in candidates:
        offsets = [at for at in candidates.get("end", ()) if key_of(header[at]).startswith("off")]
        if offsets:
            candidates["start"] = offsets
            del candidates["end"]
    return candidates
