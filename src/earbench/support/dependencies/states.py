"""The state of one dependency: a cheap stamp, and a digest of its content.

A dependency is named by an absolute path, by a path that ends in "/" for the list of names in a
folder, or by `$NAME` for an environment variable.
"""

import hashlib
import os
import re
import stat
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from earbench import __version__
from earbench.support.cache import data_digest, file_digest
from earbench.support.secrets.masker import slow_digest
from earbench.support.secrets.named import is_secret

# For a file: its size, mtime, inode and ctime. No program can set the ctime back, so an equal
# stamp shows that the file has not even been changed and restored. None is for what is absent.
Stamp = tuple[int, ...] | None

PACKAGE = str(Path(__file__).parents[2])
_FOLDER = -1
_SECOND_NS = 1_000_000_000
# File times advance in steps: one tick of the kernel or, on some file systems, two seconds.
_FINE_STEP_NS, _COARSE_STEP_NS = 20_000_000, 2 * _SECOND_NS
_LIBRARY = re.compile(
    r"/(site|dist)-packages(/|$)|/lib(64)?/python3[\d.t]*(/|$|\.zip)|^/(s?bin|lib(32|64)?|etc)(/|$)"
    r"|^/usr/(local/)?(s?bin|lib\w*|share)(/|$)|^/(System|Library|opt/homebrew|nix/store)/"
)
_DECODERS = ("av-", "numba-", "numpy-", "scipy-", "soundfile-", "soxr-")


def stamp(name: str) -> Stamp:
    """Return what tells, without reading a file, that a dependency is as it was."""
    if name.startswith("$") or name.endswith("/"):
        summary = digest(name)
        return None if summary is None else (0, int(summary[:12], 16))
    try:
        status = os.lstat(name)
        link_ns = 0
        if stat.S_ISLNK(status.st_mode):
            link_ns, status = status.st_ctime_ns, os.stat(name)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return _FOLDER, 0, 0, link_ns
    return status.st_size, status.st_mtime_ns, status.st_ino, max(status.st_ctime_ns, link_ns)


def digest(name: str) -> str | None:
    """Return a digest of a dependency's content, or None if it cannot be read."""
    try:
        if name.startswith("$"):
            value = os.environ[name[1:]]
            return slow_digest(value) if is_secret(name[1:], value) else data_digest(value)[:32]
        if name.endswith("/"):
            names = (x for x in os.listdir(name) if x[0] != "." and x != "__pycache__")
            return data_digest(sorted(names))[:32]
        if not os.path.isfile(name):
            return data_digest(os.path.realpath(name, strict=True))[:32]
        # A program that may no longer be executed has changed too.
        return file_digest(Path(name))[:32] + ("x" if os.access(name, os.X_OK) else "")
    except (OSError, KeyError, ValueError):
        return None


def size_of(state: Stamp) -> int:
    """Return the size in bytes that a stamp gives, or 0 for what is not a file."""
    return max(state[0], 0) if state else 0


def changed_at_ns(state: Stamp) -> int:
    """Return when a file last changed, or 0 if its stamp does not say."""
    return state[3] if state and len(state) > 3 else 0


def differs_only_in_links(one: Stamp, other: Stamp) -> bool:
    """Whether two stamps agree in all but the ctime, which a new hard link also sets."""
    return bool(one and other and one[:3] == other[:3])


def settle(stamps: Iterable[Stamp]) -> None:
    """Wait until a further change to any of these files would give it another stamp."""
    now_ns, wait_ns = time.time_ns(), 0
    for changed_ns in map(changed_at_ns, stamps):
        step_ns = _FINE_STEP_NS if changed_ns % _SECOND_NS else _COARSE_STEP_NS
        if changed_ns <= now_ns:
            wait_ns = max(wait_ns, changed_ns + step_ns - now_ns)
    if wait_ns:
        time.sleep(wait_ns / _SECOND_NS)


def is_library(path: str) -> bool:
    """Whether a path belongs to installed software, and not to the user's own project."""
    return bool(_LIBRARY.search(path)) or path.startswith(f"{PACKAGE}/")


@cache
def own_version() -> str:
    """Digest earbench's own code and the versions of the libraries that it decodes with."""
    folders = [x for x in sys.path if x.endswith("-packages") and os.path.isdir(x)]
    installed = [x for folder in folders for x in os.listdir(folder) if x.startswith(_DECODERS)]
    return data_digest(__version__, sys.version, source_digest(), sorted(installed))


def source_digest() -> str:
    """Digest earbench's own code."""
    code = hashlib.sha256()
    for parent, folders, names in os.walk(PACKAGE):
        folders[:] = sorted(x for x in folders if x != "__pycache__")
        for name in sorted(x for x in names if x.endswith(".py")):
            with open(f"{parent}/{name}", "rb", buffering=0) as file:
                code.update(file.read())
    return code.hexdigest()
