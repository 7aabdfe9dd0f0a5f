"""Digests of content, and results kept under them."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_LAYOUT = "v1"
_STREAMS = ("/dev/std", "/dev/fd/")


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


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a reader, a crash or a full disk finds all of it, or the old one."""
    real = Path(os.path.realpath(path))
    try:
        # A pipe or /dev/stdout must be written to, not replaced.
        if path.exists() and (not path.is_file() or str(path).startswith(_STREAMS)):
            path.write_bytes(content)
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".partial-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(content)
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
        """Keep `value` under `key`."""
        write_atomically(self._path(key), json.dumps(value).encode())

    def _path(self, key: str) -> Path:
        return self.folder / _LAYOUT / key[:2] / f"{key}.json"
