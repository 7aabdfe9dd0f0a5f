"""What all measuring commands share: their flags, and how they end."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import typer
from typer.main import get_current_context  # type: ignore[attr-defined]

from earbench.cli.shared.flags import option
from earbench.cli.shared.messages import say, warn
from earbench.report import format_of, pieces, words, write_view
from earbench.report.terminal import render_text
from earbench.runs import Run
from earbench.support import outputs
from earbench.support.progress import progress_bar

_MOST_ON_STDERR = 20

_Result = TypeVar("_Result")


class RunFormat(StrEnum):
    """How a run is printed."""

    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


FormatOption = Annotated[
    RunFormat,
    option("--format", "Print a summary, the whole run as JSON, or a summary for a pull request."),
]
ReportOption = Annotated[Path | None, option("--report FILE", "Write the HTML report here.")]
FiguresOption = Annotated[Path | None, option("--figures DIR", "Write the charts as SVG and PDF.")]


def command_line() -> list[str]:
    """Return the words that repeat this command."""
    return ["earbench", *(word for word in sys.argv[1:] if word != "--resume")]


def measure(
    command: Callable[..., _Result], *inputs: object, counted: str | None = "Cases", **keywords: Any
) -> _Result:
    """Run a command under a bar of what is `counted`. At Ctrl-C, say how to go on if it can."""
    try:
        with progress_bar(counted or "", enabled=bool(counted)) as progress:
            return command(*inputs, command=command_line(), progress=progress, **keywords)
    except KeyboardInterrupt:
        if "resume" in keywords:
            say("\nInterrupted. Finished work is saved; add --resume to go on.")
        raise


@dataclass(frozen=True, kw_only=True)
class View:
    """The flags that say how a run is printed, and where its report and charts go."""

    run_format: FormatOption = RunFormat.TEXT
    report: ReportOption = None
    figures: FiguresOption = None

    def require_writable(
        self,
        *others: tuple[Path | None, outputs.Kind],
        folder: Path | None = None,
        inputs: Iterable[Path] = (),
    ) -> None:
        """Refuse, before a long run, files that cannot be written or that would replace something.

        Until the command ends, inputs that are found later are checked against these files too.
        """
        files = [(self.report, outputs.REPORT), *others]
        get_current_context().with_resource(outputs.planned(files, [self.figures, folder], inputs))

    def finish(
        self, run: Run, files: Sequence[Path] = (), *, summary: bool = True, code: int | None = None
    ) -> NoReturn:
        """Print a saved run, write its report, charts and other `files`, and exit with its code."""
        run_format = self.run_format if summary or self.run_format != RunFormat.TEXT else None
        with suppress(BrokenPipeError):
            print_run(run, run_format)
        written = [(path, format_of(path)) for path in (*files, self.report) if path]
        write_outputs(run, written, self.figures, quietly=run_format != RunFormat.TEXT)
        raise typer.Exit(run.exit_code if code is None else code)


def print_run(run: Run, run_format: RunFormat | None) -> None:
    """Print a run on stdout, and its warnings and errors on stderr."""
    print_problems(run, run_format)
    if run_format == RunFormat.TEXT and run.kind == "compare":
        from earbench.report.comparison import render_comparison_text

        sys.stdout.write(render_comparison_text(run))
    elif run_format == RunFormat.TEXT:
        sys.stdout.write(render_text(run, colour=sys.stdout.isatty() and not os.getenv("NO_COLOR")))
    elif run_format:
        sys.stdout.writelines(pieces(run, run_format.value))
    sys.stdout.flush()


def print_problems(run: Run, run_format: RunFormat | None) -> None:
    """Print a run's warnings and errors on stderr."""
    warnings = words.run_warnings(run)
    for warning in warnings[:_MOST_ON_STDERR]:
        warn(words.printable(warning))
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
