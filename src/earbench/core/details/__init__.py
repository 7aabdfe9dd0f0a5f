"""Typed details: the data behind a run's charts, notes and comparisons.

Each kind of detail is a frozen dataclass that derives from `TypedDetail`. A run stores it as a
`Detail`, which is plain JSON, so a run keeps the kinds that this installation does not know.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, Union, get_args, get_origin, get_type_hints

from earbench.core.measurements import Detail, Where
from earbench.errors import EarbenchError

_SCALARS = frozenset((str, int, float, bool, NoneType))
_field_types = cache(get_type_hints)


class TypedDetail:
    """The base of a kind of detail, whose name in a run is `kind`.

    A field holds JSON data, a dataclass (stored as an object) or a named tuple (stored as a list),
    or lists and dictionaries of those. A field that is added later needs a default.
    """

    kind: ClassVar[str]

    def at(self, where: Where) -> Detail:
        """Return this as a detail of the subject `where`, to be added to a run."""
        return Detail(self.kind, dict(where), self.to_json())

    @classmethod
    def among(cls, details: Iterable[object]) -> Iterator[tuple[Where, Self]]:
        """Yield each detail of this kind, with its subject. Anything else is skipped."""
        for detail in details:
            if isinstance(detail, Detail) and detail.kind == cls.kind:
                try:
                    typed = cls.from_json(detail.data)
                except (AttributeError, KeyError, TypeError) as error:
                    message = f"This run's {cls.kind!r} detail is damaged: {error}."
                    raise EarbenchError(message) from error
                yield detail.where, typed

    @classmethod
    def first(cls, details: Iterable[object]) -> Self | None:
        """Return the first detail of this kind, if there is one."""
        return next((typed for _, typed in cls.among(details)), None)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON data."""
        data: dict[str, Any] = _encode(self)
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        typed: Self = _decode(cls, data)
        return typed


def _encode(value: Any) -> Any:
    if isinstance(value, list | tuple):
        # Curves are long lists of numbers, which are not worth a call each.
        return list(value) if _SCALARS.issuperset(map(type, value)) else list(map(_encode, value))
    if is_dataclass(value):
        stored = (field.name for field in fields(value) if field.metadata.get("stored", True))
        value = {name: getattr(value, name) for name in stored}
    return {key: _encode(x) for key, x in value.items()} if isinstance(value, Mapping) else value


def _decode(wanted: Any, data: Any) -> Any:
    container, parts = get_origin(wanted), get_args(wanted)
    if type(data) in _SCALARS:
        return data
    if container in (Union, UnionType):
        return _decode(next((x for x in parts if x not in _SCALARS), Any), data)
    if hasattr(wanted, "__dataclass_fields__"):
        types = _field_types(wanted)
        return wanted(**{x: _decode(types[x], data[x]) for x in data.keys() & types.keys()})
    if hasattr(wanted, "_fields"):
        return wanted(*map(_decode, _field_types(wanted).values(), data))
    if container is tuple:
        return tuple(data)
    if not parts or (isinstance(data, list) and _SCALARS.issuperset(map(type, data))):
        return data
    if isinstance(data, Mapping):
        return {key: _decode(parts[-1], x) for key, x in data.items()}
    return [_decode(parts[-1], x) for x in data]
