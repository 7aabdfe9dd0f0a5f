"""Reading YAML or JSON into plain data that remembers its lines.

Scalars stay text, as typed: their reader knows which are numbers, and `007` or `no` may be a label.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from _ruamel_yaml import CParser
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from earbench.errors import EarbenchError

_MAX_BYTES = 64_000_000
# Counted with aliases written out, which is what stops an alias bomb.
_MAX_VALUES = 3_000_000
_MAX_CHARACTERS = _MAX_BYTES
_MAX_DEPTH = 50
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
# The other surrogates stand for the bytes of a file's name that are not UTF-8.
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")
_QUOTE = "Text that starts with one of > [ { * & ! | % @ or that holds ': ' needs quotes."


class PlacedError(EarbenchError):
    """A mistake in a file, whose message already says where it is."""


class Plain(str):
    """A scalar written without quotes."""

    __slots__ = ()


@dataclass(frozen=True)
class Place:
    """Where a map or list is written, and each of its keys or items."""

    path: Path
    shown: str
    line: int
    lines: dict[str | int, int]

    def at(self, key: str | int | None = None) -> str:
        """Return `file:line`."""
        line = self.line if key is None else self.lines.get(key, self.line)
        return f"{self.shown}:{line}"

    def of_item(self, number: int) -> "Place":
        """Return the place of one item of a list."""
        return Place(self.path, self.shown, self.lines[number], {})

    def error(self, key: str, message: str) -> PlacedError:
        """Make the error for a mistake in one key."""
        return PlacedError(f"{self.at(key)}: {key}: {message}")

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """Report any error that the block raises as a mistake in one key."""
        try:
            yield
        except PlacedError:
            raise
        except EarbenchError as error:
            raise self.error(key, str(error)) from error
        except OSError as error:
            raise self.error(key, f"{error.filename}: {error.strerror}.") from error


class Map(dict[str, Any]):
    """A YAML mapping."""

    place: Place


class Items(list[Any]):
    """A YAML sequence."""

    place: Place


def shown_path(path: Path) -> str:
    """Return a path as briefly as it can be found from here."""
    return min(os.path.relpath(path), str(path), key=len)


def read_document(path: Path) -> Any:
    """Read one YAML document, or raise `PlacedError` with the line of the mistake."""
    shown = shown_path(path)
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise PlacedError(f"{shown}: cannot read the file: {error.strerror}.") from error
    if len(content) > _MAX_BYTES:
        raise PlacedError(f"{shown}: the file may have at most {_MAX_BYTES // 10**6} MB.")
    try:
        try:
            return _Builder(path, shown, iter(CParser(content).get_event, None)).document()
        except YAMLError:
            # The C parser is ten times as fast, but knows only YAML 1.1's syntax.
            return _Builder(path, shown, YAML(typ="safe", pure=True).parse(content)).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = "Indent with spaces." if "'\\t'" in str(error.problem) else _QUOTE
        if "escape" in str(error.problem):
            advice = "Put text with backslashes in single quotes."
        context = ""
        if error.context_mark and error.context_mark.line != mark.line:
            context = f" ({error.context} from line {error.context_mark.line + 1})"
        problem = f"this is not valid YAML: {error.problem}{context}. Check the indentation."
        raise PlacedError(f"{shown}:{mark.line + 1}: {problem} {advice}") from error
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        line = content.count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise PlacedError(f"{shown}:{line}: this is not YAML text. Save it as UTF-8.") from error


def typed(value: Any) -> Any:
    """Give unquoted scalars their YAML 1.2 types, for settings that no schema describes."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Plain):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value):
        return int(value)
    return float(value) if _FLOAT.fullmatch(value) else str(value)


class _Builder:
    """Builds `Map`s, `Items` and text from a YAML parser's events, within the limits on size."""

    def __init__(self, path: Path, shown: str, stream: Iterator[Any]) -> None:
        self._path, self._shown, self._events = path, shown, stream
        # Each anchor's value, with the number of values and characters in it, and their depth.
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._values = self._characters = 0
        self._deepest = 0

    def document(self) -> Any:
        documents = []
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                documents.append(self._node(event, 0))
                if len(documents) > 1 and documents[-1] is not None:
                    raise self._error(event, "the file may hold one YAML document; remove `---`.")
        return documents[0] if documents else None

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"*{event.anchor} refers to no earlier anchor. {_QUOTE}")
            value, values, characters, height = self._anchors[event.anchor]
            self._count(event, values, characters, depth + height)
            return value
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(event, f"{event.tag} reads as a YAML tag. {_QUOTE}")
        values, characters = self._values, self._characters
        deepest, self._deepest = self._deepest, depth
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, events.ScalarEvent):
            value = event.value
            if event.style == '"' and not value.isascii():
                # JSON escapes a character beyond U+FFFF as two halves, which YAML leaves apart.
                value = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
                if half := _HALF_A_CHARACTER.search(value):
                    raise self._error(event, f"{half[0]!r} is half of a character. Remove it.")
            if not event.style and not event.tag:
                value = None if value in _NULLS else Plain(value)
        elif isinstance(event, events.MappingStartEvent):
            value = self._map(event, depth + 1)
        else:
            value = self._items(event, depth + 1)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = value, *size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _items(self, start: Any, depth: int) -> Items:
        items = Items()
        items.place = self._place(start)
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            items.place.lines[len(items)] = event.start_mark.line + 1
            items.append(self._node(event, depth))
        return items

    def _map(self, start: Any, depth: int) -> Map:
        entries = Map()
        entries.place = place = self._place(start)
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            key = self._node(event, depth)
            if not isinstance(key, str):
                raise self._error(event, f"a key must be text. {_QUOTE}")
            if key in entries:
                raise self._error(event, f"{key}: this key is also on line {place.lines[key]}.")
            place.lines[str(key)] = event.start_mark.line + 1
            entries[str(key)] = self._node(next(self._events), depth)
        merged = entries.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, Map):
                raise place.error("<<", "only maps can be merged.")
            for key in [key for key in other if key not in entries]:
                entries[key], place.lines[key] = other[key], other.place.lines[key]
        return entries

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if self._values > _MAX_VALUES or self._characters > _MAX_CHARACTERS:
            is_many = self._values > _MAX_VALUES
            limit = f"{_MAX_VALUES:,} values" if is_many else f"{_MAX_CHARACTERS:,} characters"
            raise self._error(event, f"with its aliases written out, the file has over {limit}.")
        if depth > _MAX_DEPTH:
            raise self._error(event, f"the file nests more than {_MAX_DEPTH} deep.")

    def _place(self, event: Any) -> Place:
        return Place(self._path, self._shown, event.start_mark.line + 1, {})

    def _error(self, event: Any, message: str) -> PlacedError:
        return PlacedError(f"{self._shown}:{event.start_mark.line + 1}: {message}")
