"""Regular expressions that users write, in an engine that can be given a time limit."""

import re
from typing import TYPE_CHECKING

from earbench.errors import EarbenchError

if TYPE_CHECKING:
    from regex import Pattern

_MAX_LENGTH = 5000
# The engine unrolls each repeat once more than its least count, so nesting multiplies them.
_MAX_UNROLLED = 100_000
_PART = re.compile(
    r"(?P<aside>\(\?(?:#(?:\\.|[^)])*+|(?:[a-zL-]|V\d)*)\))"
    r"|\{(?P<least>\d+)(?:,\d*)?\}"
    r"|(?P<set>\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*+\])"
    r"|\\.|."
)
# With case ignored, a set gains a branch for each letter in it that folds to two, as ß does.
_WIDE_SET = 200


def compile_regex(pattern: str, *, ignore_case: bool = False) -> "Pattern[str]":
    """Compile a pattern whose `^` and `$` match at each line, or raise `EarbenchError`."""
    import regex

    if len(pattern) > _MAX_LENGTH or _unrolled_size(pattern) > _MAX_UNROLLED:
        raise EarbenchError("the regular expression is too long, or repeats too often.")
    if re.search(r"\(\?[\w-]*V1", pattern):
        # Its nested sets would hide groups from the count above.
        raise EarbenchError("a regular expression cannot use the flag V1. Leave it out.")
    flags = regex.MULTILINE | (regex.IGNORECASE | regex.FULLCASE if ignore_case else 0)
    try:
        return regex.compile(pattern, flags)
    except Exception as error:  # clashing flags and odd escapes raise more than regex.error
        raise EarbenchError(f"{pattern!r} is not a regular expression: {error}.") from error


def _unrolled_size(pattern: str) -> int:
    # Comments and flags, and with (?x) white space too, may stand between a group and its repeat.
    spellings = (pattern, re.sub(r"(?<![\\?])#.*", "", pattern))
    return max(_count_parts(re.sub(r"\s", "", text)) for text in spellings)


def _count_parts(pattern: str) -> int:
    # The size of each open group, and of the part that a repeat would apply to.
    sizes, last = [0], 0
    for part in _PART.finditer(pattern):
        if part["aside"]:
            continue
        if part["least"] or part[0] == "+":
            added = last * int((part["least"] or "1").lstrip("0")[:12] or 0)
            last = 0
        elif part[0] == "(":
            sizes.append(0)
            added = last = 0
        elif part[0] == ")":
            last = sizes[-1]
            added = sizes.pop() if len(sizes) > 1 else 0
        else:
            is_wide = part["set"] and re.search(r"[^\0-\x7f]|\\[^ds\W]|\[:", part["set"])
            added = last = len(part[0]) + (_WIDE_SET if is_wide else 0)
        sizes[-1] += added
    return sum(sizes)
