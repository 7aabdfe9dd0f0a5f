"""The base of the dataclasses that hold a table as one array for each field."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from earbench.core.events import Indices, Mask


class Columns:
    """A table whose fields are arrays of one length, with an element for each row."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join tables end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def select(self, which: Mask | Indices) -> Self:
        """Return the rows at a mask or at some positions."""
        if which.dtype == bool:
            if which.all():
                return self
            which = which.nonzero()[0]  # several times as fast as a mask for each column
        return type(self)(*[column[which] for column in vars(self).values()])
