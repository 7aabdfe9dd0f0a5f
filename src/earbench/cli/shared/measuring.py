"""What all measuring commands share: their flags, and how they end."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer.main import get_current_context  # type: ignore[attr-defined]

from earbench.cli.shared.flags import JOBS, SEED, option
from earbench.errors import ExitCode
from earbench.report import FORMAT_OF_SUFFIX, format_of, pieces, words, write_view
from earbench.report.terminal import render_text
from earbench.runs import Run
from earbench.support import outputs

_MOST_ON_STDERR = 20


class RunFormat(StrEnum):
    """How a run is printed."""

    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


FormatOption = Annotated[RunFormat, option("--format", "Print a summary, or the run as JSON.")]
ReportOption = Annotated[Path | None, option("--report FILE", "Write the HTML report here.")]
FiguresOption = Annotated[Path | None, option("--figures DIR", "Write the charts as SVG and PDF.")]
JobsOption = Annotated[int | None, JOBS]
SeedOption = Annotated[int, SEED]


def command_line() -> list[str]:
    """Return the words that repeat this command."""
    return ["earbench", *(word for word in sys.argv[1:] if word != "--resume")]


@contextmanager
def resumable() -> Iterator[None]:
    """Say at Ctrl-C how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is saved; add --resume to go on.", file=sys.stderr)
        raise typer.Exit(ExitCode.INTERRUPTED) from None


def require_writable(
    *reports: Path | None,
    others: Sequence[tuple[Path | None, outputs.Kind]] = (),
    folders: Sequence[Path | None] = (),
    inputs: Iterable[Path] = (),
) -> None:
    """Refuse, before a long run, files that cannot be written or that would replace something.

    Until the command ends, inputs that are found later are checked against these files too.
    """
    files = [*((report, outputs.REPORT) for report in reports), *others]
    get_current_context().with_resource(outputs.planned(files, folders, inputs))


def print_run(run: Run, run_format: RunFormat | None) -> None:
    """Print a run on stdout, and its warnings and errors on stderr."""
    warnings = words.run_warnings(run)
    for warning in warnings[:_MOST_ON_STDERR]:
        print(f"Warning: {words.printable(warning)}", file=sys.stderr)
    if len(warnings) > _MOST_ON_STDERR:
        print(f"... and {len(warnings) - _MOST_ON_STDERR:,} more warnings.", file=sys.stderr)
    # On a terminal, the summary that follows shows the errors.
    if run_format != RunFormat.TEXT or not (sys.stdout.isatty() and sys.stderr.isatty()):
        broken = run.cases.where(status="error")
        alike: dict[tuple[str, str], list[int]] = {}
        for position, (tool, message) in enumerate(broken.values("tool", "error.message")):
            alike.setdefault((tool, message), []).append(position)
        for first, *others in list(alike.values())[:_MOST_ON_STDERR]:
            case = broken[first]
            title = f"Error: {case.suite}: {words.case_title(case)}"
            title += f" and {words.plural(len(others), 'more case')}" if others else ""
            reasons = words.case_reasons(case)[: 1 if run_format == RunFormat.TEXT else None]
            print(words.printable("\n  ".join([title, *reasons])), file=sys.stderr)
    if run_format == RunFormat.TEXT and run.kind == "compare":
        from earbench.report.comparison import render_comparison_text

        sys.stdout.write(render_comparison_text(run))
    elif run_format == RunFormat.TEXT:
        sys.stdout.write(render_text(run, colour=sys.stdout.isatty() and not os.getenv("NO_COLOR")))
    elif run_format:
        sys.stdout.writelines(pieces(run, run_format.value))
    sys.stdout.flush()


def finish(
    run: Run,
    run_format: RunFormat | None,
    report: Path | None = None,
    figures: Path | None = None,
    *,
    files: Sequence[Path] = (),
) -> NoReturn:
    """Print a saved run (unless the format is None), write its files, and exit with its code.

    The suffix of each of `files` says what to write in it.
    """
    with suppress(BrokenPipeError):
        print_run(run, run_format)
    written = [(path, FORMAT_OF_SUFFIX[path.suffix]) for path in files]
    written += [(report, format_of(report))] if report else []
    write_outputs(run, written, figures, quietly=run_format != RunFormat.TEXT)
    raise typer.Exit(run.exit_code)


def write_outputs(
    run: Run, files: Sequence[tuple[Path, str]], figures: Path | None, *, quietly: bool
) -> None:
    """Write each (file, format) and the figures. Name them on stdout or, `quietly`, on stderr."""
    notices = []
    for path, file_format in files:
        write_view(run, path, file_format)
        notices.append(f"Report: {path}" if file_format == "html" else f"Wrote {path}")
    if figures:
        from earbench.report.figures import write_figures

        count = words.plural(len(write_figures(run, figures)), "file")
        notices.insert(0, f"Wrote {count} in {figures}")
    with suppress(BrokenPipeError):
        for notice in notices:
            print(notice, file=sys.stderr if quietly else sys.stdout)
