"""NIST's RTTM, in which diarization systems write who spoke when."""

import re
from collections.abc import Iterator, Mapping

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.interpret import interpret
from earbench.formats.table import Row, Table
from earbench.formats.text import lines_of, quoted

_has_turn = re.compile(
    r"(?:\s*(?:;;|#).*\n){0,50}\s*(?:SPEAKER|SPKR-INFO)[ \t]+\S+[ \t]+(?:\d+|<NA>)(?:[ \t]+\S+){4}"
).match
_is_other_rttm_type = re.compile(
    "SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
).fullmatch


def recognises(text: str, name: str) -> bool:
    """Whether the first line that is no comment describes a speaker."""
    return _has_turn(text) is not None


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the speaker turns."""
    skipped: set[str] = set()

    def turns() -> Iterator[Row]:
        for number, line in enumerate(lines_of(text), 1):
            cells = line.split()
            if not cells or cells[0].startswith((";;", "#")):
                continue
            if _is_other_rttm_type(cells[0]):
                skipped.add(cells[0])
            elif cells[0] == "SPEAKER" and 8 <= len(cells) <= 10:
                yield number, ["" if cell == "<NA>" else cell for cell in cells[1:5] + cells[7:9]]
            else:
                raise EarbenchError(
                    f"{name}, line {number}: {quoted(line)} is not a turn. Write SPEAKER file "
                    "channel onset duration <NA> <NA> speaker <NA> <NA>, with no spaces in names."
                )

    header = ["file", "channel", "onset", "duration", "speaker", "confidence"]
    table = Table.from_rows(name, header, turns())
    if skipped := skipped - {"SPKR-INFO"}:
        table.note(f"only SPEAKER lines were read, not {', '.join(sorted(skipped))}.")
    return interpret(table, columns, "rttm")
