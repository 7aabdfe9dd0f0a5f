"""Ending every process that a tool started, even one that left its group or lost its parent.

Each tool inherits a mark in its environment. Run as a program, this module cleans up after an
earbench that was killed.
"""

import shutil
import sys
from contextlib import suppress

MARK_VARIABLE = "EARBENCH_PROCESS_MARK"
_ROUNDS = 5


def kill_marked(mark: str, *, root_pid: int | None = None) -> None:
    """Kill the processes whose mark starts with `mark`, and `root_pid` with its descendants."""
    import psutil

    found = set()
    if root_pid is not None:
        with suppress(psutil.Error):
            root = psutil.Process(root_pid)
            found.update([root, *root.children(recursive=True)])
    # A process may start another between being seen and being killed.
    for _ in range(_ROUNDS):
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.environ().get(MARK_VARIABLE, "").startswith(mark):
                    found.add(process)
        if not found:
            return
        # All stop first, or a script that saw its child die would go on to its next line.
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        while found:
            with suppress(psutil.Error):
                found.pop().kill()


if __name__ == "__main__":
    kill_marked(sys.argv[1])
    shutil.rmtree(sys.argv[2], ignore_errors=True)
