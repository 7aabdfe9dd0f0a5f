"""`Index`, the fingerprinter's public interface: store recordings, then identify clips."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from earbench.audio import Samples, open_audio
from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.downsample import downsampled, resampler_from
from earbench.fingerprint.analysis.extraction import (
    CACHE_SUFFIX,
    Extraction,
    Origin,
    StrPath,
    absolute,
    cache_file,
    extract,
)
from earbench.fingerprint.analysis.packing import FORMAT_VERSION, fingerprint_sound
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, QUERY, PeakFinder
from earbench.fingerprint.analysis.spectrogram import SpectrumHistory
from earbench.fingerprint.search.chance import MIN_SCORE
from earbench.fingerprint.search.effort import ALL_PLACES, THOROUGH
from earbench.fingerprint.search.listener import Listener, mono_pieces
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.search.scanner import Scanner
from earbench.fingerprint.store import ingest
from earbench.fingerprint.store.catalogue import DamagedIndexError, DiskFullError, Entry, Track
from earbench.fingerprint.store.index_files import holds_index, remove_index_files
from earbench.fingerprint.store.ingest import Outcome
from earbench.fingerprint.store.storage import Storage
from earbench.support.folders import files_under
from earbench.support.parallel import map_in_order
from earbench.support.progress import Progress, reporting

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from earbench.fingerprint.dedup.comparing import Comparison
    from earbench.fingerprint.dedup.duplicates import Duplicates

Report = Callable[[Outcome], object]


@dataclass(frozen=True)
class Stats:
    """How much an index holds.

    `duration` is the seconds of sound in all its `tracks`, and `peaks` counts their main peaks.
    `segments` is the number of files that hold them, and `size_bytes` the size of the whole.
    """

    tracks: int = 0
    duration: float = 0.0
    peaks: int = 0
    segments: int = 0
    size_bytes: int = 0
    format_version: int = FORMAT_VERSION


class Index:
    """Fingerprints of recordings, in `folder` or else in memory.

    Threads may share an index, and any number of processes may open one folder. An index in a
    folder can be pickled, so its methods can be given to a process pool. An `executor` is any
    of those in `concurrent.futures`.

    >>> import os
    >>> index = Index("my-index")
    >>> [outcome.status for outcome in index.store(["music/tune 0.wav", "music/tune 1.wav"])]
    ['stored', 'stored']
    >>> [match] = index.query("music/tune 1.wav")
    >>> os.path.basename(match.path), match.start, match.end
    ('tune 1.wav', 0.0, 22.0)
    >>> index.duplicates().groups
    []
    >>> index.verify()

    The index can follow files that have moved, and forget those that are gone:

    >>> os.rename("music", "archive")
    >>> len(index.missing())
    2
    >>> len(index.relocate("music", "archive"))
    2
    >>> os.remove("archive/tune 0.wav")
    >>> [os.path.basename(track.path) for track in index.prune()]
    ['tune 0.wav']
    >>> [track.duration for track in index.tracks()]
    [22.0]
    >>> len(index.delete(["archive"]))
    1
    >>> index.clear()
    >>> index.stats().tracks
    0
    >>> index.close()
    """

    def __init__(self, folder: StrPath | None = None, *, create: bool = True) -> None:
        self.folder = None if folder is None else Path(absolute(folder))
        self._storage = Storage(self.folder, create=create)
        self._token = os.urandom(8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.folder is None:
            raise TypeError("an index in memory cannot go to another process; use threads")
        return _unpickled, (self.folder, self._token)

    def close(self) -> None:
        """Release the index's files."""
        self._storage.close()

    def store(
        self,
        paths: Iterable[StrPath] | Mapping[StrPath, str | None],
        *,
        executor: "Executor | None" = None,
        report: Report | None = None,
    ) -> list[Outcome]:
        """Store files, or a mapping of files to identifiers. One that fails stops no others.

        `report` is called with each outcome as soon as that is safe on disk.
        """
        jobs = ingest.extraction_jobs(self._storage, _origins(paths))
        extractions = map_in_order(extract, jobs, executor, _failed_extraction)
        return ingest.store_extractions(self._storage, extractions, report)

    def store_samples(self, name: str, samples: NDArray[Any], sample_rate: int) -> Track:
        """Store sound from memory under a name, which its matches give as their path.

        >>> from earbench.audio import read_audio
        >>> tune = read_audio("music/tune 0.wav")
        >>> Index().store_samples("theme", tune.samples, tune.sample_rate).duration
        22.0
        """
        fingerprint, duration = fingerprint_sound(_downsampled_samples(samples, sample_rate))
        [track] = self._storage.add([Extraction(Origin(name), fingerprint, duration)])
        self._storage.tidy()
        return track

    def store_cached(
        self, paths: Iterable[StrPath], *, report: Report | None = None
    ) -> list[Outcome]:
        """Store what `cache_fingerprints` wrote: its files, or folders of them.

        >>> _ = cache_fingerprints(["music/tune 0.wav"], "fingerprints")
        >>> [outcome.status for outcome in Index().store_cached(["fingerprints"])]
        ['stored']
        """
        files: list[Path] = []
        for path in map(Path, _as_iterable(paths)):
            files += files_under(path, [CACHE_SUFFIX]) if path.is_dir() else [path]
        extractions = ingest.cached_extractions(self._storage, files)
        return ingest.store_extractions(self._storage, extractions, report)

    def query(
        self,
        path: StrPath,
        *,
        min_score: float = MIN_SCORE,
        exclude: Iterable[StrPath] = (),
        all_places: bool = False,
    ) -> list[Match]:
        """Return each occurrence of a stored track in a file, best first.

        `exclude` names tracks, as for `delete`, that are not to be matched. Where a track holds the
        sound more than once, the place that fits best is given, or with `all_places` every one.
        """
        with open_audio(path, raw=True) as stream:
            return _search(downsampled(stream), *self._start(min_score, exclude, all_places))

    def query_samples(
        self,
        samples: NDArray[Any],
        sample_rate: int,
        *,
        min_score: float = MIN_SCORE,
        exclude: Iterable[StrPath] = (),
        all_places: bool = False,
    ) -> list[Match]:
        """Work as `query` does, on samples shaped (frames,) or (frames, channels).

        >>> from earbench.audio import read_audio
        >>> index, tune = Index(), read_audio("music/tune 0.wav", sample_rate=8000).samples
        >>> _ = index.store_samples("theme", tune, 8000)
        >>> [match] = index.query_samples(tune[5 * 8000 : 8 * 8000], 8000)
        >>> match.path, round(match.reference_start)
        ('theme', 5)
        """
        blocks = _downsampled_samples(samples, sample_rate)
        return _search(blocks, *self._start(min_score, exclude, all_places))

    def listen(
        self, sample_rate: int, *, min_score: float = MIN_SCORE, all_places: bool = False
    ) -> Listener:
        """Start following a stream of samples. `Listener` has a longer example.

        >>> Index().listen(16000).hear(np.zeros(16000))
        []
        """
        return Listener(*self._start(min_score, (), all_places, is_stream=True), sample_rate)

    def duplicates(
        self,
        paths: Iterable[StrPath] | None = None,
        *,
        executor: "Executor | None" = None,
        progress: Progress | None = None,
    ) -> "Duplicates":
        """Compare the named stored tracks, or all, with the whole index.

        Only files whose fingerprints say that they are the same are decoded, to make sure.
        A track whose file is gone, or no longer has the content that was stored, is left out.
        Comparisons are kept, so a second call does only what is left. `progress` is called with
        the tracks done and the tracks to do.
        """
        from earbench.fingerprint.dedup.comparing import save_comparisons, still_to_compare
        from earbench.fingerprint.dedup.duplicates import collect_duplicates

        entries = self._storage.catalogue.entries() if paths is None else self._find(paths)
        waiting = still_to_compare(self._storage, entries)
        comparisons = map_in_order(self._compare, waiting, executor)
        save_comparisons(self._storage, reporting(comparisons, len(waiting), progress))
        return collect_duplicates(self._storage, {entry.id for entry in entries})

    def tracks(self, paths: Iterable[StrPath] | None = None) -> list[Track]:
        """Return the stored tracks that are named, as for `delete`, or else all, oldest first."""
        entries = self._storage.catalogue.entries() if paths is None else self._find(paths)
        return [entry.track for entry in entries]

    def delete(self, paths: Iterable[StrPath]) -> list[Track]:
        """Forget tracks named by path, folder or identifier, and return them. No audio is read."""
        with self._storage.writing():
            entries = self._find(paths)
            self._storage.catalogue.remove(entries)
        if entries:
            self._storage.tidy()
        return [entry.track for entry in entries]

    def missing(self) -> list[Track]:
        """Return the tracks whose files are gone."""
        entries = self._storage.catalogue.entries("real_path IS NOT NULL")
        return [entry.track for entry in entries if _is_gone(entry.track.path)]

    def prune(self) -> list[Track]:
        """Forget the tracks whose files are gone, and return them."""
        return self.delete([track.path for track in self.missing()])

    def relocate(self, old: StrPath, new: StrPath) -> list[Track]:
        """Follow a file or folder that has moved, and return its tracks under their new paths."""
        catalogue, moves = self._storage.catalogue, {}
        with self._storage.writing():
            for column, root in (("real_path", os.path.realpath(old)), ("path", absolute(old))):
                for entry in self._under(column, root):
                    place = entry.track.path if column == "path" else str(entry.real_path)
                    moves[entry.id] = Origin.of(Path(new, Path(place).relative_to(root)))
            for track_id in moves:
                # Out of the way first, since one track may move to where another was.
                catalogue.update_track(track_id, path=track_id, real_path=None)
            for track_id, origin in moves.items():
                if catalogue.entries_at(origin.path, origin.real_path):
                    raise EarbenchError(
                        f"{origin.path} is already stored, so nothing was relocated. Delete it "
                        "from the index first, or run `prune` to forget the old paths."
                    )
                path, real_path = os.fsencode(origin.path), os.fsencode(str(origin.real_path))
                catalogue.update_track(track_id, path=path, real_path=real_path)
            return [catalogue.entries("id = ?", track_id)[0].track for track_id in sorted(moves)]

    def clear(self) -> None:
        """Forget every track."""
        self._storage.clear()

    def stats(self) -> Stats:
        """Sum up the index."""
        [(tracks, duration, peaks)] = self._storage.catalogue.run(
            "SELECT count(*), total(duration), total(peaks) FROM tracks"
        )
        segments = len(self._storage.segments())
        version = self._storage.catalogue.value("PRAGMA user_version")
        return Stats(tracks, duration, int(peaks), segments, self._storage.size(), version)

    def verify(self) -> None:
        """Read the whole index, and raise `EarbenchError` if any of it is damaged."""
        self._storage.verify()

    def _start(
        self,
        min_score: float,
        exclude: Iterable[StrPath],
        all_places: bool,
        *,
        is_stream: bool = False,
    ) -> tuple[Scanner, PeakFinder]:
        """Return a new query's scanner, and the finder of peaks that hands it the spectra too."""
        if not min_score >= MIN_SCORE / 2:
            raise EarbenchError(
                f"The least score must be {MIN_SCORE / 2:g} or more, not {min_score:g}: below "
                "that, anything matches."
            )
        excluded = {entry.id for entry in self._find(exclude)}
        effort, spectra = ALL_PLACES if all_places else THOROUGH, SpectrumHistory()
        scanner = Scanner(
            self._storage, min_score, excluded, effort, spectra=spectra, is_stream=is_stream
        )
        return scanner, PeakFinder(QUERY, spectra.add)

    def _compare(self, track_id: int) -> "Comparison":
        from earbench.fingerprint.dedup.comparing import compare

        return compare(self._storage, track_id)

    def _find(self, names: Iterable[StrPath]) -> list[Entry]:
        """Return the tracks that are named by path, else by folder, else by identifier."""
        catalogue = self._storage.catalogue
        found: dict[int, Entry] = {}
        for name in (os.fspath(name) for name in _as_iterable(names) if name):
            entries = (
                catalogue.entries_at(name, None)
                or self._under("path", absolute(name))
                + self._under("real_path", os.path.realpath(name))
                or catalogue.entries("identifier = CAST(? AS TEXT)", os.fsencode(name))
            )
            found.update((entry.id, entry) for entry in entries)
        return list(found.values())

    def _under(self, column: str, root: str) -> list[Entry]:
        path = os.fsencode(root)
        stem = path.rstrip(b"/")
        # "0" follows "/", so this range is all that begins with the folder's name and a slash.
        condition = f"{column} = ? OR {column} > ? AND {column} < ?"
        return self._storage.catalogue.entries(condition, path, stem + b"/", stem + b"0")


