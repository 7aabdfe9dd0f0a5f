"""What runs in a cluster's worker: one command's session, which never outlives that command."""

import os
import pickle
import socket
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import earbench
from earbench.errors import EarbenchError
from earbench.support.cache import data_digest, file_digest

PACKAGE = Path(earbench.__file__).parent
# What a call returned, or else what it raised.
Outcome = tuple[Any, Exception | None]

# A task starts no more calls after this long, so that results come back steadily.
_TASK_S = 0.5
_LOOK_EVERY_S = 0.2

# Every commit between two releases has the same number. Taken on import, since a worker goes on
# running the code that it loaded.
VERSION = "{} (source {})".format(
    earbench.__version__,
    data_digest([file_digest(path) for path in sorted(PACKAGE.rglob("*.py"))])[:8],
)


class Session:
    """What one command keeps on one worker."""

    def __init__(self) -> None:
        self.kept: dict[str, Any] = {}
        self.has_ended = False
        self._lock = threading.Lock()

    def keep(self, name: str, resource: Any) -> None:
        """Keep something for later calls, and call its `close` when the session ends."""
        with self._lock:
            self.kept[name] = resource
            if self.has_ended:
                resource.close()

    def end(self) -> None:
        """Close what is kept. Whoever else asks meanwhile waits until that is done."""
        with self._lock:
            had_ended, self.has_ended = self.has_ended, True
            for resource in () if had_ended else self.kept.values():
                resource.close()


_sessions: dict[str, Session] = {}
_current: ContextVar[Session] = ContextVar("session")


def current_session() -> Session:
    """Return the session of the call that this thread is making."""
    return _current.get()


def begin(name: str) -> tuple[str, str]:
    """Begin a session. Return this earbench's version, and a name for how it sees files.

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
            outcomes.append((None, _portable(error)))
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


def _portable(error: Exception) -> Exception:
    """Only these are sure to survive the journey to another process."""
    failure = error if isinstance(error, EarbenchError | OSError) else RuntimeError(repr(error))
    failure.add_note("".join(traceback.format_tb(error.__traceback__)))
    return failure


def _view() -> str:
    """Workers that agree in all of this see the same files, so one can look for them all."""
    facts: list[object] = [socket.gethostname(), os.getuid(), os.getgid(), os.getgroups()]
    facts += [Path(folder).stat()[1:3] for folder in ("/", ".")]
    with suppress(OSError):
        facts.append(Path("/proc/self/ns/mnt").readlink())
        facts.append(Path("/proc/sys/kernel/random/boot_id").read_text())
    return data_digest(*facts)
