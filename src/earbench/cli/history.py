"""`report`, `runs` and `compare`: commands about saved runs."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from earbench.cli.shared.flags import AUDIO, BY, METADATA, SEED, keyword_flags, option
from earbench.cli.shared.measuring import (
    FiguresOption,
    FormatOption,
    RunFormat,
    View,
    command_line,
    print_run,
    write_outputs,
)
from earbench.commands.compare import compare, find_run, find_sides
from earbench.commands.compare.gate import DEFAULT_MAX_DROP, read_max_drop
from earbench.commands.history import delete_runs, name_run, saved_runs
from earbench.errors import EarbenchError
from earbench.report import FORMAT_OF_SUFFIX, pieces, write_view
from earbench.report.history import runs_table
from earbench.report.terminal import table_lines
from earbench.runs import RunStore

app = typer.Typer()
runs = typer.Typer(rich_markup_mode=None)
app.add_typer(runs, name="runs")

_SAVED_HELP = "A run's id, the start or end of its id, its name, or `last`."
_RUN_HELP = f"{_SAVED_HELP} An exported JSON file works too."
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help=_RUN_HELP)]
OutputOption = Annotated[Path | None, option("--output -o FILE", "The file to write.")]
FileFormatOption = Annotated[
    Literal["html", "markdown", "latex", "json", "csv", "junit"] | None,
    option("--format", "The format.  [default: what the file's ending says]"),
]
ListFormatOption = Annotated[Literal["text", "json"], option("--format", "Print a table, or JSON.")]


@app.command()
def report(
    run: RunArgument = "last",
    output: OutputOption = None,
    file_format: FileFormatOption = None,
    figures: FiguresOption = None,
) -> None:
    """Write a run's report: one HTML file (report.html by default) that opens offline.

    An output that ends in .md, .tex, .json, .csv or .xml gets Markdown, the headline tables for
    LaTeX (with booktabs and graphicx), the whole run, its figures, or JUnit instead.

    The HTML lists at most 4,000 changes and 12,000 mistakes, 2,000 of them for one case. Those
    take at most 19 MB, of which 12 MB are for excerpts, and at most 150 sounds are embedded.
    Excerpts that overlap share their sound. A condition is applied again only to recordings of up
    to an hour. The report says what it left out.
    """
    chosen = _format_of(output, file_format, "html")
    if output is None and chosen == "html" and not figures:
        output = Path("report.html")
    View(report=output, figures=figures).require_writable(inputs=[Path(run)])
    found = find_run(run)
    is_printed = output is None and chosen != "html"
    if is_printed:
        sys.stdout.buffer.writelines(map(str.encode, pieces(found, chosen)))
    write_outputs(found, [(output, chosen)] if output else [], figures, quietly=is_printed)


@app.command("compare")
@keyword_flags(
    compare,
    metric=option(
        "--metric NAME",
        "The primary measurement, such as recall or macro_f1. Labels are judged by it too if "
        "they have it, and otherwise by F1.  [default: the headline]",
    ),
    fail_on_regression=option(
        "--fail-on-regression",
        "Exit 1 on a case that newly breaks or fails a written expectation, or on a loss in the "
        "primary measurement or in a label, under any condition.",
    ),
    conditions=option(
        "--condition NAME",
        "Gate only on clean audio and this condition. `noise` means every strength, and "
        "`noise:snr_db=0` means one. Repeatable.  [default: all]",
    ),
    by=BY,
    metadata=METADATA,
    audio=AUDIO,
    seed=SEED,
)
def compare_runs(
    before: Annotated[
        str | None, typer.Argument(metavar="A", help=f"The baseline. {_RUN_HELP}")
    ] = None,
    after: Annotated[
        str | None,
        typer.Argument(metavar="B", help="What is judged against A. It is named in the same way."),
    ] = None,
    run: Annotated[str | None, option("--run RUN", "Take A and B to be tools of this run.")] = None,
    tool: Annotated[
        list[str] | None,
        option("--tool NAME", "Compare only this tool. Give it twice to name A's tool and B's."),
    ] = None,
    *,
    max_drop: Annotated[
        str,
        option(
            "--max-drop SHARE",
            "How much of its value the primary measurement may lose when too few recordings "
            "differ for a test, as in 5% or 0.05.",
        ),
    ] = f"{DEFAULT_MAX_DROP:.0%}",
    view: View,
    **keywords: Any,
) -> None:
    """Tell whether B is better than A: cases fixed and broken, and each difference's interval.

    A and B are two runs, two tools of the last run (or of --run), or RUN:TOOL each. In two runs,
    tools are paired by name, unless each run has only one. The comparison is not saved as a run.

    Figures that did not change are counted but not listed, and nas-eval's figures appear only with
    --format json. In the JSON, `gate` is the verdict of --fail-on-regression: passed, failed or
    null. Each figure's `gates` says whether it can cause a failure, and `regression` says why it
    did.
    """
    # A side may be an exported run, perhaps as FILE:TOOL.
    sides = [name for name in (before, after, run) if name]
    read = [Path(text) for name in sides for text in (name, name.rpartition(":")[0])]
    view.require_writable(inputs=read)
    old, new = find_sides([name for name in (before, after) if name], tool or (), run)
    keywords |= {"tools": (old[1], new[1]), "max_drop": read_max_drop(max_drop)}
    comparison = compare(old[0], new[0], command=command_line(), **keywords)
    view.finish(comparison)


@runs.callback(invoke_without_command=True)
def _runs(context: typer.Context, list_format: ListFormatOption = "text") -> None:
    """List, show, name, export and delete saved runs."""
    if context.invoked_subcommand is None:
        list_runs(list_format)


@runs.command("list")
def list_runs(list_format: ListFormatOption = "text") -> None:
    """List the saved runs, oldest first."""
    saved = saved_runs(overall_only=list_format == "json")
    if list_format == "json":
        print(json.dumps([run.to_json() for run in saved]))
    elif saved:
        print(*table_lines(runs_table(saved)), sep="\n")
    else:
        print(f"There are no runs in {RunStore().home}. Try `earbench demo`.")


@runs.command()
def show(run: RunArgument = "last", run_format: FormatOption = RunFormat.TEXT) -> None:
    """Print a run as its command did."""
    print_run(find_run(run), run_format)


@runs.command()
def name(
    run: Annotated[str, typer.Argument(metavar="RUN", help=_SAVED_HELP)],
    name: Annotated[str, typer.Argument(help="Its new name.")],
) -> None:
    """Name a run, such as `baseline`. A run that had the name loses it; "" removes a name."""
    run_id = name_run(run, name)
    print(f"Run {run_id} is now {f'called {name}' if name else 'unnamed'}.")


@runs.command()
def export(
    run: RunArgument = "last",
    output: OutputOption = None,
    file_format: FileFormatOption = None,
    table: Annotated[
        Literal["detections", "mistakes"] | None,
        option("--table", "Write only these events, as CSV or as the file's ending says."),
    ] = None,
) -> None:
    """Write a whole run as JSON, which `compare` and `report` read, or in another format."""
    if table:
        from earbench.commands.shared.event_files import event_format, write_event_file
        from earbench.formats import write_events

        events = find_run(run).detections() if table == "detections" else find_run(run).mistakes()
        if output:
            write_event_file(events, output, event_format(output, file_format))
            print(f"Wrote {output}")
        else:
            write_events(events, file_format or "csv", sys.stdout)
        return
    found, chosen = find_run(run), _format_of(output, file_format, "json")
    if output:
        write_view(found, output, chosen, inputs=[Path(run)])
        print(f"Wrote {output}")
    else:
        sys.stdout.buffer.writelines(map(str.encode, pieces(found, chosen)))


@runs.command()
def delete(
    references: Annotated[list[str], typer.Argument(metavar="RUN", help=_SAVED_HELP)],
) -> None:
    """Delete runs."""
    for run_id in delete_runs(references):
        print(f"Deleted run {run_id}.")


def _format_of(output: Path | None, stated: str | None, usual: str) -> str:
    if not stated and output and output.suffix.lower() in (".pdf", ".png", ".svg"):
        raise EarbenchError(f"{output}: the report is HTML. For SVG and PDF, use --figures DIR.")
    return stated or FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", usual)
