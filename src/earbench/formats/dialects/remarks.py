"""Telling by its name that a column holds remarks, which are never labels or scores."""

import re

# Remarks, in several languages, and what says who annotated, where, when or how well.
_has_word_of_remarks = re.compile(
    r"\bnot(?:e|es|a|as|iz|izen)\b|[ck]omm?ent|remar[kq]|merkung|merking|memo|descri|observ|"
    r"\bobs\b|annotator|analyst|reviewer|author|\bby\b|qualit|certain|confiden|valid|verif|check|"
    r"\b(?:date|time|site|location|file|files|path|sex|info)\b"
).search


def words_of(name: str) -> str:
    """Spell `sel.comment` and `CallType` as words in lower case, with spaces between them."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()


def names_remarks(name: str) -> bool:
    """Whether a column of text with this name says something other than what was heard."""
    return _has_word_of_remarks(words_of(name)) is not None
