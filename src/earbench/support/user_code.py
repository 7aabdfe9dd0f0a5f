"""Importing what a user names as `file.py:name` or `module:name`."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from earbench.errors import EarbenchError, suggest

# The modules made here, which a later run of the same file may replace.
_ran: dict[str, Path] = {}


def load_attribute(spec: str) -> Any:
    """Return what `spec` names. A file is run anew, and whatever it raises is passed on."""
    source, _, name = spec.rpartition(":")
    if not source or not name:
        raise EarbenchError(f"{spec}: give a file and a name in it, such as model.py:process.")
    return attribute_of(load_module(source), name, where=source)


def load_module(source: str) -> ModuleType:
    """Run a `.py` file, or import a module, so that it can import its neighbours."""
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise EarbenchError(f"{source}: there is no such file.")
    folder = str(Path(source).absolute().parent if is_file else Path.cwd())
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    if is_file:
        return _run_file(Path(source).absolute())
    try:
        return import_module(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise
        raise EarbenchError(f"{source}: there is no such module. A file ends in .py.") from error


def attribute_of(module: ModuleType, name: str, *, where: str) -> Any:
    """Follow a dotted name from a module."""
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            known = [x for x in dir(found) if x[0] != "_" and callable(getattr(found, x, None))]
            raise EarbenchError(f"{where}: it has no {part!r}. {suggest(part, known)}")
        found = getattr(found, part)
    return found


def _run_file(path: Path) -> ModuleType:
    """Import a file under its own name, so that its pickles load, unless the name is taken."""
    is_taken = path.stem in sys.modules and _ran.get(path.stem) != path
    name = f"_{path.stem}_tool" if is_taken else path.stem
    module = sys.modules[name] = ModuleType(name)
    _ran[name] = path
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
