"""The tables of frame scores that sed_scores_eval writes, read quickly.

A data set has thousands of them, with millions of long decimals. A JSON parser reads those ten
times as fast as a reader of tables can. Any table that is not so regular is read as others are.
"""

from collections.abc import Mapping

import numpy as np

from earbench.formats.annotations import Annotations
from earbench.formats.frame_scores import read_frame_table
from earbench.formats.numbers import LARGEST
from earbench.formats.table import Table
from earbench.formats.tabular import read_delimited
from earbench.formats.text import decode

_HEADER = b"onset\toffset\t"
_HEAD = 1 << 16
_NUMBER_CHARACTERS = b"0123456789.eE+-"
_TO_COMMAS = bytes.maketrans(b"\t\n", b",,")


def recognises(content: bytes, name: str) -> bool:
    """Whether the header starts as sed_scores_eval's does, and the first row ends in a decimal.

    Only ASCII is taken, which needs no decoding.
    """
    if not content.startswith(_HEADER):
        return False
    first_row = content[:_HEAD].split(b"\n", 2)[:2][-1]
    return b"." in first_row.rpartition(b"\t")[2] and content.isascii()


def parse(content: bytes, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the frames."""
    table = None if columns else _table_of_numbers(content, name)
    frames = table and read_frame_table(table, columns)
    return frames or read_delimited(decode(content, name), name, columns)


def _table_of_numbers(content: bytes, name: str) -> Table | None:
    """Return the table, if every row has nothing but a plain number in every column."""
    from pydantic_core import from_json

    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    heading, _, body = content.rstrip().partition(b"\n")
    names = heading.decode().split("\t")
    if b'"' in heading or not "".join(names).isprintable():
        return None
    separators = body.translate(None, _NUMBER_CHARACTERS) + b"\n"
    count = len(separators) // len(names)
    if separators != (b"\t" * (len(names) - 1) + b"\n") * count:
        return None
    try:
        cells = from_json(b"[%b]" % body.translate(_TO_COMMAS))
        numbers = np.fromiter(cells, np.float64, len(cells)).reshape(count, len(names)).T.copy()
    except (ValueError, OverflowError):
        return None
    if np.abs(numbers).max() > LARGEST:
        return None
    return Table(
        name,
        [cell.strip() for cell in names],
        [column.tolist for column in numbers],
        count,
        lambda row: f"line {row + 2}",
        is_text=False,
        numbers=dict(enumerate(numbers)),
    )
