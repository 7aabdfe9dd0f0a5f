"""Tables without a header: Audacity labels, .lab files, DCASE lists and onset lists."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.bands import Bands
from earbench.formats.columns import COLUMN_NAMES, NO_COLUMN, how_to_name, named_columns
from earbench.formats.delimited import HEAD_ROWS, commonest_separator, head_lines, split_line
from earbench.formats.failures import describe_comments
from earbench.formats.interpret import interpret
from earbench.formats.numbers import looks_numeric
from earbench.formats.recordings import is_audio_name
from earbench.formats.table import Row, Table
from earbench.formats.text import quoted

_MAX_TITLE_ROWS = 5
_is_formula_error = re.compile(r"#(?:N/A|[A-Z/0]+[!?])").fullmatch
# Above a list of onsets, these are failed times rather than titles.
_is_failed_time = re.compile(r"(?!sep=)\S+|(?:\S+ )?\S*\d[.,]\d\S*(?: \S+)?").fullmatch
_TWO_INTEGERS = re.compile(r"\s*(\d+),(\d+)\s*").fullmatch


def headerless_separator(text: str, name: str, columns: Mapping[str, str]) -> str:
    """Choose the separator under which a row shows a start and an end."""
    lines = []
    for number, line in head_lines(text):
        if _is_comment(line):
            continue
        if _TWO_INTEGERS(line) and "end" not in columns:
            return _comma_or_decimal(text, name, number, line)
        for separator in ("\t", ";", "|", " ", ","):
            if separator in line:
                cells = split_line(line, separator)
                at = _times_at(cells)
                if at is not None and (separator != " " or _is_spaced(cells, at)):
                    return separator
        lines.append(line)
    if lines and looks_numeric(lines[-1]):
        return "\t"
    if len(lines) > 1 and all(re.fullmatch(r"\s*\d+\.\d+ +\S+\s*", line) for line in lines):
        return " "
    return commonest_separator(text)


def _is_spaced(cells: list[str], at: int) -> bool:
    """Tell `1 2 owl` from prose with numbers, and from `1, 2, owl`."""
    return (at == 0 or is_audio_name(cells[0])) and not cells[at].endswith(",")


def _comma_or_decimal(text: str, name: str, number: int, line: str) -> str:
    lines = [each for _, each in head_lines(text) if "," in each and each.strip()[0].isdigit()]
    digits = [pair.groups() for each in lines if (pair := _TWO_INTEGERS(each))]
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


def _is_comment(first_cell: str) -> bool:
    cell = first_cell.split("\t")[0]
    return cell.startswith("#") and not is_audio_name(cell) and not _is_formula_error(cell)


def _times_at(cells: Sequence[str]) -> int | None:
    """Return where two numbers stand side by side, after at most a file and a scene."""
    for at in range(min(3, len(cells) - 1)):
        if looks_numeric(cells[at]) and looks_numeric(cells[at + 1]):
            return at
    return None


def read_headerless(
    rows: Iterator[Row], name: str, columns: Mapping[str, str], separator: str
) -> Annotations:
    """Read rows whose columns are known by what they hold."""
    opening = list(islice(rows, 1))
    rows = (r for r in chain(opening, rows) if r[1][0][:1] != "#" or not _is_comment(r[1][0]))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        table = Table.from_rows(name, ["start"], [])
        for line, cells in opening:
            table.note(describe_comments(line, separator.join(cells)))
        return interpret(table, {}, "empty")
    titles = _count_titles(head, name, columns, separator)
    skipped, head = head[:titles], head[titles:]
    sample = [_trimmed(cells) for _, cells in head if cells[0].strip() != "\\"]
    given = {key: at for key, at in columns.items() if key in COLUMN_NAMES and at != NO_COLUMN}
    if named := [column for column in given.values() if not column.isdecimal()]:
        raise EarbenchError(
            f"{name}: there is no header with a column {named[0]!r}. In a table without a "
            "header, give columns by number, as in label=3."
        )
    by_number = bool({"start", "time"} & given.keys())
    kind, header = ("table", []) if by_number else _layout(sample, separator)
    if not header and not by_number:
        raise _unknown(name, head[0])
    while skipped and header[:1] == ["file"] and _is_negative(skipped[-1][1], sample[0][0]):
        head.insert(0, skipped.pop())
    rows = chain(head, rows)
    if separator == " " and "label" in header and not given:
        rows = _rejoin_labels(rows, header)
    bands = Bands(name)
    table = Table.from_rows(name, header, bands.taken_from(rows))
    _name_later_columns(table, len(header))
    bands.add_to(table)
    if skipped:
        table.note(f"line {skipped[0][0]}, {_shown(skipped[0])}, was skipped as a title.")
    if kind == "audacity" and (separator == " " or name.casefold().endswith(".lab")):
        kind = "lab"
    return interpret(table, columns, kind)


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_file_name(cell: str, separator: str) -> bool:
    """Tell `a b.wav` in a table from a message that ends with a file's name."""
    return is_audio_name(cell) and ": " not in cell and (separator == "\t" or " " not in cell)


