"""JSON below other lines, such as a comment or a log, which must not be taken for a table."""

import re
from collections.abc import Mapping

from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.text import line_at

_HEAD_CHARACTERS = 2048
_json_below = re.compile(r'\n(?:\[\s*+)?\{\s*+"[^"\n]++"\s*+:').search


def recognises(text: str, name: str) -> bool:
    """Whether one of the first lines begins a JSON object, or a list of them."""
    return _json_below(text, 0, _HEAD_CHARACTERS) is not None


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Refuse the file."""
    match = _json_below(text)
    assert match is not None
    raise UnknownFormatError(
        f"{name}, line {line_at(text, match.start() + 1)}: JSON begins here, below lines that are "
        "not JSON. Remove those. A tool should print its messages to standard error."
    )
