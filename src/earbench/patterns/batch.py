"""What bulk matching gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from earbench.core.events import Indices, Mask, Objects


@dataclass(frozen=True, eq=False)
class Batch:
    """A matcher's outputs as columns. Events are numbered from the start of the stream."""

    passed: Indices
    """The events passed through."""
    match_firsts: Indices
    match_lasts: Indices
    """The first event of each match, and the one that completed it."""
    edge_actions: Objects
    edge_on: Mask
    edge_events: Indices
    """Each edge's action, whether it turns on, and the event that it is due to."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join batches, of which there is at least one, end to end."""
        columns = ([getattr(part, column.name) for part in parts] for column in fields(cls))
        return cls(*map(np.concatenate, columns))
