"""NIST's and Kaldi's lists, which have a record on each line and spaces between its words.

| Format | A line | Holds |
|---|---|---|
| RTTM | `SPEAKER file channel onset duration <NA> <NA> speaker confidence <NA>` | Who spoke when |
| CTM | `file channel start duration word [confidence [type [speaker]]]` | A recogniser's words |
| UEM | `file channel start end` | The stretches to score, which are no events |
| Kaldi's `segments` | `utterance recording start end [channel]` | Utterances |
"""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from operator import itemgetter

from earbench.core.events import NO_EVENTS
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.known_fields import interpret_known, with_recordings
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import lines_of, quoted

_HEAD_CHARACTERS = 1 << 14
_HEAD_RECORDS = 50
_NUMBER = r"[-+]?(?:\d++(?:[.,]\d*+)?|\.\d++)(?:[eE][-+]?\d++)?"
_is_number = re.compile(_NUMBER).fullmatch
# The comments and empty lines above the first record.
_COMMENTS = r"(?:\s*+[;#].*+\n)*+\s*+"

_CTM_HEADER = ("file", "channel", "start", "duration", "word", "confidence", "type", "speaker")
_NO_WORD = ("@", "<eps>")
_WORD = r"[^\s,;]++[ \t]++[012AB][ \t]++\d++\.\d++[ \t]++\d++\.\d++[ \t]++\S"
_is_word_line = re.compile(_WORD).match
_starts_with_word = re.compile(_COMMENTS + _WORD).match

_STRETCH = r"[^\s,;]++[ \t]++(?:1|NA|<NA>)[ \t]++\d++\.\d++[ \t]++\d++\.\d++[ \t]*+(?:\n|\Z)"
_is_stretch = re.compile(_STRETCH).match
_starts_with_stretch = re.compile(_COMMENTS + _STRETCH).match

_KALDI_HEADER = ("utterance", "recording", "start", "end", "channel")
_starts_with_segment = re.compile(
    rf"{_COMMENTS}(?:[^\s,;]++[ \t]++){{2}}{_NUMBER}[ \t]++{_NUMBER}(?:[ \t]++\d)?[ \t]*+(?:\n|\Z)"
).match

_NOTHING = "<NA>"
_RTTM_TYPES = (
    "SPEAKER", "SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX",
    "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB", "A/P",
)  # fmt: skip
_RTTM_HEADER = ("file", "channel", "onset", "duration", "speaker", "confidence")
_usual_cells = itemgetter(1, 2, 3, 4, 7)
_starts_with_record = re.compile(
    rf"{_COMMENTS}(?:(?:SPEAKER|SPKR-INFO)[ \t]+\S+[ \t]+(?:\d+|<NA>)(?:[ \t]+\S+){{4}}"
    rf"|(?:{'|'.join(_RTTM_TYPES)})[ \t].{{1,1000}}?[ \t](?:{_NUMBER}|<NA>)[ \t].{{0,1000}}?<NA>)"
).match


def _records_in(text: str) -> Iterator[Row]:
    """Yield the number and the words of each line that is no comment."""
    for number, line in enumerate(lines_of(text), 1):
        words = line.split()
        if words and not words[0].startswith((";", "#")):
            yield number, words


def _bad_record(name: str, line: int, words: list[str], what: str, layout: str) -> EarbenchError:
    """Return the error for a line that is not `what` its format holds."""
    shown = quoted(" ".join(words))
    return EarbenchError(f"{name}, line {line}: {shown} is not {what}. Write {layout}.")


def _first_records(text: str) -> list[list[str]]:
    """Return the words of the first few records, by which a format is recognised."""
    if len(text) > _HEAD_CHARACTERS:
        text = text[:_HEAD_CHARACTERS].rpartition("\n")[0]
    return [words for _, words in islice(_records_in(text), _HEAD_RECORDS)]


def _is_named(path: str, kind: str) -> bool:
    """Whether a file is called `kind`, or has it among its endings, as `dev.ctm.gz` has."""
    return kind in path.lower() and kind in path.rpartition(os.sep)[2].lower().split(".")


