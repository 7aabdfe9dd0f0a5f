"""A folder of music: which tracks are usable, where they have sound, and which share material."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earbench.audio import AUDIO_SUFFIXES, DECODER_VERSION, Samples, open_audio
from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.analysis.extraction import (
    CACHE_SUFFIX,
    Extraction,
    Origin,
    read_cached,
    write_cached,
)
from earbench.fingerprint.analysis.packing import FORMAT_VERSION, fingerprint_sound
from earbench.fingerprint.analysis.peaks import SAMPLE_RATE
from earbench.fingerprint.items import find_recordings
from earbench.runs import RecordingFacts
from earbench.runs.store import make_home
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.support.dependencies.states import settle, stamp
from earbench.support.parallel import map_in_order, process_pool
from earbench.support.progress import Progress, reporting
from earbench.tools.identifiers.references import References

if TYPE_CHECKING:
    from concurrent.futures import Executor

_SLICE_S = 0.25
_SILENT_POWER = 1e-6  # −60 dB of full scale
# An excerpt has sound in this share of its slices or, if the track has no such place, the next.
_SHARES_OF_SOUND = (0.9, 0.5)
# Less than this is a shared drum hit, or chance.
_LEAST_SHARED_S = 4
_NAMED_IN_A_NOTE = 3

Excerpt = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Track:
    """`has_sound` has a "1" or a "0" for each quarter of a second."""

    path: Path
    name: str
    facts: RecordingFacts
    has_sound: str
    fingerprint_file: Path

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.facts.duration or 0.0

    def excerpts(self, count: int, seconds: float, seed: int) -> list[Excerpt]:
        """Draw excerpts that are not silent: fewer than `count`, if there are not that many."""
        if seconds > self.duration:
            return []
        width = min(max(1, round(seconds / _SLICE_S)), len(self.has_sound))
        sums = np.cumsum([0, *map(int, self.has_sound)])
        shares = (sums[width:] - sums[: len(sums) - width]) / max(width, 1)
        last = np.floor((self.duration - seconds) * 1000) / 1000
        shares = shares[: int(last / _SLICE_S) + 1]
        choices = (np.flatnonzero(shares >= share) for share in _SHARES_OF_SOUND)
        slices = next((found for found in choices if len(found)), np.empty(0))
        rng = np.random.default_rng(int(data_digest(seed, self.name), 16))
        # Off the grid, which a tool's frames might happen to fit.
        starts = (rng.permutation(slices) + rng.random(len(slices)))[:count] * _SLICE_S
        distinct = dict.fromkeys(np.minimum(starts.round(3), last).tolist())
        return [(start, round(start + seconds, 6)) for start in distinct]


class _Sharing(NamedTuple):
    """A part of a track that `copy` has too, and where that has it."""

    copy: Track
    part: Excerpt
    part_of_copy: Excerpt

    def in_copy(self, excerpt: Excerpt) -> Excerpt | None:
        """Return where the copy has what it has of an excerpt, if anything."""
        (start, end), (first, last) = self.part, self.part_of_copy
        if end <= excerpt[0] or excerpt[1] <= start:
            return None
        placed = np.interp(excerpt, (start, end), (first, last))
        return float(placed[0]), float(placed[1])


@dataclass
class SharedMaterial:
    """For each track, the parts of it that other tracks have too, such as a copy or a remix."""

    shared: dict[Track, list[_Sharing]] = field(default_factory=dict)

    @classmethod
    def find(cls, tracks: Sequence[Track], of: Sequence[Track] | None = None) -> "SharedMaterial":
        """Compare the tracks `of`, or all, with all of them."""
        by_path = {os.path.realpath(track.path): track for track in tracks}
        material = cls()
        with Index() as index:
            index.store_cached([track.fingerprint_file for track in tracks])
            overlaps = index.duplicates([track.path for track in of] if of else None).overlaps
        for overlap in overlaps:
            match = overlap.match
            if overlap.is_full or match.end - match.start >= _LEAST_SHARED_S:
                one, other = (by_path[os.path.realpath(x.path)] for x in (overlap.track, match))
                ours, theirs = (
                    (match.start, match.end),
                    (match.reference_start, match.reference_end),
                )
                if overlap.is_full:
                    ours, theirs = (0.0, one.duration), (0.0, other.duration)
                material.shared.setdefault(one, []).append(_Sharing(other, ours, theirs))
                material.shared.setdefault(other, []).append(_Sharing(one, theirs, ours))
        return material

    def sources(self, track: Track, excerpt: Excerpt) -> tuple[str, ...]:
        """Name the tracks that an excerpt may rightly be taken for, its own first."""
        # Of many tracks that hold a passage, each is paired with only one, so pairs are followed.
        places, waiting = {track: excerpt}, [track]
        for holder in waiting:
            for sharing in self.shared.get(holder, ()):
                if sharing.copy not in places and (place := sharing.in_copy(places[holder])):
                    places[sharing.copy] = place
                    waiting.append(sharing.copy)
        return tuple(dict.fromkeys(holder.name for holder in places))

    def families(self, tracks: Sequence[Track]) -> list[list[Track]]:
        """Group the tracks that share material, directly or through others, keeping their order."""
        seen: set[Track] = set()
        families = []
        for first in tracks:
            if first not in seen:
                seen.add(first)
                families.append(family := [first])
                for member in family:
                    for copy, *_ in self.shared.get(member, ()):
                        if copy not in seen:
                            seen.add(copy)
                            family.append(copy)
        return families


class Music:
    """The recordings of a folder or list, in a seeded order. Each is read only if it is needed."""

    def __init__(self, place: Path, *, seed: int, home: Path, cluster: str | None = None) -> None:
        if not place.exists():
            raise EarbenchError(f"{place}: there is no such folder. Give a folder of music.")
        paths, self.notes = find_recordings([str(place)], AUDIO_SUFFIXES)
        if not paths:
            raise EarbenchError(self.notes[0])
        given = (place if place.is_dir() else place.parent).absolute()
        self._folder = given.resolve()
        paths = [path.absolute() for path in paths]
        paths = [
            self._folder / x.relative_to(given) if x.is_relative_to(given) else x for x in paths
        ]
        self._name = References(folder=self._folder).label
        # By name, so that a track's place does not depend on which others there are.
        self.waiting = sorted(paths, key=lambda path: data_digest(seed, self._name(path)))
        self._home, self._cache, self._cluster = home, Cache(home / "cache"), cluster
        make_home(home)

    def references(self, tracks: Iterable[Track]) -> References:
        """Return some tracks as those that a tool may name in its answers."""
        return References(tuple(track.path for track in tracks), self._folder)

    def take(
        self, count: int, *, seconds: float, jobs: int | None, progress: Progress | None
    ) -> list[Track]:
        """Return up to `count` more tracks that have `seconds` of sound, noting those left out."""
        tracks: list[Track] = []
        unfit: list[str] = []
        errors: list[str] = []
        while self.waiting and (lacking := count - len(tracks)):
            batch, self.waiting = self.waiting[:lacking], self.waiting[lacking:]
            with self._pool(batch, jobs) as pool:
                work = ((path, self._name(path), self._cache) for path in batch)
                surveys = map_in_order(_survey, work, pool, lambda job, error: f"{job[0]}: {error}")
                for track in reporting(surveys, len(batch), progress):
                    if isinstance(track, str):
                        errors.append(track)
                    elif track.excerpts(1, seconds, 0) if seconds else "1" in track.has_sound:
                        tracks.append(track)
                    else:
                        unfit.append(track.name)
        why = (
            f"shorter than {seconds:g} s, or silent" if seconds else "silent, or too short to tell"
        )
        for what, names in ((why, unfit), ("unreadable", errors)):
            if names:
                shown = "; ".join(x.rstrip(".") for x in names[:_NAMED_IN_A_NOTE])
                more = "; ..." if len(names) > _NAMED_IN_A_NOTE else "."
                self.notes.append(f"Files left out as {what} ({len(names):,}): {shown}{more}")
        return tracks

    @contextmanager
    def _pool(self, paths: list[Path], jobs: int | None) -> Iterator["Executor | None"]:
        # A local cluster has the same cores as a plain pool, and is slower to start.
        if self._cluster in (None, "local"):
            with process_pool(jobs, len(paths)) as pool:
                yield pool
            return
        from earbench.cluster import Cluster

        with Cluster(str(self._cluster), jobs) as cluster:
            cluster.require_files(paths)
            cluster.require_shared(self._home, "An identifier's private index")
            yield cluster


def _survey(job: tuple[Path, str, Cache]) -> Track | str:
    """Decode a track once, for its length, its silences and its fingerprint. Text is an error."""
    path, name, cache = job
    before = stamp(str(path))
    settle([before])
    try:
        with open_audio(path) as stream:
            digest = file_digest(path)
            key = data_digest("track", str(path), digest, DECODER_VERSION, FORMAT_VERSION)
            file = cache.folder / "tracks" / f"{key}{CACHE_SUFFIX}"
            kept = cache.get(key)
            if not kept or not _is_current(file):
                slices: list[str] = []
                blocks = _noting_silence(stream.blocks(sample_rate=SAMPLE_RATE), slices)
                fingerprint, duration = fingerprint_sound(blocks)
                if stamp(str(path)) != before:
                    return f"{path}: it changed while it was read."
                origin = replace(Origin.of(path), digest=bytes.fromhex(digest)[:16])
                write_cached(file, Extraction(origin, fingerprint, duration))
                cache.put(key, kept := [duration, "".join(slices)])
    except AudioError as error:
        return str(error)
    facts = RecordingFacts(str(path), digest, kept[0], stream.sample_rate, stream.channels)
    return Track(path, name, facts, kept[1], file)


def _is_current(file: Path) -> bool:
    with suppress(EarbenchError):
        return bool(read_cached(file))
    return False


def _noting_silence(blocks: Iterable[Samples], slices: list[str]) -> Iterator[Samples]:
    """Pass the sound on, adding to `slices` whether each slice of it is audible."""
    size = round(_SLICE_S * SAMPLE_RATE)
    rest = np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        whole, rest = np.split(rest, [len(rest) // size * size])
        slices += np.where(whole.reshape(-1, size).var(axis=1) > _SILENT_POWER, "1", "0").tolist()
        yield block
