"""NIST's UEM, which lists the stretches of each recording that are to be scored.

A line is `file channel start end`. The stretches are no events.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from earbench.core.events import NO_EVENTS
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.known_fields import interpret_known
from earbench.formats.speech.lines import COMMENTS, first_records, is_named, is_number, records_in
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import quoted

_STRETCH = r"[^\s,;]++[ \t]++(?:1|NA|<NA>)[ \t]++\d++\.\d++[ \t]++\d++\.\d++[ \t]*+(?:\n|\Z)"
_is_stretch = re.compile(_STRETCH).match
_starts_with_stretch = re.compile(COMMENTS + _STRETCH).match


def recognises(text: str, name: str) -> bool:
    """Whether the file is named as a UEM, or its first lines can be nothing else."""
    if is_named(name, "uem"):
        return any(map(_has_stretch, first_records(text)))
    if not _starts_with_stretch(text):
        return False
    lines = first_records(text)
    if not all(_is_stretch(" ".join(words)) and not is_number(words[0]) for words in lines):
        return False
    if any(float(words[3]) <= float(words[2]) for words in lines):
        return False
    # A single line may as well be `file start end score`, unless it would then end too early.
    return len(lines) > 1 or any(words[1] != "1" or float(words[2]) < 1 for words in lines)


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the stretches as those that were annotated, or as events if the user names a start."""
    table = Table.from_rows(name, ("file", "channel", "start", "end"), _rows(text, name))
    if "start" in columns and columns["start"].isdecimal():
        return interpret_known(table, columns, "uem")
    # Other choices of columns are meant for the labels that lie beside it.
    read = interpret_known(table, {}, "uem")
    return replace(read, events=NO_EVENTS, annotated=read.events)


def _has_stretch(words: list[str]) -> bool:
    return len(words) >= 4 and all(map(is_number, words[-2:]))


def _rows(text: str, name: str) -> Iterator[Row]:
    for number, words in records_in(text):
        if not _has_stretch(words):
            raise EarbenchError(
                f"{name}, line {number}: {quoted(' '.join(words))} is not a stretch to score. "
                "Write file channel start end."
            )
        yield number, [" ".join(words[:-3]), *words[-3:]]
