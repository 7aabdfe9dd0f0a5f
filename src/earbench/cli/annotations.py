"""`earbench convert` and `earbench munging`."""

import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from earbench.cli.shared.flags import NoRepeats, option
from earbench.cli.shared.messages import warn
from earbench.commands.convert import apply_thresholds, count_silent, events_to_convert, read_file
from earbench.core.events import FIELDS, Event
from earbench.formats import Annotations, write_events
from earbench.formats.fields.columns import COLUMN_NAMES, parse_column_options

app = typer.Typer()

_SHOWN_EVENTS = 5
_SHOWN_NAMES = 8

Columns = Annotated[
    list[str] | None,
    option(
        "--column --columns FIELD=NAME",
        "Take a field from this column, given by name or by number. May be repeated. "
        "tier=NAME and annotator=NAME choose among a file's annotations.",
    ),
]


@app.command(cls=NoRepeats)
def convert(
    file: Annotated[
        Path,
        typer.Argument(help="A file or a folder of labels or detections. - is standard input."),
    ],
    format: Annotated[
        Literal["jsonl", "csv", "raven", "audacity"], option("--format -f", "What to write.")
    ] = "jsonl",
    column: Columns = None,
    recording: Annotated[
        str | None, option("--recording NAME", "Write only this recording's events.")
    ] = None,
    threshold: Annotated[
        str | None,
        option(
            "--threshold X|FILE",
            "Drop lower scores. A file has a threshold for each label, and any label that it "
            "does not name is dropped, with a warning.",
        ),
    ] = None,
) -> None:
    """Rewrite annotations in another format, on standard output and in file order.

    The output reads back as the same events. Recordings without events are not written, and a
    warning counts them. After Ctrl-C or on a full disk the output is incomplete, and the exit code
    says so.

    `jsonl` has file, start, end, low, high, label and score, with null where one is absent, and
    then the extra columns. Only this format can hold a label with a control character.

    `csv` has the same columns. Text that a spreadsheet would run as a formula gets a leading
    apostrophe.

    `raven` is a selection table with the extra columns. Unknown frequencies are 0, and times
    restart in each file.

    `audacity` has the times, label, score and frequencies of one recording, which you choose with
    --recording. Of an event's several labels only the first is kept, with a warning.
    """
    columns = parse_column_options(column)
    events = events_to_convert(file, format, columns=columns, recording=recording, warn=warn)
    if threshold is not None:
        events = apply_thresholds(events, threshold, warn)
    sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # type: ignore[union-attr]
    write_events(events, format, sys.stdout)


@app.command(cls=NoRepeats)
def munging(
    file: Annotated[
        Path | None,
        typer.Argument(help="A file or a folder of labels or detections. - is standard input."),
    ] = None,
    column: Columns = None,
) -> None:
    """List the accepted column names, or show how FILE was understood."""
    if file is None:
        _print_accepted_names()
    else:
        _print_reading(file, read_file(file, parse_column_options(column), warn))


def _print_accepted_names() -> None:
    print("Each field is read from the first of these columns that a table has.\n")
    for field, names in COLUMN_NAMES.items():
        # Lines break between names, not within them.
        listed = ", ".join(name.replace(" ", "\xa0") for name in names)
        lines = textwrap.fill(listed, 96, initial_indent=f"{field:<11}", subsequent_indent=" " * 11)
        print(lines.replace("\xa0", " "))
    print(
        "\nCase, spaces and punctuation are ignored. A unit may follow: s, seconds or ms; Hz, hertz"
        "\nor kHz. So `event start` stands for EventStartSeconds, event_start and Event start (ms)."
        "\nName any other column with --column FIELD=NAME, or with `columns:` in a suite."
    )


def _print_reading(file: Path, read: Annotations) -> None:
    events = read.events
    facts = [("File", str(file)), ("Format", read.format), ("Events", f"{len(events):,}")]
    if read.recordings:
        silent = f" ({count:,} without events)" if (count := count_silent(read)) else ""
        facts.append(
            ("Recordings", f"{len(read.recordings):,}{silent}: {_few(read.recordings, 3)}")
        )
    for title, stretches in (("Annotated", read.annotated), ("Not judged", read.unjudged)):
        if len(stretches):
            facts.append((title, _few([_stretch(each) for each in stretches], 3)))
    if counts := Counter(events.label.tolist()).most_common():
        facts.append(("Labels", _few([f"{label or '(none)'} ({n:,})" for label, n in counts])))
    if events.extra:
        facts.append(("Extra columns", _few(list(events.extra), 30)))
    _print_table(facts)
    if read.columns:
        print()
        sources = [(field, read.columns[field]) for field in COLUMN_NAMES if field in read.columns]
        _print_table([("Field", "Read from"), *sources])
    if first := list(events.select(slice(_SHOWN_EVENTS))):
        shown = [name for name in FIELDS if any(getattr(each, name) is not None for each in first)]
        print()
        _print_table([shown, *([_cell(getattr(each, name)) for name in shown] for each in first)])
        if len(events) > len(first):
            print(f"and {len(events) - len(first):,} more")


def _stretch(stretch: Event) -> str:
    times = f"{_cell(stretch.start)}-{_cell(stretch.end)} s"
    return f"{times} of {stretch.file}" if stretch.file else times


def _few(names: Sequence[str], most: int = _SHOWN_NAMES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _cell(value: float | str | None) -> str:
    return f"{value:.10g}" if isinstance(value, float) else value or ""


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    # A label must not move the cursor or break the line.
    rows = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
