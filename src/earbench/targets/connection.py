"""Running shell scripts on another machine, through the system's `ssh` or `adb`.

Neither client's exit code can be trusted: ssh's 255 may be the script's own, and adb exits 0 when
its daemon dies. A reply counts only if it ends with the marker that the script prints last.

A request that got no reply is sent again, but the first attempt may still arrive, whole or in part,
when the link comes back. So each script is told its own number, `$attempt`, and the numbers of the
attempts that were `$abandoned`.
"""

import itertools
import logging
import os
import re
import shlex
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, NamedTuple

from earbench.errors import EarbenchError, ToolError
from earbench.support.lifeline import Watchdog
from earbench.targets.addresses import Address, ask_adb
from earbench.targets.local import LocalTarget
from earbench.targets.target import Limits, TargetLostError

_log = logging.getLogger(__name__)

_RECONNECT_VARIABLE = "EARBENCH_RECONNECT_S"
_USUAL_TIMEOUT_S = 60
_RECONNECT_S = 30
_FIRST_RECONNECT_S = 1
_MOST_ATTEMPTS = 10
_SLOWEST_BYTES_PER_S = 20_000
_REPLY_BYTES = 10_000_000
_PING_LIMITS = Limits(15, _REPLY_BYTES)
_MOST_ABANDONED = 100

# The script comes as one line on stdin, so neither the login shell nor the length of a command
# line matters. `read` takes no more than that line, which leaves an archive for the script.
_REMOTE_COMMAND = """exec sh -c '{variables}IFS= read -r s && eval "$s"'"""
# The socket's path is relative, since it may have only about 100 characters.
_SSH_OPTIONS = (
    "BatchMode=yes", "ControlPath=./socket", "ControlMaster=auto", "ControlPersist=60",
    "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3", "RemoteCommand=none",
    "ClearAllForwardings=yes",
)  # fmt: skip
# Asking again would only get this machine banned.
_REFUSALS = re.compile("Permission denied|verification failed|Could not resolve|unauthorized")
_ADVICE = {
    "ssh": "Check that `ssh {host} true` works without asking anything.",
    "adb": "See `earbench devices`.",
}


class Reply(NamedTuple):
    """A script's exit status, its output split at each `next_part`, and its errors."""

    status: int
    parts: list[bytes]
    stderr: str


class ReplyTimeoutError(Exception):
    """No whole reply came in time."""


class ReplyTooLargeError(Exception):
    """The reply is larger than was allowed."""


class _DisconnectedError(Exception):
    """The connection broke. The message is what the client said."""


def quote(text: str) -> str:
    """Make one word of a script from any text, on one line."""
    return shlex.quote(text).replace("\n", "'\"$nl\"'")


def transfer_timeout_s(size_bytes: float) -> float:
    """Return how long the slowest useful link may take for this much."""
    return _USUAL_TIMEOUT_S + size_bytes / _SLOWEST_BYTES_PER_S


