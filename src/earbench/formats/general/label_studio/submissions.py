"""What all of Label Studio's exports hold, and the names of their recordings."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from earbench.errors import EarbenchError
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.columns import NO_COLUMN, how_to_name
from earbench.formats.fields.tiers import listed

_USUAL_KEYS = ("audio", "audio_url", "url")
_upload = re.compile(r"(?:^|/)upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)$").search
_address = re.compile(r"[a-z][a-z0-9-]*://[^/]*/(.*)").match
_path_in_query = re.compile(r"[?&](d|fileuri)=([^&]*)").search


@dataclass(slots=True)
class Result:
    """What one control of the labelling interface says of a region, or of the whole recording."""

    control: str
    value: dict[str, Any]
    score: Any = None
    region: str | None = None
    """The id that the results about one region share, if the export keeps it."""


@dataclass(slots=True)
class Submission:
    """One person's annotation of a task, or one model's prediction."""

    line: int
    file: str
    task: str = ""
    authors: list[str] = field(default_factory=list)
    """The names by which the user can choose it."""
    results: list[Result] = field(default_factory=list)
    is_done: bool = True
    """False for a task that nobody has annotated, or that was skipped."""
    is_prediction: bool = False
    is_ground_truth: bool = False
    updated: str = ""


def audio_key(data: Mapping[str, Any], chosen: str | None, where: str) -> str:
    """Return the key of a task's data that holds the address of its recording."""
    texts = [key for key, value in data.items() if isinstance(value, str) and value]
    if chosen in texts:
        return chosen
    keys = []
    if chosen in (None, NO_COLUMN):
        keys = [key for key in texts if is_audio_name(file_name(data[key]))]
        keys = [key for key in keys if key in _USUAL_KEYS] or keys
        keys = keys or [key for key in texts if key in _USUAL_KEYS[:2]]
    if len(keys) != 1:
        raise EarbenchError(
            f"{where}: this Label Studio task does not name one recording. If it is about audio, "
            f"choose among {listed(keys or texts) or 'its data'} with {how_to_name('file')}."
        )
    return keys[0]


def file_name(address: str) -> str:
    """Return a recording's path without the server, and an upload's name without its prefix."""
    if query := _path_in_query(address):
        if query[1] == "d":
            return unquote(query[2])
        try:
            address = base64.urlsafe_b64decode(unquote(query[2])).decode()
        except ValueError:
            address = unquote(query[2])
    if url := _address(address):
        is_web = address.startswith("http")
        address = unquote(url[1].partition("?")[0]) if is_web else url[1]
    if upload := _upload(address):
        return unquote(upload[1])
    return address
