"""Reading a table without a header: Audacity labels, .lab files, DCASE lists and onset lists.

Titles above the table are skipped. The first rows then decide the layout, which gives the columns
names. From there on the table is read like any other.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.cells import read_numbers
from earbench.formats.fields.columns import (
    COLUMN_NAMES,
    NO_COLUMN,
    TIME_FIELDS,
    how_to_name,
    named_columns,
)
from earbench.formats.fields.failures import describe_comments
from earbench.formats.fields.interpret import interpret
from earbench.formats.headerless import corpora
from earbench.formats.headerless.audacity_bands import Bands
from earbench.formats.headerless.numeric import numeric_layout
from earbench.formats.headerless.plain import is_file_name, is_numbered, plain_layout
from earbench.formats.headerless.sample import Layout
from earbench.formats.headerless.separators import (
    fits_numbers,
    numbered_columns,
    starts_with_comment,
)
from earbench.formats.tables.delimited import HEAD_ROWS, trimmed
from earbench.formats.tables.numbers import looks_numeric
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import quoted

_MAX_TITLE_ROWS = 5
# Above a list of onsets, these are failed times rather than titles.
_is_failed_time = re.compile(r"(?!sep=)\S+|(?:\S+ )?\S*\d[.,]\d\S*(?: \S+)?").fullmatch


def read_headerless(
    rows: Iterator[Row], name: str, columns: Mapping[str, str], separator: str
) -> Annotations:
    """Read rows whose columns are known by what they hold."""
    opening = list(islice(rows, 1))
    rows = _without_comments(chain(opening, rows))
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        table = Table.from_rows(name, ["start"], [])
        for line, cells in opening:
            table.note(describe_comments(line, separator.join(cells)))
        return interpret(table, {}, "empty")
    if (found := _lifeclef_start(head)) is not None and not numbered_columns(columns):
        return _read_lifeclef(chain(head[found:], rows), name, columns)
    titles = _count_titles(head, name, columns, separator)
    skipped, head = head[:titles], head[titles:]
    sample = [trimmed(cells) for _, cells in head if cells[0].strip() != "\\"]
    given = {key: at for key, at in columns.items() if key in COLUMN_NAMES and at != NO_COLUMN}
    if named := [column for column in given.values() if not column.isdecimal()]:
        raise EarbenchError(
            f"{name}: there is no header with a column {named[0]!r}. In a table without a "
            "header, give columns by number, as in label=3."
        )
    has_bands = len(sample) < len(head)
    layout = _choose_layout(sample, name, columns, separator, has_bands=has_bands)
    if layout is None:
        raise _unknown(name, head[0])
    kind, header = layout.format, list(layout.header)
    while skipped and header[:1] == ["file"] and _is_bare_name(skipped[-1][1], sample[0][0]):
        head.insert(0, skipped.pop())
    rows = chain(head, rows)
    if separator == " " and (label := _spaced_label(header, sample, columns)):
        rows = _rejoin_labels(rows, *label)
    elif layout.label_cells > 1:
        rows = _rejoin_labels(((line, trimmed(cells)) for line, cells in rows), 2, 0)
    elif kind == "audioset_weak":
        rows = ((line, [*cells[:3], ",".join(cells[3:]).replace('"', "")]) for line, cells in rows)
    bands = Bands(name)
    table = Table.from_rows(name, header, bands.taken_from(rows))
    _name_later_columns(table, len(header))
    bands.add_to(table)
    if layout.unit_s != 1:
        for index, field in enumerate(("start", "end") if "end" in header else ("start",)):
            table.numbers[index] = np.round(read_numbers(table, index, field) * layout.unit_s, 9)
    if skipped:
        table.note(f"line {skipped[0][0]}, {_shown(skipped[0])}, was skipped as a title.")
    if kind == "audacity" and (separator == " " or name.casefold().endswith(".lab")):
        kind = "lab"
    return interpret(table, columns, kind)


def _without_comments(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the comments. The first character spares most rows the whole test."""
    return (row for row in rows if row[1][0][:1] != "#" or not starts_with_comment(row[1][0]))


def _lifeclef_start(head: list[Row]) -> int | None:
    """Return the first row in one of LifeCLEF's layouts, which may be below a title."""
    for at, (_, cells) in enumerate(head[: _MAX_TITLE_ROWS + 1]):
        if len(cells) > 1 and corpora.lifeclef_times_at(cells) is not None:
            return at
        if any(map(looks_numeric, cells[:2])):
            break
    return None


def _read_lifeclef(rows: Iterator[Row], name: str, columns: Mapping[str, str]) -> Annotations:
    first = next(rows)
    at = corpora.lifeclef_times_at(first[1])
    assert at is not None
    header = list(corpora.LIFECLEF_HEADERS[at][: len(trimmed(first[1])) + 1])
    table = Table.from_rows(name, header, corpora.split_lifeclef_times(chain([first], rows), at))
    _name_later_columns(table, len(header))
    for field in ("start", "end"):
        read_numbers(table, header.index(field), field)
    table.notes.clear()  # here, times as h:mm:ss are normal, and need no note
    return interpret(table, columns, "birdclef")


