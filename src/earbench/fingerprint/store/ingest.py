"""Adding files to an index: skipping unchanged ones, and committing the rest in batches."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.extraction import Extraction, Origin, read_cached
from earbench.fingerprint.store.catalogue import Entry, Track
from earbench.fingerprint.store.storage import Storage

# A batch is what a crash can lose, and each costs a few syncs of the disk.
_BATCH_S = 1.0
_BATCH_PEAKS = 400_000


Status = Literal["stored", "replaced", "unchanged", "failed"]


@dataclass(frozen=True)
class Outcome:
    """What became of one file: its `status` is "stored", "replaced", "unchanged" or "failed".

    It has a `track` unless it failed, and then an `error`. Fingerprinting it took `cpu_s`.
    """

    path: str
    status: Status
    track: Track | None = None
    error: str | None = None
    cpu_s: float = 0.0


def extraction_jobs(
    storage: Storage, origins: Iterable[Origin]
) -> Iterator[tuple[Origin, bytes | None]]:
    """Pair each file with the digest that is stored for it."""
    for origin in origins:
        entry = _entry(storage, origin)
        if entry and origin.stamp and origin.stamp == entry.stamp:
            origin = replace(origin, digest=entry.digest)
        yield origin, entry.digest if entry else None


def cached_extractions(storage: Storage, files: Iterable[Path]) -> Iterator[Extraction]:
    """Read cached fingerprints, leaving out those that the index has, or has newer."""
    for file in files:
        try:
            cached = read_cached(file)
        except EarbenchError as error:
            yield Extraction(Origin(str(file)), error=str(error))
            continue
        origin, entry = cached.origin, _entry(storage, cached.origin)
        if entry and (entry.digest == origin.digest or entry.stamp == Origin.of(origin.path).stamp):
            yield Extraction(replace(origin, stamp=entry.stamp))
        else:
            yield cached


def store_extractions(
    storage: Storage, extractions: Iterable[Extraction], report: Callable[[Outcome], object] | None
) -> list[Outcome]:
    """Store extractions, and report each one, in order, once it is safe on disk."""
    outcomes: list[Outcome] = []
    batch: list[Extraction] = []
    names: set[str | None] = set()
    peaks, due = 0, time.monotonic() + _BATCH_S

    def commit() -> None:
        nonlocal peaks, due
        taken = batch.copy()
        batch.clear()
        names.clear()
        for outcome in _commit(storage, taken):
            outcomes.append(outcome)
            if report:
                report(outcome)
        if any(extraction.fingerprint is not None for extraction in taken):
            storage.tidy()
        peaks, due = 0, time.monotonic() + _BATCH_S

    try:
        for extraction in extractions:
            own_names = {extraction.origin.path, extraction.origin.real_path} - {None}
            if own_names & names:
                commit()
            batch.append(extraction)
            names |= own_names
            peaks += len(extraction.fingerprint or ())
            if peaks > _BATCH_PEAKS or time.monotonic() > due:
                commit()
    finally:
        commit()
    return outcomes


def _commit(storage: Storage, batch: list[Extraction]) -> list[Outcome]:
    before = [_entry(storage, extraction.origin) for extraction in batch]
    # It may have been stored meanwhile, through another link or by another process.
    batch = [
        Extraction(made.origin)
        if entry and entry.digest and entry.digest == made.origin.digest
        else made
        for made, entry in zip(batch, before, strict=True)
    ]
    new = [extraction for extraction in batch if extraction.fingerprint is not None]
    added = iter(storage.add(new) if new else ())
    outcomes, touched = [], []
    for extraction, entry in zip(batch, before, strict=True):
        origin = extraction.origin
        if extraction.fingerprint is not None:
            status: Status = "replaced" if entry else "stored"
            outcomes.append(Outcome(origin.path, status, next(added), cpu_s=extraction.cpu_s))
        elif extraction.error or entry is None:
            error = extraction.error or f"{origin.path}: it was deleted meanwhile. Store it again."
            outcomes.append(Outcome(origin.path, "failed", error=error))
        else:
            track = replace(entry.track, identifier=origin.identifier or entry.track.identifier)
            outcomes.append(Outcome(origin.path, "unchanged", track))
            if origin.stamp != entry.stamp or track != entry.track:
                touched.append((entry.id, origin.stamp, track.identifier))
    if touched:
        with storage.writing():
            for track_id, stamp, identifier in touched:
                storage.catalogue.update_track(track_id, stamp=stamp, identifier=identifier)
    return outcomes


def _entry(storage: Storage, origin: Origin) -> Entry | None:
    return next(iter(storage.catalogue.entries_at(origin.path, origin.real_path)), None)
