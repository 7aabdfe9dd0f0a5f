"""Fetching a file once: a test's `uri`, or a model."""

import fcntl
import hashlib
import os
import shutil
import urllib.request
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from earbench.errors import AudioError, EarbenchError
from earbench.secrets import fill_variables

_SILENCE_TIMEOUT_S = 60


def ensure_downloaded(
    uri: str,
    checksum: str | None,
    path: Path,
    *,
    what: str = "recording",
    key: str = "checksum",
    failure: type[EarbenchError] = AudioError,
) -> None:
    """Make sure that `path` holds what `uri` serves. `checksum` is `algorithm:hex`.

    An error is a `failure` that speaks of `what` was wanted, and of the `key` with its checksum.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (path.parent / ".lock").open("a") as lock:
            # Other workers, and other runs, wait for one download.
            # A network disk may have no locks. Each then makes its own draft of the same file.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            if path.is_file() and not checksum_mismatch(path, checksum):
                return
            draft = path.parent / f".partial-{os.urandom(4).hex()}"
            try:
                _fetch(fill_variables(uri, []), draft)
                if found := checksum_mismatch(draft, checksum):
                    raise failure(
                        f"{uri}: the checksum is {found}, not {checksum}. "
                        f"If the {what} was meant to change, update `{key}`."
                    )
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except (OSError, HTTPException, ValueError) as error:
        raise failure(f"{uri}: cannot download the {what}: {error}.") from error


def _fetch(uri: str, path: Path) -> None:
    with (
        urllib.request.urlopen(uri, timeout=_SILENCE_TIMEOUT_S) as response,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        promised = response.headers.get("Content-Length")
        if promised and int(promised) != file.tell():
            raise HTTPException(f"only {file.tell()} of {promised} bytes arrived")


def checksum_mismatch(path: Path, checksum: str | None) -> str | None:
    """Return the file's checksum if it is not the one wanted."""
    if checksum is None:
        return None
    algorithm = checksum.partition(":")[0]
    with path.open("rb") as file:
        found = f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"
    return found if found != checksum else None
