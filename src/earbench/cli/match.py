"""`earbench match`."""

import io
import json
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import typer

from earbench.cli.annotations import Columns
from earbench.cli.shared.flags import NoRepeats, option
from earbench.cli.shared.messages import warn
from earbench.commands.match.run import match_file
from earbench.commands.match.steps import match_steps, read_steps
from earbench.core.events import Events
from earbench.entries.pattern_files import read_patterns
from earbench.errors import EarbenchError
from earbench.formats import write_events
from earbench.formats.fields.columns import parse_column_options

app = typer.Typer()

_STEPS_HELP = 'EVENTS is steps such as "A a ~600 B b", or a file that holds them.'


@app.command(cls=NoRepeats)
def match(
    patterns: Annotated[Path, typer.Argument(help="The patterns, as YAML or JSON.")],
    events: Annotated[
        str,
        typer.Argument(
            help="Labels, detections or MIDI. Without it, or with -, standard input, where JSON "
            "Lines are matched as they arrive."
        ),
    ] = "-",
    steps: Annotated[bool, option("--steps", _STEPS_HELP)] = False,
    format: Annotated[
        Literal["jsonl", "csv", "raven", "audacity", "trace"],
        option("--format -f", "What to write; trace needs --steps."),
    ] = "jsonl",
    ignore_unnamed: Annotated[
        bool,
        option("--ignore-unnamed", "Leave out labels that no pattern names, so none interrupts."),
    ] = False,
    column: Columns = None,
    recording: Annotated[
        str | None, option("--recording NAME", "Match only this recording's events.")
    ] = None,
) -> None:
    """Find patterns in a stream of events, and write each action fired as an event.

    Steps are for trying patterns out: A presses, a releases, ~600 waits 600 ms, @1 sets the layer,
    and ! aborts. The end of the steps is not a time-out. A trace counts steps from 0.

    From a pipe, a match is written when its inputs have ended, or as soon as the pipe is quiet if
    their ends are known. Raven and Audacity tables are written when the stream ends.
    """
    if format == "trace" and not steps:
        raise EarbenchError('--format trace describes steps. Add --steps, as in --steps "A a B b".')
    if steps and (column or recording):
        raise EarbenchError("--column and --recording are for annotation files, not for --steps.")
    warn_once = cache(warn)
    read = read_patterns(patterns)
    if ignore_unnamed:
        read = replace(read, ignore_unnamed=True)
    for warning in read.warnings:
        warn_once(warning)
    sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # type: ignore[union-attr]
    if not steps:
        columns = parse_column_options(column)
        batches = match_file(read, events, columns=columns, recording=recording, warn=warn_once)
        _write(batches, format)
        return
    trace = match_steps(read, read_steps(events), warn=warn_once)
    if format == "trace":
        print(json.dumps(trace.to_json(), ensure_ascii=False))
    else:
        _write([trace.matches], format)


def _write(batches: Iterable[Events], format: str) -> None:
    """Write JSON Lines and CSV as they come. The other two need to know every row first."""
    if format not in ("jsonl", "csv"):
        write_events(Events.concatenate(list(batches)), format, sys.stdout)
        return
    has_begun = False
    for batch in batches:
        write_events(batch, format, text := io.StringIO())
        repeats_header = has_begun and format == "csv"
        print(text.getvalue().partition("\n")[2] if repeats_header else text.getvalue(), end="")
        sys.stdout.flush()
        has_begun = True
    if not has_begun:
        write_events(Events.from_columns(), format, sys.stdout)
