"""Regular expressions that users write, in an engine that can be given a time limit."""

import re
from math import prod

import regex

from earbench.errors import EarbenchError

_MAX_LENGTH = 5000
# The engine unrolls the least count of each repeat as it compiles, and nesting multiplies them.
_MAX_UNROLLED = 100_000
_GROUP_REPEAT = re.compile(r"\)\{(\d+)")
_OTHER_REPEAT = re.compile(r"(?<!\))\{(\d+)")


def compile_regex(pattern: str, *, ignore_case: bool = False) -> regex.Pattern[str]:
    """Compile a pattern whose `^` and `$` match at each line, or raise `EarbenchError`."""
    if len(pattern) > _MAX_LENGTH or _unrolled_size(pattern) > _MAX_UNROLLED:
        raise EarbenchError("the regular expression is too long, or repeats too often.")
    flags = regex.MULTILINE | (regex.IGNORECASE | regex.FULLCASE if ignore_case else 0)
    try:
        return regex.compile(pattern, flags)
    except Exception as error:  # clashing flags and odd escapes raise more than regex.error
        raise EarbenchError(f"{pattern!r} is not a regular expression: {error}.") from error


def _unrolled_size(pattern: str) -> int:
    # Comments, and with (?x) white space too, may stand between a group and its repeat.
    tight = re.sub(r"\(\?#[^)]*\)|\s", "", pattern)
    bare = re.sub(r"\s", "", re.sub(r"(?<![\\?])#.*|\(\?#[^)]*\)", "", pattern))
    return max(map(_product_of_repeats, (tight, bare)))


def _product_of_repeats(pattern: str) -> int:
    largest = max((int(count[:12]) for count in _OTHER_REPEAT.findall(pattern)), default=1)
    groups = [max(int(count[:12]), 1) for count in _GROUP_REPEAT.findall(pattern)]
    return prod(groups) * max(largest, 1)