def cache_fingerprints(
    paths: Iterable[StrPath] | Mapping[StrPath, str | None],
    folder: StrPath,
    *,
    executor: "Executor | None" = None,
    report: Report | None = None,
) -> list[Outcome]:
    """Fingerprint files into a folder, for `Index.store_cached` here or on another machine.

    >>> [outcome.status for outcome in cache_fingerprints(["music/tune 0.wav"], "fingerprints")]
    ['stored']
    """
    outcomes = []
    jobs = ((origin, Path(folder).absolute()) for origin in _origins(paths))
    for made, is_new in map_in_order(cache_file, jobs, executor):
        path = made.origin.path
        if made.fingerprint is None:
            outcomes.append(Outcome(path, "failed", error=made.error))
        else:
            track = Track(path, made.origin.identifier or "", made.duration, len(made.fingerprint))
            status: ingest.Status = "stored" if is_new else "unchanged"
            outcomes.append(Outcome(path, status, track, cpu_s=made.cpu_s))
        if report:
            report(outcomes[-1])
    return outcomes


def clear_index(folder: StrPath) -> None:
    """Empty the index in a folder, even if it is damaged or its disk is full."""
    if not holds_index(Path(folder)):
        return
    try:
        with Index(folder) as index:
            index.clear()
    except (DamagedIndexError, DiskFullError):
        remove_index_files(Path(folder))
        Index(folder).close()


