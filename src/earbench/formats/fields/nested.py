"""Refusing a label or a file name that holds nested JSON, as the layout was then misread."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np

from earbench.core.events import ALL_LABELS
from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.fields.columns import field_of, how_to_name
from earbench.formats.text import quoted

# Python prints an object with single quotes, and a list of labels may have been cut at its commas.
_starts_an_object = re.compile(r"""[\[\s]*\{\s*(?:"[^"]*"|'[^']*')\s*:""").match


def refuse_nested(read: Annotations, name: str) -> Annotations:
    """Return what was read, unless a label or a recording's name holds an object or a list."""
    labels = set(read.events.label)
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


def refuse_inner_events(read: Annotations, name: str, columns: Mapping[str, str]) -> None:
    """Stop where the objects that were read as events are only wrappers around the real ones.

    An object with both times and a label is an event, even if it lists its parts, such as words.
    """
    events = read.events
    if "label" in columns or "start" in columns:
        return
    if read.columns.keys() & {"label", "labels"} and not np.isnan(events.start).all():
        return
    for key, cells in events.extra.items():
        if list in set(map(type, cells)) and any(map(_lists_events, cells)):
            raise UnknownFormatError(
                f"{name}: the events seem to be nested under {key!r}, in a layout that is not "
                "known. Write one flat list of them. If the outer objects "
                f"are the events, name their label (or none) with {how_to_name('label')}."
            )


def _lists_events(value: object) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return False
    fields = set(map(field_of, value[0]))
    return bool(fields & {"start", "time"} and fields & {"end", "duration", "label", "labels"})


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
