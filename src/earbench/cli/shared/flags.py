"""Declaring flags.

A flag that stands for a keyword of a Python function gives only its spelling and its help. Its
type and its default are the keyword's, so the two ways to run a command cannot drift apart.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperCommand

from earbench.errors import EarbenchError

_Command = Callable[..., None]


def option(usage: str, text: str | None = None, **limits: Any) -> Any:
    """Declare a flag, as in `option("--output -o FILE", "Write here.")`."""
    names = [word for word in usage.split() if word.startswith("-")]
    return typer.Option(
        *names,
        metavar=next((word for word in usage.split() if word not in names), None),
        help=text,
        show_default="[default:" not in (text or ""),
        case_sensitive=False,
        **limits,
    )


def keyword_flags(function: Callable[..., object], **flags: Any) -> Callable[[_Command], _Command]:
    """Give a command a flag for each of these keywords of a function, or fields of a dataclass.

    The command receives them as `**keywords`, without those that have no value. Its help lists
    them before its own keyword-only parameters. A parameter of its own whose type is a dataclass
    stands for a flag for each field.
    """
    keywords = inspect.signature(function).parameters

    def decorate(command: _Command) -> _Command:
        own = inspect.signature(command).parameters.values()
        groups: dict[str, Any] = {x.name: x.annotation for x in own if is_dataclass(x.annotation)}
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @wraps(command)
        def with_flags(**given: Any) -> None:
            for name, group in groups.items():
                given[name] = group(**{field: given.pop(field) for field in members[name]})
            command(**{name: x for name, x in given.items() if name not in flags or x is not None})

        parameters = [
            *(x for x in own if x.kind == x.POSITIONAL_OR_KEYWORD),
            *(_as_flag(keywords[name], flag) for name, flag in flags.items()),
            *(x for x in own if x.kind == x.KEYWORD_ONLY and x.name not in groups),
            *(x for fields in members.values() for x in fields.values()),
        ]
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        return with_flags

    return decorate


def _as_flag(keyword: inspect.Parameter, flag: Any) -> inspect.Parameter:
    """Narrow a keyword's type to one that Typer parses: a collection repeats, as a list."""
    kind, default = keyword.annotation, keyword.default
    if issubclass(get_origin(kind) or object, Collection):
        kind, default = list[str] | None, None
    elif kind is Any or PathLike[str] in get_args(kind):
        # What may also be a DataFrame in Python is a file here.
        kind = Path | None
    annotation = Annotated[kind, flag]  # type: ignore[valid-type]
    return keyword.replace(kind=keyword.KEYWORD_ONLY, annotation=annotation, default=default)


class NoRepeats(TyperCommand):
    """Pass this as a command's `cls`, to refuse a repeated option whose last value would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Count the options, then parse as usual."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if count > 1 and not (option.multiple or option.is_flag):
                raise EarbenchError(
                    f"{option.opts[0]} is given {count} times, but takes one value. Give it once, "
                    "or run the command once for each."
                )
        return super().parse_args(ctx, args)


SEED = option("--seed N", "The seed of all random choices.", min=0)
JOBS = option("--jobs --threads N", "How many cases run at once.  [default: one per core]", min=1)
RESUME = option("--resume", "Go on with an interrupted run, and do only what is left.")
LEAKS = option("--leaks", "Also find leaked memory, with valgrind or tracemalloc.")
CLUSTER = option("--cluster ADDRESS", "Run on this Dask scheduler, or on `local`.")
BY = option(
    "--by KEY",
    "Also give the figures for each folder, date, month, hour or column of --metadata. Repeatable.",
)
METADATA = option(
    "--metadata TABLE",
    "A table of facts about each recording, with a `file` column and any others.",
)
AUDIO = option(
    "--audio FOLDER",
    "The folder of the recordings. It lets the report play mistakes, and tells --by each "
    "recording's folder and time.",
)
PLACEMENT = {
    "targets": option(
        "--target ADDRESS",
        "Run programs on local, ssh://HOST or adb://SERIAL. Repeat it to compare devices.",
    ),
    "shard": option("--shard", "Split the work among the targets, and pool the results."),
    "batch_mb": option(
        "--batch-mb MB",
        "The most megabytes of recordings and deployed files that a device holds at once.  "
        "[default: half of its free space]",
    ),
}
REQUIRE = option(
    "--require RULE",
    "Exit 1 unless this holds, such as 'stoi>0.9'. It must hold for each folder or "
    "frequency, unless brackets choose one: 'gain_db[frequency=1000]=0±0.1'. "
    "Repeatable.",
)
SELECTION = {
    "tools": option("--tool NAME", "Run only this tool. Repeatable."),
    "keyword": option(
        "-k TEXT",
        "Run only the cases whose suite, test, file or tool holds this text. Join several "
        "texts with and, or and not. The figures and `require` then cover those cases "
        "alone.",
    ),
}
CONDITION = option(
    "--condition TEXT",
    "Also run under this condition or sweep, such as noise:snr_db=20,10,0. Its files are named "
    "from the current folder. Repeatable.",
)
