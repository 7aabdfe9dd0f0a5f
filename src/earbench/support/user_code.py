"""Importing what a user names as `file.py:name` or `module:name`."""

import inspect
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from earbench.errors import EarbenchError, suggest

_LONGEST_TRACEBACK = 20_000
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


def parameters_of(call: Any) -> list[inspect.Parameter] | None:
    """Return a function's parameters, or None if it does not tell them."""
    try:
        return list(inspect.signature(call).parameters.values())
    except (TypeError, ValueError):
        return None


def _run_file(path: Path) -> ModuleType:
    """Import a file under its own name, so that its pickles load, unless the name is taken."""
    is_taken = path.stem in sys.modules and _ran.get(path.stem) != path
    name = f"_{path.stem}_tool" if is_taken else path.stem
    module = sys.modules[name] = ModuleType(name)
    _ran[name] = path
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def describe_error(error: BaseException) -> str:
    """Say what a user's code raised and at which of their lines, followed by its traceback."""
    ours = str(Path(__file__).parents[1])
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    not_theirs = ours, str(Path(traceback.__file__).parent), "<"
    theirs = [
        frame
        for frame in traceback.extract_tb(frames)
        if not frame.filename.startswith(not_theirs) and "-packages" not in frame.filename
    ]
    lines = str(error).strip().splitlines() or [""]
    # TorchScript puts a traceback of its own before the reason.
    reason = (lines[-1] if "TorchScript" in lines[0] else lines[0])[:500].rstrip(".")
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    whole = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if len(whole) > _LONGEST_TRACEBACK:
        half = _LONGEST_TRACEBACK // 2
        whole = f"{whole[:half]}\n[...]\n{whole[-half:]}"
    return f"{type(error).__name__}{': ' if reason else ''}{reason}{place}.\n{whole}"
