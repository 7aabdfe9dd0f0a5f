"""The base of the schema's classes, and how their complaints reach the user."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import ErrorDetails, PydanticCustomError

from earbench.errors import suggest
from earbench.formats.yaml_files import Items, Map, Place, PlacedError

# No key that a user can write.
_PLACE = "\0place"
_MOST_MISTAKES_SHOWN = 10
_WANTED = {
    "string": "text", "list": "a list", "tuple": "a list", "dict": "a map of keys",
    "model": "a map of keys", "float": "a number", "finite": "a finite number",
    "int": "a whole number", "bool": "true or false",
}  # fmt: skip

_S = TypeVar("_S", bound="Section")


def _add_other_spellings(schema: dict[str, Any], section: type["Section"]) -> None:
    for spelling, key in section.other_spellings.items():
        schema["properties"][spelling] = schema["properties"][key]
    for entry in schema["properties"].values():
        entry.pop("title", None)
        # Any key may be left empty.
        if "type" in entry:
            entry["type"] = sorted({*_listed(entry["type"]), "null"})
    schema["properties"] |= dict.fromkeys(section.short_keys, True)
    if section.short_form:
        long_form = dict(schema)
        schema.clear()
        schema["anyOf"] = [long_form, section.short_form]


class Section(BaseModel):
    """A map in a suite file. An empty key is as good as absent; an unknown one is a mistake."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
        json_schema_extra=_add_other_spellings,
    )
    other_spellings: ClassVar[Mapping[str, str]] = {}
    # For the JSON Schema: another form of the whole section, and keys that `expand` replaces.
    short_form: ClassVar[Mapping[str, Any]] = {}
    short_keys: ClassVar[tuple[str, ...]] = ()

    place: SkipJsonSchema[Place] = Field(alias="\0place")

    @classmethod
    def expand(cls, written: Any) -> Any:
        """Turn a short way of writing this section into a map."""
        return written

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, written: Any) -> Any:
        written = cls.expand(written)
        if not isinstance(written, Map):
            return written
        known = _keys(cls)
        entries: dict[str, Any] = {_PLACE: written.place}
        for spelling, value in written.items():
            key = cls.other_spellings.get(spelling, spelling)
            if key not in known:
                raise mistake(f"unknown key. {suggest(key, known)}", key=spelling)
            if key in entries:
                raise mistake(f"this is another spelling of `{key}`; keep one.", key=spelling)
            if value is not None:
                entries[key] = value
                written.place.lines[key] = written.place.lines.get(spelling, written.place.line)
        return entries

    def given(self, *keys: str) -> list[str]:
        """Return those of the keys that the user wrote."""
        return [key for key in keys if key in self.model_fields_set]

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        """Raise `PlacedError` if the user wrote any of these keys."""
        if written := self.given(*keys):
            raise self.place.error(written[0], reason)


def key(description: str, default: Any = None, **rules: Any) -> Any:
    """Declare a key of a suite file. `rules` are those of pydantic's `Field`, such as `gt=0`.

    >>> class TempoKeys(TestSection):
    ...     tempo: float = key("The true tempo, in beats per minute.", 120, gt=0)
    >>> TempoKeys.model_fields["tempo"].default
    120
    """
    return Field(default, description=description, **rules)


def mistake(message: str, *, key: str | None = None) -> PydanticCustomError:
    """Make the complaint of a validator, about its own value or one `key` in it."""
    return PydanticCustomError("suite", "{message}", {"message": message, "key": key})


def placed(entries: Mapping[str, Any], place: Place) -> Map:
    """Make a map that counts as written at `place`."""
    made = Map(entries)
    made.place = place
    return made


def validate(section: type[_S], document: Map) -> _S:
    """Check a document, or raise `PlacedError` with the file, line and key of each mistake."""
    try:
        return section.model_validate(document)
    except ValidationError as error:
        mistakes = error.errors(include_url=False)
        lines = [_locate(found, document) for found in mistakes[:_MOST_MISTAKES_SHOWN]]
        if len(mistakes) > len(lines):
            lines.append(f"... and {len(mistakes) - len(lines)} more.")
        raise PlacedError("\n".join(lines)) from None


@cache
def _keys(section: type[Section]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in section.model_fields.items()) - {_PLACE}


def _locate(found: ErrorDetails, document: Map) -> str:
    steps = [*found["loc"], *filter(None, [found.get("ctx", {}).get("key")])]
    node: Any = document
    where = document.place.at()
    for step in steps:
        # A list that stands for a map has the lines of that map's keys too.
        is_inside = isinstance(node, Map) or (isinstance(node, Items) and isinstance(step, int))
        if is_inside and step in node.place.lines:
            where, line = node.place.at(step), node.place.lines[step]
            if isinstance(node, Map) and step not in node:
                # Written in another spelling, which shares its line.
                step = next((key for key in node if node.place.lines[key] == line), step)
            node = node.get(str(step)) if isinstance(node, Map) else node[int(step)]
    keys = [step for step in steps if isinstance(step, str)]
    return f"{where}: {keys[-1] if keys else 'suite'}: {_reword(found)}"


def _reword(found: ErrorDetails) -> str:
    kind, value = found["type"], found["input"]
    if kind == "suite":
        return found["msg"]
    if kind == "missing":
        return "this key is needed."
    if kind == "literal_error":
        choices = found["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{_describe(value)} is not allowed. {suggest(str(value), choices)}"
    if wanted := _WANTED.get(kind.partition("_")[0]):
        advice = ""
        if wanted == "text" and isinstance(value, list | dict):
            advice = " Text that starts with [ or { needs quotes."
        elif wanted == "a number" and "," in str(value):
            advice = " Write decimals with a point."
        return f"expected {wanted}, not {_describe(value)}.{advice}"
    return f"{found['msg'].replace('Input should', 'this must')}, not {_describe(value)}."


def _describe(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a map"
    return "nothing" if value is None else repr(str(value)[:60])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
