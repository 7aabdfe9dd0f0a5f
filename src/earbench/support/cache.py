"""Digests of content, and results kept under them."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earbench.support.secrets import KNOWN

_LAYOUT = "v1"
_STREAMS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as stream:
        while block := stream.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def data_digest(*parts: Any) -> str:
    """Return the SHA-256 of JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a terminal or the like, which is written to and not replaced."""
    is_named_stream = os.path.normpath(path).startswith(_STREAMS)
    return path.exists() and (is_named_stream or path.is_fifo() or path.is_char_device())


def write_atomically(path: Path, content: bytes) -> None:
    """Write one of earbench's own files. A path that the user names goes through `outputs`."""
    with drafting(path) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a temporary file that then replaces `path`.

    A reader, a crash or a full disk finds either all of the new file, or the old one.
    """
    real = Path(os.path.realpath(path))
    try:
        if is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield Path(folder, "draft")
                # Standard output may be a log that the shell opened for appending.
                with path.open("ab") as stream:
                    stream.write(Path(folder, "draft").read_bytes())
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".partial-") as folder:
            draft = Path(folder, "draft")
            yield draft
            with suppress(OSError):
                draft.chmod(real.stat().st_mode)
            draft.replace(real)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


@dataclass(frozen=True)
class Cache:
    """JSON values under digests. Any entry may be deleted at any time."""

    folder: Path

    def get(self, key: str) -> Any:
        """Return what was kept under `key`, or None."""
        try:
            return json.loads(self._path(key).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, value: Any) -> None:
        """Keep `value` under `key`, unless a tool has repeated a secret in it."""
        if KNOWN.occurs_in(value):
            return
        write_atomically(self._path(key), json.dumps(value).encode())

    def _path(self, key: str) -> Path:
        return self.folder / _LAYOUT / key[:2] / f"{key}.json"
