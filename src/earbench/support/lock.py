"""Telling a run that is going on from one that was killed, also from another machine.

On one machine an `flock` says so exactly, since it ends with its process. A network disk may keep
such locks to each machine, or have none. So the lock file also names its machine, and its owner
touches it regularly. Another machine's run is going on for as long as the file is fresh.
"""

import fcntl
import os
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

_HEARTBEAT_S = 10
# NFS clients may show a file's old time for up to 60 s.
_SILENT_FOR_S = 120
_ATTEMPTS = 5


class RunLock:
    """Held by the one process that writes a run."""

    def __init__(self, path: Path) -> None:
        """Take the lock, or raise `BlockingIOError` if the run is going on."""
        self._path = path
        self._file = _create(path)
        # Readers hold the lock for an instant, so this does not wait for long.
        with suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_EX)
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)
        try:
            os.write(self._file, _machine())
            # Closing any descriptor of a file makes NFS send what was written to it.
            os.close(os.dup(self._file))
        except OSError:
            self._remove()
            raise
        self._heartbeat.start()

    def release(self) -> None:
        """Let the lock go."""
        self._released.set()
        self._heartbeat.join()
        self._remove()

    def _remove(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._file)

    def _beat(self) -> None:
        while not self._released.wait(_HEARTBEAT_S):
            with suppress(OSError):
                os.utime(self._file)


def is_held(path: Path) -> bool:
    """Whether a living process, on any machine, has the lock at this path."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return False
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass  # This disk has no locks.
        else:
            # A file without a name in it was left by a process that was killed at once.
            if file.read() in (_machine(), b""):
                return False
        touched = os.fstat(file.fileno()).st_mtime
    return _time_on_disk(path.parent) - touched < _SILENT_FOR_S


def _create(path: Path) -> int:
    """Creating a file exclusively is atomic on network disks too."""
    for _ in range(_ATTEMPTS):
        with suppress(FileExistsError):
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)
        with suppress(FileNotFoundError):
            # Its maker may be about to lock it and write in it.
            if not path.stat().st_size:
                time.sleep(0.05)
            inode = path.stat().st_ino
            if is_held(path):
                break
            if path.stat().st_ino == inode:
                path.unlink()
    raise BlockingIOError


def _time_on_disk(folder: Path) -> float:
    """Return the time by the file server's clock, from which this machine's may differ."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            return os.fstat(probe.fileno()).st_mtime
    except OSError:
        return time.time()


@cache
def _machine() -> bytes:
    """Name the running kernel, since containers on one machine share their locks."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes()
    except OSError:
        return os.uname().nodename.encode()
