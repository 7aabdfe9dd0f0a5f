"""Nested JSON is never a label or a file's name: it shows that the format was not understood."""

import json
import re
from collections.abc import Iterable
from itertools import chain

from earbench.events import ALL_LABELS
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.columns import how_to_name
from earbench.formats.text import quoted

# Python prints an object with single quotes, and a list of labels may have been cut at its commas.
_starts_an_object = re.compile(r"""[\[\s]*\{\s*(?:"[^"]*"|'[^']*')\s*:""").match


def refuse_nested(read: Annotations, name: str) -> Annotations:
    """Return what was read, unless a label or a recording's name holds an object or a list."""
    labels = set(read.events.label.tolist())
    if ALL_LABELS in read.events.extra:
        labels.update(chain.from_iterable(filter(None, read.events.extra[ALL_LABELS].tolist())))
    if nested := _first_nested(labels):
        raise UnknownFormatError(
            f"{name}: the label {quoted(nested)} is nested data, in a layout that is not known. "
            "Write one object or row for each event, with `start`, `end` and a plain `label`. "
            f"Or choose another column (or none) with {how_to_name('label')}; for a column that "
            "lists labels, use labels=NAME."
        )
    if nested := _first_nested(read.recordings):
        raise UnknownFormatError(
            f"{name}: the recording's name {quoted(nested)} is nested data, in a layout that is "
            "not known. Give each event a plain `file`, or choose another column (or none) with "
            f"{how_to_name('file')}."
        )
    return read


def _first_nested(texts: Iterable[str | None]) -> str | None:
    nested = [text for text in texts if text and text[0] in "[{" and _is_nested(text)]
    return min(nested) if nested else None


def _is_nested(text: str) -> bool:
    if _starts_an_object(text):
        return True
    try:
        value = json.loads(text)
    except ValueError:
        return False  # such as [noise]
    except RecursionError:
        return True
    is_bracketed_number = isinstance(value, list) and len(value) == 1 and type(value[0]) is int
    return not is_bracketed_number
