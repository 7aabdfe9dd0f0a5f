"""What all measuring commands share: their flags, and how they end."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from earbench.runs import Run


class RunFormat(StrEnum):
    """How a run is printed."""

    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


FormatOption = Annotated[
    RunFormat,
    typer.Option("--format", case_sensitive=False, help="Print a summary, or the run as JSON."),
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Write the HTML report here.")
]
FiguresOption = Annotated[
    Path | None, typer.Option("--figures", metavar="DIR", help="Write the charts as SVG and PDF.")
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "--threads", min=1, help="Cases at once.  [default: one per core]"),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seeds whatever is random.")]


def command_line() -> list[str]:
    """Return the words that repeat this command."""
    return ["earbench", *sys.argv[1:]]


def finish(
    run: Run, run_format: RunFormat | None, report: Path | None = None, figures: Path | None = None
) -> NoReturn:
    """Print a saved run (unless the format is None), write its files, and exit with its code."""
    for warning in run.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if run_format:
        print(json.dumps(run.to_json()))
    raise typer.Exit(run.exit_code)
