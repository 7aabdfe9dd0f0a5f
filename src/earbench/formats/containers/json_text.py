"""JSON and JSON Lines, decoded one value at a time and checked against a format's dataclasses."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from earbench.errors import EarbenchError
from earbench.formats.annotations import UnknownFormatError

_starts_as_json = re.compile(r'\s*(?:\{\s*(?:["\'}]|$)|\[\s*(?:[-\[\]{"\dN]|$))').match
_decode = json.JSONDecoder().raw_decode
_NEXT = re.compile(r"\S|\Z").search
_AFTER_ITEM = re.compile(r"\s*(?:(\])|,\s*)").match

Item = tuple[int, Any]
"""A value, and the position in the text where it starts."""
Shape = TypeVar("Shape")

_adapters: dict[type, Any] = {}


def looks_like_json(text: str) -> bool:
    """Whether the text begins as a JSON object or list does."""
    return _starts_as_json(text) is not None


@contextmanager
def explaining_errors(name: str) -> Iterator[None]:
    """Turn the decoder's errors into messages for the user."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise UnknownFormatError(
            f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}, at column "
            f"{error.colno}). Check that the file is complete."
        ) from None
    except (RecursionError, ValueError) as error:
        raise UnknownFormatError(f"{name}: this JSON cannot be read ({error}).") from None


def top_values(text: str, name: str) -> Iterator[Item]:
    """Yield the items of a list, or else the documents that follow one another."""
    start = skip_space(text, 0)
    with explaining_errors(name):
        if text.startswith("[", start):
            yield from array_items(text, start, is_whole_text=True)
        else:
            yield from documents_in(text)


def values_by_line(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Yield each of `top_values` after the number of the line where it starts."""
    line, counted = 1, 0
    for position, value in top_values(text, name):
        line += text.count("\n", counted, position)
        counted = position
        yield line, value


def first_object(text: str) -> dict[str, Any]:
    """Return the first of `top_values`, or an empty object if that is broken or is no object."""
    try:
        _, value = next(top_values(text, ""), (0, None))
    except EarbenchError:
        return {}
    return value if isinstance(value, dict) else {}


def skip_space(text: str, position: int) -> int:
    """Return the position of the next character that is no space."""
    match = _NEXT(text, position)
    return match.start() if match else len(text)


def documents_in(text: str) -> Iterator[Item]:
    """Decode values that follow one another, as in JSON Lines."""
    position = 0
    while (position := skip_space(text, position)) < len(text):
        value, end = _decode(text, position)
        yield position, value
        position = end


def array_items(text: str, start: int, *, is_whole_text: bool = False) -> Iterator[Item]:
    """Decode an array item by item, which saves memory and tells where each item is."""
    position = skip_space(text, start + 1)
    closed = text.startswith("]", position)
    if closed:
        position += 1
    while not closed:
        value, end = _decode(text, position)
        yield position, value
        if not (after := _AFTER_ITEM(text, end)):
            raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
        position, closed = after.end(), bool(after[1])
    if is_whole_text and (position := skip_space(text, position)) < len(text):
        raise json.JSONDecodeError("Extra data", text, position)


def as_shape(shape: type[Shape], value: Any, *, where: str, what: str) -> Shape:
    """Return a value as an instance of a dataclass. Keys that the class lacks are ignored."""
    import pydantic

    if shape not in _adapters:
        _adapters[shape] = pydantic.TypeAdapter(shape)
    try:
        shaped: Shape = _adapters[shape].validate_python(value)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:8]))
        problem = f"{key}: {first['msg']}" if key else "it is not an object"
        raise EarbenchError(
            f"{where}: this is not {what} ({problem}). Export the file again."
        ) from None
    return shaped
