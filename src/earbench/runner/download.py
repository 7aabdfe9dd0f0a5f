"""Fetching a test's `uri` once."""

import fcntl
import hashlib
import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path

from earbench.errors import AudioError

_SILENCE_TIMEOUT_S = 60


def ensure_downloaded(uri: str, checksum: str | None, path: Path) -> None:
    """Make sure that `path` holds what `uri` serves. `checksum` is `algorithm:hex`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (path.parent / ".lock").open("w") as lock:
            # Other workers, and other runs, wait for one download.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.is_file() and not _mismatch(path, checksum):
                return
            draft = path.parent / ".partial"
            try:
                _fetch(uri, draft)
                if found := _mismatch(draft, checksum):
                    raise AudioError(
                        f"{uri}: the checksum is {found}, not {checksum}. "
                        "If the recording was meant to change, update `checksum`."
                    )
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except (OSError, HTTPException, ValueError) as error:
        raise AudioError(f"{uri}: cannot download the recording: {error}.") from error


def _fetch(uri: str, path: Path) -> None:
    with (
        urllib.request.urlopen(uri, timeout=_SILENCE_TIMEOUT_S) as response,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        promised = response.headers.get("Content-Length")
        if promised and int(promised) != file.tell():
            raise HTTPException(f"only {file.tell()} of {promised} bytes arrived")


def _mismatch(path: Path, checksum: str | None) -> str | None:
    """Return the file's checksum if it is not the one wanted."""
    if checksum is None:
        return None
    algorithm = checksum.partition(":")[0]
    with path.open("rb") as file:
        found = f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"
    return found if found != checksum else None
