"""This machine as a target."""

import itertools
import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from earbench.errors import ToolError
from earbench.targets.process import Process
from earbench.targets.sweep import MARK_VARIABLE, kill_marked
from earbench.targets.target import Ending, Limits, Outcome

_log = logging.getLogger(__name__)

# The shell sleeps on a pipe. If that closes without a word, earbench was killed: sweep up.
_WATCHDOG = 'read -r _ || exec "$@"'


class LocalTarget:
    """Runs programs here. Threads may share it."""

    name = "local"

    def __init__(self) -> None:
        self._root = tempfile.mkdtemp(prefix="earbench-")
        self._mark = f"{os.urandom(8).hex()}-"
        self._environment = dict(os.environb)
        self._serial = itertools.count(1)
        self._lock = threading.Lock()
        self._running: set[Process] = set()
        self._spare: list[str] = []
        self._closed = False
        self._has_started_any = False
        sweep = [sys.executable, "-P", "-m", "earbench.targets.sweep", self._mark, self._root]
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "earbench-watchdog", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def make_folder(self) -> str:
        """Create an empty folder that is removed, at the latest, when the target closes."""
        with suppress(IndexError):
            return self._spare.pop()
        folder = f"{self._root}/{next(self._serial)}"
        Path(folder).mkdir()
        return folder

    def reach(self, path: Path) -> str:
        """Return the absolute path, which no program can take for an option."""
        return str(path.absolute())

    def put(self, path: Path, folder: str, name: str) -> None:
        """Link a file into `folder`; by a hard link if possible, as some programs skip others."""
        try:
            Path(folder, name).hardlink_to(path.resolve())
        except OSError:
            Path(folder, name).symlink_to(path.absolute())

    def run(
        self,
        words: Sequence[str],
        folder: str,
        limits: Limits,
        *,
        weigh: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Run a program in `folder`, without a shell, and leave none of its processes behind."""
        process = self.start(words, folder, weigh=weigh, environment=environment)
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
        weigh: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a program that the caller supervises, and must `end`."""
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("Starting %s", shlex.join(words))
        mark = f"{self._mark}{next(self._serial)}."
        more = {**(environment or {}), MARK_VARIABLE: mark}
        variables = self._environment | {os.fsencode(k): os.fsencode(v) for k, v in more.items()}
        self._has_started_any = True
        try:
            process = Process(words, folder, variables, keep_fds=keep_fds, weigh=weigh)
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
        """Yield the relative path and content of each file under `folder` with a wanted name."""
        left = limit_bytes
        for parent, subfolders, names in os.walk(folder):
            subfolders.sort()
            for name in sorted(filter(wanted, names)):
                path = Path(parent, name)
                # Reading a pipe would wait for ever.
                if not path.is_file():
                    continue
                left -= path.stat().st_size
                if left < 0:
                    raise ToolError(
                        f"wrote more than {limit_bytes / 1e6:g} MB of results. "
                        "If that is meant, raise the tool's `max_output_mb`."
                    )
                yield str(path)[len(folder) + 1 :], path.read_bytes()

    def remove(self, folder: str) -> None:
        """Be done with a folder that `make_folder` made."""
        with suppress(OSError):
            # Making and removing a folder costs a quarter of a quick program's start.
            if not os.listdir(folder) and os.access(folder, os.W_OK | os.X_OK):  # noqa: PTH208
                self._spare.append(folder)
                return
        shutil.rmtree(folder, ignore_errors=True)

    def stop(self) -> None:
        """Kill every program, and any that is started from now on."""
        with self._lock:
            self._closed = True
            for process in self._running:
                process.kill()

    def close(self) -> None:
        """End whatever still runs, and remove all that was made."""
        self.stop()
        if self._has_started_any:
            kill_marked(self._mark)
        shutil.rmtree(self._root, ignore_errors=True)
        self._watchdog.communicate(b"done\n")
