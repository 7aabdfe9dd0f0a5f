"""The layout that NIST's and Kaldi's files share: a record on each line, with spaces between."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from earbench.formats.tables.table import Row
from earbench.formats.text import lines_of

_HEAD_CHARACTERS = 1 << 14
_HEAD_RECORDS = 50

NUMBER = r"[-+]?(?:\d++(?:[.,]\d*+)?|\.\d++)(?:[eE][-+]?\d++)?"
is_number = re.compile(NUMBER).fullmatch

COMMENTS = r"(?:\s*+[;#].*+\n)*+\s*+"
"""A pattern for the comments and empty lines above the first record."""


def records_in(text: str) -> Iterator[Row]:
    """Yield the number and the words of each line that is no comment."""
    for number, line in enumerate(lines_of(text), 1):
        words = line.split()
        if words and not words[0].startswith((";", "#")):
            yield number, words


def first_records(text: str) -> list[list[str]]:
    """Return the words of the first few records, by which a format is recognised."""
    if len(text) > _HEAD_CHARACTERS:
        text = text[:_HEAD_CHARACTERS].rpartition("\n")[0]
    return [words for _, words in islice(records_in(text), _HEAD_RECORDS)]


def is_named(path: str, kind: str) -> bool:
    """Whether a file is called `kind`, or has it among its endings, as `dev.ctm.gz` has."""
    return kind in path.lower() and kind in path.rpartition(os.sep)[2].lower().split(".")
