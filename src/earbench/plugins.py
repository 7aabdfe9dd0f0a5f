"""Tools, conditions and formats that register through entry points, loaded on use."""

from functools import cache
from typing import Any

from earbench.errors import EarbenchError, suggest


@cache
def plugin_names(group: str) -> tuple[str, ...]:
    """Return the names registered under `earbench.<group>`."""
    from importlib.metadata import entry_points

    return tuple(sorted(entry_points(group=f"earbench.{group}").names))


def load_plugin(group: str, name: str) -> Any:
    """Import what is registered as `name` under `earbench.<group>`."""
    from importlib.metadata import entry_points

    registered = entry_points(group=f"earbench.{group}")
    if name not in registered.names:
        raise EarbenchError(
            f"{name!r} is not one of the installed {group}. {suggest(name, registered.names)}"
        )
    return registered[name].load()
