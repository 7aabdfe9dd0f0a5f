"""Plain `fingerprint query` and `store`, without Typer, which loads more slowly than they run."""

import gc
from pathlib import Path

from earbench.errors import ExitCode
from earbench.support.cores import use_one_matrix_thread

# Each command's formats, the default first.
_FORMATS = {"query": ("csv", "json", "jsonl", "human"), "store": ("human", "csv", "json")}


def run_plain_command(words: list[str]) -> ExitCode | None:
    """Run a command whose options are the commonest and plainly right, or else return None."""
    if len(words) < 3 or words[0] != "fingerprint" or words[1] not in _FORMATS:
        return None
    formats = _FORMATS[words[1]]
    items: list[str] = []
    options = {"--index": "", "--format": formats[0], "--threads": ""}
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
    if not items or output_format not in formats or threads not in ("", *map(str, range(1, 100))):
        return None

    use_one_matrix_thread()
    # Modules are never garbage, so looking through them for some is time lost.
    gc.disable()
    from earbench.commands.fingerprint.queries import run_query
    from earbench.commands.fingerprint.storing import run_store

    gc.freeze()
    gc.enable()
    folder, workers = Path(index) if index else None, int(threads) if threads else None
    if words[1] == "query":
        problems = run_query(items, folder, output_format, threads=workers)
    else:
        _, problems = run_store(items, folder, output_format, threads=workers)
    return ExitCode.BAD_INPUT if problems else ExitCode.OK
