"""Egret's globs: `*`, `?` and `**`; `|` joins patterns, and a leading `!` excludes.

Wildcards ignore case and skip hidden files. A name that exists is always taken as it is.
"""

import fnmatch
import os
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.support.folders import children, walk


def local_path(text: str, folder: Path) -> Path:
    """Return the absolute path that a suite in `folder` means, with either kind of slash."""
    if "\0" in text:
        raise EarbenchError("a path cannot hold a NUL character.")
    if not os.path.lexists(path := folder / text):
        path = folder / os.path.expanduser(_plain(text))  # noqa: PTH111
    tidy = Path(os.path.normpath(path))
    # Through a linked folder, `..` leads elsewhere than its spelling suggests.
    return (
        tidy if ".." not in path.parts or os.path.realpath(tidy) == os.path.realpath(path) else path
    )


def is_glob(text: str, folder: Path) -> bool:
    """Whether `text` is a pattern, not the name of one file."""
    has_syntax = text.startswith("!") or any(mark in text for mark in "*?|")
    return has_syntax and not os.path.lexists(folder / text)


def find_files(text: str, folder: Path, *, audio: Collection[str] = ()) -> list[Path]:
    """Return the files that a glob matches, in order. To match none is an error.

    Given the suffixes of `audio`, a pattern that does not say how names end matches only those.
    """
    patterns = [pattern.strip() for pattern in text.split("|") if pattern.strip()]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["**"]
    unwanted = {x for p in patterns if p.startswith("!") for x in _matches(p[1:], folder)}
    found: dict[Path, None] = {}
    for pattern in wanted:
        any_ending = pattern.endswith("*")
        for path in sorted(_matches(pattern, folder), key=lambda path: path.parts):
            is_other = audio and any_ending and path.suffix.lower() not in audio
            # A broken link is kept, to be reported by whoever opens it.
            is_file = path.is_file() or not path.exists()
            if is_file and not is_other and unwanted.isdisjoint((path, *path.parents)):
                found[path] = None
    if not found:
        raise EarbenchError(f"{text!r} matches no {'recording' if audio else 'file'} in {folder}.")
    return list(found)


def name_filter(text: str) -> Callable[[str], bool]:
    """Return a test of names against a glob."""
    patterns = [pattern.strip() for pattern in text.split("|")]
    wanted = [_matcher(_plain(p)) for p in patterns if not p.startswith("!")] or [_matcher("*")]
    unwanted = [_matcher(_plain(p[1:])) for p in patterns if p.startswith("!")]
    return lambda name: any(x(name) for x in wanted) and not any(x(name) for x in unwanted)


def _plain(text: str) -> str:
    return text.replace("\\", "/").replace("[!]", "!")


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE).match


def _matches(pattern: str, folder: Path) -> set[Path]:
    # The suite's own folder may have wildcards in its name, so it is never part of the pattern.
    parts = re.sub(r"\*\*(?=[^/*])", "**/*", _plain(pattern)).split("/")
    fixed = next((at for at, part in enumerate(parts) if "*" in part or "?" in part), len(parts))
    start = local_path("/".join(parts[:fixed]) + "/" * (0 < fixed < len(parts)), folder)
    reached = {start} if start.exists() else set()
    for part in [*parts[fixed:], *["*"] * (parts[-1] == "**")]:
        if part == "**":
            reached = {below for path in _distinct(reached) for below, _ in walk(path)}
        elif "*" in part or "?" in part:
            reached = {child for path in _distinct(reached) for child in _children(path, part)}
        else:
            reached = {child for path in reached if (child := local_path(part, path)).exists()}
    return reached


def _distinct(paths: set[Path]) -> list[Path]:
    """Keep the folders, each by one name, or links to one another would multiply at each step."""
    names: dict[str, Path] = {}
    for path in sorted(filter(Path.is_dir, paths), key=lambda path: (path.is_symlink(), path)):
        names.setdefault(os.path.realpath(path), path)
    return list(names.values())


def _children(folder: Path, pattern: str) -> Iterator[Path]:
    for child in children(folder, hidden=pattern.startswith(".")):
        if _matcher(pattern)(child.name):
            yield child
