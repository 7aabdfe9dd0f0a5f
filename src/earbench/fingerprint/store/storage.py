"""An index's segments and catalogue, kept consistent through crashes and among processes.

A segment is written and synced before the catalogue names it, and removed only after the catalogue
has let it go. So whatever a crash leaves half done is a file that nothing refers to.
"""

import io
import mmap
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.extraction import Extraction
from earbench.fingerprint.analysis.packing import FORMAT_VERSION, Fingerprint
from earbench.fingerprint.store.catalogue import (
    FILE_NAME,
    Catalogue,
    DamagedIndexError,
    Entry,
    Track,
    warn,
)
from earbench.fingerprint.store.index_files import SEGMENT_NAMES, refuse_foreign_files
from earbench.fingerprint.store.segment import (
    MOST_BLOCKS,
    DamagedSegmentError,
    Segment,
    merge_segments,
    write_segment,
)

# Smaller segments are merged into one that is less than this many times their size.
_MERGE_RATIO = 5
_LEAST_LIVE_SHARE = 0.8
# Checking more on opening would slow a single query down.
_LARGEST_CHECKED_BYTES = 32 << 20


@dataclass(frozen=True)
class Reference:
    """A stored track and its peaks."""

    id: int
    track: Track
    fingerprint: Fingerprint


