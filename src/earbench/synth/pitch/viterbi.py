"""Viterbi decoding where pitch moves only to nearby bins, in memory that does not grow."""

import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from earbench.core.events import Floats, Indices
from earbench.synth.pitch import kernels

# A frame is settled once this many follow it: over ten seconds, long after all paths have met.
LOOK_AHEAD = 2048

_spare = threading.local()


class Transitions(NamedTuple):
    """Log probabilities of moves between bins, in one layer or two; see `kernels.advance`."""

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
        held = 0
        for batch in observations:
            while len(batch):
                if held == len(scores):
                    yield self._trace(scores)[:LOOK_AHEAD]
                    scores[:LOOK_AHEAD] = scores[LOOK_AHEAD:]
                    held = LOOK_AHEAD
                taken, batch = batch[: len(scores) - held], batch[len(scores) - held :]
                scores[held : held + len(taken)] = taken
                if not held:
                    scores[0] += np.log(1 / scores[0].size)
                kernels.advance(scores, max(held, 1), held + len(taken), *self)
                held += len(taken)
        if held:
            yield self._trace(scores[:held])
        _spare.scores = scores

    def _trace(self, scores: Floats) -> Indices:
        path = np.full(len(scores), scores[-1].argmax(), np.int64)
        kernels.trace_back(scores, path, *self)
        return path
