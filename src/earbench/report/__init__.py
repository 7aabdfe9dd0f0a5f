"""Views of a run: terminal, HTML and files. Each is made from the run alone."""

import os
from collections.abc import Iterable
from pathlib import Path

from earbench.runs import Run
from earbench.support import outputs

FORMAT_OF_SUFFIX = {
    ".json": "json",
    ".csv": "csv",
    ".xml": "junit",
    ".md": "markdown",
    ".tex": "latex",
    ".html": "html",
}


def write_report(run: Run, path: str | os.PathLike[str]) -> None:
    """Write a run as HTML, or as its ending says: .md, .tex, .json, .csv or .xml (JUnit).

    >>> write_report(find_run(), "report.html")

    Raises:
        EarbenchError: The path holds a file that is not an earlier report. It is kept.
    """
    path = Path(path)
    write_view(run, path, format_of(path))


def write_view(run: Run, path: Path, file_format: str, *, inputs: Iterable[Path] = ()) -> None:
    """Write a run to a file, whole or not at all, unless that would lose something."""
    with outputs.writing(path, outputs.REPORT, inputs=inputs) as draft, draft.open("wb") as file:
        file.writelines(map(str.encode, pieces(run, file_format)))


def format_of(report: Path) -> str:
    """Return the format that a report's ending asks for."""
    return FORMAT_OF_SUFFIX.get(report.suffix.lower(), "html")


def render(run: Run, file_format: str) -> bytes:
    """Return a run in one of the formats of `FORMAT_OF_SUFFIX`."""
    return "".join(pieces(run, file_format)).encode()


def pieces(run: Run, file_format: str) -> Iterable[str]:
    """Return that text in pieces, so that it need not fit in memory. Formats load on use."""
    match file_format:
        case "json":
            return run.json_pieces()
        case "junit":
            from earbench.report.exports.junit import junit_pieces

            return junit_pieces(run)
        case "csv":
            from earbench.report.exports.spreadsheet import render_csv

            return [render_csv(run)]
        case "latex":
            from earbench.report.exports.latex import render_latex

            return [render_latex(run)]
        case "markdown":
            from earbench.report.exports.markdown import render_markdown

            return [render_markdown(run)]
    from earbench.report.html.page import render_page

    return [render_page(run)]
