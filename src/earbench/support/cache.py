"""Digests of content, safe writing, and the one store for whatever is kept under a digest.

Tools' outputs, the features of sounds, the sounds that a report plays and CREPE's weights are each
kept in a `Cache`. Files that come from a server are fetched by `download`.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earbench.support.secrets.masker import KNOWN

_LAYOUT = "v1"
_STREAMS = ("/dev/std", "/dev/fd/", "/proc/self/fd/")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """Return the digest of a file's content."""
    digest = hashlib.new(algorithm)
    with path.open("rb", buffering=0) as stream:
        while block := stream.read(1 << 16):
            digest.update(block)
    return digest.hexdigest()


def checksum_mismatch(path: Path, checksum: str | None) -> str | None:
    """Return the file's checksum if it is not the wanted one, which is written `algorithm:hex`."""
    if checksum is None:
        return None
    algorithm = checksum.partition(":")[0]
    found = f"{algorithm}:{file_digest(path, algorithm)}"
    return found if found != checksum else None


def first_intact(places: Iterable[Path], checksum: str | None) -> Path | None:
    """Return the first of these files that exists and has the checksum."""
    return next((x for x in places if x.is_file() and not checksum_mismatch(x, checksum)), None)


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
    """Files under digests. Any of them may be deleted at any time."""

    folder: Path

    def path(self, key: str, suffix: str) -> Path:
        """Return where the file with this key is kept."""
        return self.folder / _LAYOUT / key[:2] / f"{key}{suffix}"

    def write(self, key: str, suffix: str, content: bytes) -> Path:
        """Keep a file under `key`, and return its path."""
        write_atomically(self.path(key, suffix), content)
        return self.path(key, suffix)

    def keep(self, content: bytes, suffix: str) -> Path:
        """Keep a file under the SHA-256 of its own content, and return its path."""
        return self.write(hashlib.sha256(content).hexdigest(), suffix, content)

    def get(self, key: str) -> Any:
        """Return the JSON value that was kept under `key`, or None."""
        try:
            return json.loads(self.path(key, ".json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def put(self, key: str, value: Any) -> None:
        """Keep a JSON value under `key`, unless a tool has repeated a secret in it."""
        if not KNOWN.occurs_in(value):
            self.write(key, ".json", json.dumps(value).encode())
