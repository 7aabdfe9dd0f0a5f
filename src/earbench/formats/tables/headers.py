"""Telling a table's header from its titles, comments and rows.

Each candidate line gets a strength, which grows with the number of known names in it. The names
that the user gave in `columns` are passed around as `wanted`, and count extra.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.dialects import datasets, dialects_of
from earbench.formats.fields.columns import COLUMN_NAMES, NO_COLUMN, field_of, key_of
from earbench.formats.tables.delimited import SEPARATORS, split_line, trimmed
from earbench.formats.tables.numbers import looks_numeric

SURE = 4
"""The strength of a row that can hardly be anything but a header."""

# In `#,start,end` the `#` begins no comment: it heads a column of row numbers.
is_comment = re.compile(r'\s*"?#(?!"?[\t,;|])').match


def wanted_keys(columns: Mapping[str, str]) -> frozenset[str]:
    """Return the keys of the columns that the user gave by name."""
    names = [name for field, name in columns.items() if field in COLUMN_NAMES]
    names += columns.get("classes", "").split(",")
    keys = (key_of(name) for name in names if not name.isdecimal() and name != NO_COLUMN)
    return frozenset(filter(None, keys))


@lru_cache(maxsize=64)
def best_split(line: str, wanted: frozenset[str]) -> tuple[int, str]:
    """Return how much a line looks like a header, and the separator under which it does."""
    best = (0, "\t")
    # Beside another separator, spaces are within names: `file name` is not two columns.
    has_marks = re.search(r"[\t;|,]", re.sub(r'"[^"]*"', "x", line).strip())
    for separator in SEPARATORS[:-1] if has_marks else SEPARATORS:
        cells = split_line(line, separator)
        strength = header_strength(cells, wanted)
        if separator == " " and strength and _is_prose(cells, wanted):
            continue
        if strength > best[0]:
            best = (strength, separator)
    return best


def _is_prose(words: Sequence[str], wanted: frozenset[str]) -> bool:
    """Prose has words like "start" and "end" too, but among many others."""
    if (wanted and wanted.issubset(map(key_of, words))) or dialects_of(tuple(words)):
        return False
    return sum(_is_known(word, wanted) for word in words) * 3 < len(words) * 2


def _is_known(name: str, wanted: frozenset[str]) -> bool:
    return field_of(name) is not None or key_of(name) in wanted


def header_strength(cells: Sequence[str], wanted: frozenset[str]) -> int:
    """Say how much a row looks like the header of events; 0 if it does not."""
    names = [cell for cell in cells if cell.strip()]
    fields = {field_of(name) for name in names} - {None}
    named = len(wanted.intersection(map(key_of, names)))
    timed = bool(fields & {"start", "time"})
    strength = len(fields) + 2 * named + (2 if timed else 0)
    if len(names) > 1 and dialects_of(tuple(names)):
        return max(strength, SURE + 2 * named)
    if not strength or (len(fields) < SURE and any(map(is_audio_name, names))):
        return 0
    # A row of data whose label happens to be "start" has numbers; only classes are named by them.
    if any(map(looks_numeric, names)) and len(fields) + named < 2:
        return int(field_of(names[0]) == "file" and len(names) > 2)
    if len(names) == 1 and not (timed or named or "file" in fields or "label" in fields):
        return 0
    return strength


def commented_header(
    comment: str, row: str | None, wanted: frozenset[str]
) -> tuple[list[str], str] | None:
    """Return the names in a comment and the rows' separator, if the comment is a list of columns.

    NumPy and AudioSet write their headers so. Any other comment says nothing about the table, even
    if it has words such as "start". `row` is the first line below the comments, if there is one.
    """
    line = re.sub(r"#+ *", "", comment[:200_000], count=1)
    strength, own_separator = best_split(line, wanted)
    if not strength:
        return None
    names = trimmed(split_line(line, own_separator))
    is_whole = all(_is_known(name, wanted) for name in names) and len(names) > 1
    if row is None:
        return (names, own_separator) if is_whole or strength >= SURE else None
    if best_split(row[:200_000], wanted)[0] >= min(strength, SURE):
        return None  # the header is below the comment
    for separator in sorted(SEPARATORS, key=lambda each: each not in ("\t", ";", own_separator)):
        cells = split_line(row, separator)
        is_alike = separator == own_separator
        if len(cells) >= len(names) and datasets.audioset in dialects_of(tuple(names)):
            return names, separator
        may_separate = separator != " " or "\t" not in row
        if may_separate and _fits_row(names, cells, wanted, is_alike, separator):
            return names, separator
    return None


def _fits_row(
    names: list[str], cells: list[str], wanted: frozenset[str], is_alike: bool, separator: str
) -> bool:
    """Whether some names fit the cells of a row, one for one."""
    fields = [field_of(name) for name in names]
    filled = len(trimmed(cells))
    has_long_label = separator == " " and fields[-1] == "label"
    if len(cells) < len(names) or (filled > len(names) and not has_long_label):
        return False
    pairs = list(zip(names, fields, cells, strict=False))
    times = [cell for _, field, cell in pairs if field in ("start", "time")]
    unknown = [(name, cell) for name, _, cell in pairs if not _is_known(name, wanted)]
    if not all(map(looks_numeric, times)):
        return False
    if not unknown:
        return bool(times or wanted or "file" in fields)
    if len(names) - len(unknown) < 2 or not (times or wanted):
        return False
    if is_alike and separator != " ":
        return True
    begins_well = all(_is_known(name, wanted) for name in names[:2])
    return begins_well and all(looks_numeric(cell) and " " not in name for name, cell in unknown)