def _choose_layout(
    sample: list[list[str]],
    name: str,
    columns: Mapping[str, str],
    separator: str,
    *,
    has_bands: bool,
) -> Layout | None:
    """Say what the columns hold, as far as the user has not."""
    numbered = numbered_columns(columns)
    if numbered.keys() & {"start", "time"}:
        return Layout("table", ())
    is_open = not has_bands and not numbered.keys() & {"end", "duration", "label"}
    is_numeric = is_open and sample and all(map(looks_numeric, sample[0]))
    if is_numeric and not is_numbered(sample) and (layout := numeric_layout(sample, name)):
        return layout
    if is_open and (layout := corpora.audioset_layout(sample)):
        return layout
    kind, header = plain_layout(sample, separator)
    if not header:
        labels_files = "file" in numbered and numbered.keys() & {"label", "labels"}
        return Layout("table", ()) if labels_files else None
    plain = Layout(kind, tuple(header))
    may_be_corpus = is_open and header == ["start", "end", "label"]
    if may_be_corpus and (layout := corpora.refined(plain, sample, name)) is not plain:
        return layout
    if header[2:] == ["label"] and "label" not in columns and separator != " ":
        _refuse_number_before_text(sample, name)
    return plain


def _refuse_number_before_text(sample: list[list[str]], name: str) -> None:
    """In `1.5 2.0 1 siren`, the third column may be the label, a class's number or a score."""
    if not all(len(cells) > 3 and cells[2].isdecimal() and cells[3] for cells in sample):
        return
    raise EarbenchError(
        f"{name}: there is no header, and the label may be {quoted(sample[0][2])} or "
        f"{quoted(sample[0][3])}. Choose with {how_to_name('label', '4')}; "
        "label=3 takes the number."
    )


def _spaced_label(
    header: list[str], sample: list[list[str]], columns: Mapping[str, str]
) -> tuple[int, int] | None:
    """Return where a label that may have spaces begins, and how many columns follow it."""
    numbered = numbered_columns(columns)
    if "label" in header and not numbered:
        return header.index("label"), len(header) - header.index("label") - 1
    at = numbered.get("label", -1)
    if at != max(numbered.values(), default=0):
        return None
    # Further columns would be on every row, while labels differ in their number of words.
    is_ragged = len({len(cells) for cells in sample}) > 1
    has_numbers = any(looks_numeric(cells[-1]) for cells in sample if len(cells) > at + 1)
    return (at, 0) if is_ragged and not has_numbers else None


def _is_bare_name(cells: list[str], other_file: str) -> bool:
    """Whether a row above the first event names a recording, as that event does."""
    file, *rest = trimmed(cells)
    is_name = is_audio_name(file) if is_audio_name(other_file) else " " not in file
    return is_name and not rest and ": " not in file


def _count_titles(head: list[Row], name: str, columns: Mapping[str, str], separator: str) -> int:
    numbered = numbered_columns(columns)

    def is_data(cells: list[str]) -> bool:
        cells = trimmed(cells)
        if numbered and fits_numbers(cells, numbered):
            return True
        if "file" in numbered and numbered.keys().isdisjoint(TIME_FIELDS):
            return len(cells) > max(numbered.values())
        if separator == " ":
            has_time_second = len(cells) > 1 and re.fullmatch(r"\d+\.\d+", cells[1])
            return bool(looks_numeric(cells[0]) or is_audio_name(cells[0]) or has_time_second)
        names_file = is_file_name(cells[0], separator) and (len(cells) > 1 or " " not in cells[0])
        return names_file or any(map(looks_numeric, cells))

    first = next((at for at, (_, cells) in enumerate(head) if is_data(cells)), len(head))
    if first == len(head) or first > _MAX_TITLE_ROWS:
        raise _unknown(name, head[0])
    above, data = trimmed(head[first - 1][1]), trimmed(head[first][1])
    if first and len(above) == len(data) == 1 and _is_failed_time(above[0][:200]):
        raise EarbenchError(
            f"{name}, line {head[first - 1][0]}: {quoted(above[0])} is neither a time nor a known "
            f"column. Correct it, or if it is a header, name it with {how_to_name('start')}."
        )
    is_header = first and len(above) >= max(2, len(data))
    if is_header and separator == " ":
        is_header = len(above) == len(data) and _are_column_names(above)
    if is_header and not any(map(str.isdecimal, columns.values())):
        named_columns(above, columns, where=name)  # reports a misspelt name
        example = f"start={next(filter(None, above))}"
        raise UnknownFormatError(
            f"{name}, line {head[first - 1][0]}: none of the columns {quoted(above)} is known. "
            f"Name them, as in --column {example!r}, or `columns:` in a suite."
        )
    # `soon 2 owl` above `3 4 owl` is a row with a bad start, not a title.
    if first and len(above) == len(data) > 2 and looks_numeric(above[1]):
        return first - 1
    return first


def _are_column_names(words: list[str]) -> bool:
    """Tell `t0 t1 what` and `Beg_s End_s Sp` from a title, such as `Dawn chorus 2024`."""
    if any(map(looks_numeric, words)):
        return False
    return words[0].islower() or all(re.search(r"[\d_(]", word) for word in words[:2])


def _rejoin_labels(rows: Iterable[Row], at: int, after: int) -> Iterator[Row]:
    """Where spaces separate the columns, a label may have spaces of its own."""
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
    return quoted(" ".join(trimmed(row[1])))


def _unknown(name: str, row: Row) -> UnknownFormatError:
    return UnknownFormatError(
        f"{name}, line {row[0]}: no known format begins with {_shown(row)}. If this is a table, "
        "name its columns, as in --column start=NAME (or start=1 if it has no header), or "
        "`columns:` in a suite. `earbench munging` lists the names that are known."
    )
