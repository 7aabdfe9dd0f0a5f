"""Naming targets, and finding those that are attached."""

import os
import re
import shutil
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, cast

from earbench.errors import EarbenchError, ToolError
from earbench.targets.cleanup import MARK_VARIABLE
from earbench.targets.local import LocalTarget
from earbench.targets.target import LOCAL, Limits

Kind = Literal["local", "ssh", "adb"]

_REMOTE = re.compile(r"(?P<kind>ssh|adb)://(?P<host>[^/\0]*)(?P<folder>/[^\0]*)?", re.IGNORECASE)
_SSH_HOST = re.compile(r"(\w[\w.@-]*@)?(\w[\w.-]*|\[[\w:.%]+\])(:\d{1,5})?")
_INSTALL = {"ssh": "OpenSSH's client", "adb": "Android's platform tools"}
_ADB_LIMITS = Limits(60, 1_000_000)
_ADB_ADVICE = {"unauthorized": "allow USB debugging on its screen", "offline": "plug it in again"}


@dataclass(frozen=True)
class Address:
    """Where a target is. `folder`, if given, is where it makes its temporary one."""

    kind: Kind
    host: str = ""
    folder: str = ""

    def __str__(self) -> str:
        return LOCAL if self.kind == LOCAL else f"{self.kind}://{self.host}{self.folder}"


@dataclass(frozen=True)
class Attached:
    """A target that is found without an address: this machine, or a device that adb lists."""

    address: str
    kind: Kind
    is_ready: bool = True
    about: str = ""


THIS_MACHINE = Attached(LOCAL, "local", about="this machine")


def parse_address(text: str) -> Address:
    """Read `local`, `ssh://[USER@]HOST[:PORT][/FOLDER]` or `adb://[SERIAL][/FOLDER]`."""
    if text.strip().lower() == LOCAL:
        return Address("local")
    if not (parts := _REMOTE.fullmatch(text.strip())):
        raise EarbenchError(
            f"--target {text!r}: write local, ssh://HOST or adb://SERIAL. "
            "`earbench devices` lists what is attached."
        )
    kind, host = cast(Kind, parts["kind"].lower()), parts["host"]
    if kind == "ssh" and not _SSH_HOST.fullmatch(host):
        raise EarbenchError(f"--target {text!r}: write ssh://HOST, or ssh://USER@HOST:PORT/FOLDER.")
    return Address(kind, host or _only_serial(), (parts["folder"] or "").rstrip("/"))


def require_client(kind: str) -> None:
    """Raise `ToolError` if `ssh` or `adb` is not installed."""
    if not shutil.which(kind):
        raise ToolError(f"{kind}:// needs the program {kind} on PATH. Install {_INSTALL[kind]}.")


def list_devices() -> list[Attached]:
    """Return this machine, and what adb sees if it is installed."""
    devices = [THIS_MACHINE]
    if not shutil.which("adb"):
        return devices
    with closing(LocalTarget()) as host:
        listing = ask_adb(host, "devices", "-l")
    for line in listing.partition("attached")[2].splitlines():
        if row := re.match(r"(\S+)\s+(no permissions|\S+)", line):
            serial, state = row.groups()
            model = re.search(r"\bmodel:(\S+)", line)
            about = [model and model[1], state != "device" and state, _ADB_ADVICE.get(state)]
            text = ", ".join(part for part in about if part)
            devices.append(Attached(f"adb://{serial}", "adb", state == "device", text))
    return devices


def ask_adb(host: LocalTarget, *words: str) -> str:
    """Run a command of adb's own. A server that it starts outlives earbench, as users expect."""
    other_mark = {MARK_VARIABLE: os.urandom(8).hex()}
    outcome = host.run(["adb", *words], "/", _ADB_LIMITS, environment=other_mark)
    if outcome.ending != "exited" or outcome.status:
        said = outcome.stderr.decode(errors="replace").strip() or "it does not answer."
        raise ToolError(f"adb {words[0]} failed: {said}")
    return outcome.stdout.decode(errors="replace")


def _only_serial() -> str:
    require_client("adb")
    ready = [x.address for x in list_devices() if x.kind == "adb" and x.is_ready]
    if len(ready) != 1:
        raise EarbenchError(
            f"--target adb://: {len(ready)} devices are ready, so name one. "
            "`earbench devices` lists them."
        )
    return ready[0].removeprefix("adb://")
