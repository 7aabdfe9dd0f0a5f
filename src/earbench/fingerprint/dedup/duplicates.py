"""Finding duplicates, by searching the index with each of its own tracks.

Matches are saved in the catalogue as overlaps. Two tracks are duplicates only if a match covers
both, their peaks agree throughout, and so do the spectrograms of their decoded files.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S
from earbench.fingerprint.dedup.outdated import find_outdated
from earbench.fingerprint.dedup.peak_comparison import are_same_throughout
from earbench.fingerprint.dedup.spectrogram_comparison import read_spectrogram, spectrograms_agree
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.store.catalogue import Entry, Track
from earbench.fingerprint.store.storage import Storage

# With fewer peaks, about 5 s of sound, a copy in another format is not always recognised.
_FEWEST_PEAKS = 50
_MOST_SPECTROGRAMS_KEPT = 32


@dataclass(frozen=True)
class Overlap:
    """`match` is heard in `track`. It is full if the two are the same throughout."""

    track: Track
    match: Match
    is_full: bool


@dataclass(frozen=True)
class Duplicates:
    """Groups of tracks that are wholly the same, and every overlap, each from one side."""

    groups: list[list[Track]]
    overlaps: list[Overlap]
    # These have too little sound to be judged, unless their files are identical.
    too_short: list[Track]
    # These are left out, since their files are gone or have other content than was stored.
    missing: list[Track]
    changed: list[Track]


def collect_duplicates(storage: Storage, chosen: set[int]) -> Duplicates:
    """Confirm the saved overlaps of the `chosen` tracks, and group those that are the same."""
    with storage.catalogue.transaction():
        entries = {entry.id: entry for entry in storage.catalogue.entries()}
        rows = storage.catalogue.run("SELECT * FROM overlaps ORDER BY rowid")
    copies = Counter(entry.digest for entry in entries.values())
    paired = {track_id for row in rows for track_id in row[:2]}
    paired |= {entry.id for entry in entries.values() if copies[entry.digest] > 1}
    missing_ids, changed_ids = find_outdated(entries.values(), worth_reading=paired)
    relevant = chosen | {row[1 - side] for row in rows for side in (0, 1) if row[side] in chosen}
    missing = [entries[track_id].track for track_id in sorted(missing_ids & relevant)]
    changed = [entries[track_id].track for track_id in sorted(changed_ids & relevant)]
    for track_id in missing_ids | changed_ids:
        del entries[track_id]

    by_pair: dict[tuple[int, int], list[Overlap]] = {}
    files = _FileComparer(storage)
    for one, other, text in rows:
        if one in entries and other in entries and (one in chosen or other in chosen):
            facts, reference = json.loads(text), entries[other].track
            names = {"path": reference.path, "identifier": reference.identifier}
            match = Match(**facts["match"] | names)
            # The saved `is_full` says only that the match is long enough to be full.
            is_full = facts["is_full"] and _are_same(storage, entries[one], entries[other], match)
            is_full = is_full and files.agree(entries[one], entries[other], match, text)
            by_pair.setdefault((one, other), []).append(Overlap(entries[one].track, match, is_full))
    # Identical files are duplicates even if they are too short or too plain to recognise.
    firsts: dict[bytes, Entry] = {}
    for entry in sorted(entries.values(), key=lambda entry: entry.id not in chosen):
        first = firsts.setdefault(entry.digest, entry) if entry.digest else entry
        is_known = any(overlap.is_full for overlap in by_pair.get((first.id, entry.id), []))
        if first is not entry and first.id in chosen and not is_known:
            by_pair[first.id, entry.id] = [_identical(first.track, entry.track)]

    overlaps: list[Overlap] = []
    for one, other in {(min(pair), max(pair)) for pair in by_pair}:
        # Either track may have found the other. Keep the more complete result.
        found = max(by_pair.get((one, other), []), by_pair.get((other, one), []), key=_completeness)
        overlaps += [overlap for overlap in found if overlap.is_full] or found
    overlaps.sort(key=lambda overlap: (overlap.track.path, overlap.match.path, overlap.match.start))
    groups = _groups(overlaps, [entry.track for entry in entries.values()])
    grouped = {track.path for group in groups for track in group}
    alone = (e.track for e in entries.values() if e.id in chosen and e.track.path not in grouped)
    too_short = [track for track in alone if track.peaks < _FEWEST_PEAKS]
    return Duplicates(groups, overlaps, too_short, missing, changed)


def _are_same(storage: Storage, one: Entry, other: Entry, match: Match) -> bool:
    if one.digest and one.digest == other.digest:
        return True
    ours, theirs = storage.fingerprint(one.id), storage.fingerprint(other.id)
    if ours is None or theirs is None or min(len(ours), len(theirs)) < _FEWEST_PEAKS:
        return False
    return are_same_throughout(ours.peaks(), theirs.peaks(), match)


class _FileComparer:
    """Compares the sound of files, and keeps each verdict with its overlap."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._read = lru_cache(_MOST_SPECTROGRAMS_KEPT)(read_spectrogram)
        self._verdicts: dict[frozenset[int], bool] = {}

    def agree(self, one: Entry, other: Entry, match: Match, saved_facts: str) -> bool:
        """Tracks that were stored from samples have no files, so their fingerprints decide."""
        fingerprint = self._storage.fingerprint(one.id)
        if not (one.real_path and other.real_path and fingerprint) or one.digest == other.digest:
            return True
        facts = json.loads(saved_facts)
        if "files_agree" in facts:
            return bool(facts["files_agree"])
        pair = frozenset((one.id, other.id))
        if pair not in self._verdicts:
            try:
                ours, theirs = self._read(one.track.path), self._read(other.track.path)
            except AudioError:
                return False
            peak_times_s = fingerprint.peaks().time / FRAMES_PER_S
            self._verdicts[pair] = spectrograms_agree(ours, theirs, match, peak_times_s)
        # A read-only index only has to decode the files again next time.
        with suppress(EarbenchError), self._storage.writing():
            self._storage.catalogue.run(
                "UPDATE overlaps SET json = ? WHERE track = ? AND other = ? AND json = ?",
                json.dumps(facts | {"files_agree": self._verdicts[pair]}),
                one.id,
                other.id,
                saved_facts,
            )
        return self._verdicts[pair]


def _identical(track: Track, copy: Track) -> Overlap:
    length = round(track.duration, 3)
    match = Match(copy.path, copy.identifier, 0.0, length, 0.0, length, 1.0, 0.0, 0.0, copy.peaks)
    return Overlap(track, match, is_full=True)


def _completeness(overlaps: list[Overlap]) -> tuple[bool, float]:
    # Rounded up to 2 s, so that the older track's result stands unless the other is clearly longer.
    seconds = sum(overlap.match.end - overlap.match.start for overlap in overlaps)
    return any(overlap.is_full for overlap in overlaps), math.ceil(seconds / 2)


def _groups(overlaps: Sequence[Overlap], tracks: Sequence[Track]) -> list[list[Track]]:
    groups = {track.path: [track] for track in tracks}
    for overlap in overlaps:
        one, other = groups[overlap.track.path], groups[overlap.match.path]
        if overlap.is_full and one is not other:
            one += other
            groups.update((track.path, one) for track in other)
    distinct = {id(group): group for group in groups.values() if len(group) > 1}.values()
    in_order = [sorted(group, key=lambda track: track.path) for group in distinct]
    return sorted(in_order, key=lambda group: group[0].path)
