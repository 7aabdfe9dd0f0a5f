"""Searching the index with each of its own tracks."""

import json
import time
from collections.abc import Iterable, Sequence

from earbench.fingerprint.analysis.peaks import FRAMES_PER_S
from earbench.fingerprint.search.scanner import STORED, Scanner
from earbench.fingerprint.store.catalogue import Entry
from earbench.fingerprint.store.storage import Storage

_SAVE_EVERY_S = 2.0
# A match that covers this share of both tracks' peaks is examined peak by peak.
_LEAST_COVERED = 0.5

# A track's id, and for each overlap the other track's id and the facts that are kept.
Comparison = tuple[int, list[tuple[int, str]]]


def still_to_compare(storage: Storage, entries: Sequence[Entry]) -> list[int]:
    """Return the tracks that must be searched with, for each to have been compared with all."""
    chosen = {entry.id for entry in entries}
    fresh = storage.catalogue.run("SELECT id FROM tracks WHERE compared_until IS NULL")
    newest_left_out = max((track_id for (track_id,) in fresh if track_id not in chosen), default=0)
    return [e.id for e in entries if e.compared_until is None or e.compared_until < newest_left_out]


def compare(storage: Storage, track_id: int) -> Comparison:
    """Search the index with one of its own tracks."""
    fingerprint = storage.fingerprint(track_id)
    entry = storage.catalogue.entry(track_id)
    if fingerprint is None or entry is None:
        return track_id, []
    scanner = Scanner(storage, STORED.opening_score, {track_id}, STORED)
    length = entry.track.duration * FRAMES_PER_S
    found = []
    for match in scanner.feed(fingerprint.peaks(), length) + scanner.finish(length):
        for other in storage.catalogue.entries_at(match.path, None):
            covers_ours = _covers(storage, entry, match.start, match.end)
            covers_theirs = _covers(storage, other, match.reference_start, match.reference_end)
            is_full = covers_ours and covers_theirs
            facts = vars(match) | {"path": "", "identifier": ""}
            found.append((other.id, json.dumps({"match": facts, "is_full": is_full})))
    return track_id, found


def save_comparisons(storage: Storage, comparisons: Iterable[Comparison]) -> None:
    """Keep comparisons as they come, so that an interrupted search can resume."""
    newest = storage.catalogue.value("SELECT max(id) FROM tracks")
    unsaved: list[Comparison] = []

    def commit() -> None:
        with storage.writing():
            for track_id, found in unsaved:
                run = storage.catalogue.run
                storage.catalogue.update_track(track_id, compared_until=newest)
                run("DELETE FROM overlaps WHERE track = ?", track_id)
                for other, facts in found:
                    run("INSERT INTO overlaps VALUES (?, ?, ?)", track_id, other, facts)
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


def _covers(storage: Storage, entry: Entry, start: float, end: float) -> bool:
    """Say whether a stretch holds so much of a track that it may be the whole of it."""
    fingerprint = storage.fingerprint(entry.id)
    if fingerprint is None:
        return False
    covered = fingerprint.count_between(start * FRAMES_PER_S - 1, end * FRAMES_PER_S + 1)
    return covered >= _LEAST_COVERED * len(fingerprint)
