"""Checking JSON data against the annotations of the dataclass that it is about to become.

A run may have been damaged or edited. A value of the wrong type is refused here, by its name,
instead of breaking whatever uses it later. Only the types of JSON are told apart, and fields that
are absent or unknown are left to the dataclass itself.
"""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

_Test = Callable[[Any], bool]


def require_types(kind: type, data: Any) -> None:
    """Raise `TypeError` unless each field of `data` has the type that the dataclass declares."""
    if not isinstance(data, Mapping):
        raise TypeError(f"a {kind.__name__} must be an object")
    for name, fits in _field_tests(kind).items():
        if name in data and not fits(data[name]):
            raise TypeError(f"a {kind.__name__} has a wrong `{name}`")


@cache
def _field_tests(kind: type) -> dict[str, _Test]:
    return {name: _test_for(hint) for name, hint in get_type_hints(kind).items()}


def _test_for(hint: Any) -> _Test:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return lambda value: isinstance(value, str)
    if hint in (int, float):
        return lambda value: isinstance(value, int | float)
    if hint in (str, bool, NoneType):
        return lambda value: isinstance(value, hint)
    tests = [_test_for(argument) for argument in arguments]
    if origin in (Union, UnionType):
        return lambda value: any(fits(value) for fits in tests)
    if origin is list:
        return lambda value: isinstance(value, list | tuple) and all(map(tests[0], value))
    if origin is tuple:
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(fits(part) for fits, part in zip(tests, value, strict=True))
        )
    if origin in (dict, Mapping):
        return lambda value: isinstance(value, Mapping) and all(map(tests[1], value.values()))
    # A class with its own `from_json` has a form of its own.
    if isinstance(hint, type) and is_dataclass(hint) and not hasattr(hint, "from_json"):

        def fits_fields(value: Any) -> bool:
            if is_object := isinstance(value, Mapping):
                require_types(hint, value)
            return is_object

        return fits_fields
    return lambda value: True
