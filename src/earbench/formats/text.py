"""Decoding a file's bytes, and finding lines in its text."""

import re
from collections.abc import Iterator
from itertools import chain

from earbench.formats.annotations import UnknownFormatError

_CODE_PAGE = "cp1252"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", _CODE_PAGE]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_BLOCK = 1 << 16


def decode(content: bytes, name: str) -> str:
    """Return the text, with `\\n` for every kind of line end."""
    return decode_with_encoding(content, name)[0]


def decode_with_encoding(content: bytes, name: str) -> tuple[str, bool]:
    """Return the text as `decode` does, and whether it was Unicode and not Windows-1252."""
    from charset_normalizer import from_bytes

    # A table of numbers and codes looks like no language, so the library is given next to nothing
    # to judge. It then takes the encoding of a BOM, or else the first under which all is valid.
    match = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise UnknownFormatError(
            f"{name}: this is not text in a known encoding. Save it as UTF-8 text or as .xlsx."
        )
    return _tidy(str(match), name), match.encoding != _CODE_PAGE


def _tidy(text: str, name: str) -> str:
    text = text.replace("\ufeff", "")  # also where files were joined
    if control := _CONTROL.search(text, 0, _BLOCK) or ("\0" in text and _CONTROL.search(text)):
        raise UnknownFormatError(
            f"{name}, line {line_at(text, control.start())}: this is not text; it has the control "
            f"character {control[0]!r}. If it is text, its encoding is not known (UTF-16 needs a "
            "BOM). Save it as UTF-8 text or as .xlsx."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\x1a")


def lines_of(text: str) -> Iterator[str]:
    """Yield the lines without holding them all at once."""

    def blocks() -> Iterator[list[str]]:
        position = 0
        while (stop := text.find("\n", position + _BLOCK)) >= 0:
            yield text[position:stop].split("\n")
            position = stop + 1
        yield text[position:].split("\n")

    return chain.from_iterable(blocks())


def line_at(text: str, position: int) -> int:
    """Return the number, from 1, of the line that holds a character."""
    return text.count("\n", 0, position) + 1


def quoted(value: object) -> str:
    """Show a user's value in a message, briefly."""
    shown = repr(value)
    return shown if len(shown) <= 70 else f"{shown[:66]}...{shown[-1]}"
