"""Turning the files, folders and lists that a user names into recordings."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.audio.raw import RAW_SUFFIX
from earbench.errors import EarbenchError
from earbench.support.folders import files_under

_SUFFIXES = AUDIO_SUFFIXES | {RAW_SUFFIX}


def expand_lists(items: Iterable[str]) -> Iterator[str]:
    """Replace each `.txt` file by the paths on its lines."""
    for item in items:
        if item.lower().endswith(".txt") and not Path(item).is_dir():
            yield from map(str, _listed(Path(item)))
        else:
            yield item


def find_recordings(
    items: Iterable[str], suffixes: Collection[str] = _SUFFIXES
) -> tuple[list[Path], list[str]]:
    """Return the recordings that items name, and what is wrong with any folder.

    A folder gives no file that came before, by whatever link.
    """
    found: dict[Path, None] = {}
    real_paths: set[str] = set()
    problems: list[str] = []
    for item in map(Path, expand_lists(items)):
        # Unlike `Path.is_dir`, this never raises; opening the file will say what is wrong.
        is_folder = os.path.isdir(item)  # noqa: PTH112
        paths = _within(item, suffixes, problems) if is_folder else [item]
        if not paths:
            problems.append(f"{item}: there are no recordings in this folder.")
        for path in paths:
            real_path = os.path.realpath(path)
            if not is_folder or real_path not in real_paths:
                found[path] = None
            real_paths.add(real_path)
    return list(found), problems


def _within(folder: Path, suffixes: Collection[str], problems: list[str]) -> list[Path]:
    """List a folder's recordings, those reached through links last, so that true names win."""
    paths = files_under(folder, suffixes, lambda error: problems.append(str(error)))
    root = Path(os.path.realpath(folder))
    return sorted(paths, key=lambda x: os.path.realpath(x) != str(root / x.relative_to(folder)))


def _listed(listing: Path) -> list[Path]:
    from earbench.formats.text import decode

    try:
        lines = decode(listing.read_bytes(), str(listing)).split("\n")
    except EarbenchError as error:
        raise EarbenchError(
            f"{listing}: this is not text. A list has a path on each line."
        ) from error
    # Names on disk are UTF-8 even where the locale says ASCII.
    paths = [_locate(os.fsdecode(line.encode()), listing) for line in lines if line.strip()]
    if not paths:
        raise EarbenchError(f"{listing}: the list is empty. It should have one path on each line.")
    return [path for path in paths if path]


def _locate(line: str, listing: Path) -> Path | None:
    """Find a listed path from the current folder, or else from the list's. Comments give None."""
    tidy = os.path.expanduser(line.strip().strip("\"'"))  # noqa: PTH111
    for path in (Path(line), Path(tidy), listing.parent / tidy):
        if tidy and os.path.lexists(path):
            return path
    return None if not tidy or tidy.startswith("#") else Path(tidy)
