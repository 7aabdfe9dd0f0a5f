"""Making sure that nothing outlives earbench, even after `kill -9`.

A killed process cannot clean up, but the system closes its sockets. So the parent holds one end of
a pair, and a child reads the other: the read returns when the parent is done or dead.
"""

import socket
import subprocess
from collections.abc import Sequence


class Lifeline:
    """A Python child calls `wait`. Another program reads `child_end` as its standard input."""

    def __init__(self) -> None:
        self._parent_end, self.child_end = socket.socketpair()

    def wait(self) -> None:
        """In a child, block until the parent calls `close` or dies."""
        self._parent_end.close()
        self.child_end.recv(1)

    def close(self) -> None:
        """In the parent, wake the children."""
        self._parent_end.close()
        self.child_end.close()

    def cut(self) -> None:
        """Wake the children, even if a forked process still holds the parent's end."""
        self._parent_end.shutdown(socket.SHUT_RDWR)
        self.close()


class Watchdog:
    """A sleeping shell that runs a program if this process ends before `dismiss` is called."""

    def __init__(self, words: Sequence[str], folder: str | None = None) -> None:
        self._lifeline = Lifeline()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; exec "$@"', "earbench-watchdog", *words],
            cwd=folder,
            stdin=self._lifeline.child_end.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def run_now(self) -> None:
        """Have the shell run the program, and wait for it to end."""
        self._lifeline.cut()
        self._shell.wait()

    def dismiss(self) -> None:
        """End the shell without running the program."""
        self._shell.kill()
        self._shell.wait()
        self._lifeline.close()
