"""A query's whole spectrogram, in which a reference's peaks show even where they are no peaks.

Speech, chatter and reverberation change which peaks are a query's strongest, but leave many of the
music's visible between their own. Levels are those of peaks: about half a decibel.
"""

from collections import deque
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from earbench.fingerprint.analysis.peaks import HIGHEST_BIN, LOWEST_BIN, Batch
from earbench.fingerprint.arrays import running

BINS = 496
# A spectrogram has this many more rows at each end, so that any cell's neighbours can be read.
MARGIN = 8
_SURROUNDING_BINS = 13
_SURROUNDING_FRAMES = 11
_LASTING_FRAMES = 8
# A cell counts as a maximum, in part, if it is within this many levels of one.
_NEARLY = 4
_MOST_CONTRAST = 64
# In so many of the loudest bins, the levels of a tone vary by 1 to 3, and music's by 9 or more.
_LOUDEST_BINS = 30
_STEADY_LEVELS = 5

Levels = NDArray[np.int16]


class Spectrogram:
    """The levels of the frames from `start` on. Frame `t` is row `t - start + MARGIN`."""

    def __init__(self, levels: Levels, start: int) -> None:
        self.levels, self.start = levels, start
        self.frames = len(levels) - 2 * MARGIN
        # The highest level in the bins around each cell, and then in the frames around those.
        self.crest = _around(np.maximum, levels, _SURROUNDING_BINS, 1)
        self.summit = _around(np.maximum, self.crest, _SURROUNDING_FRAMES, BINS)
        self.background = _around(np.add, levels, _SURROUNDING_BINS - 1, 1)
        self.background //= _SURROUNDING_BINS - 1
        contrast = (levels - self.background).clip(0, _MOST_CONTRAST)
        # A note stays in its bin for longer than a voice does.
        self.lasting = _around(np.add, contrast, _LASTING_FRAMES, BINS)
        # These weights ranked true alignments highest, under speech, in rooms and in short clips.
        self.prominence = 12 * (levels - self.crest + _NEARLY).clip(0, _NEARLY)
        self.prominence += 18 * (levels - self.summit + _NEARLY).clip(0, _NEARLY)
        self.prominence += contrast + (3 * self.lasting >> 3)
        self._prominence = self.prominence[MARGIN:-MARGIN].astype(np.float32)
        self.usual_prominence = _column_means(self._prominence)
        self.usual_background = _column_means(self.background[MARGIN:-MARGIN:4])

    @cached_property
    def salience(self) -> NDArray[np.float32]:
        """How much more each cell stands out than others of its bin, without the margins."""
        salience: NDArray[np.float32] = self._prominence - self.usual_prominence
        return salience

    def is_steady(self) -> bool:
        """Say whether the loudest bins keep their levels throughout, as only those of a tone do."""
        levels = self.levels[MARGIN:-MARGIN]
        loudest = _column_means(levels).argsort()[-_LOUDEST_BINS:]
        return bool(np.median(levels[:, loudest].std(axis=0)) < _STEADY_LEVELS)


class SpectrumHistory:
    """The latest frames of a query, at a byte for each cell."""

    def __init__(self) -> None:
        # Each part's first frame, its levels, and what they were lowered by to fit in a byte.
        self._parts: deque[tuple[int, NDArray[np.uint8], int]] = deque()
        self._end = 0

    def add(self, batch: Batch) -> None:
        """Keep the next frames."""
        levels = batch.levels()
        if excess := max(0, int(levels.max()) - 255):
            levels = (levels - excess).clip(0)
        part = levels[:, :BINS].astype(np.uint8)
        # The silent bins at both ends would make their neighbours stand out.
        part[:, : LOWEST_BIN - 1] = part[:, LOWEST_BIN - 1 : 2 * LOWEST_BIN - 2][:, ::-1]
        beyond = BINS - HIGHEST_BIN - 2
        part[:, -beyond:] = part[:, -2 * beyond : -beyond][:, ::-1]
        self._parts.append((self._end, part, excess))
        self._end += len(part)

    def forget_before(self, frame: float) -> None:
        """Let go of the parts that end before a frame."""
        while len(self._parts) > 1 and self._parts[1][0] < frame - MARGIN:
            self._parts.popleft()

    def between(self, start: float, end: float) -> Spectrogram:
        """Return some frames. Beyond the ends of the sound, its outermost frames are mirrored."""
        first, last = int(start), max(int(start), int(end)) + 1
        low, high = first - MARGIN, last + MARGIN
        rows = [
            part[max(0, low - at) : high - at] + np.int16(excess)
            for at, part, excess in self._parts
            if low < at + len(part) and at < high
        ]
        if not rows:
            return Spectrogram(np.zeros((high - low, BINS), np.int16), first)
        missing = max(0, self._parts[0][0] - low), max(0, high - self._end)
        return Spectrogram(np.pad(np.concatenate(rows), (missing, (0, 0)), "reflect"), first)


def _around(combine: np.ufunc, cells: Levels, count: int, stride: int) -> Levels:
    """Combine the `count` cells around each one, `stride` apart. The outermost get zero."""
    values = running(combine, cells.ravel(), count, stride)
    centred = np.zeros(cells.size, np.int16)
    centred[count // 2 * stride :][: len(values)] = values
    return centred.reshape(cells.shape)


def _column_means(cells: Levels | NDArray[np.float32]) -> NDArray[np.float32]:
    means: NDArray[np.float32] = np.full(len(cells), 1 / len(cells), np.float32) @ cells
    return means
