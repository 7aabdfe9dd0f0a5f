"""Views of a run: terminal, HTML and files. Each is made from the run alone."""

import json
import os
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

    Raises:
        EarbenchError: The path holds a file that is not an earlier report. It is kept.
    """
    path = Path(path)
    outputs.write(path, render(run, format_of(path)), outputs.REPORT)


def format_of(report: Path) -> str:
    """Return the format that a report's ending asks for."""
    return FORMAT_OF_SUFFIX.get(report.suffix.lower(), "html")


def render(run: Run, file_format: str) -> bytes:
    """Return a run in one of the formats of `FORMAT_OF_SUFFIX`. Each is imported on use."""
    match file_format:
        case "json":
            return f"{json.dumps(run.to_json(), allow_nan=False)}\n".encode()
        case "junit":
            from earbench.report.exports.junit import render_junit

            return render_junit(run)
        case "csv":
            from earbench.report.exports.spreadsheet import render_csv

            return render_csv(run).encode()
        case "latex":
            from earbench.report.exports.latex import render_latex

            return render_latex(run).encode()
        case "markdown":
            from earbench.report.exports.markdown import render_markdown

            return render_markdown(run).encode()
    from earbench.report.html.page import render_page

    return render_page(run).encode()