def _is_negative(cells: list[str], other_file: str) -> bool:
    """Whether a row above the first event names a recording, as that event does."""
    file, *rest = _trimmed(cells)
    is_name = is_audio_name(file) if is_audio_name(other_file) else " " not in file
    return is_name and not rest and ": " not in file


def _count_titles(head: list[Row], name: str, columns: Mapping[str, str], separator: str) -> int:
    def is_data(cells: list[str]) -> bool:
        cells = _trimmed(cells)
        if separator == " ":
            return bool(any(map(looks_numeric, cells[:1])) or is_audio_name(cells[0])) or (
                len(cells) > 1 and bool(re.fullmatch(r"\d+\.\d+", cells[1]))
            )
        names_file = _is_file_name(cells[0], separator) and (len(cells) > 1 or " " not in cells[0])
        return names_file or any(map(looks_numeric, cells))

    first = next((at for at, (_, cells) in enumerate(head) if is_data(cells)), len(head))
    if first == len(head) or first > _MAX_TITLE_ROWS:
        raise _unknown(name, head[0])
    above, data = _trimmed(head[first - 1][1]), _trimmed(head[first][1])
    if first and len(above) == len(data) == 1 and _is_failed_time(above[0][:200]):
        raise EarbenchError(
            f"{name}, line {head[first - 1][0]}: {quoted(above[0])} is neither a time nor a known "
            f"column. Correct it, or if it is a header, name it with {how_to_name('start')}."
        )
    is_header = first and separator != " " and len(above) >= max(2, len(data))
    if is_header and not any(map(str.isdecimal, columns.values())):
        named_columns(above, columns, where=name)  # reports a misspelt name
        raise UnknownFormatError(
            f"{name}, line {head[first - 1][0]}: none of the columns {quoted(above)} is known. "
            f"Name them, as in --column {f'start={above[0]}'!r}, or `columns:` in a suite."
        )
    # `soon 2 owl` above `3 4 owl` is a row with a bad start, not a title.
    if first and len(above) == len(data) > 2 and looks_numeric(above[1]):
        return first - 1
    return first


def _layout(sample: list[list[str]], separator: str) -> tuple[str, list[str]]:
    """Return the format and the columns' names, which are none if nothing fits."""
    places = [at for cells in sample if (at := _times_at(cells)) is not None]
    if not places:
        return _untimed_layout(sample, separator)
    # The commonest place, so that a bad first row is reported as a bad row.
    at = max(dict.fromkeys(places), key=places.count)
    timed = [cells for cells in sample if _times_at(cells) == at]
    if at == 0 and _is_numbered(timed):
        return "numbered", ["id", "start", "end"]
    after = _after_times([cells[at + 2 :] for cells in timed], separator)
    if at == 0:
        return "audacity", ["start", "end", *after] if after else []
    first = timed[0][0]
    if at == 1 and len(timed[0]) == 3 and not is_audio_name(first) and "/" not in first:
        return "table", ["label", "start", "end"]
    return "dcase_plain", [*["file", "scene"][:at], "start", "end", *after] if after else []


