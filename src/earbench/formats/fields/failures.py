"""Noticing a tool's own report that it failed, so that it is not read as "no events"."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from earbench.formats.fields.cells import is_missing
from earbench.formats.fields.columns import key_of
from earbench.formats.text import quoted

ERROR_KEYS = frozenset(
    ("error", "errors", "err", "errormessage", "errormsg", "exception", "traceback", "failure")
)
_FAILURE = "reports a failure"
_is_error_message = re.compile(r"\W*(?:error\s*:|fatal\b|traceback\b)", re.IGNORECASE).match


def states_an_error(value: Any) -> bool:
    """Whether the value of an error field says anything. A number may be a measurement."""
    if isinstance(value, str):
        return not is_missing(value) and value.casefold() not in ("false", "no", "ok")
    return value is True or (isinstance(value, list | dict) and bool(value))


def describe_failure(key: str, value: Any) -> str:
    """Describe a failure, in words that follow its place: "line 3 reports a failure (...)"."""
    return f"{_FAILURE} ({key}: {quoted(value)}), so events may be missing. Check the tool."


def reported_failure(notes: Iterable[str]) -> str | None:
    """Return the first of a file's notes that passes on its report of a failure."""
    return next((note for note in notes if f" {_FAILURE} (" in note), None)


def failure_in(wrapper: Mapping[str, Any]) -> str | None:
    """Describe the failure that the object around a list of events reports, if it does."""
    for key, value in wrapper.items():
        name = key_of(key)
        if (
            (name in ERROR_KEYS and (states_an_error(value) or (type(value) is int and value)))
            or (name in ("ok", "success") and value is False)
            or (name == "status" and str(value).casefold() in ("error", "failed", "failure"))
        ):
            return describe_failure(key, value)
    return None


def describe_comments(line: int, comment: str) -> str:
    """Say that there are comments where events were expected."""
    if _is_error_message(comment):
        return f"line {line} {describe_failure('comment', comment.strip())}"
    return f"there are no events, only comments. Line {line} says {quoted(comment.strip())}."
