"""Cleaning up after an earbench that was killed."""

import subprocess
from collections.abc import Sequence

# The shell sleeps on a pipe. If that closes without a word, earbench is gone.
_SLEEPER = 'read -r _ || exec "$@"'


class Watchdog:
    """Runs a program if this process ends before `dismiss` is called."""

    def __init__(self, words: Sequence[str], folder: str | None = None) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SLEEPER, "earbench-watchdog", *words],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        """Let it end without running the program."""
        if self._shell.returncode is None:
            self._shell.communicate(b"done\n")