def _is_numbered(rows: list[list[str]]) -> bool:
    """Whether rows are `1 0.2 0.4`, `2 0.7 3.2`, as auditok prints them."""
    return all(
        len(cells) == 3
        and cells[0] == str(number)
        and "." in cells[1]
        and "." in cells[2]
        and looks_numeric(cells[2])
        for number, cells in enumerate(rows, 1)
    )


def _after_times(rests: list[list[str]], separator: str) -> list[str]:
    def numeric(at: int) -> bool:
        cells = [rest[at] for rest in rests if -len(rest) <= at < len(rest) and rest[at]]
        return sum(map(bool, map(looks_numeric, cells))) * 2 > len(cells)

    width = max(map(len, rests))
    if width < 2:
        return ["label"]
    if numeric(0) and numeric(1):
        if width > 2 and not numeric(2):
            return ["low", "high", "label", *["score"] * (numeric(3) and separator != " ")]
        is_class = all(re.fullmatch(r"\d+ [01](?:[.,]\d+)?", " ".join(rest)) for rest in rests)
        return ["label", "score"] if is_class else []
    if separator == " ":
        scored = all(len(rest) > 1 and re.fullmatch(r"-?\d+[.,]\d+", rest[-1]) for rest in rests)
        return ["label", "score"] if scored else ["label"]
    if numeric(0) and not all(rest[0].isdecimal() for rest in rests if rest):
        return ["score", "label"]
    return ["label", "score"] if numeric(1) else ["label"]


def _untimed_layout(sample: list[list[str]], separator: str) -> tuple[str, list[str]]:
    first = sample[0] if sample else [""]
    width = max(map(len, sample), default=0)
    if looks_numeric(first[0]):
        if width == 1 or len(first) == 1:
            return "onsets", ["onset"]
        # "3 files done" is no onset, and `1.0, x, bird` is an event with a bad end.
        if width == 2 and (separator in "\t " or "." in first[0]):
            return "onsets", ["onset", "label"]
        return "audacity", ["start", "end", "label"] if separator != " " else []
    if not _is_file_name(first[0], separator):
        is_bad_event = separator == "\t" and width == 3
        return "audacity", ["start", "end", "label"] if is_bad_event else []
    if len(first) == 3 and separator == "\t" and re.fullmatch(r"\d+[.,]\d+", first[1]):
        return "dcase_plain", ["file", "start", "label"]
    if width > 3:
        return "dcase_plain", ["file", "start", "end", "label"]
    if any(len(cells) == 2 and re.fullmatch(r"\d+[.,]\d+", cells[1]) for cells in sample):
        return "", []  # an onset, a score or a duration
    return "dcase_plain", ["file", "labels"] if width < 3 else ["file", "label", "score"]


def _rejoin_labels(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Where spaces separate the columns, a label may have spaces of its own."""
    at = header.index("label")
    after = len(header) - at - 1
    for line, cells in rows:
        stop = len(cells) - after
        if stop > at + 1:
            cells[at:stop] = [" ".join(cells[at:stop])]
        yield line, cells


def _name_later_columns(table: Table, known: int) -> None:
    """Name columns beyond those of the first rows, such as a label that only later rows have."""
    for index in range(known, len(table.header)):
        table.header[index] = f"column {index + 1}"
    if table.header[:1] == ["onset"] and known == 1 and len(table.header) > 1:
        cells = table.cells(1)
        if wider := [row for row, cell in enumerate(cells) if looks_numeric(cell)]:
            table.reject(wider, "this row has two times, but the first has one. Make them alike.")
        table.header[1] = "label"


def _shown(row: Row) -> str:
    return quoted(" ".join(_trimmed(row[1])))


def _unknown(name: str, row: Row) -> UnknownFormatError:
    return UnknownFormatError(
        f"{name}, line {row[0]}: no known format begins with {_shown(row)}. If this is a table, "
        "name its columns, as in --column start=NAME (or start=1 if it has no header), or "
        "`columns:` in a suite. `earbench munging` lists the names that are known."
    )
