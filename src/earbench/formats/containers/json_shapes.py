"""Checking that decoded JSON has the shape that its format prescribes."""

from functools import cache
from typing import Any, TypeVar

from earbench.errors import EarbenchError

Shape = TypeVar("Shape")


def as_shape(shape: type[Shape], value: Any, *, where: str, what: str) -> Shape:
    """Return a value as an instance of a dataclass. Keys that the class lacks are ignored."""
    try:
        shaped: Shape = _adapter(shape).validate_python(value)
    except ValueError as error:
        [first, *_] = error.errors()  # type: ignore[attr-defined]  # pydantic's ValidationError
        key = ".".join(map(str, first["loc"][:8]))
        problem = f"{key}: {first['msg']}" if key else "it is not an object"
        raise EarbenchError(
            f"{where}: this is not {what} ({problem}). Export the file again."
        ) from None
    return shaped


@cache
def _adapter(shape: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(shape)
