"""What is to be scored: recordings one by one, or all of them as columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from earbench.events import ALL_LABELS, Events, Floats, Indices


@dataclass(frozen=True, eq=False)
class Recording:
    """What is true of one recording, and what a tool found in it."""

    name: str
    truth: Events
    found: Events
    duration: float | None = None
    # Whether every sound was labelled; None if nobody said.
    exhaustive: bool | None = None
    # The only range of time that was labelled.
    annotated: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Placed:
    """The events of many recordings, each with the number of its recording."""

    events: Events
    recording: Indices

    @classmethod
    def of(cls, parts: Sequence[Events]) -> Self:
        """Gather one set of events per recording."""
        sizes = [len(part) for part in parts]
        return cls(_joined(parts), np.arange(len(parts)).repeat(sizes))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join sets that number their recordings alike."""
        recording = np.concatenate([np.empty(0, np.intp), *(part.recording for part in parts)])
        return cls(_joined([part.events for part in parts]), recording)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Many recordings at once, which spares making objects for each of thousands."""

    names: Sequence[str]
    truth: Placed
    found: Placed
    # NaN where it is not known.
    duration: Floats
    exhaustive: bool | None = None
    # A row of start and end for each recording.
    annotated: Floats | None = None

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> Self:
        """Gather recordings. The truth is exhaustive only if that of each one is."""
        stated = {one.exhaustive for one in recordings}
        ranges = None
        if any(one.annotated for one in recordings):
            ranges = np.array([one.annotated or (-math.inf, math.inf) for one in recordings], float)
        return cls(
            [one.name for one in recordings],
            Placed.of([one.truth for one in recordings]),
            Placed.of([one.found for one in recordings]),
            np.array([one.duration for one in recordings], dtype=float),
            False if False in stated else (stated == {True} or None),
            ranges,
        )


def for_scoring(events: Events) -> Events:
    """Drop the extra columns that scoring does not read."""
    if events.extra.keys() <= {ALL_LABELS}:
        return events
    return replace(events, extra={k: v for k, v in events.extra.items() if k == ALL_LABELS})


def _joined(parts: Sequence[Events]) -> Events:
    return parts[0] if len(parts) == 1 else Events.concatenate(list(map(for_scoring, parts)))
