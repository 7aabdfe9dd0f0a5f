"""Viterbi decoding where pitch moves only to nearby bins, in memory that does not grow."""

import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.synth.pitch import viterbi_kernels

# A frame is settled once this many follow it: over ten seconds, long after all paths have met.
LOOK_AHEAD = 2048

_spare = threading.local()


class Transitions(NamedTuple):
    """Log probabilities of moves between bins, in one layer or two: see `viterbi_kernels`."""

    switch: Floats
    leave: Floats
    step: Floats
    jump: float

    @classmethod
    def triangular(cls, bins: int, reach: int, switches: Floats, tiny: float) -> Self:
        """Weigh a move `reach + 1 - |bins moved|`, and a change of layer by `switches`."""
        weights = reach + 1.0 - np.abs(np.arange(-reach, reach + 1))
        totals = np.convolve(np.ones(bins), weights, "same")
        return cls(np.log(switches), -np.log(totals), np.log(weights[reach:]), float(np.log(tiny)))

    def decode(self, observations: Iterable[Floats]) -> Iterator[Indices]:
        """Yield the best path in pieces, given batches of log observations (frame, layer, bin)."""
        shape = 2 * LOOK_AHEAD, len(self.switch), len(self.leave)
        # Fresh memory would cost more than the decoding, so each thread keeps its table.
        scores = vars(_spare).pop("scores", None)
        if scores is None or scores.shape != shape:
            scores = np.empty(shape)
        tops = np.empty(len(scores))
        held = 0
        for batch in observations:
            if len(batch) and not held:
                scores[0] = batch[0] + np.log(1 / batch[0].size)
                batch, held = batch[1:], 1
            while len(batch):
                if held == len(scores):
                    yield self._trace(scores, tops)[:LOOK_AHEAD]
                    scores[:LOOK_AHEAD], tops[:LOOK_AHEAD] = scores[LOOK_AHEAD:], tops[LOOK_AHEAD:]
                    held = LOOK_AHEAD
                taken, batch = batch[: len(scores) - held], batch[len(scores) - held :]
                viterbi_kernels.advance(taken, scores[held - 1 :], tops[held - 1 :], *self)
                held += len(taken)
        if held:
            yield self._trace(scores[:held], tops)
        _spare.scores = scores

    def _trace(self, scores: Floats, tops: Floats) -> Indices:
        path = np.full(len(scores), scores[-1].argmax(), np.int64)
        viterbi_kernels.trace_back(scores, tops, path, *self)
        return path
