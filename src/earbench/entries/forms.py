"""Values that a suite may write in several ways, each brought to one."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, InstanceOf, WithJsonSchema

from earbench.entries.section import mistake
from earbench.errors import suggest

_SCALAR = {"type": ["string", "number", "boolean"]}
_VALUE = {
    "anyOf": [
        {"type": ["string", "number", "null"]},
        {"type": "array", "items": {"type": ["string", "number"]}, "minItems": 2, "maxItems": 2},
    ]
}
_TEXTS = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}
_LONG_KEYS = {
    "start_seconds": "start",
    "end_seconds": "end",
    "low_hertz": "low",
    "high_hertz": "high",
}
_EDGES = _LONG_KEYS | {name: name for name in _LONG_KEYS.values()}
_CENTRE = {
    **dict.fromkeys(("start_seconds", "time_seconds", "start", "time"), "time"),
    **dict.fromkeys(("low_hertz", "frequency_hertz", "low", "frequency"), "frequency"),
}
_DIGEST_LENGTHS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}


def as_list(written: Any) -> Any:
    """One item may stand for a list of it."""
    return written if isinstance(written, list) else [written]


def as_value(written: Any) -> Any:
    """An unquoted `[1, 2]` is a list to YAML, and a closed interval here."""
    if isinstance(written, list) and len(written) == 2 and all(isinstance(x, str) for x in written):
        return f"[{written[0]}, {written[1]}]"
    return written


def _coordinates(names: tuple[str, ...], long_keys: dict[str, str]) -> Callable[[Any], Any]:
    def read(written: Any) -> dict[str, Any]:
        if isinstance(written, dict):
            pairs = [(_long_key(key, long_keys), value) for key, value in written.items()]
            if len(dict(pairs)) < len(pairs):
                raise mistake("two keys here mean the same; keep one.")
        elif isinstance(written, list) and _is_time_range(written):
            pairs = [("start", written[0]), ("end", written[2])]
        elif isinstance(written, list) and len(written) == len(names):
            pairs = list(zip(names, written, strict=True))
        else:
            raise mistake(
                f"write [{', '.join(names)}] or [start, ~, end]. Decimals take a point, and a "
                'value with a comma needs quotes: "(1, 2]".'
            )
        return {name: as_value(value) for name, value in pairs if value is not None}

    return read


def _is_time_range(written: list[Any]) -> bool:
    return len(written) in (3, 4) and all(value is None for value in written[1::2])


def _long_key(key: str, long_keys: dict[str, str]) -> str:
    if key not in long_keys:
        raise mistake(f"unknown key. {suggest(key, long_keys)}", key=key)
    return long_keys[key]


def _coordinates_schema(long_keys: dict[str, str]) -> WithJsonSchema:
    short = {"type": "array", "items": _VALUE, "minItems": 2, "maxItems": 4}
    long = {"type": "object", "properties": dict.fromkeys(long_keys, _VALUE)}
    return WithJsonSchema({"anyOf": [short, long | {"additionalProperties": False}]})


def _checksum(written: Any) -> Any:
    found = re.fullmatch(r"(?:(\w+)[:=])?([0-9a-f]+)", str(written).strip().lower())
    algorithm = found and _DIGEST_LENGTHS.get(len(found[2]))
    if not found or not algorithm or found[1] not in (None, algorithm):
        raise mistake("write the whole digest in hex, as sha256:… (or md5, sha1 or sha512).")
    return f"{algorithm}:{found[2]}"


def _aliases(written: Any) -> Any:
    """A flat list is held under the empty label."""
    if isinstance(written, dict):
        return {label: as_list(others) for label, others in written.items() if others is not None}
    return {"": as_list(written)}


def _tolerance(written: Any) -> Any:
    if not isinstance(written, dict):
        return {"seconds": written, "hertz": written}
    units = {"seconds": "seconds", "hertz": "hertz", "time": "seconds", "frequency": "hertz"}
    return {_long_key(key, units): value for key, value in written.items()}


def _pattern(written: Any) -> Any:
    if isinstance(written, list | dict):
        raise mistake('a pattern that starts with [ or { needs quotes: "[frog, cricket] -> (owl)".')
    return written


def _settings(written: Any) -> Any:
    """The map is kept as it was read, since it knows its lines."""
    if not isinstance(written, dict):
        raise mistake("expected a map of keys.")
    return written


_TIMES = {key: name for key, name in _EDGES.items() if name in ("start", "end")}

Text = Annotated[str, WithJsonSchema(_SCALAR)]
Texts = Annotated[list[str], BeforeValidator(as_list), WithJsonSchema(_TEXTS)]
Value = Annotated[str, BeforeValidator(as_value), WithJsonSchema(_VALUE)]
# One value of a setting. It stays as YAML gave it, so that a number is still known to be one.
Setting = Annotated[InstanceOf[str], WithJsonSchema(_SCALAR)]
Settings = Annotated[Any, BeforeValidator(_settings), WithJsonSchema({"type": "object"})]
Pattern = Annotated[str, BeforeValidator(_pattern)]
Checksum = Annotated[str, BeforeValidator(_checksum), WithJsonSchema(_SCALAR)]
Bounds = Annotated[
    dict[str, str],
    BeforeValidator(_coordinates(("start", "low", "end", "high"), _EDGES)),
    _coordinates_schema(_EDGES),
]
Centroid = Annotated[
    dict[str, str],
    BeforeValidator(_coordinates(("time", "frequency"), _CENTRE)),
    _coordinates_schema(_CENTRE),
]
Times = Annotated[
    dict[str, str],
    BeforeValidator(_coordinates(("start", "end"), _TIMES)),
    _coordinates_schema(_TIMES),
]
LabelAliases = Annotated[
    dict[str, list[str]],
    BeforeValidator(_aliases),
    WithJsonSchema({"anyOf": [_TEXTS, {"type": "object", "additionalProperties": _TEXTS}]}),
]
Tolerance = Annotated[
    dict[str, float],
    BeforeValidator(_tolerance),
    WithJsonSchema(
        {"type": ["number", "object"], "minimum": 0, "additionalProperties": {"type": "number"}}
    ),
]
