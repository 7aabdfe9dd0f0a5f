"""What the commands on synthesizers print and draw."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.report import words
from earbench.report.sections.synthesis import mmd_chart
from earbench.runs import Run

_MOST_WARNINGS = 20
_IMAGE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")


class Warner:
    """Prints warnings as they arise, so that a long run can be stopped in time."""

    def __init__(self) -> None:
        self._count = 0

    def __call__(self, warning: str) -> None:
        self._count += 1
        if self._count <= _MOST_WARNINGS:
            print(f"Warning: {words.printable(warning)}", file=sys.stderr, flush=True)

    def close(self) -> None:
        """Say how many were not shown."""
        if (hidden := self._count - _MOST_WARNINGS) > 0:
            print(f"... and {hidden:,} more warnings, which the run keeps.", file=sys.stderr)


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Send whatever a user's code prints, also from native code, to stderr."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def plot_format(path: Path) -> tuple[Path, str]:
    """Return where a plot goes and its format, which is PNG unless the suffix names another."""
    image_format = path.suffix[1:].lower() or "png"
    if image_format not in _IMAGE_FORMATS:
        raise EarbenchError(f"--plot {path}: end the name with .png, .svg, .pdf or .jpg.")
    return path if path.suffix else path.with_suffix(".png"), image_format


def plot_matrix(run: Run, image_format: str) -> bytes:
    """Return the heat map of a timbre run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    chart, content = mmd_chart(run), io.BytesIO()
    assert chart, "a timbre run has a figure, or fails"
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        # Each letter that the font lacks would get a warning, with a line of this file.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(chart.size_inches, layout="constrained")
        chart.draw(figure.add_subplot(title="Squared MMD"))
        figure.savefig(content, format=image_format, dpi=200)
    return content.getvalue()
