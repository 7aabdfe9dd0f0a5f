"""Placeholders in a spec's text.

Text is expanded twice. When the spec loads, its own fields are written out, and commands are split
into words. What is known only later, such as `{INDEX}`, waits as a mark for `fill`. A path or a
value from the command line never splits a word, whatever spaces or quotes it has.
"""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from earbench.errors import EarbenchError, suggest
from earbench.support.secrets.masker import Secret
from earbench.support.secrets.named import is_certain, is_secret
from earbench.support.secrets.variables import read_variable

INDEX, HOSTDIR, TEMPDIR, TGTDIR, DEVICEHASH = "INDEX", "HOSTDIR", "TEMPDIR", "TGTDIR", "DEVICEHASH"
PROGRAM = "program"

Words = tuple[str, ...]

_PLACEHOLDER = re.compile(r"\{(env:[A-Za-z_][A-Za-z0-9_]*|[^\W\d][\w-]*(?:\.[\w-]+)*)\}")
_MARK = "\0"
_SPLITTING = re.compile(r"""[\s'"\\\x01]""")
_PROTECTED = re.compile(r"\x01([0-9a-f]{4})")
_LONGEST_TEXT = 1 << 17
_MOST_EXPANSIONS = 10_000
_DEEPEST = 50
_ABSENT: Any = object()
_HINTS = {
    "program": "Give the program to test with --program PATH.",
    "builddir": "It is the folder of the program: give --program PATH.",
    "tgtdir": "It exists only in a test's own `commands`, its `env` and its output files. On the "
    "host, name an output as {output_files.NAME}.",
}


def mark(name: str) -> str:
    """Return what stands for a late placeholder until it is filled."""
    return f"{_MARK}{name}{_MARK}"


def marks_in(text: str) -> list[str]:
    """Return the late placeholders of a text."""
    return text.split(_MARK)[1::2]


def fill(text: str, values: Mapping[str, str]) -> str:
    """Put values in place of the marks."""
    if _MARK not in text:
        return text
    parts = text.split(_MARK)
    parts[1::2] = [values[name] for name in parts[1::2]]
    return "".join(parts)


def shown(text: str) -> str:
    """Write the marks as placeholders again."""
    return fill(text, {name: f"{{{name}}}" for name in marks_in(text)})


def lookup(mapping: Mapping[str, Any], name: str) -> str | None:
    """Return the key that is `name`, or else the first that differs from it only in case."""
    if name in mapping:
        return name
    return next((key for key in mapping if key.casefold() == name.casefold()), None)


