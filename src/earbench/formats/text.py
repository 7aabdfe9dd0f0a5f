"""Bytes as text."""

import re
from collections.abc import Iterator

from earbench.formats.annotations import UnknownFormatError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_BLOCK = 1 << 16


def decode(content: bytes, name: str) -> str:
    """Return the text, with `\\n` for every kind of line end."""
    if content.isascii() and b"\0" not in content:
        text = content.decode()
    else:
        from charset_normalizer import from_bytes

        # Any mess is allowed: a table of numbers and codes does not look like a language.
        match = from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
        ).best()
        text = "\0" if match is None else str(match).replace("\ufeff", "")
    if "\0" in text or _CONTROL.search(text, 0, _BLOCK):
        raise UnknownFormatError(
            f"{name}: this is not text in a known encoding. Save it as UTF-8 text or as .xlsx."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\x1a")


def lines_of(text: str) -> Iterator[str]:
    """Yield the lines without holding them all at once."""
    position = 0
    while (stop := text.find("\n", position + _BLOCK)) >= 0:
        yield from text[position:stop].split("\n")
        position = stop + 1
    yield from text[position:].split("\n")


def line_at(text: str, position: int) -> int:
    """Return the number, from 1, of the line that holds a character."""
    return text.count("\n", 0, position) + 1


def quoted(value: object) -> str:
    """Show a user's value in a message, briefly."""
    shown = repr(value)
    return shown if len(shown) <= 70 else f"{shown[:66]}...{shown[-1]}"
