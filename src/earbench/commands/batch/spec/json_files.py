"""A spec's JSON, and the lists of benchmarks that name other specs."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.text import decode, quoted

_LARGEST_SPEC_BYTES = 10_000_000
_DEEPEST_JSON = 50
_DEEPEST_LISTS = 50
# What no command or path can hold. The surrogates that stand for a file name's bytes are allowed.
_UNUSABLE = re.compile("[\0\x01\ud800-\udc7f\udd00-\udfff]")
_KINDS: dict[type, str] = {
    dict: "an object, in { }",
    list: "a list, in [ ]",
    str: "text, in quotes",
}


def parse_json(text: str, name: str) -> dict[str, Any]:
    """Read an object, refusing a key that is given twice."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise EarbenchError(f"{name}: the key {quoted(key)} is given twice. Remove one.")
        return dict(pairs)

    try:
        data = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        raise EarbenchError(
            f"{name}, line {error.lineno}, column {error.colno}: this is not JSON ({error.msg}). "
            "JSON has straight double quotes, no comments and no comma after a last item."
        ) from error
    except (RecursionError, ValueError) as error:
        raise EarbenchError(f"{name}: this JSON is nested too deep, or too long.") from error
    require_usable(data, name)
    return dict(checked(data, dict, name))


def require_usable(value: Any, name: str, depth: int = 0) -> None:
    """Refuse data that is nested too deep, or has a character that no command can hold."""
    if depth > _DEEPEST_JSON:
        raise EarbenchError(f"{name}: this JSON is nested too deep, over {_DEEPEST_JSON} levels.")
    if isinstance(value, str) and (found := _UNUSABLE.search(value)):
        raise EarbenchError(f"{name}: remove the character {found[0]!r} from {quoted(value)}.")
    if isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            require_usable(part, name, depth + 1)


def specs_in(
    path: Path, defaults: Mapping[str, Any] | None = None, within: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, dict[str, Any], list[Any]]]:
    """Yield a spec, or each spec of a list, with its model and its tests."""
    if not path.is_file():
        listed = f" It is listed in {within[-1]}." if within else ""
        what = "this is a folder, not a spec" if path.is_dir() else "there is no such file"
        raise EarbenchError(f"{path}: {what}.{listed}")
    if path.resolve() in within:
        raise EarbenchError(f"{path}: this list of benchmarks includes itself.")
    if len(within) > _DEEPEST_LISTS:
        raise EarbenchError(f"{path}: this is within over {_DEEPEST_LISTS} lists of benchmarks.")
    if path.stat().st_size > _LARGEST_SPEC_BYTES:
        raise EarbenchError(f"{path}: over {_LARGEST_SPEC_BYTES // 10**6} MB. Is this a spec?")
    data, defaults = parse_json(decode(path.read_bytes(), str(path)), str(path)), defaults or {}
    if "benchmarks" in data and "tests" not in data:
        meta = {**defaults, **checked(data.get("meta", {}), dict, f"{path}: meta")}
        for name in _filled(data["benchmarks"], f"{path}: benchmarks"):
            listed_path = path.parent / checked(name, str, f"{path}: benchmarks")
            yield from specs_in(listed_path, meta, (*within, path.resolve()))
    elif "model" in data and "tests" in data and "benchmarks" not in data:
        model = {**defaults, **checked(data["model"], dict, f"{path}: model")}
        yield path, model, _filled(data["tests"], f"{path}: tests")
    else:
        raise EarbenchError(
            f"{path}: a spec has `model` and `tests`, or else a list of `benchmarks`. "
            f"This has: {quoted(list(data))}."
        )


def checked(value: Any, kind: type, where: str) -> Any:
    """Return a value of the right kind, or refuse it."""
    if not isinstance(value, kind):
        raise EarbenchError(f"{where}: this must be {_KINDS[kind]}, not {quoted(value)}.")
    return value


def _filled(value: Any, where: str) -> list[Any]:
    if not checked(value, list, where):
        raise EarbenchError(f"{where}: the list is empty.")
    return list(value)
