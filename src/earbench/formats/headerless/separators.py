"""Finding what separates the cells of a table that has no header."""

import re
from collections.abc import Mapping, Sequence

from earbench.errors import EarbenchError
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.columns import COLUMN_NAMES, TIME_FIELDS
from earbench.formats.headerless import corpora
from earbench.formats.headerless.plain import times_at
from earbench.formats.tables.delimited import commonest_separator, head_lines, split_line
from earbench.formats.tables.numbers import looks_numeric

_is_formula_error = re.compile(r"#(?:N/A|[A-Z/0]+[!?])").fullmatch
# URMP's lists of notes have two tabs between their numbers.
_has_doubled_tabs = re.compile(r"[\d.]+\t\t+[\d.]+\t+\S").match
_two_integers = re.compile(r"\s*(\d+),(\d+)\s*").fullmatch


def headerless_separator(text: str, name: str, columns: Mapping[str, str]) -> str:
    """Choose the separator under which a row shows a start and an end."""
    if columns and (separator := _separator_for_numbers(text, columns)):
        return separator
    lines = []
    for number, line in head_lines(text):
        if starts_with_comment(line):
            continue
        if separator := corpora.lifeclef_separator(line):
            return separator
        if _has_doubled_tabs(line):
            return " "
        if _two_integers(line) and "end" not in columns:
            return _comma_or_decimal(text, name, number, line)
        for separator in ("\t", ";", "|", " ", ","):
            if separator in line:
                cells = split_line(line, separator)
                at = times_at(cells)
                if at is not None and (separator != " " or _is_spaced(cells, at)):
                    return separator
        lines.append(line)
    if lines and looks_numeric(lines[-1]):
        return "\t"
    if len(lines) > 1 and all(re.fullmatch(r"\s*\d+\.\d+ +\S+\s*", line) for line in lines):
        return " "
    return commonest_separator(text)


def numbered_columns(columns: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each field that the user gave by number."""
    return {
        field: int(column) - 1
        for field, column in columns.items()
        if field in COLUMN_NAMES and column.isdecimal() and len(column) < 6 and int(column)
    }


def fits_numbers(cells: Sequence[str], numbered: Mapping[str, int]) -> bool:
    """Whether a row has a number wherever the user says that there is a time."""
    times = [at for field, at in numbered.items() if field in TIME_FIELDS]
    return bool(times) and all(at < len(cells) and looks_numeric(cells[at]) for at in times)


def _separator_for_numbers(text: str, columns: Mapping[str, str]) -> str | None:
    """Choose the separator under which a row has the columns that the user gave by number."""
    numbered = numbered_columns(columns)
    last = max(numbered.values(), default=0)
    is_timed = not numbered.keys().isdisjoint(TIME_FIELDS)
    if not last:
        return None
    for _, line in head_lines(text):
        for separator in ("\t", ";", "|", ",", " "):
            cells = [] if starts_with_comment(line) else split_line(line, separator)
            if len(cells) < 2 or (separator == " " and "\t" in line):
                continue
            if separator == "," and _has_decimal_commas(line):
                continue
            fits_untimed = "file" in numbered and not is_timed and len(cells) > last
            if fits_untimed or fits_numbers(cells, numbered):
                return separator
    return None


def _has_decimal_commas(line: str) -> bool:
    """Whether a line is like `1,5 2,25 owl`: words between spaces, with commas only in numbers."""
    words = line.split()
    return len(words) > 1 and all(looks_numeric(word) for word in words if "," in word)


def _is_spaced(cells: list[str], at: int) -> bool:
    """Tell `1 2 owl` from prose with numbers, and from `1, 2, owl`."""
    return (at == 0 or is_audio_name(cells[0])) and not cells[at].endswith(",")


def _comma_or_decimal(text: str, name: str, number: int, line: str) -> str:
    lines = [each for _, each in head_lines(text) if "," in each and each.strip()[0].isdigit()]
    digits = [pair.groups() for each in lines if (pair := _two_integers(each))]
    if len(digits) < len(lines):
        return ","
    if any(
        (part[0] == "0" and len(part) > 1) or len(part) > len(whole) + 3 for whole, part in digits
    ):
        return "\t"
    raise EarbenchError(
        f"{name}, line {number}: {line.strip()!r} may be one time with a decimal comma, or a "
        "start and an end. Add a header line: 'onset', or 'start,end'."
    )


def starts_with_comment(first_cell: str) -> bool:
    """Whether a row begins with `#`, and that is no file's name or error such as #N/A."""
    cell = first_cell.split("\t")[0]
    return cell.startswith("#") and not is_audio_name(cell) and not _is_formula_error(cell)
