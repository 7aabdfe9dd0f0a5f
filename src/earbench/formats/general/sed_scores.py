"""The tables of frame scores that sed_scores_eval writes, read quickly.

A data set has thousands of them, with millions of long decimals. A JSON parser reads those ten
times as fast as a reader of tables can. Any table that is not so regular is read as others are.
"""

import struct
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from earbench.core.events import Floats
from earbench.formats.annotations import Annotations
from earbench.formats.fields.frame_scores import read_frame_table
from earbench.formats.tables.numbers import LARGEST
from earbench.formats.tables.reading import read_delimited
from earbench.formats.tables.table import Table
from earbench.formats.text import decode

_HEADER = b"onset\toffset\t"
_HEAD = 1 << 16
# Larger tables are not kept for the next file, as that would save no time worth the memory.
_MOST_SHARED = 100_000
_NUMBER_CHARACTERS = b"0123456789.eE+-"
_TO_COMMAS = bytes.maketrans(b"\t\n", b",,")


def parse(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read sed_scores_eval's frame scores.

    The table has `onset`, `offset` and a column of scores for each label, with a row for each
    frame. It is recognised by that header, and by a decimal at the end of its first row.
    """
    if not content.startswith(_HEADER):
        return None
    first_row = content[:_HEAD].split(b"\n", 2)[:2][-1]
    # ASCII needs no decoding.
    if b"." not in first_row.rpartition(b"\t")[2] or not content.isascii():
        return None
    parsed = None if columns else _parse_numbers(content)
    frames = parsed and _read_frames(*parsed, name)
    return frames or read_delimited(decode(content, name), name, columns)


def _parse_numbers(content: bytes) -> tuple[str, Floats] | None:
    """Return the header and the columns, if every cell holds nothing but a plain number."""
    from pydantic_core import from_json

    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    heading, _, body = content.rstrip().partition(b"\n")
    if b'"' in heading or not heading.decode().replace("\t", "").isprintable():
        return None
    width = heading.count(b"\t") + 1
    separators = body.translate(None, _NUMBER_CHARACTERS) + b"\n"
    if separators != (b"\t" * (width - 1) + b"\n") * (len(separators) // width):
        return None
    try:
        cells = from_json(b"[%b]" % body.translate(_TO_COMMAS))
        numbers = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except (ValueError, OverflowError, struct.error):
        return None
    return heading.decode(), numbers.reshape(-1, width).T.copy()


def _read_frames(heading: str, columns: Floats, name: str) -> Annotations | None:
    times, scores = columns[:2], columns[2:].ravel()
    are_probabilities = scores.min() >= 0 and scores.max() <= 1
    if are_probabilities and len(scores) <= _MOST_SHARED:
        blank = _frames_of_zeros(heading, times.tobytes())
        if blank and len(blank.events) == len(scores):
            return replace(blank, events=replace(blank.events, score=scores))
    return _read_columns(heading, columns, name)


@lru_cache(maxsize=8)
def _frames_of_zeros(heading: str, times: bytes) -> Annotations | None:
    """Read a table whose scores are all zero. Most tables of a data set differ in nothing else."""
    edges = np.frombuffer(times).reshape(2, -1)
    zeros = np.zeros((heading.count("\t") - 1, edges.shape[1]))
    blank = _read_columns(heading, np.concatenate([edges, zeros]), "frames")
    if blank:
        for shared in (blank.events.start, blank.events.end, blank.events.label):
            shared.flags.writeable = False
    return blank


def _read_columns(heading: str, columns: Floats, name: str) -> Annotations | None:
    if np.abs(columns).max() > LARGEST:
        return None
    table = Table(
        name,
        [cell.strip() for cell in heading.split("\t")],
        [column.tolist for column in columns],
        columns.shape[1],
        lambda row: f"line {row + 2}",
        is_text=False,
        numbers=dict(enumerate(columns)),
    )
    return read_frame_table(table, {})
