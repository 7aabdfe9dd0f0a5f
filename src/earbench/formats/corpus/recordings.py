"""Which recording an annotation file, or a row of one, is about."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earbench.core.events import Events
from earbench.formats.annotations import Annotations
from earbench.formats.catalog import ENDINGS
from earbench.support.plugins import plugin_names

_AUDIO = (
    "wav|wave|w64|rf64|bwf|flac|mp3|mp2|ogg|oga|opus|m4a|m4b|aac|aif|aiff|aifc|au|caf|wma|wv|ape|"
    "amr|ac3|sph|w4v|wac|zc|mp4|m4v|mov|mkv|mka|webm|avi|mpg|mpeg|wmv|3gp|flv|ogv"
)
_TABLES = "|".join(ENDINGS)
_AUDIO_SUFFIX = re.compile(rf"\.(?:{_AUDIO})\s*$", re.IGNORECASE)
_TABLE_SUFFIX = re.compile(rf"\.(?:{_TABLES})(?:\.gz)?$", re.IGNORECASE)
_COMMON_SUFFIX = re.compile(
    r"\.(?:txt|csv|tsv|tab|json|jsonl|ndjson|xlsx|data|lab|rttm|textgrid|onsets)$", re.IGNORECASE
)
_KALDI_NAME = "segments"
_PROGRAM_SUFFIX = re.compile(
    r"(?:\.birdnet\.(?:results(?:\.kaleidoscope|\.r)?|selection\.table|selections|audacity_labels)"
    r"|(?:\.(?:table|band\.limited\.energy\.detector)(?:\.?\d+)?)?\.selections"
    r"|__[a-z]+\.[\w.]*events(?:\.beta)?"
    r"|\.(?:birdnet|birdnetlib|batdetect2|audacity|raven|kaleidoscope|labels?|annotations?"
    r"|results|detections|predictions|events|onsets))$",
    re.IGNORECASE,
)


def is_audio_name(name: str) -> bool:
    """Whether a name ends as a recording's does."""
    return _AUDIO_SUFFIX.search(name, max(0, len(name) - 12)) is not None


def is_table_name(name: str) -> bool:
    """Whether a name ends as an annotation file's does."""
    return bool(_TABLE_SUFFIX.search(name) or name == _KALDI_NAME or plugin_for_ending(name))


def plugin_for_ending(name: str) -> str | None:
    """Return the plug-in format that is registered under a file's ending, if there is one."""
    _, dot, ending = name.rpartition(".")
    # The commonest endings spare a search of all installed packages. A plug-in may take any other.
    if not dot or is_audio_name(name) or _COMMON_SUFFIX.search(name):
        return None
    return next((x for x in plugin_names("formats") if x.lower() == ending.lower()), None)


def split_suffixes(name: str) -> tuple[str, str]:
    """Return a file's name without known suffixes, and its audio suffix if it has one."""
    if name[-3:].lower() == ".gz" and _TABLE_SUFFIX.search(name):
        name = name[:-3]
    stem, dot, last = name.rpartition(".")
    if stem and is_table_name(dot + last):
        name = _PROGRAM_SUFFIX.sub("", stem) or stem
        stem, dot, last = name.rpartition(".")
    return (stem, last.casefold()) if stem and _AUDIO_SUFFIX.match(dot + last) else (name, "")


def recording_name(annotation_path: str | os.PathLike[str]) -> str:
    """Return the path without known suffixes: `a/x.Table.1.selections.txt` is about `a/x`."""
    path = os.fspath(annotation_path)
    cut = max(path.rfind("/"), path.rfind("\\")) + 1
    return path[:cut] + split_suffixes(path[cut:])[0]


def split_by_recording(annotations: Annotations, path: str | os.PathLike[str]) -> dict[str, Events]:
    """Return the events of each recording that a file is about; some may have none.

    A file that names no recording is about the one that it is named after. So is a file that only
    repeats that name: its folder is kept, which tells `north/0500` from `south/0500`.
    """
    events = annotations.events
    # A path with backslashes and the same with slashes are one recording, under its first spelling.
    spellings: dict[str, str] = {}
    for name in annotations.recordings:
        spellings.setdefault(name.replace("\\", "/"), name)
    names = list(spellings.values())
    if not names:
        return {recording_name(path): events}
    if len(names) == 1:
        folder, own = os.path.split(recording_name(path))
        repeats_own_name = folder and split_suffixes(next(iter(spellings)))[0] == own
        return {f"{folder}/{names[0]}" if repeats_own_name else names[0]: events}
    numbers = {plain: at for at, plain in enumerate(spellings)}
    number_of = {name: numbers[name.replace("\\", "/")] for name in annotations.recordings}
    position = np.fromiter(map(number_of.__getitem__, events.file.tolist()), np.intp, len(events))
    if (position[1:] < position[:-1]).any():
        events = events.select(np.argsort(position, kind="stable"))
    edges = [0, *np.cumsum(np.bincount(position, minlength=len(names))).tolist()]
    return {name: events.select(slice(edges[at], edges[at + 1])) for at, name in enumerate(names)}


def tell_apart(named: Sequence[tuple[Path, str]]) -> list[str]:
    """Return a name for each (file, recording), with the file's folder where that is needed.

    So `north/x.csv` and `south/x.csv` may each have their own recording called `0500`.
    """
    folders: dict[str, set[Path]] = {}
    for file, name in named:
        folders.setdefault(name, set()).add(file.parent)
    return [str(file.parent / name) if len(folders[name]) > 1 else name for file, name in named]
