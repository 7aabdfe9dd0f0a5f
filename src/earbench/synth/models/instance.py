"""The one interface that every kind of model is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from earbench.audio import Samples


@dataclass(frozen=True)
class Instance:
    """One live copy of a user's model."""

    process: Callable[[Samples, int], Any]
    reset: Callable[[], object] | None
    sample_rate: int | None = None
    block_size: int | None = None
    warnings: tuple[str, ...] = ()
    # Whether it is given all of a recording's channels without being asked.
    takes_channels: bool = False
    # Whether an answer that is short is only late: the rest comes with the next call.
    holds_back: bool = False
    # A program starts anew for each call, so it cannot be fed blocks.
    is_program: bool = False
