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
    from earbench.cli.fingerprint.output import Printer
    from earbench.commands.fingerprint.queries import QueryOptions, run_query
    from earbench.commands.fingerprint.storing import store_items

    gc.freeze()
    gc.enable()
    folder, workers = Path(index) if index else None, int(threads) if threads else None
    given, printer = QueryOptions(items, index=folder, threads=workers), Printer(output_format)
    if words[1] == "query":
        run_query(given, printer.matches, printer.complain)
    else:
        printer.sum_up(store_items(given, printer.outcome, printer.complain))
    return printer.exit_code
