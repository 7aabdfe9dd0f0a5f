"""Searching the index with each of its own tracks, at a cost that copies do not raise.

The search follows only a few tracks at once. Where it reaches that limit, the passage is noted as
common, and is left to `hubs`.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from earbench.fingerprint.analysis.peaks import FRAMES_PER_S
from earbench.fingerprint.dedup.pairs import Pair, replace_all
from earbench.fingerprint.dedup.searching import (
    COMMON_FROM,
    EDGE_S,
    NEAREST,
    Shortlist,
    StoredTrack,
)
from earbench.fingerprint.dedup.stretches import Stretch, held_by, within
from earbench.fingerprint.store.catalogue import Entry
from earbench.fingerprint.store.storage import Storage

_SAVE_EVERY_S = 2.0
_WINDOW_S = NEAREST.window / FRAMES_PER_S
# A match with fewer peaks than this outside common passages, about 2 s, is only of those.
_FEWEST_UNCOMMON_PEAKS = 20
_MOST_NEAR_PAIRS = 4


class Comparison(NamedTuple):
    """What one track's search has found: other tracks, and which of its stretches are common."""

    track_id: int
    pairs: list[Pair]
    common: list[Stretch]


def still_to_compare(storage: Storage, entries: Sequence[Entry]) -> list[int]:
    """Return the tracks that must be searched with, for each to have been compared with all."""
    chosen = {entry.id for entry in entries}
    fresh = storage.catalogue.run("SELECT id FROM tracks WHERE compared_until IS NULL")
    newest_left_out = max((track_id for (track_id,) in fresh if track_id not in chosen), default=0)
    return [e.id for e in entries if e.compared_until is None or e.compared_until < newest_left_out]


def compare(storage: Storage, track_id: int) -> Comparison:
    """Search the index with one of its own tracks."""
    if not (track := StoredTrack.read(storage, track_id)):
        return Comparison(track_id, [], [])
    found = track.search("shared")
    if not (common := _common_stretches(found)):
        return Comparison(track_id, found + _beyond_copies(track, found), [])

    common, beside = _search_beside(track, common)
    is_uncommon = ~within(track.peaks, common, EDGE_S)

    def sharing_more(pairs: list[Pair]) -> set[int]:
        return {
            pair.other
            for pair in pairs
            if within(track.peaks, [pair.stretch_of(track_id)], 0)[is_uncommon].sum()
            >= _FEWEST_UNCOMMON_PEAKS
        }

    # A search with a part of the peaks cuts matches short, so those tracks are aligned afresh.
    realigned = sharing_more(beside)
    found = [pair for pair in found if pair.other not in realigned]
    sharing = sharing_more(found)
    shared = [pair for pair in found if pair.other in sharing] + _align(track, realigned)
    near = [replace(x, role="near") for x in found if x.other not in sharing and x.may_be_full]
    near.sort(key=lambda pair: -pair.match.score)
    return Comparison(track_id, shared + near[:_MOST_NEAR_PAIRS], common)


def save_comparisons(storage: Storage, comparisons: Iterable[Comparison]) -> None:
    """Keep comparisons as they come, so that an interrupted search can resume."""
    newest = storage.catalogue.value("SELECT max(id) FROM tracks")
    unsaved: list[Comparison] = []

    def commit() -> None:
        with storage.writing():
            for track_id, pairs, common in unsaved:
                storage.catalogue.update_track(track_id, compared_until=newest)
                replace_all(storage.catalogue, track_id, pairs, common)
        unsaved.clear()

    due = time.monotonic() + _SAVE_EVERY_S
    try:
        for comparison in comparisons:
            unsaved.append(comparison)
            if time.monotonic() > due:
                commit()
                due = time.monotonic() + _SAVE_EVERY_S
    finally:
        if unsaved:
            commit()


def _common_stretches(pairs: list[Pair]) -> list[Stretch]:
    return held_by(COMMON_FROM, [(pair.other, pair.stretch_of(pair.track)) for pair in pairs])


def _beyond_copies(track: StoredTrack, found: list[Pair]) -> list[Pair]:
    """Find copies at other speeds, which a search does not try once it has a plain copy."""
    if not any(pair.may_be_full for pair in found):
        return []
    known = {track.entry.id, *(pair.other for pair in found)}
    return [pair for pair in track.search("shared", excluded=known) if pair.may_be_full]


def _search_beside(track: StoredTrack, common: list[Stretch]) -> tuple[list[Stretch], list[Pair]]:
    """Search around common stretches, whose many holders may have used up the candidates there.

    Return the common stretches with any more that were found, and the pairs beside them.
    """
    while True:
        is_beside = within(track.peaks, common, _WINDOW_S) & ~within(track.peaks, common, EDGE_S)
        pairs = track.search("shared", is_beside)
        more = _common_stretches(pairs)
        if not within(track.peaks, more, EDGE_S)[is_beside].any():
            return common, pairs
        common = common + more


def _align(track: StoredTrack, others: set[int]) -> list[Pair]:
    if not others:
        return []
    with closing(Shortlist()) as shortlist:
        for other_id in sorted(others):
            if other := StoredTrack.read(track.storage, other_id):
                shortlist.add(other)
        return track.search("shared", among=shortlist)
