"""This machine as a target."""

import itertools
import logging
import os
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn

from earbench.errors import ToolError
from earbench.support.lifeline import Watchdog
from earbench.support.secrets.named import hide_in_command
from earbench.targets.cleanup import MARK_VARIABLE, kill_marked
from earbench.targets.process import Process
from earbench.targets.target import (
    Ending,
    Limits,
    Outcome,
    Target,
    require_inside,
    too_many_results,
)

_log = logging.getLogger(__name__)


class LocalTarget(Target):
    """Runs programs here. Threads may share it."""

    name = "local"

    def __init__(self, within: Path | None = None) -> None:
        self._root = tempfile.mkdtemp(prefix="earbench-", dir=within)
        self._mark = f"{os.urandom(8).hex()}-"
        self._environment = dict(os.environb)
        self._serial = itertools.count(1)
        self._lock = threading.Lock()
        self._running: set[Process] = set()
        self._empty_folders: list[str] = []
        self._closed = False
        self._has_started_any = False
        cleanup = [sys.executable, "-P", "-m", "earbench.targets.cleanup", self._mark, self._root]
        self._watchdog = Watchdog(cleanup)

    def make_folder(self) -> str:
        with suppress(IndexError):
            return self._empty_folders.pop()
        folder = f"{self._root}/{next(self._serial)}"
        Path(folder).mkdir()
        return folder

    def free_bytes(self) -> int | None:
        """Return the free space where its folders are."""
        return shutil.disk_usage(self._root).free

    def put(self, files: Mapping[str, Path], folder: str) -> None:
        """Link files into `folder`; by hard links if possible, as some programs skip others."""
        for name, path in files.items():
            try:
                Path(folder, name).hardlink_to(path.resolve())
            except OSError:
                Path(folder, name).symlink_to(path.absolute())

    def push(self, files: Mapping[str, Path], folder: str, *, verify: bool = False) -> None:
        """Copy files into `folder`. Within one machine there is nothing to `verify`."""
        for name, path in files.items():
            _copy(path, Path(folder, require_inside(name)))

    def pull(self, folder: str, names: Sequence[str], into: Path) -> list[str]:
        """Copy files out of `folder`, and return the names of those that were there."""
        present = [name for name in names if Path(folder, require_inside(name)).is_file()]
        for name in present:
            _copy(Path(folder, name), into / name)
        return present

    def run(
        self,
        words: Sequence[str],
        folder: str,
        limits: Limits,
        *,
        measure_memory: bool = False,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | None = None,
    ) -> Outcome:
        process = self.start(
            words, folder, measure_memory=measure_memory, environment=environment, stdin=stdin
        )
        ending: Ending | None = None
        try:
            ending = process.wait(limits)
        finally:
            outcome = self.end(process, ending or "exited")
        return outcome

    def start(
        self,
        words: Sequence[str],
        folder: str,
        *,
        keep_fds: Sequence[int] = (),
        measure_memory: bool = False,
        environment: Mapping[str, str] | None = None,
        stdin: IO[bytes] | None = None,
    ) -> Process:
        """Start a program that the caller supervises, and must `end`."""
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("Starting %s", hide_in_command(words))
        mark = f"{self._mark}{next(self._serial)}."
        more = {MARK_VARIABLE: mark, **(environment or {})}
        variables = self._environment | {os.fsencode(k): os.fsencode(v) for k, v in more.items()}
        self._has_started_any = True
        try:
            process = Process(words, folder, variables, keep_fds, stdin, measure_memory)
        except OSError as error:
            raise ToolError(f"cannot start {words[0]}: {error.strerror}.") from error
        with self._lock:
            self._running.add(process)
            if self._closed:
                process.kill()
        return process

    def end(self, process: Process, ending: Ending) -> Outcome:
        """End a program that `start` started, with all of its processes."""
        with self._lock:
            self._running.discard(process)
        return process.end(ending)

    def get(
        self, folder: str, wanted: Callable[[str], object], limit_bytes: int
    ) -> Iterator[tuple[str, bytes]]:
        left = limit_bytes
        for parent, subfolders, names in os.walk(folder, onerror=_refuse_unreadable):
            subfolders.sort()
            for name in sorted(filter(wanted, names)):
                path = Path(parent, name)
                try:
                    status = path.stat()
                    # Reading a pipe would wait for ever.
                    if not stat.S_ISREG(status.st_mode):
                        continue
                    left -= status.st_size
                    if left < 0:
                        raise too_many_results(limit_bytes)
                    content = path.read_bytes()
                except OSError as error:
                    _refuse_unreadable(error)
                yield str(path)[len(folder) + 1 :], content

    def remove(self, folder: str) -> None:
        """Delete a folder that `make_folder` made or, if it is empty, keep it for reuse."""
        with suppress(OSError):
            # Making and removing a folder costs a quarter of a quick program's start.
            if not os.listdir(folder) and os.access(folder, os.W_OK | os.X_OK):  # noqa: PTH208
                self._empty_folders.append(folder)
                return
        shutil.rmtree(folder, ignore_errors=True)

    def stop(self) -> None:
        """Kill every program, and any that is started from now on."""
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()

    def close(self) -> None:
        self.stop()
        if self._has_started_any:
            kill_marked(self._mark)
        shutil.rmtree(self._root, ignore_errors=True)
        self._watchdog.dismiss()


def _copy(source: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    # An earlier copy may be read-only, or a link to somewhere else.
    copy.unlink(missing_ok=True)
    shutil.copy(source, copy)


def _refuse_unreadable(error: OSError) -> NoReturn:
    raise ToolError(
        f"{Path(error.filename or '').name}: {error.strerror}. Make the program write its results "
        "as readable files."
    )
