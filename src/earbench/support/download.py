"""Fetching a file from a server once: the recording of a test, or a file of a batch's model."""

import fcntl
import json
import logging
import math
import shutil
import tempfile
import time
import urllib.request
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

from earbench.errors import AudioError, EarbenchError
from earbench.support.cache import checksum_mismatch, file_digest, first_intact
from earbench.support.secrets.variables import fill_variables

_log = logging.getLogger(__name__)

_SILENCE_TIMEOUT_S = 60
_ASKING_TIMEOUT_S = 5
_VERSION_HEADERS = ("ETag", "Last-Modified", "Content-Length")
# By server, when it last failed to answer. It is then left alone for a while.
_silent_since: dict[str, float] = {}
_LEFT_ALONE_S = 300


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

    Without a checksum, the server is asked whether the file has changed since it was fetched.
    An error is a `failure` that speaks of `what` was wanted, and of the `key` with its checksum.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (path.parent / ".lock").open("a") as lock:
            # Other workers, and other runs, wait for one download.
            # A network disk may have no locks. Each then makes its own draft of the same file.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            address, version = fill_variables(uri, []), path.parent / ".version"
            if first_intact([path], checksum) and (checksum or not _has_changed(address, version)):
                return
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
                draft = Path(folder, "draft")
                headers = _fetch(address, draft)
                if found := checksum_mismatch(draft, checksum):
                    raise failure(
                        f"{uri}: the checksum is {found}, not {checksum}. "
                        f"If the {what} was meant to change, update `{key}`."
                    )
                if not path.is_file() or file_digest(path) != file_digest(draft):
                    draft.replace(path)
                version.write_text(json.dumps(headers))
    except (OSError, HTTPException, ValueError) as error:
        raise failure(f"{uri}: cannot download the {what}: {error}.") from error


def _has_changed(address: str, version: Path) -> bool:
    """Ask a server about a file that was fetched. If it does not answer, the copy is used."""
    server = urlsplit(address).hostname or ""
    if time.monotonic() < _silent_since.get(server, -math.inf) + _LEFT_ALONE_S:
        return False
    try:
        request = urllib.request.Request(address, method="HEAD")
        with urllib.request.urlopen(request, timeout=_ASKING_TIMEOUT_S) as response:
            headers = [response.headers.get(name) for name in _VERSION_HEADERS]
    except HTTPError as error:
        error.close()
        # A server that takes only GET must be asked for the whole file.
        return error.code in (HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)
    except (OSError, HTTPException):
        _silent_since[server] = time.monotonic()
        _log.warning("%s does not answer, so earlier downloads from it are used unchecked.", server)
        return False
    has_version = any(headers[:2])
    return not (has_version and version.exists() and version.read_text() == json.dumps(headers))


def _fetch(uri: str, path: Path) -> list[str | None]:
    """Return the headers that tell this version of the file from another."""
    with (
        urllib.request.urlopen(uri, timeout=_SILENCE_TIMEOUT_S) as response,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        promised = response.headers.get("Content-Length")
        if promised and int(promised) != file.tell():
            raise HTTPException(f"only {file.tell()} of {promised} bytes arrived")
        return [response.headers.get(name) for name in _VERSION_HEADERS]
