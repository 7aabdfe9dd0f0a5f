"""Searching with the peaks of a stored track: in the whole index, or among a few chosen tracks."""

import sys
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from earbench.core.events import Mask
from earbench.fingerprint.analysis.extraction import Extraction, Origin
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks
from earbench.fingerprint.dedup.pairs import Pair, Role
from earbench.fingerprint.dedup.stretches import Stretch
from earbench.fingerprint.search.effort import STORED, Effort
from earbench.fingerprint.search.scanner import Scanner
from earbench.fingerprint.store.catalogue import Entry
from earbench.fingerprint.store.storage import Storage

# A passage of a track is common if this many other tracks hold it.
COMMON_FROM = 8
NEAREST = replace(STORED, most_at_once=COMMON_FROM)
EVERY = replace(STORED, budget=sys.maxsize, most_candidates=sys.maxsize)
# Matches of one passage differ by about this much in where they begin and end.
EDGE_S = 1.5
# A match that covers this share of both tracks' peaks is examined peak by peak.
_LEAST_COVERED = 0.5


@dataclass(frozen=True)
class AllBut:
    """Every track id but those that are wanted."""

    is_wanted: Callable[[int], bool]

    def __contains__(self, track_id: object) -> bool:
        return not (isinstance(track_id, int) and self.is_wanted(track_id))


@dataclass(frozen=True)
class StoredTrack:
    """A track of an index, with its peaks unpacked."""

    storage: Storage
    entry: Entry
    fingerprint: Fingerprint
    peaks: Peaks

    @classmethod
    def read(cls, storage: Storage, track_id: int) -> Self | None:
        """Return a track, unless it was deleted."""
        entry, fingerprint = storage.catalogue.entry(track_id), storage.fingerprint(track_id)
        if entry is None or fingerprint is None:
            return None
        return cls(storage, entry, fingerprint, fingerprint.peaks())

    def search(
        self,
        role: Role,
        part: Mask | None = None,
        *,
        effort: Effort | None = None,
        among: "Shortlist | None" = None,
        excluded: Container[int] | None = None,
    ) -> list[Pair]:
        """Find other tracks in this one, or in a part of its peaks.

        They are from a shortlist, or else from the index without those that are `excluded`.
        Unless an effort is given, only the nearest few at each moment are found.
        """
        effort = effort or NEAREST
        if among is not None:
            scanner = Scanner(among.storage, effort.opening_score, (), effort)
        else:
            scanner = Scanner(
                self.storage, effort.opening_score, excluded or {self.entry.id}, effort
            )
        peaks = self.peaks if part is None else self.peaks[np.flatnonzero(part)]
        length = self.entry.track.duration * FRAMES_PER_S
        pairs = []
        for match in scanner.feed(peaks, length) + scanner.finish(length):
            for other in self.storage.catalogue.entries_at(match.path, None):
                theirs = self.storage.fingerprint(other.id)
                may_be_full = (
                    theirs is not None
                    and _covers((match.start, match.end), self.fingerprint)
                    and _covers((match.reference_start, match.reference_end), theirs)
                )
                nameless = replace(match, path="", identifier="")
                pairs.append(Pair(self.entry.id, other.id, nameless, may_be_full, role))
        return pairs


class Shortlist:
    """A small index in memory, in which no crowd of copies can hide the tracks that are sought."""

    def __init__(self) -> None:
        self._storage = Storage(None, create=True)
        self._waiting: list[Extraction] = []

    def add(self, track: StoredTrack) -> None:
        """Add a track. It costs nothing until the next search."""
        named = track.entry.track
        self._waiting.append(Extraction(Origin(named.path), track.fingerprint, named.duration))

    @property
    def storage(self) -> Storage:
        """The index of all that were added."""
        if self._waiting:
            self._storage.add(self._waiting)
            self._storage.tidy()
            self._waiting = []
        return self._storage

    def close(self) -> None:
        """Release its memory."""
        self._storage.close()


def _covers(stretch: Stretch, fingerprint: Fingerprint) -> bool:
    """Say whether a stretch holds so much of a track that it may be the whole of it."""
    start, end = stretch
    covered = fingerprint.count_between(start * FRAMES_PER_S - 1, end * FRAMES_PER_S + 1)
    return covered >= _LEAST_COVERED * len(fingerprint)
