"""The input of scoring: one recording, or a corpus of many as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice
from typing import Self

import numpy as np

from earbench.core.events import ALL_LABELS, IS_FRAME, NO_EVENTS, Events, Floats, Indices, Mask
from earbench.scoring.ranges import Edges

_GATHERED_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Recording:
    """What is true of one recording, and what a tool found in it.

    Attributes:
        duration: Its length in seconds, if that is known.
        exhaustive: Whether every sound was labelled, or None if nobody said.
        annotated: The only ranges that were labelled: a start and an end, or several in turn.
        unjudged: Stretches where nobody could tell. One without a label is about every label.
    """

    name: str
    truth: Events
    found: Events
    duration: float | None = None
    exhaustive: bool | None = None
    annotated: Edges | None = None
    unjudged: Events = NO_EVENTS


@dataclass(frozen=True, eq=False)
class Placed:
    """The events of many recordings, each with the number of its recording."""

    events: Events
    recording: Indices

    def split(self, count: int) -> Iterator[Events]:
        """Yield the events of each of `count` recordings."""
        order = np.argsort(self.recording, kind="stable")
        ends = np.cumsum(np.bincount(self.recording, minlength=count))
        return (self.events.select(own) for own in np.split(order, ends[:-1])[:count])

    @classmethod
    def of(cls, parts: Sequence[Events]) -> Self:
        """Gather one set of events per recording."""
        sizes = [len(part) for part in parts]
        return cls(_joined(parts), np.arange(len(parts)).repeat(sizes))

    @classmethod
    def join(cls, parts: Sequence[Self], *, keeps_columns: bool = False) -> Self:
        """Join sets that number their recordings alike."""
        recording = np.concatenate([np.empty(0, np.intp), *(part.recording for part in parts)])
        events = [part.events for part in parts]
        is_whole = keeps_columns and len(events) > 1
        return cls(Events.concatenate(events) if is_whole else _joined(events), recording)

    def select(self, which: Mask) -> Self:
        """Return the events at a mask."""
        return self if which.all() else type(self)(self.events.select(which), self.recording[which])


@dataclass(frozen=True, eq=False)
class Corpus:
    """Many recordings at once, which spares making objects for each of thousands."""

    names: Sequence[str]
    truth: Placed
    found: Placed
    # NaN where it is not known.
    duration: Floats
    exhaustive: bool | None = None
    # The ranges of the recordings that were labelled only in part, by number.
    annotated: Mapping[int, Edges] = field(default_factory=dict)
    unjudged: Placed | None = None

    @classmethod
    def of(cls, recordings: Sequence[Recording]) -> Self:
        """Gather recordings. The truth is exhaustive only if that of each one is."""
        stated = {one.exhaustive for one in recordings}
        unjudged = [one.unjudged for one in recordings]
        return cls(
            [one.name for one in recordings],
            Placed.of([one.truth for one in recordings]),
            Placed.of([one.found for one in recordings]),
            np.array([one.duration for one in recordings], dtype=float),
            False if False in stated else (stated == {True} or None),
            {number: one.annotated for number, one in enumerate(recordings) if one.annotated},
            Placed.of(unjudged) if any(map(len, unjudged)) else None,
        )

    @classmethod
    def of_many(cls, recordings: Iterable[Recording]) -> Self:
        """Do as `of` does, with few recordings in memory at a time."""
        pending, parts = iter(recordings), []
        while some := list(islice(pending, _GATHERED_AT_ONCE)):
            parts.append(cls.of(some))
        if len(parts) < 2:
            return parts[0] if parts else cls.of([])
        firsts = list(accumulate((len(part.names) for part in parts[:-1]), initial=0))
        numbered = list(zip(firsts, parts, strict=True))

        def joined(sides: list[Placed | None]) -> Placed:
            pairs = zip(firsts, sides, strict=True)
            return Placed.join([Placed(x.events, x.recording + first) for first, x in pairs if x])

        stated, unjudged = {part.exhaustive for part in parts}, [part.unjudged for part in parts]
        return cls(
            [name for part in parts for name in part.names],
            joined([part.truth for part in parts]),
            joined([part.found for part in parts]),
            np.concatenate([part.duration for part in parts]),
            False if False in stated else (stated == {True} or None),
            {first + at: x for first, part in numbered for at, x in part.annotated.items()},
            joined(unjudged) if any(unjudged) else None,
        )

    def select(self, positions: Indices) -> Self:
        """Return the corpus of some recordings."""
        numbers = np.full(len(self.names), -1)
        numbers[positions] = np.arange(len(positions))

        def own(side: Placed) -> Placed:
            kept = numbers[side.recording] >= 0
            return Placed(side.events.select(kept), numbers[side.recording[kept]])

        return replace(
            self,
            names=[self.names[at] for at in positions.tolist()],
            truth=own(self.truth),
            found=own(self.found),
            duration=self.duration[positions],
            annotated={int(numbers[at]): x for at, x in self.annotated.items() if numbers[at] >= 0},
            unjudged=self.unjudged and own(self.unjudged),
        )

    def recordings(self) -> Iterator[Recording]:
        """Yield the recordings one by one."""
        nothing = Placed(NO_EVENTS, np.empty(0, np.intp))
        sides = (
            x.split(len(self.names)) for x in (self.truth, self.found, self.unjudged or nothing)
        )
        for at, (name, truth, found, unjudged) in enumerate(zip(self.names, *sides, strict=True)):
            duration = None if np.isnan(self.duration[at]) else float(self.duration[at])
            yield Recording(
                name, truth, found, duration, self.exhaustive, self.annotated.get(at), unjudged
            )


def for_scoring(events: Events) -> Events:
    """Drop the extra columns that scoring does not read."""
    read = {ALL_LABELS, IS_FRAME}
    if events.extra.keys() <= read:
        return events
    return replace(events, extra={k: v for k, v in events.extra.items() if k in read})


def _joined(parts: Sequence[Events]) -> Events:
    return parts[0] if len(parts) == 1 else Events.concatenate(list(map(for_scoring, parts)))