class Scope:
    """The placeholders of one test: `given` by the user, then `fields`, then `fallbacks`."""

    def __init__(
        self,
        given: Mapping[str, Any],
        fields: Sequence[Mapping[str, Any]],
        fallbacks: Mapping[str, str],
    ) -> None:
        self._given, self._fields, self._fallbacks = given, fields, fallbacks
        # The names that were asked for, in lower case.
        self.used: set[str] = set()
        self._expansions = 0
        # The values of variables, and of placeholders whose names say that they are secret.
        self.secrets: list[Secret] = []

    def text(self, template: str, where: str, late: Collection[str] = ()) -> str:
        """Expand a text, leaving marks for the placeholders named in `late`."""
        return _release(self._expand(template, where, dict.fromkeys(late), ()))

    def words(self, template: str, where: str, late: Collection[str]) -> Words:
        """Expand a command, and split it as a shell would."""
        try:
            words = shlex.split(self._expand(template, where, dict.fromkeys(late), ()))
            os.fsencode("".join(words))
        except UnicodeEncodeError as error:
            raise EarbenchError(
                f"{where}: this locale cannot pass {error.object[error.start]!r} to a program. "
                "Set PYTHONUTF8=1."
            ) from error
        except ValueError as error:
            raise EarbenchError(f"{where}: {str(error).lower()} in {template!r}.") from error
        if not words:
            raise EarbenchError(f"{where}: this command is empty.")
        return tuple(map(_release, words))

    def starts_with_given(self, template: str) -> bool:
        """Whether a text begins with a value from the command line."""
        for _ in range(_DEEPEST):
            found = _PLACEHOLDER.match(template)
            if not found or lookup(self._given, found[1]) is not None:
                return bool(found)
            template = str(self._field(found[1]))
        return False

    def _expand(
        self,
        template: str,
        where: str,
        late: Mapping[str, None],
        within: tuple[str, ...],
        *,
        is_data: bool = False,
    ) -> str:
        # Placeholders that multiply may come to nothing, and still take for ever.
        self._expansions = self._expansions + 1 if within else 0
        if self._expansions > _MOST_EXPANSIONS:
            raise EarbenchError(f"{where}: this grows to over {_MOST_EXPANSIONS:,} placeholders.")
        expanded, length = [], 0
        for position, part in enumerate(_PLACEHOLDER.split(template)):
            value = self._value(part, where, late, within) if position % 2 else None
            # A key may have a hyphen, and so has awk's `{n--}`.
            if value is None and position % 2 and not is_data and "-" not in part.split(".")[0]:
                raise self._unknown(part, where, late)
            if value is not None and is_secret(part, _release(value)):
                self.secrets.append(Secret(_release(value), is_certain=is_certain(part)))
            if value is None:
                value = f"{{{part}}}" if position % 2 else part
                value = _protect(value) if is_data else value
            expanded.append(value)
            if (length := length + len(value) + 1) > _LONGEST_TEXT:
                raise EarbenchError(f"{where}: this grows to over {_LONGEST_TEXT:,} characters.")
        return "".join(expanded)

    def _value(
        self, name: str, where: str, late: Mapping[str, None], within: tuple[str, ...]
    ) -> str | None:
        if name.casefold() in within or len(within) > _DEEPEST:
            circle = " → ".join(f"{{{each}}}" for each in (*within, name))
            raise EarbenchError(f"{where}: a placeholder is defined by itself: {circle}.")
        if name.startswith("env:"):
            self.secrets.append(read_variable(name.removeprefix("env:")))
            return _protect(self.secrets[-1].value)
        self.used.add(name.casefold())
        within = (*within, name.casefold())
        if (key := lookup(self._given, name)) is not None:
            given = self._given[key]
            items = map(as_text, given if isinstance(given, list) else [given])
            return " ".join(self._expand(x, where, late, within, is_data=True) for x in items)
        value = self._field(name)
        # A user's own field `index` is not hidden by `{INDEX}`.
        is_own = name not in late and any(name in fields for fields in self._fields)
        if not is_own and (key := lookup(late, name)) is not None:
            return _protect(mark(key))
        if isinstance(value, dict | list):
            raise EarbenchError(f"{where}: {{{name}}} holds several values. Name one of them.")
        if value is not _ABSENT:
            return self._expand(as_text(value), where, late, within)
        key = lookup(self._fallbacks, name)
        return None if key is None else _protect(self._fallbacks[key])

    def _field(self, name: str) -> Any:
        for fields in self._fields:
            value: Any = fields
            for part in name.split("."):
                key = lookup(value, part) if isinstance(value, dict) else None
                value = _ABSENT if key is None else value[key]
            if value is not _ABSENT and value is not None:
                if isinstance(value, dict) and name.count(".") == 1 and "location" in value:
                    continue
                return value
        return _ABSENT

    def _unknown(self, name: str, where: str, late: Collection[str]) -> EarbenchError:
        near = suggest(name, [*late, *self._given, *self._plain_fields(), *self._fallbacks])
        hint = _HINTS.get(name.casefold()) or (
            f"{near if near.startswith('Did') or '.' in name else ''} "
            f"Give it with --string_map '{{\"{name}\": ...}}' or, if it is a program on the host, "
            f"with --host-program {name}=PATH. Write awk's braces as {{ {name} }}, and a shell's "
            f"variable as ${name}."
        )
        if "." in name:
            hint = f"No such file exists at this point. {near}"
        return EarbenchError(f"{where}: unknown placeholder {{{name}}}. {hint.strip()}")

    def _plain_fields(self) -> Iterator[str]:
        for fields in self._fields:
            yield from (
                key for key, value in fields.items() if isinstance(value, str | int | float)
            )


def as_text(value: Any) -> str:
    """Write a value of JSON as a placeholder gives it."""
    return value if isinstance(value, str) else json.dumps(value)


def _protect(text: str) -> str:
    return _SPLITTING.sub(lambda found: f"\x01{ord(found[0]):04x}", text)


def _release(text: str) -> str:
    return _PROTECTED.sub(lambda found: chr(int(found[1], 16)), text)
