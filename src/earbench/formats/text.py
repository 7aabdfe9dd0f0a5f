"""Bytes as text."""

import re
from collections.abc import Iterator

from earbench.formats.annotations import UnknownFormatError

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_NARROW = ["utf_8", "cp1252"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_BLOCK = 1 << 16


def decode(content: bytes, name: str) -> str:
    """Return the text, with `\\n` for every kind of line end."""
    text = content.decode(errors="replace")
    if "\0" in text or "\ufffd" in text:
        from charset_normalizer import from_bytes

        # Any mess is allowed: a table of numbers and codes does not look like a language.
        encodings = _WIDE if content.count(0) * 10 > len(content) else _NARROW
        match = from_bytes(content, cp_isolation=encodings, threshold=100).best()
        if match is None:
            raise UnknownFormatError(
                f"{name}: this is not text in a known encoding. Save it as UTF-8 text or as .xlsx."
            )
        text = str(match)
    text = text.replace("\ufeff", "")  # also where files were joined
    if control := _CONTROL.search(text, 0, _BLOCK) or ("\0" in text and _CONTROL.search(text)):
        raise UnknownFormatError(
            f"{name}, line {line_at(text, control.start())}: this is not text; it has the control "
            f"character {control[0]!r}. Save the table as UTF-8 text or as .xlsx."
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
