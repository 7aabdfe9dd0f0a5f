"""The SQLite catalogue of an index: its tracks, its segments, and what `dedup` has found.

Its transactions order everything else too. Segment files are created and removed only inside a
writing transaction, and opened only inside a reading one.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.packing import FORMAT_VERSION, SETTINGS

FILE_NAME = "catalogue.sqlite"

APPLICATION_ID = int.from_bytes(b"EBfp")
_SCHEMA = """
    CREATE TABLE settings (json TEXT NOT NULL);
    CREATE TABLE segments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        blocks INTEGER NOT NULL,
        live_blocks INTEGER NOT NULL
    );
    CREATE TABLE tracks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path BLOB NOT NULL UNIQUE,
        identifier TEXT NOT NULL,
        duration REAL NOT NULL,
        peaks INTEGER NOT NULL,
        -- The path with links resolved, or NULL for sound that was stored from memory.
        real_path BLOB UNIQUE,
        stamp TEXT,
        digest BLOB,
        blocks INTEGER NOT NULL,
        segment INTEGER NOT NULL,
        -- The newest track that there was when dedup compared this one.
        compared_until INTEGER
    );
    CREATE INDEX tracks_by_identifier ON tracks (identifier);
    CREATE INDEX tracks_by_segment ON tracks (segment);
    CREATE TABLE overlaps (track INTEGER NOT NULL, other INTEGER NOT NULL, json TEXT NOT NULL);
    CREATE INDEX overlaps_by_track ON overlaps (track);
    CREATE INDEX overlaps_by_other ON overlaps (other)
"""
_LOCK_TIMEOUT_S = 0.2
_WAITS_BEFORE_WARNING = 10


class DamagedIndexError(EarbenchError):
    """An index cannot be trusted any more."""

    @classmethod
    def of(cls, path: Path, cause: object) -> "DamagedIndexError":
        """Explain what is wrong with one of an index's files."""
        return cls(
            f"{path}: the index is damaged: {cause}. Restore it from a backup, or empty it with "
            "`earbench fingerprint clear` and store the recordings again."
        )


class DiskFullError(EarbenchError):
    """There is no room to write down a change, not even a removal."""


@dataclass(frozen=True)
class Track:
    """A stored recording: its `path`, its `duration` in seconds, and how many main `peaks` it has.

    `identifier` is the one given when it was stored, or else a number made from the path.
    """

    path: str
    identifier: str
    duration: float
    peaks: int


class Entry(NamedTuple):
    """A track as the catalogue knows it. An id is never used twice."""

    id: int
    track: Track
    real_path: str | None
    stamp: str | None
    digest: bytes | None
    blocks: int
    segment: int
    compared_until: int | None


class Catalogue:
    """A connection to a catalogue, which threads may share."""

    def __init__(self, folder: Path | None) -> None:
        self.path = (folder or Path()) / FILE_NAME
        self._lock = threading.RLock()
        with self._explaining_errors():
            self._connection = sqlite3.connect(
                self.path if folder else ":memory:",
                timeout=_LOCK_TIMEOUT_S,
                isolation_level=None,
                check_same_thread=False,
            )

    def is_blank(self) -> bool:
        """Say whether nothing was ever committed to it."""
        return not self.run("SELECT 1 FROM sqlite_master LIMIT 1")

    def create(self) -> None:
        """Make the tables, unless another process just has."""
        self.run("PRAGMA page_size = 1024")
        with self.transaction(write=True):
            if self.is_blank():
                for statement in _SCHEMA.split(";"):
                    self.run(statement)
                self.run("INSERT INTO settings VALUES (?)", json.dumps(SETTINGS))
                self.run(f"PRAGMA application_id = {APPLICATION_ID}")
                self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def check_format(self) -> None:
        """Refuse a catalogue that this version cannot use."""
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise DamagedIndexError.of(self.path, "this is not an index's catalogue")
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise EarbenchError(
                f"{self.path}: the index has format version {version}, from a newer earbench; "
                f"this one reads version {FORMAT_VERSION}. Upgrade earbench."
            )
        if self.value("SELECT json FROM settings") != json.dumps(SETTINGS):
            raise DamagedIndexError.of(self.path, "its extraction settings are not known")

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """See one state throughout. A writer waits for any other, and commits all or nothing."""
        with self._lock:
            try:
                self.run("BEGIN IMMEDIATE" if write else "BEGIN")
                yield
                self.run("COMMIT")
            finally:
                self._connection.rollback()

    def run(self, statement: str, *values: object) -> list[Any]:
        """Run SQL, waiting for as long as another process holds the catalogue."""
        waits = 0
        with self._lock, self._explaining_errors():
            while True:
                try:
                    return self._connection.execute(statement, values).fetchall()
                except sqlite3.OperationalError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                waits += 1
                if waits == _WAITS_BEFORE_WARNING:
                    warn(f"{self.path}: waiting for another process to finish writing.")

    def value(self, statement: str, *values: object) -> Any:
        """Return the first cell that a query gives, if any."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def entries(self, condition: str = "1", *values: object) -> list[Entry]:
        """Return the tracks that meet an SQL condition, oldest first."""
        rows = self.run(f"SELECT * FROM tracks WHERE {condition} ORDER BY id", *values)
        entries = []
        for track_id, path, identifier, duration, peaks, real_path, *rest in rows:
            track = Track(os.fsdecode(path), identifier, duration, peaks)
            entries.append(Entry(track_id, track, real_path and os.fsdecode(real_path), *rest))
        return entries

    def entry(self, track_id: int) -> Entry | None:
        """Return a track, unless it was deleted."""
        return next(iter(self.entries("id = ?", track_id)), None)

    def update_track(self, track_id: int, **columns: object) -> None:
        """Set some columns of a track's row."""
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.run(f"UPDATE tracks SET {changes} WHERE id = ?", *columns.values(), track_id)

    def entries_at(self, path: str, real_path: str | None) -> list[Entry]:
        """Return what is stored under a path, or is the same file by another link."""
        real = real_path and os.fsencode(real_path)
        return self.entries("path = ? OR real_path = ?", os.fsencode(path), real)

    def remove(self, entries: Sequence[Entry]) -> None:
        """Forget tracks. Their postings stay until their segments are next rewritten."""
        for entry in entries:
            self.run("DELETE FROM tracks WHERE id = ?", entry.id)
            self.run("DELETE FROM overlaps WHERE track = ? OR other = ?", entry.id, entry.id)
            shrink = "UPDATE segments SET live_blocks = live_blocks - ? WHERE id = ?"
            self.run(shrink, entry.blocks, entry.segment)

    def close(self) -> None:
        """Release the file."""
        self._connection.close()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                advice = "Free some space, and try again; what was stored before is safe"
                raise DiskFullError(f"{self.path}: {error}. {advice}.") from error
            if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
                advice = "Check the folder's permissions"
                raise EarbenchError(f"{self.path}: {error}. {advice}.") from error
            raise DamagedIndexError.of(self.path, error) from error


def warn(message: str) -> None:
    """Log a warning. `logging` is slow to import, so a query that has none goes without."""
    import logging

    logging.getLogger("earbench.fingerprint").warning("%s", message)
