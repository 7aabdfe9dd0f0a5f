"""Praat's TextGrid, in its long and short text forms."""

import re
from collections.abc import Iterator, Mapping

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.interpret import interpret
from earbench.formats.fields.tiers import chosen_tiers
from earbench.formats.tables.table import Row, Table
from earbench.formats.text import line_at, quoted

_has_file_type = re.compile(r'\s*(?:File type = )?"ooTextFile').match

# Long and short TextGrids hold the same strings, flags and numbers; the rest is decoration.
_PRAAT_TOKEN = re.compile(r'"((?:[^"]++|"")*+)"|!.*|(?<!\S)([-+.\d<]\S*)|(?<== )([^\s"]+)')


class _Tokens:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._matches = (match for match in _PRAAT_TOKEN.finditer(text) if match.lastindex)
        self._position = 0
        self.line = 1

    def take(self, what: str, *, is_string: bool = False) -> str:
        match = next(self._matches, None)
        if match is None:
            raise self.error(f"the file ends where {what} should be")
        self.line += self._text.count("\n", self._position, match.start())
        self._position = match.start()
        if (match[1] is not None) != is_string:
            raise self.error(f"expected {what}, but found {quoted(match[0])}")
        return match[1].replace('""', '"') if is_string else match[0]

    def count(self, what: str) -> int:
        token = self.take(f"the number of {what}")
        if not token.isdecimal() or len(token) > 12:
            raise self.error(f"expected the number of {what}, but found {quoted(token)}")
        return int(token)

    def finish(self) -> None:
        if match := next(self._matches, None):
            self.line = line_at(self._text, match.start())
            raise self.error("there is more here than the file's own counts announce")

    def error(self, problem: str) -> EarbenchError:
        return EarbenchError(
            f"{self._name}, line {self.line}: {problem}. Save it from Praat again, as a text file."
        )


def parse(text: str, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Praat TextGrid.

    The long and the short text form are both read. Each labelled interval or point is an event, and
    blank intervals are not. All tiers are read unless you choose some.
    """
    if not _has_file_type(text):
        return None
    tiers: list[str] = []
    numbered = _textgrid_rows(_Tokens(text, name), tiers)
    chosen = None
    if "tier" in columns:
        numbered = iter(list(numbered))  # which finds the names of all tiers
        chosen = chosen_tiers(tiers, columns, name)
    rows = (row for tier, row in numbered if chosen is None or tier in chosen)
    table = Table.from_rows(name, ["xmin", "xmax", "text", "tier"], rows)
    return interpret(table, columns, "textgrid")


def _textgrid_rows(tokens: _Tokens, tiers: list[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row after its tier's position, and add the tiers' names to `tiers`."""
    tokens.take("the file type", is_string=True)
    if (kind := tokens.take("the object class", is_string=True)) != "TextGrid":
        raise tokens.error(f"this is a {quoted(kind)}, not a TextGrid")
    tokens.take("a start time")
    tokens.take("an end time")
    tier_count = tokens.count("tiers") if tokens.take("<exists>") == "<exists>" else 0
    for _ in range(tier_count):
        has_intervals = tokens.take("a tier's class", is_string=True) == "IntervalTier"
        tier = tokens.take("a tier's name", is_string=True)
        tiers.append(tier)
        tokens.take("a start time")
        tokens.take("an end time")
        for _ in range(tokens.count("intervals or points")):
            start = tokens.take("a time")
            line = tokens.line
            end = tokens.take("an end time") if has_intervals else start
            if (label := tokens.take("a label in quotes", is_string=True)).strip():
                yield len(tiers) - 1, (line, [start, end, label, tier])
    tokens.finish()
