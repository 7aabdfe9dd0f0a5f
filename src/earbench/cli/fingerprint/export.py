"""`earbench fingerprint export`: write a kit for microcontrollers and browsers."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.shared.flags import option
from earbench.cli.shared.messages import say, warn
from earbench.report.words import plural

# The listener's fixed budget of work was fitted to two hours, and covers less of a larger index.
_MOST_HOURS = 3


def export(
    items: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ITEM...]",
            help="Stored paths, folders, identifiers or .txt lists.  [default: all]",
        ),
    ] = None,
    *,
    output: Annotated[Path, option("--output FOLDER", "Where to write the kit.")],
    index: Annotated[
        Path | None, option("--index DIR", "The index.  [default: in your data folder]")
    ] = None,
    c_array: Annotated[bool, option("--c-array", "Also write the index as C source.")] = False,
    full_paths: Annotated[
        bool, option("--full-paths", "Name tracks by their whole paths, as query does.")
    ] = False,
) -> None:
    """Write the index and a listener in C, for firmware and browsers."""
    from earbench.commands.fingerprint.exporting import ExportOptions, export_kit

    kit = export_kit(
        ExportOptions(
            items or (), index=index, output=output, c_array=c_array, full_paths=full_paths
        )
    )
    if kit.silent:
        warn(f"{plural(len(kit.silent), 'silent track')} can never match, such as {kit.silent[0]}.")
    if kit.duration > _MOST_HOURS * 3600:
        warn(
            "the listener is made for up to two hours. With much more, it searches less of the "
            "index and may miss weak matches. Name the tracks that you need."
        )
    size = f"{kit.duration / 60:,.1f} minutes, {kit.index_bytes / 1000:,.0f} kB"
    say(f"Exported {plural(kit.tracks, 'track')} ({size}) to {output}.")
    say(f"Next: make -C {shlex.quote(str(output))} listen, or see {output / 'README.md'}")