class Storage:
    """The files of an index in a folder, or their equivalent in memory."""

    def __init__(self, folder: Path | None, *, create: bool) -> None:
        self.folder = folder
        self._segments: dict[int, Segment] = {}
        self._seen_version: int | None = None
        if folder:
            refuse_foreign_files(folder)
        if folder and not (folder / FILE_NAME).exists():
            self._prepare(folder, create)
        self.catalogue = Catalogue(folder)
        try:
            # In this order, since another process may be creating the index just now.
            has_segments = bool(self._segment_files())
            if self.catalogue.is_blank():
                if has_segments:
                    raise DamagedIndexError.of(self.catalogue.path, "the catalogue is empty")
                self.catalogue.create()
            self.catalogue.check_format()
            self.segments()
        except BaseException:
            self.close()
            raise

    def segments(self) -> list[Segment]:
        """Return the segments as of now, which stay readable whatever writers do next."""
        with self.catalogue.transaction():
            return list(self._refreshed().values())

    def reference(self, segment: Segment, row: int) -> Reference | None:
        """Return the track in a row of a segment, unless it was deleted."""
        entry = self.catalogue.entry(int(segment.ids[row]))
        return Reference(entry.id, entry.track, segment.fingerprint(row)) if entry else None

    def fingerprint(self, track_id: int) -> Fingerprint | None:
        """Return a track's peaks, unless it was deleted."""
        with self.catalogue.transaction():
            if entry := self.catalogue.entry(track_id):
                segment = self._refreshed()[entry.segment]
                return segment.fingerprint(int((segment.ids == track_id).argmax()))
        return None

    def add(self, extractions: Sequence[Extraction]) -> list[Track]:
        """Durably store fingerprints of different files, in place of any earlier ones."""
        with self.writing():
            # An older earbench can read its index until now, and from now on says why it cannot.
            self.catalogue.run(f"PRAGMA user_version = {FORMAT_VERSION}")
            number = self._new_segment_number()
            entries = [self._insert(extraction, number) for extraction in extractions]
            fingerprints = [e.fingerprint for e in extractions if e.fingerprint is not None]
            rows = list(zip([entry.id for entry in entries], fingerprints, strict=True))
            self._write(number, partial(write_segment, tracks=rows))
        return [entry.track for entry in entries]

    def tidy(self) -> None:
        """Merge small segments, and rewrite those with many deleted tracks."""
        try:
            while self._merge_once():
                pass
            with self.writing():
                self._remove_strays()
        except DamagedIndexError:
            raise
        except EarbenchError as error:
            # Merging needs room for a copy, but the index is whole without it.
            warn(f"Warning: the index was not compacted. {error}")

    def verify(self) -> None:
        """Check every byte of the index."""
        with self.catalogue.transaction():
            if (verdict := self.catalogue.value("PRAGMA integrity_check")) != "ok":
                raise DamagedIndexError.of(self.catalogue.path, " ".join(verdict.split()))
            segments = dict(self._refreshed())
        for number, segment in segments.items():
            with self._reporting_damage(number):
                segment.verify()

    def size(self) -> int:
        """Return the bytes that the index takes."""
        pages = self.catalogue.value("PRAGMA page_count") * self.catalogue.value("PRAGMA page_size")
        return int(pages) + sum(segment.size for segment in self.segments())

    def clear(self) -> None:
        """Remove every track."""
        with self.writing():
            for table in ("tracks", "segments", "overlaps"):
                self.catalogue.run(f"DELETE FROM {table}")
        self.tidy()
        self.catalogue.run("VACUUM")

    def close(self) -> None:
        """Release the files."""
        self.catalogue.close()
        self._segments = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer, and commit at the end."""
        with self.catalogue.transaction(write=True):
            try:
                yield
            finally:
                self._seen_version = None

    def _prepare(self, folder: Path, create: bool) -> None:
        if folder.exists() and not folder.is_dir():
            raise EarbenchError(f"{folder}: an index is a folder, but this is a file.")
        if self._segment_files() and not (folder / FILE_NAME).exists():
            raise DamagedIndexError.of(folder / FILE_NAME, "the catalogue is missing")
        if not create:
            raise EarbenchError(
                f"{folder}: there is no index here. Store some recordings first, or check the path."
            )
        folder.mkdir(parents=True, exist_ok=True)

    def _refreshed(self) -> dict[int, Segment]:
        version = self.catalogue.value("PRAGMA data_version")
        if version != self._seen_version:
            numbers = [number for (number,) in self.catalogue.run("SELECT id FROM segments")]
            self._segments = {n: self._segments.get(n) or self._open(n) for n in numbers}
            self._seen_version = version
        return self._segments

    def _open(self, number: int) -> Segment:
        with self._reporting_damage(number):
            try:
                with self._path(number).open("rb") as file:
                    segment = Segment(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            except (FileNotFoundError, ValueError) as error:
                raise DamagedSegmentError("this segment is missing or empty") from error
            if segment.size <= _LARGEST_CHECKED_BYTES:
                segment.verify()
            return segment

    def _insert(self, extraction: Extraction, segment: int) -> Entry:
        origin, fingerprint = extraction.origin, extraction.fingerprint
        assert fingerprint is not None
        replaced = self.catalogue.entries_at(origin.path, origin.real_path)
        self.catalogue.remove(replaced)
        identifier = origin.identifier or next((e.track.identifier for e in replaced), None)
        self.catalogue.run(
            "INSERT INTO tracks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            os.fsencode(origin.path),
            identifier or self._free_identifier(origin.path),
            extraction.duration,
            len(fingerprint),
            origin.real_path and os.fsencode(origin.real_path),
            origin.stamp,
            origin.digest,
            fingerprint.blocks,
            segment,
        )
        return self.catalogue.entries("id = last_insert_rowid()")[0]

    def _free_identifier(self, path: str) -> str:
        number = zlib.crc32(os.fsencode(path))
        # Zero stands for "no match".
        while not number or self.catalogue.entries("identifier = ?", str(number)):
            number += 1
        return str(number)

    def _merge_once(self) -> bool:
        with self.writing():
            self.catalogue.run("DELETE FROM segments WHERE live_blocks = 0")
            sizes = self.catalogue.run("SELECT live_blocks, blocks, id FROM segments ORDER BY 1")
            numbers = _worth_merging(sizes)
            if not numbers:
                return False
            sources = [self._refreshed()[number] for number in numbers]
            merged = self._new_segment_number()
            run = self.catalogue.run
            for number, source in zip(numbers, sources, strict=True):
                with self._reporting_damage(number):
                    source.verify()
                run("UPDATE tracks SET segment = ? WHERE segment = ?", merged, number)
                run("DELETE FROM segments WHERE id = ?", number)
            live = {row[0] for row in run("SELECT id FROM tracks WHERE segment = ?", merged)}
            self._write(merged, partial(merge_segments, segments=sources, live=live))
            return True

    def _new_segment_number(self) -> int:
        self.catalogue.run("INSERT INTO segments VALUES (NULL, 0, 0)")
        return int(self.catalogue.value("SELECT last_insert_rowid()"))

    def _write(self, number: int, fill: Callable[[IO[bytes]], None]) -> None:
        """Write the segment that the catalogue's tracks already name, and record its size."""
        size = self.catalogue.value("SELECT sum(blocks) FROM tracks WHERE segment = ?", number)
        statement = "UPDATE segments SET blocks = ?, live_blocks = ? WHERE id = ?"
        self.catalogue.run(statement, size, size, number)
        if self.folder is None:
            content = io.BytesIO()
            fill(content)
            self._segments[number] = Segment(content.getvalue())
            return
        path = self._path(number)
        try:
            with path.open("w+b") as file:
                fill(file)
                os.fsync(file.fileno())
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            path.unlink(missing_ok=True)
            raise EarbenchError(
                f"{path}: cannot write to the index: {error.strerror}. Make room, and try again; "
                "what was stored before is safe."
            ) from error

    def _remove_strays(self) -> None:
        known = set(map(self._path, self._refreshed()))
        for path in self._segment_files():
            if path not in known:
                path.unlink()

    def _segment_files(self) -> list[Path]:
        return list(self.folder.glob(SEGMENT_NAMES)) if self.folder else []

    def _path(self, number: int) -> Path:
        return (self.folder or Path()) / f"{number:08}.segment"

    @contextmanager
    def _reporting_damage(self, number: int) -> Iterator[None]:
        try:
            yield
        except DamagedSegmentError as error:
            raise DamagedIndexError.of(self._path(number), error) from error


def _worth_merging(sizes: Sequence[tuple[int, int, int]]) -> list[int]:
    """Choose among segments (live blocks, all blocks, number), given smallest first."""
    chosen: list[int] = []
    smaller = 0
    for count, (live, _, _) in enumerate(sizes, 1):
        if live <= _MERGE_RATIO * smaller and smaller + live <= MOST_BLOCKS:
            chosen = [number for _, _, number in sizes[:count]]
        smaller += live
    wasteful = [number for live, blocks, number in sizes if live < _LEAST_LIVE_SHARE * blocks]
    return chosen or wasteful[:1]
