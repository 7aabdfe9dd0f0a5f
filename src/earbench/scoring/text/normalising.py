"""Bringing both transcripts to one spelling, so that only the words can differ."""

import sys
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Literal, get_args

from earbench.errors import EarbenchError, require_extra, suggest

Normalization = Literal["basic", "english", "none"]

DESCRIPTIONS = {
    "basic": "Case, Unicode forms and punctuation are ignored.",
    "english": "Both sides are normalised as by Whisper's English normaliser.",
    "none": "Words are compared as they are written.",
}

_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ´`＇", "'"))
_ASCII_PUNCTUATION = bytes(x for x in range(128) if unicodedata.category(chr(x))[0] == "P")
_ASCII = bytes.maketrans(
    _ASCII_PUNCTUATION.replace(b"'", b"") + b"`", b" " * (len(_ASCII_PUNCTUATION) - 1) + b"'"
)
# The package that carries Whisper's normaliser has added these rules, which Whisper lacks. The last
# would turn "the cause" into "the because".
_NOT_WHISPERS = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")


def normalizer(name: str) -> Callable[[str], str]:
    """Return the function that normalises a text in the named way.

    >>> normalizer("basic")("“It’s twenty-ONE,” she said.")
    "it's twenty one she said"
    """
    if name not in get_args(Normalization):
        raise EarbenchError(f"There is no normalisation {name!r}. {suggest(name, DESCRIPTIONS)}")
    if name == "english":
        require_extra("The normalisation `english`", "speech", "whisper_normalizer")
    return {"basic": _basic, "english": _english, "none": _as_written}[name]


def _as_written(text: str) -> str:
    """Line breaks and tabs only separate words, as a space does."""
    text = text.strip()
    return text if text.isprintable() else " ".join(text.split())


def _basic(text: str) -> str:
    if text.isascii():
        text = text.encode().lower().translate(_ASCII).decode()
    else:
        text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).casefold()
        # Folding gives the Turkish İ a second dot.
        text = _replacers()[0]("", text.replace("i\u0307", "i"))
        text = _replacers()[1](" ", unicodedata.normalize("NFKC", text))
    if "'" in text:
        text = _replacers()[2](" ", text)
    return " ".join(text.split())


@cache
def _replacers() -> list[Callable[[str, str], str]]:
    """Return what replaces invisible characters, punctuation, and apostrophes outside words."""
    import regex

    # A space of no width separates the words of Thai and Khmer.
    invisible = r"[\p{Default_Ignorable_Code_Point}--\u200b]"
    punctuation = r"[[\p{P}\u200b]--']"
    quote = r"(?<![\p{L}\p{M}\p{N}])'|'(?![\p{L}\p{N}])"
    return [regex.compile(pattern, regex.V1).sub for pattern in (invisible, punctuation, quote)]


def _english(text: str) -> str:
    # The normaliser turns each number into an int, and a recogniser that is stuck in a loop can
    # write more digits than Python converts by default.
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return " ".join(_whisper_normalizer()(text).split())
    finally:
        sys.set_int_max_str_digits(limit)


@cache
def _whisper_normalizer() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    whispers = EnglishTextNormalizer()
    for rule in _NOT_WHISPERS:
        whispers.replacers.pop(rule, None)
    normalize: Callable[[str], str] = whispers
    return normalize
