"""Counts per recording, from which figures can be computed again on any choice of recordings.

A figure is a function of counts summed over recordings, so a choice only weighs the recordings
anew. `intervals` builds on this. The bootstrap here is for medians, which have no jackknife.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earbench.core.details import TypedDetail
from earbench.core.events import Floats, Indices
from earbench.errors import EarbenchError

RESAMPLES = 1000
_CELLS_PER_BATCH = 2_000_000

Column = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Tally(TypedDetail):
    """Counts per recording, from which `formula` makes measurements on any resample.

    The table is sparse: entry `i` adds `count[i]` to `columns[column[i]]` of
    `recordings[row[i]]`. A column's name means the same in every tally of one formula.
    """

    kind = "tally"

    formula: str
    recordings: Sequence[str]
    columns: Sequence[Column]
    row: Indices
    column: Indices
    count: Floats
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def totals(self, weights: Floats) -> Floats:
        """Sum each column under each row of `weights`, which has one entry per recording."""
        return np.asarray((self._table @ weights.T).T, dtype=np.float64)

    def by_recording(self) -> Floats:
        """Return all counts as a table with a row for each recording."""
        table = self._table
        return np.asarray((table if isinstance(table, np.ndarray) else table.toarray()).T)

    @cached_property
    def _table(self) -> Any:
        """The counts with a row per column: dense, unless that would be large and mostly empty."""
        shape = (len(self.columns), len(self.recordings))
        if shape[0] * shape[1] <= max(_CELLS_PER_BATCH, 12 * len(self.count)):
            cells = np.bincount(self.column * shape[1] + self.row, self.count, shape[0] * shape[1])
            return cells.reshape(shape)
        from scipy.sparse import csr_array

        return csr_array((self.count, (self.column, self.row)), shape=shape)

    def of_recordings(self, positions: Indices) -> Self:
        """Return the tally of some recordings."""
        new_row = np.full(len(self.recordings), -1)
        new_row[positions] = np.arange(len(positions))
        kept = new_row[self.row] >= 0
        return replace(
            self,
            recordings=[self.recordings[at] for at in positions.tolist()],
            row=new_row[self.row[kept]],
            column=self.column[kept],
            count=self.count[kept],
        )

    def with_columns(self, more: Mapping[Column, Floats]) -> Self:
        """Return the tally with more columns, each given as one value per recording."""
        values = np.array(list(more.values()), dtype=float).reshape(len(more), len(self.recordings))
        column, row = values.nonzero()
        return self.with_entries(list(more), row, column, values[column, row])

    def with_entries(
        self, columns: Sequence[Column], row: Indices, column: Indices, count: Floats
    ) -> Self:
        """Return the tally with more columns. `column` counts from the first new one."""
        return replace(
            self,
            columns=[*self.columns, *columns],
            row=np.concatenate([self.row, row]),
            column=np.concatenate([self.column, column + len(self.columns)]),
            count=np.concatenate([self.count, count]),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the tally as JSON data. As lists, its entries would dwarf the rest of a run."""
        return {
            "formula": self.formula,
            "parameters": dict(self.parameters),
            "recordings": list(self.recordings),
            "columns": [list(column) for column in self.columns],
            "row": _pack(self.row, "<i4"),
            "column": _pack(self.column, "<i4"),
            "count": _pack(self.count, "<f8"),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls(
            data["formula"],
            data["recordings"],
            [tuple(column) for column in data["columns"]],
            _unpack(data["row"], "<i4").astype(np.intp),
            _unpack(data["column"], "<i4").astype(np.intp),
            _unpack(data["count"], "<f8").astype(np.float64),
            data["parameters"],
        )


def _pack(values: NDArray[Any], kind: str) -> str:
    return b64encode(zlib.compress(values.astype(kind).tobytes(), level=1)).decode()


def _unpack(text: str, kind: str) -> NDArray[Any]:
    try:
        return np.frombuffer(zlib.decompress(b64decode(text)), dtype=kind)
    except (zlib.error, TypeError, ValueError) as error:
        raise EarbenchError(f"This run's counts per recording are damaged: {error}.") from error


def bootstrap_weights(recordings: int, *, seed: int, width: int = 0) -> Iterator[Floats]:
    """Yield batches of rows, each saying how often a resample drew each recording.

    Batches are sized so that they, and results `width` columns wide, stay small.
    """
    rng = np.random.default_rng(seed)
    for rows in batch_sizes(RESAMPLES, max(recordings, width)):
        weights = np.empty((rows, recordings))
        # Row by row, the draws and their counts stay in the processor's cache.
        for row in weights:
            row[:] = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
        yield weights


def batch_sizes(rows: int, width: int) -> Iterator[int]:
    """Split `rows` rows of `width` numbers into batches that stay small in memory."""
    step = max(1, _CELLS_PER_BATCH // max(width, 1))
    for done in range(0, rows, step):
        yield min(step, rows - done)


def percentile_interval(resampled: Floats) -> tuple[float, float] | None:
    """Return the central 95% of the defined values, or None if most are undefined."""
    defined = resampled[np.isfinite(resampled)]
    if len(defined) * 2 <= len(resampled):
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
