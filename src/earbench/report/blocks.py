"""What a report is made of.

To add to the report, put a module in `report/sections` with a number `ORDER` and a function
`sections(run)` that yields a `Section` for whatever it recognises in the run. Sections are shown
by rising `ORDER`: the answer is at 0, scoring at 30 and the history at 100.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from earbench.core.details.comparison import EventChange
from earbench.core.details.scoring import PrecisionRecall
from earbench.core.details.transcripts import Stretch
from earbench.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Chart:
    """A figure: inline SVG in the page, and SVG and PDF files for `--figures`.

    Leave colours, dashes and markers to the axes' own cycle, which works in dark mode and without
    colour. Text is never read as mathematics. A legend is added for whatever has a `label`.
    """

    title: str
    draw: Callable[["Axes"], None]
    # What the chart shows, for those who cannot see it and as its caption.
    description: str
    size_inches: tuple[float, float] = (5.2, 3.6)
    # The page shows this in its place, since a screen reader can read it.
    table: Table | None = None


@dataclass(frozen=True, eq=False)
class Sound:
    """A player and a spectrogram of part of a recording, within the report's budget for media.

    With a `digest`, a file that has changed since the run is not shown.
    """

    title: str
    path: str
    start: float = 0.0
    end: float | None = None
    digest: str | None = None
    # Where in a longer sound the file starts, if it is an excerpt.
    offset: float = 0.0
    # The peak that is played at an even volume, if not its own. The two sides of a pair share one.
    peak: float | None = None


@dataclass(frozen=True)
class Slider:
    """Counts that follow a threshold that the reader moves."""

    title: str
    curves: PrecisionRecall
    # The run's own figures for each label, and under "" for all, named as in the curves.
    as_run: Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True)
class Changes:
    """Events that changed between two runs, each with its picture and sound."""

    events: Sequence[EventChange]


@dataclass(frozen=True)
class Words:
    """What was said set against what was heard, with a player if the recording is known."""

    title: str
    alignment: Sequence[Stretch]
    sound: Sound | None = None


# Text is a paragraph.
Block = Chart | Table | Sound | Slider | Changes | Words | str


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. Neighbouring charts and sounds share a row where there is room."""

    title: str
    blocks: Sequence[Block]
    after_cases: bool = False
