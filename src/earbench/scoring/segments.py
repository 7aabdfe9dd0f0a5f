"""Counting in segment mode."""

import numpy as np

from earbench.errors import EarbenchError
from earbench.events import Floats, Indices
from earbench.scoring.ledger import DETECTION, FALSE, HIT, TRUTH, Ledger
from earbench.scoring.links import in_segments
from earbench.scoring.spans import Keys, depth, keys, paint_max, run_starts
from earbench.scoring.trial import Side, Trial

_MOST_SEGMENTS = 1e15


class Segments:
    """Runs of segments in which nothing changes, so that a long recording costs nothing more."""

    def __init__(self, trial: Trial, found: Side) -> None:
        truth, found = in_segments(trial.truth, trial.scoring), in_segments(found, trial.scoring)
        edges, (true_first, true_stop, first, stop) = _edges(
            [keys(side.group, time) for side in (truth, found) for time in (side.start, side.end)]
        )
        self._start, self._end = edges.imag[:-1], edges.imag[1:]
        runs = len(self._start)
        group = edges.real[:-1].astype(np.intp)
        self._recording, self._label = np.divmod(group, max(len(trial.labels), 1))
        self._true = depth(true_first, true_stop, runs) > 0
        self._found = depth(first, stop, runs) > 0
        if (self._end - self._start)[self._true | self._found].sum() > _MOST_SEGMENTS:
            raise EarbenchError(
                f"The events cover over {_MOST_SEGMENTS:g} segments, too many to count exactly. "
                "Check that times are in seconds, or choose a coarser `resolution` (--resolution)."
            )
        self._score = paint_max(found.score, first, stop, runs)

    def ledger(self) -> Ledger:
        """Count the segments."""
        true, found, length = self._true, self._found, self._end - self._start
        masks = {TRUTH: true, HIT: true & found, FALSE: found & ~true, DETECTION: found}
        return Ledger.join(
            [
                Ledger.of(
                    kind,
                    self._recording[mask],
                    self._label[mask],
                    np.inf if kind == TRUTH else self._score[mask],
                    length[mask],
                )
                for kind, mask in masks.items()
            ]
        )

    def substitutions(self, recordings: int) -> Floats:
        """Count, per recording, how often a segment has both a missed label and a false one."""
        edges, (missed_first, missed_stop, false_first, false_stop) = _edges(
            [
                keys(self._recording[mask], time[mask])
                for mask in (self._true & ~self._found, self._found & ~self._true)
                for time in (self._start, self._end)
            ]
        )
        length = np.diff(edges.imag)
        both = np.minimum(
            depth(missed_first, missed_stop, len(length)),
            depth(false_first, false_stop, len(length)),
        )
        return np.bincount(edges.real[:-1].astype(np.intp), both * length, recordings).astype(float)


def _edges(parts: list[Keys]) -> tuple[Keys, list[Indices]]:
    """Return the distinct keys in order, and where those of each part stand among them."""
    joined = np.concatenate(parts)
    order = joined.argsort(kind="stable")
    joined = joined[order]
    new = run_starts(joined)
    place = np.empty(len(order), dtype=np.intp)
    place[order] = new.cumsum() - 1
    return joined[new], np.split(place, np.cumsum([len(part) for part in parts[:-1]]))
