"""A machine behind ssh or adb as a target. It needs a POSIX shell and tar, and no Python."""

import hashlib
import itertools
import logging
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from earbench.errors import EarbenchError, ToolError
from earbench.support.cache import file_digest
from earbench.support.secrets.named import hide_in_command
from earbench.targets import archives, scripts
from earbench.targets.addresses import Address, ask_adb, parse_address, require_client
from earbench.targets.connection import (
    Connection,
    Reply,
    ReplyTimeoutError,
    ReplyTooLargeError,
    quote,
    transfer_timeout_s,
)
from earbench.targets.local import LocalTarget
from earbench.targets.scripts import Abilities
from earbench.targets.target import (
    LOCAL,
    Limits,
    Outcome,
    Target,
    TargetLostError,
    require_inside,
    too_many_results,
)

_log = logging.getLogger(__name__)

_MOST_PULLED_BYTES = 4_000_000_000
# A folder's other files travel along with its results, and may be this much larger.
_FOLDER_TO_RESULTS = 20
_SEND_ATTEMPTS = 2


def open_target(text: str) -> Target:
    """Return the target at an address. A remote one connects when it is first used."""
    address = parse_address(text)
    return LocalTarget() if address.kind == LOCAL else RemoteTarget(address)


class RemoteTarget(Target):
    """Keeps all that it makes in one folder of its own. Threads may share it."""

    def __init__(self, address: Address) -> None:
        require_client(address.kind)
        self.name, self._address = str(address), address
        self._connection = Connection(address)
        self._mark = os.urandom(8).hex()
        self._serial = itertools.count(1)
        self._abilities: Abilities | None = None
        self._connecting = threading.Lock()
        # Folders are made and removed at the start of the next script, which saves round trips.
        self._deferred: dict[int, str] = {}

    @property
    def abilities(self) -> Abilities:
        """What it is and can do. Asking connects to it."""
        with self._connecting:
            self._abilities = self._abilities or self._connect()
            return self._abilities

    def make_folder(self) -> str:
        folder = f"{self.abilities.root}/{next(self._serial)}"
        self.make_folders(folder)
        return folder

    def make_folders(self, folder: str) -> None:
        """Make sure that a folder exists, before anything more is sent or run."""
        self._deferred[next(self._serial)] = f"mkdir -p {quote(folder)} || finish 1;"

    def free_bytes(self) -> int | None:
        return scripts.free_bytes_in(self._call("df -Pk .;").parts[0].decode(errors="replace"))

    def push(self, files: Mapping[str, Path], folder: str, *, verify: bool = False) -> None:
        if not files:
            return
        for _ in range(_SEND_ATTEMPTS):
            script = scripts.unpack(folder, {name: _size(path) for name, path in files.items()})
            if (reply := self._call(script, payload=partial(archives.pack, files))).status:
                raise ToolError(f"{self.name}: cannot copy files to it: {_reason(reply)}")
            if not verify or not (damaged := self._damaged(files, folder)):
                return
            files = {name: files[name] for name in damaged}
        raise ToolError(f"{self.name}: the copy of {files[damaged[0]]} has another digest.")

    def pull(self, folder: str, names: Sequence[str], into: Path) -> list[str]:
        wanted = {name: require_inside(name) for name in names}
        pulled = set()
        for path, file, _ in self._fetch(folder, [*wanted.values()], _MOST_PULLED_BYTES):
            if path in wanted.values():
                archives.save(file, into / path)
                pulled.add(path)
        return [name for name in names if wanted[name] in pulled]

    def run(
        self,
        words: Sequence[str],
        folder: str,
        limits: Limits,
        *,
        measure_memory: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Run a program exactly once, whatever happens to the connection meanwhile."""
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("Starting on %s: %s", self.name, hide_in_command(words))
        if any("\0" in word for word in words):
            raise EarbenchError("a command cannot hold a NUL character.")
        number, abilities = next(self._serial), self.abilities
        record, mark = f"{abilities.root}/run-{number}", f"{self._mark}-{number}-"
        script = scripts.run_once(
            record, mark, words, folder, limits, environment or {}, abilities, measure_memory
        )
        call = partial(self._call, script, most_bytes=2 * limits.stream_bytes)
        if not (reply := self._await_program(call, record, limits.timeout_s)):
            reply = self._call(scripts.end_overdue(record, mark))
            # If it had ended, only its output was slow.
            reply = reply if reply.status else call(slow_bytes=2 * limits.stream_bytes)
        self._deferred[next(self._serial)] = scripts.remove(record)
        if reply.status == scripts.STILL_RAN:
            stderr = reply.parts[0]
            return Outcome("timeout", -signal.SIGKILL, b"", stderr, limits.timeout_s, None, None)
        if reply.status == scripts.DIED:
            raise TargetLostError(f"{self.name}: {words[0]} died with the connection.")
        if reply.status == scripts.NO_PROGRAM:
            raise ToolError(
                f"cannot start {words[0]}: {self.name} has no such program. "
                "Install it there, or have it sent (`deploy` in a suite)."
            )
        if reply.status:
            raise ToolError(f"{self.name}: cannot run {words[0]}: {_reason(reply)}")
        return scripts.read_outcome(reply.parts, limits, abilities)

    def get(
        self, folder: str, wanted: Callable[[str], object], limit_bytes: int
    ) -> Iterator[tuple[str, bytes]]:
        left = limit_bytes
        for path, file, size in self._fetch(folder, None, limit_bytes * _FOLDER_TO_RESULTS):
            if wanted(PurePosixPath(path).name):
                if (left := left - size) < 0:
                    raise too_many_results(limit_bytes)
                yield path, file.read()

    def remove(self, folder: str) -> None:
        """Delete a folder, before anything more is sent or run."""
        require_inside(str(PurePosixPath(folder).relative_to(self.abilities.root)))
        self._deferred[next(self._serial)] = scripts.remove(folder)

    def start_run(self, earlier: Mapping[str, Any] | None) -> dict[str, Any]:
        """Return what a run records of the device, after removing what an `earlier` run left."""
        abilities, root = self.abilities, earlier["folder"] if earlier else ""
        if left := re.fullmatch(r"/(?:.*/)?earbench-([0-9a-f]{16})", root):
            self._call(scripts.clean_up(root, left[1]))
        return abilities.description | {"folder": abilities.root}

    def stop(self) -> None:
        self._connection.stop()

    def close(self) -> None:
        if not self._connection.close() and self._abilities:
            _log.warning("Warning: %s: could not remove %s.", self.name, self._abilities.root)

    def _connect(self) -> Abilities:
        if self._address.kind == "adb":
            with closing(LocalTarget()) as host:
                ask_adb(host, "start-server")
        reply = self._connection.call(scripts.probe(self._address.folder, f"earbench-{self._mark}"))
        if len(reply.parts) < 2:
            raise ToolError(
                f"{self.name}: cannot make a folder there: {_reason(reply)} Name a folder that "
                f"can be written, as in {self._address.kind}://{self._address.host}/var/tmp."
            )
        abilities = Abilities.read(reply.parts)
        if PurePosixPath(abilities.root).name != f"earbench-{self._mark}":
            raise ToolError(f"{self.name}: its shell gave {abilities.root!r} for the run's folder.")
        self._connection.run_on_close(scripts.clean_up(abilities.root, self._mark))
        if "tar" not in abilities.programs:
            raise ToolError(f"{self.name}: it has no tar, in which files travel. Install BusyBox.")
        return abilities

    def _await_program(
        self, call: Callable[..., Reply], record: str, timeout_s: float
    ) -> Reply | None:
        """Return a program's reply, or None if none has come within its time."""
        slack_s = 1 + 2 * self._connection.round_trip_s
        with suppress(ReplyTimeoutError):
            return call(timeout_s=timeout_s + slack_s)
        # If the network held up the request, the program began late.
        readings = self._call(scripts.running_time(record, self.abilities)).parts[0]
        ran_s = scripts.elapsed_s(readings.decode(errors="replace"), self.abilities)
        if ran_s and ran_s < timeout_s:
            with suppress(ReplyTimeoutError):
                return call(timeout_s=timeout_s - ran_s + slack_s)
        return None

    def _call(
        self,
        script: str,
        *,
        payload: Callable[[IO[bytes]], None] | None = None,
        timeout_s: float | None = None,
        most_bytes: int = 0,
        slow_bytes: int = 0,
    ) -> Reply:
        root, deferred = self.abilities.root, self._deferred.copy()
        script = f"""
            cd {quote(root)} 2>/dev/null || finish {scripts.FOLDER_GONE};
            {scripts.REFUSE_ABANDONED} {" ".join(deferred.values())} {script}"""
        reply = self._connection.call(
            script,
            payload=payload,
            timeout_s=timeout_s,
            silence_s=transfer_timeout_s(min(slow_bytes, 10_000_000)),
            most_bytes=most_bytes,
        )
        for number in deferred:
            self._deferred.pop(number, None)
        if reply.status == scripts.FOLDER_GONE:
            raise self._connection.give_up(f"{root} has vanished, perhaps in a restart.")
        return reply

    def _fetch(
        self, folder: str, names: Sequence[str] | None, most_bytes: int
    ) -> Iterator[tuple[str, IO[bytes], int]]:
        """Yield the files that are there, of those named or of all. Links to files are followed."""
        if names is None:
            choose = """find . ! -type d ! -type f -exec sh -c '[ -f "$0" ] || rm -f "$0"' {} ';';
                set -- .;"""
        else:
            words = " ".join(quote(f"./{name}") for name in names)
            choose = f'set --; for f in {words}; do [ ! -f "$f" ] || set -- "$@" "$f"; done;'
        # GNU tar would otherwise read a backslash in a name as an escape.
        script = f"""
            cd {quote(folder)} 2>/dev/null || finish 0;
            {choose} [ $# = 0 ] || TAR_OPTIONS=--no-unquote tar -chf - "$@";"""
        try:
            reply = self._call(script, most_bytes=most_bytes, slow_bytes=most_bytes)
        except ReplyTooLargeError:
            raise too_many_results(most_bytes) from None
        if reply.status:
            raise ToolError(f"{self.name}: cannot copy files from it: {_reason(reply)}")
        return archives.unpack(reply.parts[0])

    def _damaged(self, files: Mapping[str, Path], folder: str) -> list[str]:
        """Name the copies that differ. A target that cannot take digests sends them back."""
        names = [require_inside(name) for name in files]
        if "sha256sum" in self.abilities.programs:
            sums = " ".join(f"sha256sum <{quote(f'{folder}/{name}')}; next_part;" for name in names)
            size = sum(path.stat().st_size for path in files.values())
            parts = self._call(sums, slow_bytes=size).parts
            found = {name: x[:64].decode(errors="replace") for name, x in zip(names, parts)}  # noqa: B905
        else:
            copies = self._fetch(folder, names, _MOST_PULLED_BYTES)
            found = {name: hashlib.sha256(file.read()).hexdigest() for name, file, _ in copies}
        pairs = zip(files.items(), names, strict=True)
        return [name for (name, path), plain in pairs if found.get(plain) != file_digest(path)]


def _size(path: Path) -> int:
    """Return 0 for a missing file, which `archives.pack` then reports."""
    return path.stat().st_size if path.is_file() else 0


def _reason(reply: Reply) -> str:
    lines = reply.stderr.splitlines() or [f"status {reply.status}"]
    cause = next((line for line in lines if re.search("space|quota|denied", line)), lines[-1])
    return f"{cause.rstrip('.')}."
