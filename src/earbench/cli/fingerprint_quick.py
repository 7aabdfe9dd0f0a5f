"""A plain `earbench fingerprint query`, without Typer, which loads more slowly than it runs."""

import gc
import os
from pathlib import Path

from earbench.errors import ExitCode

_FORMATS = ("csv", "json", "jsonl")


def run_plain_query(words: list[str]) -> ExitCode | None:
    """Run a query whose options are the commonest and plainly right, or else return None."""
    if words[:2] != ["fingerprint", "query"]:
        return None
    items: list[str] = []
    options = {"--index": "", "--format": "csv", "--threads": ""}
    rest = iter(words[2:])
    for word in rest:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            items.append(word)
        elif name in options and (value := value if equals else next(rest, "")):
            options[name] = value
        else:
            return None
    index, output_format, threads = options.values()
    if output_format not in _FORMATS or threads not in ("", *map(str, range(1, 100))):
        return None

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules are never garbage, and looking through them costs a tenth of the whole query.
    gc.disable()
    from earbench.cli.fingerprint_queries import run_query

    gc.freeze()
    gc.enable()
    folder = Path(index) if index else None
    problems = run_query(items, folder, output_format, threads=int(threads) if threads else None)
    return ExitCode.BAD_INPUT if problems else ExitCode.OK
