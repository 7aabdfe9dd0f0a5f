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
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from earbench.errors import EarbenchError
from earbench.runs.migration import require_known_format

_PARTS_TABLE = "CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, json TEXT NOT NULL)"
CASES_TABLE = (
    "CREATE TABLE IF NOT EXISTS cases (id TEXT PRIMARY KEY, position INTEGER, json TEXT NOT NULL)"
)
_INSERT_CASE = "INSERT OR REPLACE INTO cases VALUES (?, ?, ?)"
# A run of less than this is read into memory, so that a program may hold any number of them.
SMALL_BYTES = 8_000_000
# Byte 18 of a database is 2 if it uses a write-ahead log, as an earlier release's runs may.
_WAL_OFFSET, _WAL = 18, b"\x02"
_SQLITE_LOGS = ("-wal", "-shm", "-journal")

# A case's id, its position in the plan, and its JSON.
Row = tuple[str, int, str]

as_text = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
# What reading raises when a run's JSON does not have the form that earbench writes.
DAMAGE = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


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

    def publish(
        self,
        parts: Mapping[str, str],
        version: int,
        *,
        rewrite: Callable[[str], str] | None = None,
        drop_to_row: int = 0,
    ) -> int:
        """Replace the database by one with these parts and the logged cases.

        `rewrite` changes the JSON of every case. Return the number of the last row: a case that
        is saved later, or saved again, gets a higher one.
        """
        open_log, self._open_log = self._open_log, None
        try:
            if open_log:
                open_log.close()
            self._remove_draft()
            if self.path.exists():
                self._copy_to(self._draft)
            with closing(_open_copy(self._draft)) as database:
                require_known_format(_version(database), self.path)
                database.execute("PRAGMA journal_mode = OFF")
                database.executescript(
                    f"{_PARTS_TABLE}; {CASES_TABLE}; PRAGMA user_version = {version:d}; BEGIN"
                )
                # What is dropped or replaced may be a secret that an earlier release recorded.
                database.execute("PRAGMA secure_delete = ON")
                database.executemany("INSERT OR REPLACE INTO parts VALUES (?, ?)", parts.items())
                with suppress(FileNotFoundError), self._log.open("rb") as log:
                    database.executemany(_INSERT_CASE, _logged(log))
                database.execute("DELETE FROM cases WHERE rowid <= ?", [drop_to_row])
                if rewrite:
                    database.create_function("rewrite", 1, rewrite)
                    database.execute("UPDATE cases SET json = rewrite(json)")
                database.execute("COMMIT")
                last_row = database.execute("SELECT max(rowid) FROM cases").fetchone()[0]
            with self._draft.open("r+b") as draft:
                os.fsync(draft.fileno())
            self._draft.replace(self.path)
        finally:
            self._remove_draft()
        self._remove_logs()
        return last_row or 0

    def open(self) -> sqlite3.Connection:
        """Open the database without locking or changing anything beside it."""
        with ExitStack() as opened:
            if self._sqlite_logs():
                with tempfile.TemporaryDirectory() as folder:
                    self._copy_to(copy := Path(folder, "run.sqlite"))
                    database = _private_copy(_open_copy(copy), "")
            else:
                address = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
                database = sqlite3.connect(address, uri=True, check_same_thread=False)
            opened.callback(database.close)
            require_known_format(_version(database), self.path)
            opened.pop_all()
        return database

    def open_with_cases(self) -> sqlite3.Connection:
        """Open the database as it would be if the logged cases were moved into it now."""
        with ExitStack() as opened:
            # The log comes first. If it moves into the database meanwhile, no case is missed.
            log = None
            with suppress(FileNotFoundError):
                log = opened.enter_context(self._log.open("rb"))
            is_small = self.path.stat().st_size < SMALL_BYTES
            database = self.open()
            if log or is_small:
                database = _private_copy(database, "" if log else ":memory:")
            # A crash may leave the log of a run that has ended, with cases that were dropped.
            if log and read_part(database, "head")["status"] == "running":
                database.executemany(_INSERT_CASE, _logged(log))
            return database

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


def read_part(database: sqlite3.Connection, name: str) -> Any:
    """Return the JSON data of one part of a run."""
    row = database.execute("SELECT json FROM parts WHERE name = ?", [name]).fetchone()
    if row is None:
        raise ValueError(f"its {name} is missing")
    return json.loads(row[0])


def explained(path: object, cause: object) -> EarbenchError:
    """Return the error for a run that cannot be read or written."""
    reason = cause.strerror if isinstance(cause, OSError) else cause
    return EarbenchError(f"{path}: cannot use this run's file: {reason}.")


def _logged(log: BinaryIO) -> Iterator[Row]:
    """Yield the cases of a log, up to where a crash or a full disk cut it."""
    for line in log:
        # After a power cut, blocks that never reached the disk read as zeros.
        if not line.endswith(b"\n") or b"\0" in line:
            return
        case_id, position, text = line.decode().rstrip("\n").split("\t")
        yield json.loads(case_id), int(position), text


def _private_copy(database: sqlite3.Connection, place: str) -> sqlite3.Connection:
    """Close a database, and return a copy. To SQLite, the place "" is a temporary file."""
    with closing(database):
        database.backup(copy := sqlite3.connect(place, check_same_thread=False))
    return copy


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
