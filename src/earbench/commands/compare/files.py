"""The recordings whose own figure moved most, for any task, from the counts per recording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from earbench.commands.compare.figures import Figure
from earbench.commands.compare.paired import ROUNDING, aligned
from earbench.commands.compare.subjects import SubjectPair
from earbench.commands.compare.tallies import Key, TallyFigures, key_of
from earbench.core.details.comparison import FileChange, MovedFiles
from earbench.core.events import Floats, Indices
from earbench.core.stats import Tally, batch_sizes

MOST_FILES = 10


def moved_files(pair: SubjectPair, figures: Sequence[Figure]) -> MovedFiles | None:
    """Rank a subject's recordings by its primary figure, or else by another that changed."""
    overall = [x for x in figures if x.test and x.test.differing and "label" not in x.where]
    overall = [x for x in overall if x.better and x.metric.role not in ("cost", "legacy")]
    overall.sort(key=lambda x: (x.gating != "primary", not x.gating, not x.metric.is_headline))
    for figure in overall[:1]:
        parts = {k: v for k, v in figure.where.items() if k not in pair.after.where}
        for before, after in pair.tallies:
            if after and (files := _ranked(before, after, key_of(figure.metric.name, parts))):
                return MovedFiles(figure.where, figure.metric, len(files), files[:MOST_FILES])
    return None


def _ranked(before: Tally, after: Tally, key: Key) -> list[FileChange]:
    sides = aligned(before, after)
    figures = TallyFigures(sides[1])
    if key not in figures.keys or not (names := sides[1].recordings):
        return []
    at = figures.keys.index(key)
    old, new = (np.concatenate([figures(x)[:, at] for x in _rows(side)]) for side in sides)
    # A figure that became undefined, as after a broken output, has moved most of all.
    moved = np.where(np.isnan(old) == np.isnan(new), np.nan_to_num(np.abs(new - old)), np.inf)
    order: Indices = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved > ROUNDING)]
    values = (np.where(np.isfinite(x), x, np.array(None))[order].tolist() for x in (old, new))
    return list(map(FileChange, (names[row] for row in order), *values))


def _rows(tally: Tally) -> Iterator[Floats]:
    """Yield the counts of a few recordings at a time, since there may be thousands of columns."""
    order = tally.row.argsort(kind="stable")
    tally = replace(
        tally, row=tally.row[order], column=tally.column[order], count=tally.count[order]
    )
    first = 0
    for size in batch_sizes(len(tally.recordings), len(tally.columns)):
        own = slice(*tally.row.searchsorted([first, first + size]))
        table = np.zeros((size, len(tally.columns)))
        np.add.at(table, (tally.row[own] - first, tally.column[own]), tally.count[own])
        yield table
        first += size
