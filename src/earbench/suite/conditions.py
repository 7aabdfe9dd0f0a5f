"""The conditions of a suite or a command: clean first, then each of the others once."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earbench.conditions import Condition


def read_conditions(texts: Iterable[str], folder: Path | None = None) -> list["Condition"]:
    """Read conditions and sweeps. Files are relative to `folder`, or to the current one."""
    if not (texts := list(texts)):
        return []
    from earbench.conditions import parse_conditions

    return [condition for text in texts for condition in parse_conditions(text, folder=folder)]


def with_clean(conditions: Iterable["Condition"]) -> list["Condition"]:
    """Put clean first, drop repeats, and give each sweep a name of its own.

    A strength that two sweeps share is listed for both, and is run once.
    """
    from earbench.conditions import Condition

    distinct = {(x.text, x.name, x.parameter): x for x in [Condition(), *conditions]}.values()
    parameters: dict[str, set[str | None]] = {}
    for condition in distinct:
        parameters.setdefault(condition.name, set()).add(condition.parameter)
    return [
        replace(x, name=f"{x.name} ({x.parameter})")
        if x.parameter and len(parameters[x.name]) > 1
        else x
        for x in distinct
    ]
