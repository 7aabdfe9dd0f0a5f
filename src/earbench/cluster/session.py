"""What runs in a cluster's worker: one command's session, which never outlives that command.

A lifeline cannot reach another machine, so the session watches a Dask task that the command holds.
"""

import os
import pickle
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from earbench import __version__
from earbench.support.cache import data_digest
from earbench.support.dependencies.states import source_digest
from earbench.support.parallel import picklable_error

# What a call returned, or else what it raised.
Outcome = tuple[Any, Exception | None]

# A task starts no more calls after this long, so that results come back steadily.
_TASK_S = 0.5
_LOOK_EVERY_S = 0.2

# Every commit between two releases has the same number. Taken on import, since a worker goes on
# running the code that it loaded.
VERSION = f"{__version__} (source {source_digest()[:8]})"


class Session:
    """What one command keeps on one worker."""

    def __init__(self) -> None:
        self.kept: dict[str, Any] = {}
        self.has_ended = False
        self._callbacks = ExitStack()
        self._lock = threading.Lock()

    def at_end(self, callback: Callable[[], None]) -> None:
        """Have a function called when the session ends, before those that were given earlier."""
        with self._lock:
            self._callbacks.callback(callback)
        if self.has_ended:
            self.end()

    def end(self) -> None:
        """Call those functions. Whoever else asks meanwhile waits until that is done."""
        with self._lock:
            self.has_ended = True
            self._callbacks.close()


_sessions: dict[str, Session] = {}
_current: ContextVar[Session] = ContextVar("session")


def current_session() -> Session:
    """Return the session of the call that this thread is making."""
    return _current.get()


def begin(name: str) -> tuple[str, str]:
    """Begin a session. Return this earbench's version, and a digest of its view of the disks.

    The command holds the result of a task called `name`. Dask drops that when the command goes
    away, however it does, and the session then ends.
    """
    from distributed import get_worker

    worker = get_worker()

    def watch() -> None:
        while name in worker.state.tasks and not worker.status.name.startswith(("clos", "fail")):
            time.sleep(_LOOK_EVERY_S)
        end(name)

    _sessions[name] = Session()
    threading.Thread(target=watch, daemon=True).start()
    return VERSION, _view()


def end(name: str) -> None:
    """End a session, with all that it started."""
    if session := _sessions.get(name):
        session.end()
        _sessions.pop(name, None)


def make_calls(name: str, calls: list[bytes]) -> bytes | None:
    """Make the first call, and those that there is time for. None says that the session is over.

    Return, pickled, the outcome of each that was made.
    """
    if not (session := _sessions.get(name)) or session.has_ended:
        return None
    token, due = _current.set(session), time.monotonic() + _TASK_S
    outcomes: list[Outcome] = []
    for call in calls:
        try:
            outcomes.append((pickle.loads(call), None))
        except Exception as error:
            outcomes.append((None, picklable_error(error)))
        if session.has_ended or time.monotonic() > due:
            break
    _current.reset(token)
    # A tool that was stopped has not failed.
    return None if session.has_ended else pickle.dumps(outcomes)


def pack(function: Callable[..., object], *args: object) -> bytes:
    """Return bytes that `pickle.loads` turns into the function's result.

    The scheduler then sees nothing of earbench, and needs no copy of it.
    """
    return pickle.dumps(_Call(function, args))


class _Call:
    def __init__(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self._parts = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._parts


def _view() -> str:
    """Workers that agree in all of this see the same files, so one can look for them all."""
    facts: list[object] = [socket.gethostname(), os.getuid(), os.getgid(), os.getgroups()]
    facts += [Path(folder).stat()[1:3] for folder in ("/", ".")]
    with suppress(OSError):
        facts.append(Path("/proc/self/ns/mnt").readlink())
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
    return data_digest(*facts)
