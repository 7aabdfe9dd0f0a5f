"""The page of effects, from their docstrings and parameters."""

from earbench.conditions import Parameter
from earbench.conditions.catalogue import _ALIASES, BUILT_IN, CLEAN
from earbench.conditions.condition import value_text
from earbench.conditions.values import allowed
from manual.reference.page import Page, code_list, item


def write(page: Page) -> None:
    """List every built-in effect with its parameters."""
    page.add(
        "# Effects",
        "A [condition](../conditions.md) is one of these effects, or a chain of them. A value "
        "without a name, as in `noise:10`, is for the effect's first parameter.",
        f"## {CLEAN}",
        f"No change. Also written {code_list(_ALIASES[CLEAN])}.",
    )
    for name, effect in BUILT_IN.items():
        page.add(f"## {name}", page.describe(name, effect.apply.__doc__))
        page.add_list(_entry(page, name, parameter) for parameter in effect.parameters)
        if name in _ALIASES:
            page.add(f"Also written {code_list(_ALIASES[name])}.")


def _entry(page: Page, effect: str, parameter: Parameter) -> str:
    facts = [allowed(parameter)]
    if parameter.is_required:
        facts.append("required")
    if parameter.default is not None:
        facts.append(f"default `{value_text(parameter.default)}`")
    if parameter.replaces:
        facts.append(f"instead of {code_list(parameter.replaces)}")
    if parameter.aliases:
        facts.append(f"also written {code_list(parameter.aliases)}")
    description = page.describe(f"{effect}: {parameter.name}", parameter.description)
    return item(f"`{parameter.name}`", facts, description)
