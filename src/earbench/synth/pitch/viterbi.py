"""Viterbi decoding where pitch moves only to nearby bins, in memory that does not grow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from earbench.events import Floats, Indices
from earbench.synth.pitch import kernels

# A frame is settled once this many follow it: over ten seconds, long after all paths have met.
LOOK_AHEAD = 2048


@dataclass(frozen=True, eq=False)
class Transitions:
    """Log probabilities of moves between (layer, bin) states; see `kernels.advance`."""

    moves: Floats
    jump: float

    @classmethod
    def triangular(cls, bins: int, reach: int, switches: Floats, tiny: float) -> Self:
        """Weigh a move `reach + 1 - |bins moved|`, and a change of layer by `switches`."""
        offsets = np.arange(-reach, reach + 1)[:, None]
        targets = np.arange(bins) + offsets
        weights = (reach + 1 - np.abs(offsets)) * ((targets >= 0) & (targets < bins))
        moves = switches[:, :, None, None] * (weights / weights.sum(axis=0))
        return cls(np.ascontiguousarray(np.log(moves + tiny)), float(np.log(tiny)))

    def decode(self, observations: Iterable[Floats]) -> Iterator[Indices]:
        """Yield the best path in pieces, given batches of log observations (frame, layer, bin)."""
        layers, _, _, bins = self.moves.shape
        scores = np.empty((2 * LOOK_AHEAD, layers, bins))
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
                    scores[0] += np.log(1 / (layers * bins))
                kernels.advance(scores, max(held, 1), held + len(taken), self.moves, self.jump)
                held += len(taken)
        if held:
            yield self._trace(scores[:held])

    def _trace(self, scores: Floats) -> Indices:
        path = np.full(len(scores), scores[-1].argmax(), np.int64)
        kernels.trace_back(scores, self.moves, self.jump, path)
        return path
