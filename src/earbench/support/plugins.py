"""Tasks, tools, conditions and formats that register through entry points, loaded on use."""

import importlib
import sys
from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING, Any

from earbench.errors import EarbenchError, suggest
from earbench.support.dependencies.bytecode import distrusting_older_bytecode
from earbench.support.dependencies.interpreters import module_files
from earbench.support.dependencies.states import PACKAGE, Stamp, is_library, stamp

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

_GROUPS = ("tasks", "tools", "conditions", "formats", "measures")
# The modules that plug-ins brought into this process, each with its file and that file's stamp.
_imported: dict[str, tuple[str, Stamp]] = {}


def _registered(group: str) -> "EntryPoints":
    return _scan(tuple(sys.path))[group]


@cache
def _scan(_import_path: tuple[str, ...]) -> dict[str, "EntryPoints"]:
    """Looking through the installed packages takes several milliseconds, so it is done once."""
    from importlib.metadata import entry_points

    installed = entry_points()
    return {group: installed.select(group=f"earbench.{group}") for group in _GROUPS}


def plugin_names(group: str) -> tuple[str, ...]:
    """Return the names registered under `earbench.<group>`."""
    return tuple(sorted(_registered(group).names))


def load_plugin(group: str, name: str) -> Any:
    """Import what is registered as `name` under `earbench.<group>`."""
    registered = _registered(group)
    if name not in registered.names:
        raise EarbenchError(
            f"{name!r} is not one of the installed {group}. {suggest(name, registered.names)}"
        )
    entry = registered[name]
    if entry.module.startswith("earbench."):
        return entry.load()
    before = set(sys.modules)
    try:
        with distrusting_older_bytecode():
            return entry.load()
    finally:
        for module in sys.modules.keys() - before:
            file = getattr(sys.modules[module], "__dict__", {}).get("__file__") or ""
            is_its_own = module.partition(".")[0] == entry.module.partition(".")[0]
            if file.endswith(".py") and (is_its_own or not is_library(file)):
                _imported[module] = file, stamp(file)


def plugin_files(group: str, names: Collection[str] | None = None) -> list[str]:
    """Return the source files of some or all of a group's plug-ins, without importing them."""
    from importlib.util import find_spec

    files = []
    for name in plugin_names(group) if names is None else names:
        top, _, rest = _registered(group)[name].module.partition(".")
        if spec := find_spec(top):
            files += [spec.origin] if spec.origin else []
            files += module_files(rest, list(spec.submodule_search_locations or ())) if rest else []
    return [file for file in files if not file.startswith(f"{PACKAGE}/")]


def forget_changed_plugins() -> bool:
    """If a plug-in's code has changed, drop all plug-ins from this process. Say whether it had."""
    if all(stamp(file) == state for file, state in _imported.values()):
        return False
    while _imported:
        sys.modules.pop(_imported.popitem()[0], None)
    importlib.invalidate_caches()
    _scan.cache_clear()
    return True


def plugin_entry(group: str, name: str) -> str:
    """Return a plug-in's function as `module:function`, without importing it."""
    entry = _registered(group)[name]
    return f"{entry.module}:{entry.attr}"
