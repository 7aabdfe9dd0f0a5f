"""The files of one run, laid out so that they are safe on a network disk.

SQLite's write-ahead log needs memory that all readers share, and its rollback journal needs locks
that network disks may lack. Neither is used. `ID.sqlite` is never changed in place: a new version
is made beside it and renamed over it, so a reader always has a whole file and needs no lock.
While the run is going on, finished cases are appended to `ID.cases`, a line each, and they move
into the database when the run ends.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from earbench.runs.record import FORMAT_VERSION, require_known_format

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS cases (id TEXT PRIMARY KEY, position INTEGER, json TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""
# Byte 18 of a database is 2 if it uses a write-ahead log, as an earlier release's runs may.
_WAL_OFFSET, _WAL = 18, b"\x02"
_SQLITE_LOGS = ("-wal", "-shm", "-journal")

# A case's id, its position in the plan, and its JSON.
Row = tuple[str, int, str]


class RunFiles:
    """The database at `path`, and the files beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open_log: BinaryIO | None = None

    @property
    def lock(self) -> Path:
        """The file that says that the run is going on."""
        return self.path.with_suffix(".lock")

    @property
    def _log(self) -> Path:
        return self.path.with_suffix(".cases")

    @property
    def _draft(self) -> Path:
        return self.path.with_suffix(".draft")

    def append(self, rows: list[Row]) -> None:
        """Add cases to the log, which stays open until `publish`."""
        lines = (f"{json.dumps(case_id)}\t{position}\t{text}\n" for case_id, position, text in rows)
        self._open_log = self._open_log or self._log.open("ab")
        self._open_log.write("".join(lines).encode())
        self._open_log.flush()

    def logged(self) -> Iterator[Row]:
        """Yield the cases of the log, up to where a crash or a full disk cut it."""
        with suppress(FileNotFoundError), self._log.open("rb") as log:
            for line in log:
                # After a power cut, blocks that never reached the disk read as zeros.
                if not line.endswith(b"\n") or b"\0" in line:
                    return
                case_id, position, text = line.decode().rstrip("\n").split("\t")
                yield json.loads(case_id), int(position), text

    def publish(self, parts: Mapping[str, str], dropped: Collection[str] = ()) -> set[str]:
        """Replace the database by one with these parts and the logged cases. Return its ids."""
        log, self._open_log = self._open_log, None
        try:
            if log:
                log.close()
            self._remove_draft()
            if self.path.exists():
                self._copy_to(self._draft)
            with closing(_open_copy(self._draft)) as database:
                require_known_format(_version(database), self.path)
                database.execute("PRAGMA journal_mode = OFF")
                database.executescript(_SCHEMA)
                database.execute("BEGIN")
                # What is dropped or replaced may be a secret that an earlier release recorded.
                database.execute("PRAGMA secure_delete = ON")
                database.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?)", parts.items())
                database.executemany("INSERT OR REPLACE INTO cases VALUES (?, ?, ?)", self.logged())
                database.executemany("DELETE FROM cases WHERE id = ?", [(x,) for x in dropped])
                database.execute("COMMIT")
                ids = {case_id for (case_id,) in database.execute("SELECT id FROM cases")}
            with self._draft.open("r+b") as draft:
                os.fsync(draft.fileno())
            self._draft.replace(self.path)
        finally:
            self._remove_draft()
        self._remove_logs()
        return ids

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open the database without locking or changing anything beside it."""
        if not self._sqlite_logs():
            address = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                require_known_format(_version(database), self.path)
                yield database
            return
        with tempfile.TemporaryDirectory() as folder:
            self._copy_to(copy := Path(folder, "run.sqlite"))
            with closing(_open_copy(copy)) as database:
                require_known_format(_version(database), self.path)
                yield database

    def delete(self) -> None:
        """Remove all of the run's files."""
        self.path.unlink(missing_ok=True)
        self._remove_logs()
        self._remove_draft()
        self.lock.unlink(missing_ok=True)

    def _sqlite_logs(self) -> list[str]:
        """Return the endings of SQLite's own logs, where an interrupted older run left them."""
        with self.path.open("rb") as file:
            uses_wal = file.read(_WAL_OFFSET + 1)[_WAL_OFFSET:] == _WAL
        ending = "-wal" if uses_wal else "-journal"
        return [ending] if Path(f"{self.path}{ending}").exists() else []

    def _copy_to(self, copy: Path) -> None:
        for ending in ("", *self._sqlite_logs()):
            shutil.copyfile(f"{self.path}{ending}", f"{copy}{ending}")

    def _remove_logs(self) -> None:
        self._log.unlink(missing_ok=True)
        for ending in _SQLITE_LOGS:
            Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _remove_draft(self) -> None:
        for ending in ("", *_SQLITE_LOGS):
            Path(f"{self._draft}{ending}").unlink(missing_ok=True)


def _open_copy(path: Path) -> sqlite3.Connection:
    """Open a private database. In exclusive mode, SQLite reads a log without shared memory."""
    address = f"{path.absolute().as_uri()}?vfs=unix-none"
    database = sqlite3.connect(address, uri=True, isolation_level=None)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    try:
        database.execute("PRAGMA synchronous = OFF")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
