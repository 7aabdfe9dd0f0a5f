"""Rows of nothing but numbers, which may be ranges, beats or notes.

The same three numbers may be a start, an end and a class, or an onset, a pitch and a duration. A
layout is taken if the rows fit no other, or if the file's name says which it is. Otherwise
the file is refused.
"""

from collections.abc import Sequence

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.headerless import beats, note_lists
from earbench.formats.headerless.sample import Layout, Sample
from earbench.formats.tables.numbers import parse_number

_ADVICE = {
    2: "start=1 and end=2 for ranges, start=1 and label=2 for beats, or start=1 and duration=2",
    3: "start=1, end=2 and label=3, or start=1, label=2 and duration=3",
}


def numeric_layout(rows: Sequence[Sequence[str]], name: str) -> Layout | None:
    """Return the layout of some first rows, or None if they are plain ranges or not all numbers."""
    width = len(rows[0]) if rows else 0
    if width < 2 or any(len(cells) != width for cells in rows):
        return None
    try:
        values = np.array([[parse_number(cell) for cell in cells] for cells in rows])
    except ValueError:
        return None
    sample = Sample(name, values, _ADVICE[min(width, 3)])
    if layout := beats.layout_of(sample) or note_lists.layout_of(sample):
        return layout
    if not sample.may_be_ranges or sample.overlap_heavily:
        raise sample.ambiguity("the second number does not look like an end")
    if width == 3 and _are_scores(sample):
        return Layout("table", ("start", "end", "score"))
    return None


def are_notes(rows: Sequence[Sequence[str]]) -> bool:
    """Whether some first rows show by their content alone that they are a list of notes."""
    try:
        layout = numeric_layout(rows, "")
    except EarbenchError:
        return False
    return layout is not None and layout.format == "notes"


def _are_scores(sample: Sample) -> bool:
    third = sample.column(2)
    return bool(((third >= 0) & (third <= 1)).all() and (third % 1).any())
