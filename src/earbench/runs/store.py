"""The runs saved in a home folder. Each has its own files, so several can be made at once."""

import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from earbench.errors import EarbenchError, suggest
from earbench.runs.files import RunFiles
from earbench.runs.masking import masked_case, masked_run
from earbench.runs.record import CaseRecord, Run
from earbench.runs.start import timestamp
from earbench.support.lock import RunLock, is_held
from earbench.support.secrets import KNOWN, Masker

# The bulky `measurements` and `details` are parts of their own, so that listing runs is quick.
_BULKY_PARTS = ("measurements", "details")
_READ_ATTEMPTS = 3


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
    """The one writer of a run. Once `add` returns, a case survives the death of this process."""

    def __init__(self, path: Path, run: Run) -> None:
        self._files = RunFiles(path)
        self._run = run
        self._lock = _lock(self._files, run.id)
        self._saved: set[str] = set()
        self._dropped: set[str] = set()
        try:
            self.save_head()
        except BaseException:
            self._lock.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Save the run as it now stands; one that was not concluded counts as interrupted."""
        if self._run.status == "running":
            self._run.status = "interrupted"
        self._run.finished = self._run.finished or timestamp()
        try:
            # The caller prints and reports this same run, so it loses its secrets too.
            vars(self._run).update(vars(masked_run(self._run, KNOWN)))
            self.save_head()
        finally:
            self._lock.release()

    def add(self, cases: list[tuple[int, CaseRecord]]) -> None:
        """Save finished cases, each with its position in the plan."""
        rows = [(x.id, position, _dump(masked_case(x, KNOWN).to_json())) for position, x in cases]
        ids = {case.id for _, case in cases}
        self._saved |= ids
        self._dropped -= ids
        with _explained(self._files.path):
            self._files.append(rows)

    def keep_only(self, ids: set[str]) -> None:
        """Drop the cases that a resumed plan no longer has."""
        self._dropped = self._saved - ids
        if self._dropped:
            self.save_head()

    def save_head(self) -> None:
        """Save all of the run but its cases."""
        head = masked_run(replace(self._run, cases=[]), KNOWN).to_json()
        parts = {name: head.pop(name) for name in _BULKY_PARTS} | {"head": head}
        texts = {name: _dump(part) for name, part in parts.items()}
        with _explained(self._files.path):
            self._saved = self._files.publish(texts, self._dropped)
        self._dropped = set()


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

    def ids(self) -> list[str]:
        """Return the ids of the saved runs, in order."""
        return sorted(path.stem for path in self._folder.glob("*.sqlite"))

    def heads(self) -> list[Run]:
        """Return every readable run, oldest first, without cases, measurements or details."""
        heads = []
        for run_id in self.ids():
            # A run that is damaged, or was just deleted, must not hide the others.
            with suppress(EarbenchError):
                heads.append(self._read(run_id, ()))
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
        saved = self.ids()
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
                self._set_name(run.id, name if run.id == run_id else None)

    def delete(self, run_id: str) -> None:
        """Remove a run that is not going on."""
        if self._is_live(run_id):
            raise EarbenchError(f"Run {run_id} is still going on. Stop it before deleting it.")
        RunFiles(self._path(run_id)).delete()

    def _path(self, run_id: str) -> Path:
        return self._folder / f"{run_id}.sqlite"

    def _is_live(self, run_id: str) -> bool:
        return is_held(RunFiles(self._path(run_id)).lock)

    def _set_name(self, run_id: str, name: str | None) -> None:
        files = RunFiles(self._path(run_id))
        with _writing_in(self.home):
            lock = _lock(files, run_id)
        try:
            with _explained(files.path):
                with files.reading() as database:
                    head = _read_part(database, "head")
                files.publish({"head": _dump(head | {"name": name})})
        finally:
            lock.release()

    def _read(self, run_id: str, bulk: tuple[str, ...]) -> Run:
        files = RunFiles(self._path(run_id))
        with _explained(files.path):
            data = _read_patiently(files, bulk)
            if data.get("status") == "running" and not self._is_live(run_id):
                # It may have ended properly a moment ago.
                data = _read_patiently(files, bulk)
                if data["status"] == "running":
                    data["status"] = "interrupted"
        return masked_run(Run.from_json(data, origin=files.path), Masker())


def _lock(files: RunFiles, run_id: str) -> RunLock:
    try:
        return RunLock(files.lock)
    except BlockingIOError:
        raise EarbenchError(f"Run {run_id} is still going on. Wait for it to end.") from None


def _read_patiently(files: RunFiles, bulk: tuple[str, ...]) -> dict[str, Any]:
    """On NFS, a file that another machine replaces is taken away from those who read it."""
    for _ in range(_READ_ATTEMPTS - 1):
        with suppress(OSError, sqlite3.OperationalError):
            return _read_data(files, bulk)
        time.sleep(0.01)
    return _read_data(files, bulk)


def _read_data(files: RunFiles, bulk: tuple[str, ...]) -> dict[str, Any]:
    # The log comes first. If it moves into the database meanwhile, no case is missed.
    logged = list(files.logged()) if "cases" in bulk else []
    with files.reading() as database:
        data: dict[str, Any] = _read_part(database, "head")
        data |= {name: _read_part(database, name) if name in bulk else [] for name in _BULKY_PARTS}
        if "cases" in bulk:
            rows = database.execute("SELECT id, position, json FROM cases").fetchall()
            if data.get("status") == "running":
                rows += logged
            latest = {case_id: (position, text) for case_id, position, text in rows}
            in_order = sorted(latest.values(), key=lambda row: row[0])
            data["cases"] = [json.loads(text) for _, text in in_order]
    return data


def _read_part(database: sqlite3.Connection, name: str) -> Any:
    row = database.execute("SELECT json FROM parts WHERE name = ?", [name]).fetchone()
    if row is None:
        raise ValueError(f"its {name} is missing")
    return json.loads(row[0])


def _dump(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError, OSError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise EarbenchError(f"{path}: cannot use this run's file: {reason}.") from error
