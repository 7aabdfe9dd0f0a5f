"""NIST's RTTM, in which diarization systems write who spoke when.

A line is `SPEAKER file channel onset duration <NA> <NA> speaker confidence <NA>`. Tools write the
names of files and speakers as they are, even with spaces, so a line is divided at its first `<NA>`.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter

from earbench.formats.annotations import Annotations
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.known_fields import with_recordings
from earbench.formats.speech.nist import COMMENTS, NUMBER, bad_record, is_number, records_in
from earbench.formats.tables.table import Row, Table

_NOTHING = "<NA>"
_TYPES = (
    "SPEAKER", "SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX",
    "NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB", "A/P",
)  # fmt: skip
_HEADER = ("file", "channel", "onset", "duration", "speaker", "confidence")
_usual_cells = itemgetter(1, 2, 3, 4, 7)
_starts_with_record = re.compile(
    rf"{COMMENTS}(?:(?:SPEAKER|SPKR-INFO)[ \t]+\S+[ \t]+(?:\d+|<NA>)(?:[ \t]+\S+){{4}}"
    rf"|(?:{'|'.join(_TYPES)})[ \t].{{1,1000}}?[ \t](?:{NUMBER}|<NA>)[ \t].{{0,1000}}?<NA>)"
).match


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read the speaker turns. A `NOSCORE` line gives a stretch that is not judged."""
    if not _starts_with_record(text):
        return None
    skipped: set[str] = set()
    unscored: list[Row] = []

    def turns() -> Iterator[Row]:
        for number, words in records_in(text):
            kind = words[0]
            if kind == "SPEAKER" and _is_usual(words):
                yield number, ["" if word == _NOTHING else word for word in _usual_cells(words)]
            elif kind in _TYPES and kind not in ("SPEAKER", "NOSCORE"):
                skipped.add(kind)
            elif kind not in _TYPES or (cells := _cells(words)) is None:
                layout = "SPEAKER file channel onset duration <NA> <NA> speaker <NA> <NA>"
                raise bad_record(name, number, words, "a turn", layout)
            elif kind == "SPEAKER":
                yield number, cells
            else:
                unscored.append((number, cells[:4]))

    table = Table.from_rows(name, _HEADER, turns())
    if skipped := skipped - {"SPKR-INFO"}:
        table.note(f"only SPEAKER lines were read, not {', '.join(sorted(skipped))}.")
    read = interpret(table, columns, "rttm")
    if not unscored:
        return read
    files = {"file": columns["file"]} if "file" in columns else {}
    stretches = interpret(Table.from_rows(name, _HEADER[:4], unscored), files, "rttm")
    return replace(with_recordings(read, stretches.recordings, columns), unjudged=stretches.events)


def _is_usual(words: list[str]) -> bool:
    """Whether a line is as nearly all are: no name has a space, and there is no confidence."""
    return len(words) == 10 and words[5] == words[8] == words[9] == _NOTHING


def _cells(words: list[str]) -> list[str] | None:
    """Return a cell for each column of `_HEADER`, or None if the words do not make a record."""
    if len(words) < 8:
        return None
    after_times = 5
    if words[5] != _NOTHING and _NOTHING in words[6:]:
        first_gap = words.index(_NOTHING, 6)
        if all(map(is_number, words[first_gap - 2 : first_gap])):
            after_times = first_gap
    speaker = words[after_times + 2 :]
    # The confidence and the look-ahead time follow the speaker, though either may be left out.
    after_speaker: list[str] = []
    while len(speaker) > 1 and len(after_speaker) < 2:
        if speaker[-1] != _NOTHING and not is_number(speaker[-1]):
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