def parse_ctm(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read CTM.

    Each word is an event, and its confidence is the score. Of alternative transcriptions, only the
    first is read. `@` and `<eps>` are not words. Under another ending, or as a tool's output, a CTM
    is recognised only if its first lines fit no other layout.
    """
    if not _is_ctm(text, name):
        return None
    alternatives: list[int] = []
    wordless: dict[str, None] = {}

    def rows() -> Iterator[Row]:
        is_alternative = False
        for number, words in _records_in(text):
            if words[2:4] == ["*", "*"] and len(words) > 4:
                is_alternative = words[4].upper() == "<ALT>"
                if is_alternative:
                    alternatives.append(number)
                continue
            at = _start_position(words)
            if at is None:
                layout = "file channel start duration word, and then a confidence if there is one"
                raise _bad_record(name, number, words, "a timed word", layout)
            file = " ".join(words[: at - 1])
            if words[at + 2] in _NO_WORD:
                wordless[file] = None
            elif not is_alternative:
                yield number, [file, *words[at - 1 :]]

    table = Table.from_rows(name, _CTM_HEADER[:5], rows())
    table.header[: len(_CTM_HEADER)] = _CTM_HEADER[: len(table.header)]
    if alternatives:
        table.note(f"of alternative words, as in line {alternatives[0]}, only the first was read.")
    read = interpret_known(table, columns, "ctm", label="word", score="confidence")
    return with_recordings(read, [*read.recordings, *wordless], columns)


def _is_ctm(text: str, name: str) -> bool:
    """Whether the file is named as a CTM, or its first lines can be nothing else."""
    if _is_named(name, "ctm"):
        return any(_start_position(words) for words in _first_records(text))
    if not _starts_with_word(text):
        return False
    lines = _first_records(text)
    if not all(_is_word_line(" ".join(words)) for words in lines):
        return False
    # A table's `file start end score label` repeats its times, or names an audio file.
    if any(_is_number(words[0]) or is_audio_name(words[0]) for words in lines):
        return False
    if len({words[2] for words in lines}) * 2 <= len(lines):
        return False
    has_durations = any(float(words[3]) < float(words[2]) for words in lines)
    return has_durations and not all(_is_number(words[4]) for words in lines)


def _start_position(words: list[str]) -> int | None:
    """Return which word is the start time: the third, unless the file's name has spaces."""
    for at in range(2, len(words) - 2):
        if _is_number(words[at]) and _is_number(words[at + 1]):
            # In `take 2 1 0.5 0.25 word`, the 1 is the channel.
            is_channel = words[at].isdecimal() and "." in words[at + 1] and at + 3 < len(words)
            if not (is_channel and _is_number(words[at + 2]) and not _is_number(words[at + 3])):
                return at
    return None


def parse_uem(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read UEM.

    A UEM lists the stretches to judge, and has no events unless you name a `start` column. Put it
    in one folder with the RTTM files, or give it as `--annotated` or a suite's `annotated`.
    `earbench convert` prints its stretches. Under another ending it is recognised only if its first
    lines fit no other layout.
    """
    if not _is_uem(text, name):
        return None
    table = Table.from_rows(name, ("file", "channel", "start", "end"), _stretches(text, name))
    if "start" in columns and columns["start"].isdecimal():
        return interpret_known(table, columns, "uem")
    # Other choices of columns are meant for the labels that lie beside it.
    read = interpret_known(table, {}, "uem")
    return replace(read, events=NO_EVENTS, annotated=read.events)


def _is_uem(text: str, name: str) -> bool:
    """Whether the file is named as a UEM, or its first lines can be nothing else."""
    if _is_named(name, "uem"):
        return any(map(_has_stretch, _first_records(text)))
    if not _starts_with_stretch(text):
        return False
    lines = _first_records(text)
    if not all(_is_stretch(" ".join(words)) and not _is_number(words[0]) for words in lines):
        return False
    if any(float(words[3]) <= float(words[2]) for words in lines):
        return False
    # A single line may as well be `file start end score`, unless it would then end too early.
    return len(lines) > 1 or any(words[1] != "1" or float(words[2]) < 1 for words in lines)


def _has_stretch(words: list[str]) -> bool:
    return len(words) >= 4 and all(map(_is_number, words[-2:]))


def _stretches(text: str, name: str) -> Iterator[Row]:
    for number, words in _records_in(text):
        if not _has_stretch(words):
            raise _bad_record(name, number, words, "a stretch to score", "file channel start end")
        yield number, [" ".join(words[:-3]), *words[-3:]]


def parse_kaldi(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Kaldi segments.

    Each utterance is an event without a label. An end of `-1` is refused. In a folder, a file
    called `segments` is read too. Under another name it is recognised only if its first lines fit
    no other layout.
    """
    if not _is_kaldi(text, name):
        return None
    table = Table.from_rows(name, _KALDI_HEADER[:4], _segments(text, name))
    table.header[:] = _KALDI_HEADER[: len(table.header)]
    return interpret_known(table, columns, "kaldi_segments", file="recording")


def _is_kaldi(text: str, name: str) -> bool:
    """Whether the file has Kaldi's name and layout, or names utterances after their recordings."""
    is_called_so = _is_named(name, "segments")
    if not (is_called_so or _starts_with_segment(text)):
        return False
    lines = [words for words in _first_records(text) if len(words) in (4, 5)]
    lines = [words for words in lines if all(map(_is_number, words[2:]))]
    if not lines or any(is_audio_name(words[0]) for words in lines):
        return False
    if name.endswith("segments"):
        return not all(_is_number(words[0]) and _is_number(words[1]) for words in lines)
    if not _starts_with_segment(text) or any(_is_number(words[1]) for words in lines):
        return False
    return is_called_so or all(len(words[1]) > 1 and words[1] in words[0] for words in lines)


def _segments(text: str, name: str) -> Iterator[Row]:
    for number, words in _records_in(text):
        if len(words) not in (4, 5):
            raise _bad_record(name, number, words, "a segment", "utterance recording start end")
        if words[3] in ("-1", "-1.0", "-1.00"):
            raise EarbenchError(
                f"{name}, line {number}: an end of -1 stands for the end of the recording, whose "
                "length this file does not give. Write the length in seconds."
            )
        yield number, words


def parse_rttm(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read RTTM.

    Each `SPEAKER` line is an event, labelled with the speaker. Names of files and speakers may
    contain spaces. A `NOSCORE` line marks a stretch that is not judged.
    """
    if not _starts_with_record(text):
        return None
    skipped: set[str] = set()
    unscored: list[Row] = []

    def turns() -> Iterator[Row]:
        for number, words in _records_in(text):
            kind = words[0]
            # On nearly all lines no name has a space, and there is no confidence.
            is_usual = len(words) == 10 and words[5] == words[8] == words[9] == _NOTHING
            if kind == "SPEAKER" and is_usual:
                yield number, ["" if word == _NOTHING else word for word in _usual_cells(words)]
            elif kind in _RTTM_TYPES and kind not in ("SPEAKER", "NOSCORE"):
                skipped.add(kind)
            elif kind not in _RTTM_TYPES or (cells := _turn_cells(words)) is None:
                layout = "SPEAKER file channel onset duration <NA> <NA> speaker <NA> <NA>"
                raise _bad_record(name, number, words, "a turn", layout)
            elif kind == "SPEAKER":
                yield number, cells
            else:
                unscored.append((number, cells[:4]))

    table = Table.from_rows(name, _RTTM_HEADER, turns())
    if skipped := skipped - {"SPKR-INFO"}:
        table.note(f"only SPEAKER lines were read, not {', '.join(sorted(skipped))}.")
    read = interpret(table, columns, "rttm")
    if not unscored:
        return read
    files = {"file": columns["file"]} if "file" in columns else {}
    stretches = interpret(Table.from_rows(name, _RTTM_HEADER[:4], unscored), files, "rttm")
    return replace(with_recordings(read, stretches.recordings, columns), unjudged=stretches.events)


def _turn_cells(words: list[str]) -> list[str] | None:
    """Return a cell for each column of `_RTTM_HEADER`, or None if the words do not make a record.

    Tools write names as they are, even with spaces, so a line is divided at its first `<NA>`.
    """
    if len(words) < 8:
        return None
    after_times = 5
    if words[5] != _NOTHING and _NOTHING in words[6:]:
        first_gap = words.index(_NOTHING, 6)
        if all(map(_is_number, words[first_gap - 2 : first_gap])):
            after_times = first_gap
    speaker = words[after_times + 2 :]
    # The confidence and the look-ahead time follow the speaker, though either may be left out.
    after_speaker: list[str] = []
    while len(speaker) > 1 and len(after_speaker) < 2:
        if speaker[-1] != _NOTHING and not _is_number(speaker[-1]):
            break
        after_speaker.insert(0, speaker.pop())
    if not speaker or (len(speaker) > 1 and _NOTHING in speaker):
        return None
    cells = [
        " ".join(words[1 : after_times - 3]),
        *words[after_times - 3 : after_times],
        " ".join(speaker),
        *after_speaker[:1],
    ]
    return ["" if cell == _NOTHING else cell for cell in cells]
