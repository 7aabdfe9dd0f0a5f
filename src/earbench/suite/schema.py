"""The schema of a suite file: the common keys, joined with those of every installed task."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from pydantic import create_model

from earbench.entries.section import Section, key
from earbench.entries.sections import IncludeSection, SuiteSection, TestSection, ToolSection
from earbench.tasks.registry import installed_tasks
from earbench.tasks.task import AnyTask


class Document(Section):
    """An earbench suite file. It runs programs, like a Makefile: read one before you run it.

    Save it as UTF-8 or UTF-16. It may have 64 MB and 50 levels of nesting, and 3,000,000 values and
    64,000,000 characters once its YAML aliases are written out. Files of patterns have the same
    limits, and so do label maps, thresholds and durations in YAML or JSON. With its includes, a
    suite file may hold 1,000,000 tests and expectations. A regular expression may have 5,000
    characters, and 100,000 parts once its repeats are written out; it may not use the `V1` flag.
    """

    other_spellings: ClassVar[Mapping[str, str]] = {
        "test_suite": "test_suites",
        "common_cases": "common_tests",
    }

    tools: dict[str, ToolSection] = key("The systems under test, by name.", {})
    test_suites: dict[str, SuiteSection] = key("The suites, by name.", {})
    common_tests: dict[str, list[TestSection]] = key(
        "Groups of tests, by name. A group runs only where a suite includes it.", {}
    )


def document_schema() -> type[Document]:
    """Return the class that checks a suite file."""
    return _with_keys_of(*installed_tasks().values())


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a suite file."""
    schema = document_schema().model_json_schema()
    # A suite that is a plain list holds tests.
    schema["$defs"]["SuiteSection"]["anyOf"][1] = {
        "type": "array",
        "items": {"$ref": "#/$defs/TestSection"},
    }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **schema, "title": "earbench suite"}


@cache
def _with_keys_of(*tasks: type[AnyTask]) -> type[Document]:
    def joined(common: type[Section], **new_types: Any) -> Any:
        own = [keys for task in tasks for keys in task.keys if issubclass(keys, common)]
        bases = tuple(dict.fromkeys([*own, common]))
        fields = {name: (kind, common.model_fields[name]) for name, kind in new_types.items()}
        create: Any = create_model
        return create(common.__name__, __base__=bases, __doc__=common.__doc__, **fields)

    tool, test, include = joined(ToolSection), joined(TestSection), joined(IncludeSection)
    tests, includes = list[test], list[include]  # type: ignore[valid-type]
    suite = joined(SuiteSection, tests=tests, include_tests=includes)
    document: type[Document] = joined(
        Document,
        tools=dict[str, tool],  # type: ignore[valid-type]
        test_suites=dict[str, suite],  # type: ignore[valid-type]
        common_tests=dict[str, tests],  # type: ignore[valid-type]
    )
    return document
