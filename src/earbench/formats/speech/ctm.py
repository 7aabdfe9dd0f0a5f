"""NIST's CTM, in which recognisers and aligners write the time of each word.

A line is `file channel start duration word [confidence [type [speaker]]]`.
"""

import re
from collections.abc import Iterator, Mapping

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.known_fields import interpret_known, with_recordings
from earbench.formats.speech.lines import COMMENTS, first_records, is_named, is_number, records_in
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import quoted

_HEADER = ("file", "channel", "start", "duration", "word", "confidence", "type", "speaker")
_NO_WORD = ("@", "<eps>")
_WORD = r"[^\s,;]++[ \t]++[012AB][ \t]++\d++\.\d++[ \t]++\d++\.\d++[ \t]++\S"
_is_word_line = re.compile(_WORD).match
_starts_with_word = re.compile(COMMENTS + _WORD).match


def recognises(text: str, name: str) -> bool:
    """Whether the file is named as a CTM, or its first lines can be nothing else."""
    if is_named(name, "ctm"):
        return any(_start_position(words) for words in first_records(text))
    if not _starts_with_word(text):
        return False
    lines = first_records(text)
    if not all(_is_word_line(" ".join(words)) for words in lines):
        return False
    # A table's `file start end score label` repeats its times, or names an audio file.
    if any(is_number(words[0]) or is_audio_name(words[0]) for words in lines):
        return False
    if len({words[2] for words in lines}) * 2 <= len(lines):
        return False
    has_durations = any(float(words[3]) < float(words[2]) for words in lines)
    return has_durations and not all(is_number(words[4]) for words in lines)


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the words. Of alternative transcriptions, only the first is read."""
    alternatives: list[int] = []
    wordless: dict[str, None] = {}

    def rows() -> Iterator[Row]:
        is_alternative = False
        for number, words in records_in(text):
            if words[2:4] == ["*", "*"] and len(words) > 4:
                is_alternative = words[4].upper() == "<ALT>"
                if is_alternative:
                    alternatives.append(number)
                continue
            at = _start_position(words)
            if at is None:
                raise EarbenchError(
                    f"{name}, line {number}: {quoted(' '.join(words))} is not a timed word. Write "
                    "file channel start duration word, and then a confidence if there is one."
                )
            file = " ".join(words[: at - 1])
            if words[at + 2] in _NO_WORD:
                wordless[file] = None
            elif not is_alternative:
                yield number, [file, *words[at - 1 :]]

    table = Table.from_rows(name, _HEADER[:5], rows())
    table.header[: len(_HEADER)] = _HEADER[: len(table.header)]
    if alternatives:
        table.note(f"of alternative words, as in line {alternatives[0]}, only the first was read.")
    read = interpret_known(table, columns, "ctm", label="word", score="confidence")
    return with_recordings(read, [*read.recordings, *wordless], columns)


def _start_position(words: list[str]) -> int | None:
    """Return which word is the start time: the third, unless the file's name has spaces."""
    for at in range(2, len(words) - 2):
        if is_number(words[at]) and is_number(words[at + 1]):
            # In `take 2 1 0.5 0.25 word`, the 1 is the channel.
            is_channel = words[at].isdecimal() and "." in words[at + 1] and at + 3 < len(words)
            if not (is_channel and is_number(words[at + 2]) and not is_number(words[at + 3])):
                return at
    return None