def _search(blocks: Iterable[Samples], scanner: Scanner, finder: PeakFinder) -> list[Match]:
    for peaks in finder.read(blocks):
        scanner.feed(peaks, finder.settled - 1)
    matches = scanner.finish(finder.duration * FRAMES_PER_S)
    return sorted(matches, key=lambda match: (-match.score, match.start, match.path))


def _downsampled_samples(samples: NDArray[Any], sample_rate: int) -> Iterator[Samples]:
    return resampler_from(sample_rate).stream(mono_pieces(samples))


def _failed_extraction(job: tuple[Origin, bytes | None], error: Exception) -> Extraction:
    return Extraction(job[0], error=f"{job[0].path}: {error}")


def _origins(paths: Iterable[StrPath] | Mapping[StrPath, str | None]) -> Iterator[Origin]:
    """Describe files that may come with identifiers."""
    for path in _as_iterable(paths):
        yield Origin.of(path, paths[path] if isinstance(paths, Mapping) else None)


def _as_iterable(paths: Iterable[StrPath]) -> Iterable[StrPath]:
    # A lone string would be taken letter by letter, and "/" names every track.
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _is_gone(path: str) -> bool:
    try:
        Path(path).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _unpickled(folder: Path, token: bytes) -> Index:
    """Open an index once in each worker process, however many jobs refer to it."""
    return _opened_once(folder, token, os.getpid())


@lru_cache(maxsize=2)
def _opened_once(folder: Path, _token: bytes, _process: int) -> Index:
    return Index(folder, create=False)
