"""Keeping a Python tool's child process alive, and replacing it after a crash or time-out."""

import pickle
import socket
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from earbench.runs import Problem
from earbench.targets import Ending, Limits, LocalTarget, Process
from earbench.targets.memory import TreeSampler
from earbench.tools.supervision import problem_of, tail
from earbench.tools.worker import Load, Request

# Loading may take what a recording may, and this much more for Python to start.
_START_UP_S = 10
# -P keeps the suite's folder from shadowing earbench's imports; -B leaves no bytecode there.
_WORKER = (sys.executable, "-P", "-B", "-c", "from earbench.tools.worker import main; main()")


class Supervisor:
    """One child process with one tool loaded in it."""

    def __init__(self, entry: str, folder: Path, target: LocalTarget) -> None:
        self._entry, self._folder, self._target = entry, folder, target
        self._child: tuple[Process, socket.socket] | None = None
        self._load_problem: Problem | None = None
        self.version: str | None = None
        # The memory of the child's process tree, during the last request that was weighed.
        self.tree: TreeSampler | None = None

    def ask(self, request: Request, limits: Limits, *, weigh: bool = False) -> Any:
        """Return the child's answer, or the `Problem` that prevented one."""
        if self._child is None and self._load_problem is None:
            self._load(limits)
        self.tree = self._child[0].sample_tree() if self._child and weigh else None
        return self._load_problem or self._exchange(request, limits)

    def close(self) -> None:
        """End the child."""
        if self._child:
            process, connection = self._child
            connection.close()
            # A moment to finish properly, so that the tool's own files are flushed.
            ending = process.wait(Limits(timeout_s=1, stream_bytes=1 << 20))
            self._target.end(process, ending or "exited")
            self._child = None

    def _load(self, limits: Limits) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            words = [*_WORKER, str(theirs.fileno())]
            process = self._target.start(words, str(self._folder), keep_fds=[theirs.fileno()])
        self._child = process, ours
        longer = replace(limits, timeout_s=limits.timeout_s + _START_UP_S)
        answer = self._exchange(Load(self._entry), longer)
        if isinstance(answer, Problem):
            self._load_problem = replace(answer, message=f"while loading, {answer.message}")
            self.close()
        else:
            self.version = answer

    def _exchange(self, request: Request, limits: Limits) -> Any:
        assert self._child
        process, connection = self._child
        # The child works in the suite's folder, whose size is not its doing.
        limits = replace(limits, folder_bytes=None)
        process.stdout.clear()
        process.stderr.clear()
        ending: Ending | None = None
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            connection.settimeout(limits.timeout_s)
            connection.sendall(pickle.dumps(request))
            ending = process.wait(limits, or_readable=connection.fileno())
            if ending is None:
                with connection.makefile("rb") as replies:
                    answer = pickle.load(replies)
                process.drain()
                if isinstance(answer, Problem):
                    return replace(answer, stderr=tail(process.stderr))
                return answer
        self._child = None
        connection.close()
        outcome = self._target.end(process, ending or process.wait(limits) or "exited")
        return problem_of(outcome, limits)
