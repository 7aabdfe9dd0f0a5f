"""Runs on disk: one SQLite file each, so that runs made at once never meet."""

import fcntl
import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from earbench.errors import EarbenchError, suggest
from earbench.runs.record import FORMAT_VERSION, CaseRecord, Run, require_known_format
from earbench.runs.start import timestamp

# The bulky `measurements` and `details` are parts of their own, so that listing runs is quick.
_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS cases (id TEXT PRIMARY KEY, position INTEGER, json TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_BULKY_PARTS = ("measurements", "details")


def default_home() -> Path:
    """Return the folder for runs and caches: `$EARBENCH_HOME`, or `.earbench` here."""
    return Path(os.environ.get("EARBENCH_HOME") or ".earbench").absolute()


def make_home(home: Path) -> None:
    """Create the folder, if it is new, so that git ignores it."""
    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")


def usable_home() -> Path:
    """Return the folder once a byte has been written in it, before a long computation."""
    with (
        _writing_in(home := default_home()),
        tempfile.TemporaryFile(dir=home, buffering=0) as probe,
    ):
        probe.write(b"\0")
    return home


@contextmanager
def _writing_in(home: Path) -> Iterator[None]:
    try:
        make_home(home)
        yield
    except OSError as error:
        raise EarbenchError(
            f"{home}: cannot save runs here: {error.strerror}. "
            "Set EARBENCH_HOME to a folder that you can write to."
        ) from error


class RunWriter:
    """The one writer of a run. Each case is safe on disk once `add` returns."""

    def __init__(self, path: Path, run: Run) -> None:
        self._path = path
        self._run = run
        # The lock dies with this process, which tells a killed run from a live one.
        self._lock = os.open(path.with_suffix(".lock"), os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise EarbenchError(f"Run {run.id} is still going on. Wait for it to end.") from None
        with _explained(path):
            self._database = sqlite3.connect(path, isolation_level=None, timeout=30)
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.executescript(_SCHEMA)
            self.save_head()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Save the run as it now stands; one that was not concluded counts as interrupted."""
        if self._run.status == "running":
            self._run.status = "interrupted"
        self._run.finished = self._run.finished or timestamp()
        try:
            with _explained(self._path), closing(self._database):
                self.save_head()
                # One plain file can be copied, and read in a read-only folder. A reader that
                # is busy with it prevents the switch, which loses nothing.
                with suppress(sqlite3.OperationalError):
                    self._database.execute("PRAGMA journal_mode = DELETE")
        finally:
            self._path.with_suffix(".lock").unlink(missing_ok=True)
            os.close(self._lock)

    def add(self, cases: list[tuple[int, CaseRecord]]) -> None:
        """Save finished cases, each with its position in the plan."""
        rows = [(case.id, position, _dump(case.to_json())) for position, case in cases]
        with _explained(self._path), self._transaction():
            self._database.executemany("INSERT OR REPLACE INTO cases VALUES (?, ?, ?)", rows)

    def keep_only(self, ids: set[str]) -> None:
        """Drop the cases that a resumed plan no longer has."""
        with _explained(self._path), self._transaction():
            saved = self._database.execute("SELECT id FROM cases").fetchall()
            stale = [row for row in saved if row[0] not in ids]
            self._database.executemany("DELETE FROM cases WHERE id = ?", stale)

    def save_head(self) -> None:
        """Save all of the run but its cases."""
        head = replace(self._run, cases=[]).to_json()
        parts = {name: head.pop(name) for name in _BULKY_PARTS} | {"head": head}
        with self._transaction():
            self._database.executemany(
                "INSERT OR REPLACE INTO parts VALUES (?, ?)",
                [(name, _dump(part)) for name, part in parts.items()],
            )

    def _transaction(self) -> sqlite3.Connection:
        self._database.execute("BEGIN IMMEDIATE")
        return self._database


class RunStore:
    """The runs saved under one home folder."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = home or default_home()
        self._folder = self.home / "runs"

    def writer(self, run: Run) -> RunWriter:
        """Start saving a run, or go on with one that was interrupted."""
        with _writing_in(self.home):
            self._folder.mkdir(exist_ok=True)
            return RunWriter(self._path(run.id), run)

    def save(self, run: Run) -> None:
        """Conclude and save a run that was made in one piece."""
        run.conclude()
        with self.writer(run) as writer:
            writer.add(list(enumerate(run.cases)))

    def heads(self) -> list[Run]:
        """Return every readable run, oldest first, without cases, measurements or details."""
        heads = []
        for path in self._folder.glob("*.sqlite"):
            # A run that is only being created, or is damaged, must not hide the others.
            with suppress(EarbenchError):
                heads.append(self._read(path.stem, ()))
        return sorted(heads, key=lambda run: run.started)

    def history(self, run: Run) -> list[Run]:
        """Return the heads of the other runs of the same command on the same subject."""
        alike = (head for head in self.heads() if head.kind == run.kind and head.id != run.id)
        return [head for head in alike if head.subject == run.subject]

    def load(self, run_id: str, *, cases: bool = True, details: bool = True) -> Run:
        """Read a run by its exact id, leaving out the bulk that is not wanted."""
        wanted = {"measurements": True, "details": details, "cases": cases}
        return self._read(run_id, tuple(part for part in wanted if wanted[part]))

    def find(self, reference: str) -> str:
        """Return the id meant by a name, `last`, an id, or an unambiguous start or end of one."""
        heads = self.heads()
        if reference == "last" and heads:
            return heads[-1].id
        saved = sorted(path.stem for path in self._folder.glob("*.sqlite"))
        if not saved:
            raise EarbenchError(f"There are no runs in {self.home}. Try `earbench demo`.")
        ids = [run.id for run in heads if run.name == reference] or [
            run_id for run_id in saved if run_id.startswith(reference) or run_id.endswith(reference)
        ]
        if len(ids) > 1:
            raise EarbenchError(f"{reference!r} fits {len(ids)} runs: {', '.join(ids[:5])}.")
        if not ids:
            known = [*(run.name for run in heads if run.name), *saved[-5:]]
            raise EarbenchError(f"No run is called {reference!r}. {suggest(reference, known)}")
        return ids[0]

    def rename(self, run_id: str, name: str | None) -> None:
        """Give a run a name, taking it from any other run that has it."""
        for run in self.heads():
            if run.id == run_id or (name and run.name == name):
                whole = self.load(run.id, cases=False)
                with self.writer(whole):
                    whole.name = name if run.id == run_id else None

    def delete(self, run_id: str) -> None:
        """Remove a run that is not going on."""
        if self._is_live(run_id):
            raise EarbenchError(f"Run {run_id} is still going on. Stop it before deleting it.")
        for suffix in (".sqlite", ".sqlite-wal", ".sqlite-shm", ".lock"):
            self._path(run_id).with_suffix(suffix).unlink(missing_ok=True)

    def _path(self, run_id: str) -> Path:
        return self._folder / f"{run_id}.sqlite"

    def _is_live(self, run_id: str) -> bool:
        try:
            with self._path(run_id).with_suffix(".lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def _read(self, run_id: str, bulk: tuple[str, ...]) -> Run:
        path = self._path(run_id)
        address = f"{path.absolute().as_uri()}?mode=ro"
        with _explained(path), closing(sqlite3.connect(address, uri=True, timeout=30)) as database:
            require_known_format(database.execute("PRAGMA user_version").fetchone()[0], path)
            data: dict[str, Any] = {name: [] for name in _BULKY_PARTS}
            for name in ("head", *bulk):
                for (text,) in database.execute("SELECT json FROM parts WHERE name = ?", [name]):
                    data |= json.loads(text) if name == "head" else {name: json.loads(text)}
            if "cases" in bulk:
                rows = database.execute("SELECT json FROM cases ORDER BY position")
                data["cases"] = [json.loads(text) for (text,) in rows]
        run = Run.from_json(data, origin=path)
        if run.status == "running" and not self._is_live(run_id):
            run.status = "interrupted"
        return run


def _dump(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise EarbenchError(f"{path}: cannot use this run's file: {error}.") from error
