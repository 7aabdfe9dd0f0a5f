"""The first rows of a table of numbers, and what they say about its layout."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earbench.core.events import Floats
from earbench.errors import EarbenchError
from earbench.formats.tables.numbers import LARGEST

# Ranges are implausible if each lasts this many times as long as it takes the next to start.
_MOST_OVERLAP = 8
_LONGEST_FRAME_S = 0.05
# The columns to name for each layout that rows of two, or of more, numbers may have.
_ADVICE = {
    2: "start=1 and end=2 for ranges, start=1 and label=2 for beats, or start=1 and duration=2",
    3: "start=1, end=2 and label=3, or start=1, label=2 and duration=3",
}


@dataclass(frozen=True)
class Layout:
    """What the columns of a table without a header hold."""

    format: str
    header: tuple[str, ...]
    unit_s: float = 1
    """The seconds in one unit of its times."""
    label_cells: int = 1
    """The number of cells that together hold the label."""


class Sample:
    """Some rows of numbers, all of one length."""

    def __init__(self, name: str, values: Floats) -> None:
        # Larger numbers are refused when the rows are read, and would overflow here.
        self.name, self.values = name, values.clip(-LARGEST, LARGEST)
        self.count, self.width = len(values), len(values[0])
        # The number of rows whose second number is below their first.
        self.backwards = int(np.count_nonzero(values[:, 1] < values[:, 0]))
        # Whether the rows are ranges, but for a few mistakes that can be reported as such.
        self.may_be_ranges = self.backwards < 2 or self.backwards * 2 <= self.count

    def column(self, index: int) -> Floats:
        """Return one column."""
        return self.values[:, index]

    def is_named(self, word: str) -> bool:
        """Whether the file's ending, or another word of its name, is this one or its plural."""
        own_name = re.split(r"[/\\]", self.name)[-1]
        return re.search(rf"(?<![a-z]){word}s?(?![a-z])", own_name.casefold()) is not None

    def has_ending(self, word: str) -> bool:
        """Whether the file's name ends as `.beats` or `.beats.txt` do, for the word `beat`."""
        return re.search(rf"\.{word}s?(?:\.\w+)?$", self.name.casefold()) is not None

    @cached_property
    def overlap_heavily(self) -> bool:
        """Whether the rows, read as ranges, would nearly all overlap, as no windows do."""
        if self.count < 2:
            return False
        starts, ends = self.column(0), self.column(1)
        lengths, steps = ends - starts, np.diff(starts)
        if (steps < 0).any() or np.count_nonzero(steps) * 4 < len(steps) or not np.ptp(ends):
            return False
        are_windows = np.isclose(lengths, lengths[0], atol=0.01).sum() > max(1, self.count / 2)
        span = starts[-1] - starts[0]
        least = max(span / 2, _MOST_OVERLAP * span / len(steps))
        return bool(not are_windows and np.median(lengths) > least)

    @property
    def are_frames(self) -> bool:
        """Whether the first numbers are the even, short steps of a pitch track."""
        steps = np.diff(self.column(0))
        is_even = len(steps) > 2 and np.ptp(steps) <= steps[0] / 10
        return bool(is_even and 0 < steps[0] <= _LONGEST_FRAME_S)

    def ambiguity(self, cause: str) -> EarbenchError:
        """Return the error for rows whose layout cannot be told."""
        advice = _ADVICE[min(self.width, 3)]
        return EarbenchError(
            f"{self.name}: these rows of {self.width} numbers have no header, and {cause}. Say "
            f"what the columns hold with --column, or `columns:` in a suite: {advice}."
        )
