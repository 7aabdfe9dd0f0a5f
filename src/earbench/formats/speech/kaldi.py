"""Kaldi's `segments` file. A line is `utterance recording start end [channel]`."""

import re
from collections.abc import Iterator, Mapping

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.known_fields import interpret_known
from earbench.formats.speech.lines import (
    COMMENTS,
    NUMBER,
    first_records,
    is_named,
    is_number,
    records_in,
)
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import quoted

_HEADER = ("utterance", "recording", "start", "end", "channel")
_starts_with_segment = re.compile(
    rf"{COMMENTS}(?:[^\s,;]++[ \t]++){{2}}{NUMBER}[ \t]++{NUMBER}(?:[ \t]++\d)?[ \t]*+(?:\n|\Z)"
).match


def recognises(text: str, name: str) -> bool:
    """Whether the file has Kaldi's name and layout, or names utterances after their recordings."""
    is_called_so = is_named(name, "segments")
    if not (is_called_so or _starts_with_segment(text)):
        return False
    lines = [words for words in first_records(text) if _is_segment(words)]
    if not lines or any(is_audio_name(words[0]) for words in lines):
        return False
    if name.endswith("segments"):
        return not all(is_number(words[0]) and is_number(words[1]) for words in lines)
    if not _starts_with_segment(text) or any(is_number(words[1]) for words in lines):
        return False
    return is_called_so or all(len(words[1]) > 1 and words[1] in words[0] for words in lines)


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read each utterance as an event without a label."""
    table = Table.from_rows(name, _HEADER[:4], _rows(text, name))
    table.header[:] = _HEADER[: len(table.header)]
    return interpret_known(table, columns, "kaldi_segments", file="recording")


def _is_segment(words: list[str]) -> bool:
    return len(words) in (4, 5) and all(map(is_number, words[2:]))


def _rows(text: str, name: str) -> Iterator[Row]:
    for number, words in records_in(text):
        if len(words) not in (4, 5):
            raise EarbenchError(
                f"{name}, line {number}: {quoted(' '.join(words))} is not a segment. Write "
                "utterance recording start end."
            )
        if words[3] in ("-1", "-1.0", "-1.00"):
            raise EarbenchError(
                f"{name}, line {number}: an end of -1 stands for the end of the recording, whose "
                "length this file does not give. Write the length in seconds."
            )
        yield number, words
