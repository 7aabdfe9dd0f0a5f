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

INDEX = option(
    "--index DIR",
    "The folder of the index.  "
    "[default: earbench/fingerprints in your data folder, such as ~/.local/share]",
)


def export(
    items: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ITEM",
            help="Stored paths, folders, identifiers or .txt lists.  [default: all]",
        ),
    ] = None,
    *,
    output: Annotated[Path, option("--output FOLDER", "Where to write the kit.")],
    index: Annotated[Path | None, INDEX] = None,
    c_array: Annotated[
        bool, option("--c-array", "Also write the index as index_array.c, for firmware.")
    ] = False,
    full_paths: Annotated[
        bool, option("--full-paths", "Name tracks by their whole paths, as query does.")
    ] = False,
    titles: Annotated[
        bool, option("--titles", "Name tracks by the artists and titles in their tags.")
    ] = False,
) -> None:
    """Write the index and a listener in C, for firmware and browsers.

    A track is named by its file's name, with only as many folders as make that unique. Exporting
    to the same folder again renews the kit. If that would replace a file that you wrote or edited,
    nothing is written.
    """
    from earbench.commands.fingerprint.exporting import ExportOptions, export_kit

    kit = export_kit(
        ExportOptions(
            items or (),
            index=index,
            output=output,
            c_array=c_array,
            full_paths=full_paths,
            titles=titles,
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
    make = f"make -C {shlex.quote(str(output))}"
    say(f"Next: `{make} web` builds a web page, and `{make} listen` a program.")
    say(f"For firmware, see {output / 'README.md'}")
