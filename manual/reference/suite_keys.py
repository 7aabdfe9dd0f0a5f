"""The page of suite keys, from the classes that check a suite file."""

import json
from collections.abc import Iterator
from typing import Any, get_args

from earbench.entries.pattern_files import _File as PatternFile
from earbench.entries.section import Section
from earbench.suite.schema import document_schema
from earbench.tasks.registry import installed_tasks
from manual.reference.page import Page, as_markdown, code_list, item

_TITLES = {
    "Document": "Top level",
    "IncludeSection": "Included tests",
    "_File": "Pattern file",
    "_Entry": "Pattern file entry",
}
_TYPES = {
    "array": "list",
    "boolean": "true or false",
    "integer": "whole number",
    "number": "number",
    "object": "map",
    "string": "text",
}
_LIMITS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most"}


def every_section() -> list[type[Section]]:
    """Return each kind of map that a suite file or a pattern file can hold, outermost first."""
    sections: list[type[Section]] = [document_schema(), PatternFile]
    found: dict[str, type[Section]] = {}
    while sections:
        section = sections.pop(0)
        found[section.__name__] = section
        inner = (x for field in section.model_fields.values() for x in _within(field.annotation))
        sections[:0] = [x for x in inner if x.__name__ not in found]
    return list(found.values())


def write(page: Page) -> None:
    """List every key, by the kind of map that holds it."""
    page.add(
        "# Suite keys",
        "These are all the keys of a [suite file](../suites.md). A key that is marked with "
        "`returns` applies only to tools that return that kind of result.",
    )
    for section in every_section():
        title = _title(section.__name__)
        page.add(f"## {title}", as_markdown(section.__doc__ or ""))
        page.add_list(_keys(page, section, title))


def _within(annotation: Any) -> Iterator[type[Section]]:
    if get_args(annotation):
        for part in get_args(annotation):
            yield from _within(part)
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation


def _title(class_name: str) -> str:
    return _TITLES.get(class_name, class_name.removesuffix("Section"))


def _keys(page: Page, section: type[Section], title: str) -> Iterator[str]:
    schema = section.model_json_schema()
    properties = schema.get("anyOf", [schema])[0]["properties"]
    for name, field in section.model_fields.items():
        key = field.alias or name
        if key not in properties:
            continue
        facts = [_type(properties[key])]
        if field.is_required():
            facts.append("required")
        elif (default := properties[key].get("default")) not in (None, "", [], {}):
            facts.append(f"default `{json.dumps(default, ensure_ascii=False)}`".replace('"', ""))
        if others := [other for other, own in section.other_spellings.items() if own == key]:
            facts.append(f"also written {code_list(others)}")
        if tasks := _tasks_with(section, name):
            facts.append(f"with `returns` {code_list(tasks)}")
        yield item(f"`{key}`", facts, page.describe(f"{title}: {key}", field.description))


def _tasks_with(section: type[Section], name: str) -> list[str]:
    """Return the tasks that add a key to a section."""
    return [
        returns
        for returns, task in installed_tasks().items()
        if any(issubclass(section, own) and name in own.__annotations__ for own in task.keys)
    ]


def _type(schema: dict[str, Any]) -> str:
    """Say in words what a JSON Schema allows."""
    if "$ref" in schema:
        title = _title(schema["$ref"].rpartition("/")[2])
        return f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(filter(None, map(_type, schema["anyOf"]))))
    if "enum" in schema:
        return f"one of {code_list(schema['enum'])}"
    kinds = schema.get("type", [])
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if {"string", "number", "boolean"} <= set(kinds):
        # Text needs no quotes, even where YAML would take it for a number.
        return "text"
    words = " or ".join(_TYPES[kind] for kind in kinds if kind != "null")
    members = schema.get("items") or schema.get("additionalProperties")
    if isinstance(members, dict) and "](" in (inner := _type(members)):
        words += f" of {inner}"
    limits = (f"{limit} {schema[key]:,.10g}" for key, limit in _LIMITS.items() if key in schema)
    return ", ".join([words, *limits])