class Connection:
    """Threads may share it. A script must be safe to send again, as it is after a reconnection."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._reconnect_s = _reconnect_s()
        self._first_host = self._host = LocalTarget()
        self._folder = self._host.make_folder()
        self._stopped = threading.Event()
        self._has_answered = False
        self._lost: TargetLostError | None = None
        self._watchdog: Watchdog | None = None
        self._closing_script = ""
        self._attempts = itertools.count(1)
        self._abandoned: deque[str] = deque(maxlen=_MOST_ABANDONED)
        self.round_trip_s = 0.0

    def call(
        self,
        script: str,
        *,
        payload: Callable[[IO[bytes]], None] | None = None,
        timeout_s: float | None = None,
        silence_s: float = _USUAL_TIMEOUT_S,
        most_bytes: int = 0,
    ) -> Reply:
        """Run a script, whose statements end with `;` and whose words came from `quote`.

        `payload` writes its stdin. Past `timeout_s`, `ReplyTimeoutError` is raised. Without one, it
        counts as disconnected when `silence_s` have passed beyond the time that sending may take.
        """
        marker = os.urandom(12).hex()
        with tempfile.TemporaryFile(dir=self._folder) as request:
            request.write(os.fsencode(_framed(script, marker)) + b"\n")
            if payload:
                payload(request)
            silence_s += request.tell() / _SLOWEST_BYTES_PER_S
            limits = Limits(timeout_s or silence_s, most_bytes + _REPLY_BYTES)
            for _ in range(_MOST_ATTEMPTS):
                try:
                    return self._exchange(request, marker, limits)
                except ReplyTimeoutError:
                    if timeout_s:
                        raise
                    self._reconnect("it does not answer")
                except _DisconnectedError as error:
                    self._reconnect(str(error))
        raise TargetLostError(f"{self._address}: the connection keeps breaking.")

    def give_up(self, reason: str) -> TargetLostError:
        """Make every later call fail at once, and return the error that they will raise."""
        self._lost = TargetLostError(f"{self._address}: {reason}", for_good=True)
        return self._lost

    def run_on_close(self, script: str) -> None:
        """Have a script run on closing, and also if earbench is killed."""
        self._closing_script = script
        feed = 'script=$1; shift; printf "%s\\n" "$script" | "$@"'
        # The shared connection is being killed at that same moment.
        client = self._client("", "ControlPath=none")
        self._watchdog = Watchdog(["/bin/sh", "-c", feed, "-", _framed(script, ""), *client], "/")

    def stop(self) -> None:
        """Make calls that are under way, and later ones, fail at once."""
        self._stopped.set()
        self._first_host.stop()

    def close(self) -> bool:
        """Run the closing script, and say whether it got through."""
        self.stop()
        try:
            if not self._closing_script:
                return True
            # The first host holds the shared connection, but is stopped and starts nothing more.
            self._host, self._stopped = LocalTarget(), threading.Event()
            self._lost, self._reconnect_s = None, 0 if self._lost else min(self._reconnect_s, 5)
            script, self._closing_script = self._closing_script, ""
            with suppress(ToolError, ReplyTimeoutError, OSError):
                return not self.call(script, timeout_s=_USUAL_TIMEOUT_S).status
            return False
        finally:
            if self._watchdog:
                self._watchdog.dismiss()
            self._end_shared_connection()
            self._host.close()
            self._first_host.close()

    def _end_shared_connection(self) -> None:
        """End ssh's shared connection, which overwrites its environment and so has no mark."""
        if Path(self._folder, "socket").exists():
            words = ["ssh", "-S", "./socket", "-O", "exit", self._destination()]
            with suppress(ToolError), closing(LocalTarget()) as host:
                host.run(words, self._folder, _PING_LIMITS)

    def _exchange(self, request: IO[bytes], marker: str, limits: Limits) -> Reply:
        if self._lost:
            raise TargetLostError(str(self._lost), for_good=True)
        request.flush()
        os.lseek(request.fileno(), 0, os.SEEK_SET)
        began, attempt = time.monotonic(), next(self._attempts)
        client = self._client(f'attempt={attempt} abandoned="{" ".join(self._abandoned.copy())}"; ')
        outcome = self._host.run(client, self._folder, limits, stdin=request)
        stderr = outcome.stderr[-2000:].decode(errors="replace").strip()
        # What comes before the first marker is a login script's output.
        _, *parts = outcome.stdout.split(marker.encode())
        if len(parts) > 1 and (end := re.match(rb"status (\d+)\n", parts[-1])):
            if not self._has_answered:
                self._has_answered, self.round_trip_s = True, time.monotonic() - began
            return Reply(int(end[1]), parts[:-1], stderr)
        # A ping changes nothing there, and a long outage has many.
        if limits is not _PING_LIMITS:
            self._abandoned.append(str(attempt))
        if outcome.ending == "timeout":
            raise ReplyTimeoutError
        if outcome.ending == "flood":
            raise ReplyTooLargeError
        raise _DisconnectedError(stderr or "the connection was closed")

    def _reconnect(self, cause: str) -> None:
        reconnect_s = self._reconnect_s if self._has_answered else _FIRST_RECONNECT_S
        deadline, pause_s = time.monotonic() + reconnect_s, 0.05
        while not self._stopped.wait(pause_s) and not _REFUSALS.search(cause):
            _log.info("%s: connecting again (%s)", self._address, cause)
            try:
                return self._ping()
            except (_DisconnectedError, ToolError) as error:
                cause = str(error)
            except (ReplyTimeoutError, ReplyTooLargeError):
                cause = "it does not answer"
            if time.monotonic() > deadline:
                break
            pause_s = min(2 * pause_s, 2)
        cause = cause.splitlines()[-1].rstrip(".")
        if self._has_answered:
            raise self.give_up(f"the connection was lost, and did not come back ({cause}).")
        advice = _ADVICE[self._address.kind].format(host=self._destination())
        raise self.give_up(f"cannot connect: {cause}. {advice}")

    def _ping(self) -> None:
        if self._address.kind == "adb" and re.search(r":\d+$", self._address.host):
            ask_adb(self._host, "connect", self._address.host)
        marker = os.urandom(12).hex()
        with tempfile.TemporaryFile(dir=self._folder) as request:
            request.write(_framed(":;", marker).encode() + b"\n")
            self._exchange(request, marker, _PING_LIMITS)

    def _client(self, variables: str, *first_options: str) -> list[str]:
        command = _REMOTE_COMMAND.format(variables=variables)
        if self._address.kind == "adb":
            return ["adb", "-s", self._address.host, "shell", "-T", command]
        options = [word for x in (*first_options, *_SSH_OPTIONS) for word in ("-o", x)]
        return ["ssh", "-T", *options, self._destination(), command]

    def _destination(self) -> str:
        host = self._address.host
        return f"ssh://{host}" if ":" in host else host


def _framed(script: str, marker: str) -> str:
    """Put a script on one line between markers. It may end early by calling `finish STATUS`."""
    newline = 'nl=$(printf "\\n."); nl=${nl%.};' if '"$nl"' in script else ""
    helpers = (
        f"next_part() {{ printf %s '{marker}'; }}; "
        'finish() { next_part; echo "status $1"; eval "${at_exit-}"; exit; };'
    )
    return f"{helpers} {newline} next_part; {script} finish $?".replace("\n", " ")


def _reconnect_s() -> float:
    text = os.environ.get(_RECONNECT_VARIABLE) or str(_RECONNECT_S)
    if not re.fullmatch(r"\d+(\.\d*)?", text):
        raise EarbenchError(f"{_RECONNECT_VARIABLE} must be a number of seconds, not {text!r}.")
    return float(text)
