"""One supervised program on this machine."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from resource import struct_rusage
from typing import IO

from earbench.targets.cleanup import MARK_VARIABLE, kill_marked
from earbench.targets.memory import TreeSampler
from earbench.targets.target import Ending, Limits, Outcome

_LOOK_EVERY_S = 0.25
# Without a pidfd, an exit is noticed only by asking.
_ASK_EVERY_S = 0.002
# How long the children of a program that has exited may go on writing to its streams.
_GRACE_S = 0.25

# Linux counts a parent's memory in its child's peak, so a program whose memory is measured is
# started from a small shell. It waits on stdin until the shell has exited and it is our own child.
_SMALL_PARENT = 'exec 3<&0; (read -r _ <&3; exec "$@" 3<&-) & echo $!'


class Process:
    """A program in a session of its own, whose output is read while it is waited for."""

    def __init__(
        self,
        words: Sequence[str],
        folder: str,
        environment: Mapping[bytes, bytes],
        keep_fds: Sequence[int],
        stdin: IO[bytes] | None,
        measure_memory: bool,
    ) -> None:
        self._folder = folder
        self._mark = environment[MARK_VARIABLE.encode()].decode()
        self._measures_memory = measure_memory and _adopts_orphans(os.getpid())
        self._started = time.perf_counter()
        self._popen = subprocess.Popen(
            ["/bin/sh", "-c", _SMALL_PARENT, "earbench", *words]
            if self._measures_memory
            else words,
            bufsize=0,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE if self._measures_memory else stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=keep_fds,
            start_new_session=True,
        )
        assert self._popen.stdout
        assert self._popen.stderr
        self._pipes = (self._popen.stdout, self._popen.stderr)
        self.stdout, self.stderr = bytearray(), bytearray()
        self._open = {self._pipes[0].fileno(): self.stdout, self._pipes[1].fileno(): self.stderr}
        self._pid = self._popen.pid
        if self._popen.stdin:
            self._pid = int(self._popen.stdout.readline())
            self._popen.wait()
            self._started = time.perf_counter()
            self._popen.stdin.close()
        self._exit: tuple[int, struct_rusage, float] | None = None
        self._exit_fd = _open_pidfd(self._pid)
        self._tree = TreeSampler(self._popen.pid) if self._measures_memory else None

    def sample_tree(self) -> TreeSampler | None:
        """Start anew to sample the memory of all its processes, while it is waited for."""
        self._tree = TreeSampler(self._popen.pid) if sys.platform == "linux" else None
        return self._tree

    def wait(self, limits: Limits, *, or_readable: int | None = None) -> Ending | None:
        """Wait for the program to end or pass a limit. None means that `or_readable` is ready."""
        now = time.monotonic()
        deadline, next_look = now + limits.timeout_s, now + _LOOK_EVERY_S
        wakers = [fd for fd in (self._exit_fd, or_readable) if fd is not None]
        longest_wait_s = _ASK_EVERY_S if self._exit_fd is None else _LOOK_EVERY_S
        while True:
            wake = min(deadline, self._tree.due) if self._tree else deadline
            ready = self._read_streams(wakers, min(longest_wait_s, wake - now))
            if max(len(self.stdout), len(self.stderr)) > limits.stream_bytes:
                return "flood"
            if or_readable in ready:
                return None
            if self._reap(os.WNOHANG):
                return self._read_the_rest(limits)
            now = time.monotonic()
            if now >= deadline:
                return "timeout"
            if self._tree and now >= self._tree.due:
                self._tree.sample()
            if limits.folder_bytes and now >= next_look:
                if _bytes_under(self._folder) > limits.folder_bytes:
                    return "flood"
                # A folder of many files is looked at less often, to leave the tool its time.
                next_look = now + max(_LOOK_EVERY_S, 20 * (time.monotonic() - now))

    def drain(self) -> None:
        """Read what has been written so far, without waiting."""
        self._read_streams([], 0)

    def kill(self) -> None:
        """Kill the program's group. Any thread may call this."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._popen.pid, signal.SIGKILL)

    def end(self, ending: Ending) -> Outcome:
        """End all that is left of the process tree, and say how the program did."""
        if self._exit is None or self._open:
            kill_marked(self._mark, root_pid=None if self._exit else self._pid)
        self.kill()
        self._reap(0)
        assert self._exit
        status, usage, ended = self._exit
        self._popen.returncode = status
        usages = [usage]
        if self._measures_memory:
            # Children that the program never waited for were adopted, and count too.
            with suppress(ChildProcessError):
                while True:
                    usages.append(os.wait4(-self._popen.pid, 0)[2])
        peak_mb = max(x.ru_maxrss for x in usages) * 1024 / 1e6 if self._measures_memory else None
        self.drain()
        for pipe in self._pipes:
            pipe.close()
        if self._exit_fd is not None:
            os.close(self._exit_fd)
        return Outcome(
            ending,
            status,
            bytes(self.stdout),
            bytes(self.stderr),
            wall_s=ended - self._started,
            cpu_s=sum(x.ru_utime + x.ru_stime for x in usages),
            peak_rss_mb=peak_mb,
            tree_rss_mb=self._tree.peak_mb(peak_mb) if self._tree else None,
        )

    def _read_streams(self, wakers: list[int], wait_s: float) -> list[int]:
        """Read what the streams have, waiting for them or a waker, and return those ready."""
        poller = select.poll()
        for fd in (*self._open, *wakers):
            poller.register(fd, select.POLLIN)
        ready = [fd for fd, _ in poller.poll(max(wait_s, 0) * 1000)]
        for fd in ready:
            if fd in self._open:
                if chunk := os.read(fd, 1 << 16):
                    self._open[fd] += chunk
                else:
                    del self._open[fd]
        return ready

    def _read_the_rest(self, limits: Limits) -> Ending:
        deadline = time.monotonic() + _GRACE_S
        while self._open and self._read_streams([], deadline - time.monotonic()):
            if max(len(self.stdout), len(self.stderr)) > limits.stream_bytes:
                return "flood"
            if time.monotonic() > deadline + 1:
                break
        return "exited"

    def _reap(self, flags: int) -> bool:
        if self._exit is None:
            pid, status, usage = os.wait4(self._pid, flags)
            if pid:
                self._exit = os.waitstatus_to_exitcode(status), usage, time.perf_counter()
        return self._exit is not None


@cache
def _adopts_orphans(_pid: int) -> bool:
    """Become the parent of orphaned descendants. Each fork must ask for that again."""
    if sys.platform != "linux":
        return False
    import ctypes

    set_child_subreaper = 36
    return not ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def _open_pidfd(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def _bytes_under(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_size
    return total
