"""A temporary copy of a commit, or of the working folder, with the files that git does not track.

Those are linked, unless a build will run. A build might write through a link into the user's
folder, so it gets copies of all but recordings and virtual environments.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from earbench.audio import AUDIO_SUFFIXES
from earbench.support.cache import data_digest
from earbench.support.git import Commit, Repository
from earbench.support.lifeline import Watchdog

# A script that is linked would import the working folder's modules, so small files are copied.
_MOST_COPIED_BYTES = 1_000_000
_NEVER_SUPPLIED = ("__pycache__", ".earbench", ".git")
# A folder with one of these is a build system's own, and points back to the working folder.
_MARKS_OF_BUILDS = ("CMakeCache.txt", "meson-private", ".rustc_info.json", ".ninja_log")
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_REMOVE = 'find "$0" -type d -exec chmod u+w {} +; rm -rf "$0"'


@contextmanager
def copy_of(repository: Repository, commit: Commit | None) -> Iterator[Path]:
    """Give a folder with a commit's files or, without one, the tracked files as they are now."""
    with _scratch_folder(repository) as scratch:
        copy = scratch / (repository.root.name or "root")
        copy.mkdir()
        # So that a path such as ../models still leads where it did.
        with suppress(OSError):
            for neighbour in repository.root.parent.iterdir():
                if neighbour != repository.root and neighbour.name != copy.name:
                    (scratch / neighbour.name).symlink_to(neighbour)
        if commit:
            repository.write_commit(commit.id, copy)
        else:
            for name in repository.tracked():
                if os.path.lexists(source := repository.root / name) and _is_free(copy, name):
                    (copy / name).parent.mkdir(parents=True, exist_ok=True)
                    _copy_tracked(source, copy / name)
        yield copy


def supply_untracked(
    repository: Repository, copy: Path, *, for_a_build: bool, withheld: Collection[Path] = ()
) -> None:
    """Add the working folder's untracked files that the copy lacks, except the `withheld` ones."""
    waiting = repository.untracked()
    while waiting:
        name = waiting.pop()
        source, target = repository.root / name, copy / name
        if source.name in _NEVER_SUPPLIED or target in withheld or not _lies_within(target, copy):
            continue
        is_folder = source.is_dir() and not source.is_symlink()
        if is_folder and _holds(source, _MARKS_OF_BUILDS):
            continue
        is_opened = for_a_build or (target.is_dir() and not target.is_symlink())
        if is_folder and is_opened and not is_environment(source):
            if _is_free(copy, name):
                target.mkdir(parents=True)
            with suppress(OSError):
                waiting += [f"{name}/{inner.name}" for inner in source.iterdir()]
        elif _is_free(copy, name):
            target.parent.mkdir(parents=True, exist_ok=True)
            _supply(source, target, for_a_build=for_a_build)


def is_environment(folder: Path) -> bool:
    """Whether a folder is a virtual environment, which both sides share."""
    return _holds(folder, _MARKS_OF_ENVIRONMENTS)


def _supply(source: Path, target: Path, *, for_a_build: bool) -> None:
    is_file = source.is_file() and os.access(source, os.R_OK)
    if not is_file or source.suffix.lower() in AUDIO_SUFFIXES:
        target.symlink_to(source)
    elif for_a_build or (not source.is_symlink() and source.stat().st_size <= _MOST_COPIED_BYTES):
        # It keeps its time, so `make` takes an object file for older than the sources.
        shutil.copy2(source, target)
    else:
        target.symlink_to(source)


def _copy_tracked(source: Path, target: Path) -> None:
    if source.suffix.lower() in AUDIO_SUFFIXES:
        target.symlink_to(source)
    elif source.is_symlink() or source.is_file():
        shutil.copy(source, target, follow_symlinks=False)


def _holds(folder: Path, names: Collection[str]) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def _lies_within(path: Path, copy: Path) -> bool:
    """A commit may have a link, or a file, where the working folder has a folder."""
    parents = (copy / parent for parent in path.relative_to(copy).parents)
    return not any(parent.is_symlink() or parent.is_file() for parent in parents)


def _is_free(copy: Path, name: str) -> bool:
    return not os.path.lexists(copy / name) and _lies_within(copy / name, copy)


@contextmanager
def _scratch_folder(repository: Repository) -> Iterator[Path]:
    """Make a private folder. It has the same path each time, so that cached outputs are found."""
    stem = f"earbench-commit-{data_digest(str(repository.root), os.getuid())[:8]}"
    for number in count(1):
        folder = Path(tempfile.gettempdir()).resolve() / f"{stem}-{number}"
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            break
    watchdog = Watchdog(["/bin/sh", "-c", _REMOVE, str(folder)])
    try:
        yield folder
    finally:
        watchdog.run_now()
