"""Sampling the memory of a program's whole process tree, on Linux."""

import os
import time
from pathlib import Path

_SAMPLE_EVERY_S = 0.01
# Sampling may take at most about this share of one core, to leave the program its time.
_SHARE = 0.02
_LEAST_SAMPLES = 2


class TreeSampler:
    """Sums the resident memory of a session's processes and of their descendants."""

    def __init__(self, session: int) -> None:
        self._session = session
        self._is_member: dict[int, bool] = {}
        self._samples = self._most_pages = 0
        self.due = time.monotonic() + _SAMPLE_EVERY_S / 2

    def sample(self) -> None:
        """Take one sample, and set when the next is `due`."""
        began = time.thread_time()
        present = {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208
        self._is_member = {pid: known for pid, known in self._is_member.items() if pid in present}
        for pid in sorted(present - self._is_member.keys()):
            if self._is_in_foreign_session(pid):
                self._is_member[pid] = False
            elif status := _status(pid):
                parent, session = int(status[1]), int(status[3])
                self._is_member[pid] = session == self._session or bool(self._is_member.get(parent))
        if pages := sum(_resident_pages(pid) for pid, known in self._is_member.items() if known):
            self._samples += 1
            self._most_pages = max(self._most_pages, pages)
        # The first sample reads every process, and says nothing of the later ones' cost.
        cost_s = time.thread_time() - began if self._samples > 1 else 0
        self.due = time.monotonic() + max(_SAMPLE_EVERY_S, cost_s / _SHARE)

    def _is_in_foreign_session(self, pid: int) -> bool:
        """Rule out most processes far more cheaply than by reading their status."""
        try:
            leader = os.getsid(pid)
        except OSError:
            return False
        return leader != self._session and (not leader or self._is_member.get(leader) is False)

    def peak_mb(self, largest_process_mb: float | None) -> float | None:
        """Return the largest sum, or None if the program was over too soon to be sampled.

        The tree held at least what its largest process did, even if no sample caught that.
        """
        if self._samples < _LEAST_SAMPLES:
            return None
        return max(self._most_pages * os.sysconf("SC_PAGE_SIZE") / 1e6, largest_process_mb or 0)


def _status(pid: int) -> list[bytes]:
    """Return the first fields of `stat` that follow the name, or none if the process is gone."""
    try:
        # A first sample reads every process, and `Path` would double the cost.
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(1024).rpartition(b")")[2].split(maxsplit=4)
    except OSError:
        return []


def _resident_pages(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1])
    except (OSError, IndexError):
        return 0
