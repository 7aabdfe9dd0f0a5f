"""Recognising a file by its content, and handing it to the reader of that format."""

import os
import re
import stat
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from earbench.core.events import Events, label_lists
from earbench.errors import EarbenchError, some
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.catalog import BINARY_FORMATS, TEXT_FORMATS, parse_as_first
from earbench.formats.containers.compression import read_at_most, unpacked
from earbench.formats.corpus.recordings import plugin_for_ending
from earbench.formats.fields.columns import check_fields
from earbench.formats.fields.nested import refuse_nested
from earbench.formats.fields.tiers import chosen_rows
from earbench.formats.tables.delimited import commonest_separator, split_rows
from earbench.formats.tables.reading import read_delimited
from earbench.formats.tables.table import Row
from earbench.formats.tables.workbooks import is_workbook, read_sheets
from earbench.formats.text import decode, decode_with_encoding
from earbench.support.plugins import load_plugin, plugin_names

_MAX_BYTES = 2 << 30
_is_blank = re.compile(r"[\s,;]*").fullmatch


def read_annotations(
    path: str | os.PathLike[str], *, columns: Mapping[str, str] | None = None
) -> Annotations:
    """Read a file of labels or detections in any known format.

    `columns` maps fields (`COLUMN_FIELDS`) to the names, or numbers from 1, of columns that are
    not recognised. A bad row or an unknown format raises `EarbenchError`.

    >>> read_annotations("truth.txt").events.start.tolist()
    [1.0, 3.0]
    """
    return _recognise(lambda: read_bytes(path), os.fspath(path), check_fields(columns))


def parse_annotations(
    content: bytes, *, name: str, columns: Mapping[str, str] | None = None
) -> Annotations:
    """Read content as `read_annotations` does; `name` stands for it in messages."""
    return _recognise(lambda: content, name, check_fields(columns))


def _recognise(load: Callable[[], bytes], name: str, columns: Mapping[str, str]) -> Annotations:
    content = load()
    if plugin := plugin_for_ending(name):
        read = load_plugin("formats", plugin)(content, name=name, columns=columns)
        if isinstance(read, Annotations):
            return read
    try:
        content = unpacked(content, name, most_bytes=_MAX_BYTES)
        if read := parse_as_first(BINARY_FORMATS, content, name, columns):
            return refuse_nested(read, name)
        text, is_unicode = decode_with_encoding(content, name)
        del content  # a large file's bytes would stay in memory beside its text
        read = refuse_nested(_read_text(text, name, columns), name)
        return read if is_unicode else _with_note_on_encoding(read, name)
    except EarbenchError:
        # A plug-in's format may look like a broken table, so any failure is offered to them.
        for plugin in plugin_names("formats"):
            read = load_plugin("formats", plugin)(load(), name=name, columns=columns)
            if isinstance(read, Annotations):
                return read
        raise


def _read_text(text: str, name: str, columns: Mapping[str, str]) -> Annotations:
    if _is_blank(text):
        return Annotations(Events.from_columns(), "empty")
    read = parse_as_first(TEXT_FORMATS, text, name, columns)
    return read or chosen_rows(read_delimited(text, name, columns), columns, name)


def _with_note_on_encoding(read: Annotations, name: str) -> Annotations:
    """Say which labels and names depend on the code page that a file was taken to be in."""
    texts = {label for labels in label_lists(read.events) for label in labels}
    doubtful = sorted(text for text in texts.union(read.recordings) if not text.isascii())
    if not doubtful:
        return read
    note = (
        f"{name}: it is not Unicode, and was read as Windows-1252, which gives "
        f"{some(doubtful, 3)}. If that is misspelt or matches nothing, the encoding is the cause: "
        "save the file as UTF-8."
    )
    return replace(read.with_note(note), doubtful_texts={note: frozenset(doubtful)})


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    """Return the line number and trimmed cells of each non-empty row of a text or xlsx table."""
    content, name = read_bytes(path), os.fspath(path)
    if is_workbook(content):
        rows = next(iter(read_sheets(content, name).values()), [])
    else:
        text = decode(content, name)
        rows = list(split_rows(text, commonest_separator(text), name))
    return [(line, [cell.strip() for cell in cells]) for line, cells in rows]


def read_whole(stream: BinaryIO, name: str, head: bytes = b"") -> bytes:
    """Read the rest of a file or a pipe, after the `head` already taken, up to the limit."""
    status = os.fstat(stream.fileno())
    if status.st_size <= _MAX_BYTES:
        if stat.S_ISREG(status.st_mode):
            return head + stream.read()
        if (content := read_at_most(stream, _MAX_BYTES, head)) is not None:
            return content
    raise UnknownFormatError(f"{name}: over 2 GB. Split it into smaller files.")


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Read a file or a pipe, up to the limit."""
    try:
        with Path(path).open("rb") as file:
            return read_whole(file, os.fspath(path))
    except OSError as error:
        raise EarbenchError(
            f"{path}: {error.strerror}. Give the path of a readable file."
        ) from None
