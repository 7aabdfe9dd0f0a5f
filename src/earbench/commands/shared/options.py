"""A measuring command's arguments, as one frozen dataclass.

The command and its helpers read that object. `Options.start_run` copies it into `run.settings`,
which is a record for people and for later commands, and is neither changed nor read by the run.
"""

import inspect
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from earbench.runs import Run, new_run
from earbench.support.progress import Progress

StrPath = str | os.PathLike[str]

_Arguments = ParamSpec("_Arguments")
_Options = TypeVar("_Options")
_Result = TypeVar("_Result")

# These say how a run was started and watched, and not what it measures.
_NOT_RECORDED = ("command", "progress", "resume", "poll", "warn")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every measuring command takes. A subclass adds its inputs as positional fields.

    Attributes:
        seed: Seeds whatever is random.
        command: The command line that repeats the run, for the record.
        progress: Called with the number of finished items, and of all.
    """

    seed: int = 0
    command: Sequence[str] = ()
    progress: Progress | None = None

    def start_run(self, kind: str, path: StrPath, /, **resolved: Any) -> Run:
        """Begin the record of a command on a file or folder.

        Its settings are the keyword options, and what the command has `resolved` from its inputs.
        """
        names = [x.name for x in fields(self) if x.kw_only and x.name not in _NOT_RECORDED]
        given = {name: getattr(self, name) for name in names if name not in resolved}
        settings = json.loads(json.dumps(given, default=_as_json)) | resolved
        command = self.command or ["earbench", kind, os.fspath(path)]
        return new_run(kind, str(Path(path).resolve()), settings, command)


def takes_options(
    options_type: Callable[_Arguments, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Arguments, _Result]]:
    """Let a function of one options object be called with that object's fields.

    Type checkers and `help` then show the fields as the function's own arguments.
    """

    def decorate(function: Callable[[_Options], _Result]) -> Callable[_Arguments, _Result]:
        @wraps(function)
        def command(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
            return function(options_type(*args, **keywords))

        parameters = list(inspect.signature(options_type).parameters.values())
        vars(command)["__signature__"] = inspect.signature(function).replace(parameters=parameters)
        docstrings = [inspect.getdoc(x) or "" for x in getattr(options_type, "__mro__", ())]
        arguments = "".join(text.partition("Attributes:")[2] for text in docstrings)
        command.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:{arguments}"
        return command

    return decorate


def _as_json(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    # NumPy's numbers and arrays, or else any collection.
    return value.tolist() if hasattr(value, "tolist") else list(value)
