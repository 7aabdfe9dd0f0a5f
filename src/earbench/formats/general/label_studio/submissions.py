"""What all of Label Studio's exports hold, and choosing whose work counts for each recording."""

import base64
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from earbench.errors import EarbenchError, some
from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.fields.columns import NO_COLUMN, how_to_name
from earbench.formats.fields.tiers import EVERY, listed

_USUAL_KEYS = ("audio", "audio_url", "url")
_upload = re.compile(r"(?:^|/)upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)$").search
_address = re.compile(r"[a-z][a-z0-9-]*://[^/]*/(.*)").match
_path_in_query = re.compile(r"[?&](d|fileuri)=([^&]*)").search
_PREDICTIONS = "predictions"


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


def choose_submissions(
    submissions: list[Submission], annotator: str | None, name: str, notes: list[str]
) -> list[Submission]:
    """Return at least one submission, and only one for a recording unless the user asks for all."""
    done = [each for each in submissions if each.is_done]
    if not done:
        raise EarbenchError(f"{name}: no task has been annotated. Submit some, and export again.")
    people = [each for each in done if not each.is_prediction]
    if annotator == _PREDICTIONS:
        fitting = [each for each in done if each.is_prediction]
    elif annotator in (None, EVERY):
        fitting = people or done
        if not people:
            notes.append("no task has been annotated, so the predictions were read.")
    else:
        fitting = [each for each in people if annotator in each.authors]
        fitting = fitting or [each for each in done if annotator in each.authors]
    if not fitting:
        authors = _authors(done)
        raise EarbenchError(f"{name}: nothing is by {annotator!r}. It has work by {authors}.")

    by_file: dict[str, list[Submission]] = defaultdict(list)
    for each in fitting:
        by_file[each.file].append(each)
    if left_out := list(dict.fromkeys(x.file for x in submissions if x.file not in by_file)):
        notes.append(
            f"{len(left_out):,} of its recordings were skipped or not annotated"
            f"{f' by {annotator}' if annotator not in (None, EVERY) else ''}, and are left out: "
            f"{some(left_out, 3)}."
        )
    if annotator == EVERY:
        return fitting
    revised: list[str] = []
    chosen = [_choose_one(submissions, name, revised) for submissions in by_file.values()]
    if revised:
        notes.append(f"one annotator labelled {some(revised, 3)} twice. The later work was read.")
    return chosen


def _choose_one(submissions: list[Submission], name: str, revised: list[str]) -> Submission:
    submissions = [each for each in submissions if each.is_ground_truth] or submissions
    first = submissions[0]
    if len(submissions) == 1:
        return first
    if len({tuple(each.authors) for each in submissions}) > 1:
        example = next(each.authors[0] for each in submissions if each.authors)
        raise EarbenchError(
            f"{name}, line {first.line}: {first.file} was labelled by {_authors(submissions)}, so "
            "its sounds would count more than once. Choose with "
            f"{how_to_name('annotator', example)}. To read them all, give 'annotator=*'."
        )
    if len({each.task for each in submissions}) > 1:
        raise EarbenchError(
            f"{name}, line {first.line}: several tasks are about a recording called {first.file}. "
            f"Remove all but one, or read them all with {how_to_name('annotator', repr(EVERY))}."
        )
    revised.append(first.file)
    return max(reversed(submissions), key=lambda each: each.updated)


def _authors(submissions: list[Submission]) -> str:
    return listed([each.authors[0] if each.authors else "(no name)" for each in submissions])
