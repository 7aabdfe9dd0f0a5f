"""`earbench init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from earbench.cli.shared.repeats import NoRepeats

app = typer.Typer()

_SHOWN_WARNINGS = 10


@app.command(cls=NoRepeats)
def init(
    folder: Annotated[Path, typer.Argument(help="Recordings and their label files.")] = Path(),
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: FOLDER/suite.yml."),
    ] = None,
) -> None:
    """Write a suite for a folder of recordings and labels. Nothing is overwritten."""
    from earbench.commands.suites.init.run import init_suite

    suite = init_suite(folder, output=output)
    for reason in suite.left_out[:_SHOWN_WARNINGS]:
        print(f"Warning: left out {reason}", file=sys.stderr)
    if (more := len(suite.left_out) - _SHOWN_WARNINGS) > 0:
        print(f"Warning: {more:,} more are listed at the end of the suite.", file=sys.stderr)
    print(f"Recordings:    {suite.recordings:,} ({suite.labelled_recordings:,} labelled)")
    print(f"Label files:   {suite.label_files:,}")
    print(f"Tools:         {', '.join(['baseline', *suite.saved_results])}")
    print(f"Wrote {suite.path}, and {suite.schema.name} for your editor. Next:")
    print(f"  earbench test {shlex.quote(str(suite.path))}")
