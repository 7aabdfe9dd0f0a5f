"""Checking that decoded JSON has the shape that its format prescribes."""

from typing import Any, TypeVar

from earbench.errors import EarbenchError

Shape = TypeVar("Shape")

_adapters: dict[type, Any] = {}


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
