"""The runs saved in a home folder. Each has its own files, so several can be made at once."""

import json
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from earbench.errors import EarbenchError, suggest
from earbench.runs.cases import Cases
from earbench.runs.files import DAMAGE, SMALL_BYTES, RunFiles, as_text, explained, read_part
from earbench.runs.masking import Masking, changes_figures, masked_run, secrets_of
from earbench.runs.migration import FORMAT_VERSION, migrated_case
from earbench.runs.record import CaseRecord
from earbench.runs.run import Run
from earbench.runs.start import timestamp
from earbench.support.lock import RunLock, is_held
from earbench.support.secrets.masker import KNOWN, Masker

# The bulky `measurements` and `details` are parts of their own, so that listing runs is quick. The
# part `summaries` repeats the few details that say what the measurements mean.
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
        self._masking = Masking(KNOWN)
        # By id, the JSON of the cases that must be measured as they were before masking.
        self._originals: dict[str, str] = {}
        # The first few records by position, which a small run then need not read back.
        self._first: dict[int, CaseRecord] = {}
        self._bytes_added = 0
        self._read_back: Cases | None = None
        self._drops_earlier = False
        # A resumed run starts with cases, which have the rows up to this one.
        self._last_earlier_row = 0
        try:
            self._last_earlier_row = self._publish(self._migration())
        except BaseException:
            self._lock.release()
            raise
        self._secrets_at_start = len(KNOWN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Save the run as it now stands; one that was not concluded counts as interrupted."""
        run = self._run
        if run.status == "running":
            run.status = "interrupted"
        run.finished = run.finished or timestamp()
        try:
            # A secret that a later case has shown may be in the earlier ones.
            has_new_secrets = len(KNOWN) > self._secrets_at_start
            if has_new_secrets:
                self._publish(self._masked_again)
            self._publish()
            # The caller prints and reports this same run, so it loses its secrets too.
            vars(run).update(vars(self._masking.head(run)))
            if error:
                run.cases = Cases()
            elif run.cases is not self._read_back or self._originals or has_new_secrets:
                with _explained(self._files.path):
                    run.cases = Cases.stored(self._files.open_with_cases(), self._files.path)
        finally:
            self._lock.release()

    def add(self, cases: Iterable[tuple[int, CaseRecord]]) -> None:
        """Save finished cases, each with its position in the plan."""
        rows = []
        for position, case in cases:
            masked = self._masking.case(case)
            if changes_figures(case, masked):
                self._originals[case.id] = as_text(case.to_json())
            elif self._bytes_added < SMALL_BYTES:
                self._first[position] = masked
            rows.append((case.id, position, text := as_text(masked.to_json())))
            self._bytes_added += len(text)
        self._read_back = None
        with _explained(self._files.path):
            self._files.append(rows)

    def read_back(self) -> Cases:
        """Return the cases that this writer was given, for measuring."""
        self._publish()
        with _explained(path := self._files.path):
            database = self._files.open_with_cases()
            self._read_back = Cases.stored(database, path, self._last_earlier_row, self._originals)
        self._read_back.remember(self._first)
        return self._read_back

    def drop_earlier(self) -> None:
        """Drop, with the next save, the cases of a resumed run that were not added again."""
        self._drops_earlier = True

    def _publish(self, rewrite: Callable[[str], str] | None = None) -> int:
        head = self._masking.head(self._run).head_json()
        summaries = [x for x in head["details"] if x["kind"] == "summary"]
        parts = {name: head.pop(name) for name in _BULKY_PARTS}
        parts |= {"head": head, "summaries": summaries}
        texts = {name: as_text(part) for name, part in parts.items()}
        dropped = self._last_earlier_row if self._drops_earlier else 0
        with _explained(self._files.path):
            last_row = self._files.publish(
                texts, FORMAT_VERSION, rewrite=rewrite, drop_to_row=dropped
            )
        self._last_earlier_row -= dropped
        return last_row

    def _migration(self) -> Callable[[str], str] | None:
        """Return what updates the cases, if an earlier release began this run."""
        if not self._files.path.exists():
            return None
        with _explained(self._files.path), closing(self._files.open()) as database:
            version = read_part(database, "head")["format_version"]
        return partial(self._masked_again, version=version) if version < FORMAT_VERSION else None

    def _masked_again(self, text: str, version: int = FORMAT_VERSION) -> str:
        case = CaseRecord.from_json(migrated_case(json.loads(text), version))
        return as_text(self._masking.case(case).to_json())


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
            writer.add(enumerate(run.cases))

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
        """Read a run by its exact id, leaving out its cases, or all details but the summaries."""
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
                with closing(files.open()) as database:
                    head = read_part(database, "head")
                files.publish({"head": as_text(head | {"name": name})}, head["format_version"])
        finally:
            lock.release()

    def _read(self, run_id: str, bulk: tuple[str, ...]) -> Run:
        files = RunFiles(self._path(run_id))
        with _explained(files.path):
            run = _read_patiently(files, bulk)
            if run.status == "running" and not self._is_live(run_id):
                # It may have ended properly a moment ago.
                run = _read_patiently(files, bulk)
                if run.status == "running":
                    run.status = "interrupted"
        return run


def _lock(files: RunFiles, run_id: str) -> RunLock:
    try:
        return RunLock(files.lock)
    except BlockingIOError:
        raise EarbenchError(f"Run {run_id} is still going on. Wait for it to end.") from None


def _read_patiently(files: RunFiles, bulk: tuple[str, ...]) -> Run:
    """On NFS, a file that another machine replaces is taken away from those who read it."""
    for _ in range(_READ_ATTEMPTS - 1):
        with suppress(OSError, sqlite3.OperationalError):
            return _read_run(files, bulk)
        time.sleep(0.01)
    return _read_run(files, bulk)


def _read_run(files: RunFiles, bulk: tuple[str, ...]) -> Run:
    with ExitStack() as opened:
        database = files.open_with_cases() if "cases" in bulk else files.open()
        opened.callback(database.close)
        data = read_part(database, "head") | {"cases": []}
        data |= {name: read_part(database, name) if name in bulk else [] for name in _BULKY_PARTS}
        is_current = data.get("format_version") == FORMAT_VERSION
        if "measurements" in bulk and "details" not in bulk:
            data["details"] = read_part(database, "summaries" if is_current else "details")
        if "cases" in bulk and not is_current:
            rows = database.execute("SELECT json FROM cases ORDER BY position")
            data["cases"] = (json.loads(text) for (text,) in rows)
        run = Run.from_json(data, origin=files.path)
        if "cases" in bulk and is_current:
            run.cases = Cases.stored(database, files.path)
            opened.pop_all()
    # Only an earlier release can have saved a secret.
    return run if is_current and not secrets_of(run) else masked_run(run, Masker())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, *DAMAGE) as error:
        raise explained(path, error) from error
