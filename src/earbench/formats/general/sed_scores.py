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

_HEADER = "onset\toffset\t"
_HEAD = 1 << 16


def recognises(text: str, name: str) -> bool:
    """Whether the header starts as sed_scores_eval's does, and the first row ends in a decimal."""
    if not text.startswith(_HEADER):
        return False
    first_row = text[:_HEAD].split("\n", 2)[:2][-1]
    return "." in first_row.rpartition("\t")[2]


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the frames."""
    table = None if columns else _table_of_numbers(text, name)
    return (table and read_frame_table(table, columns)) or read_delimited(text, name, columns)


def _table_of_numbers(text: str, name: str) -> Table | None:
    """Return the table, if every row has nothing but a plain number in every column."""
    from pydantic_core import from_json

    heading, _, body = text.partition("\n")
    if '"' in text or any(mark in body for mark in ",[{lu"):
        return None
    rows = body.rstrip().replace("\t", ",").replace("\n", "],[")
    try:
        numbers = np.array(from_json(f"[[{rows}]]"), dtype=np.float64).T.copy()
    except (ValueError, OverflowError):
        return None
    header = [cell.strip() for cell in heading.split("\t")]
    if len(numbers) != len(header) or not (np.abs(numbers) <= LARGEST).all():
        return None
    return Table(
        name,
        header,
        [column.tolist for column in numbers],
        numbers.shape[1],
        lambda row: f"line {row + 2}",
        is_text=False,
        numbers=dict(enumerate(numbers)),
    )
