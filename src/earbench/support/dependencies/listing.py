"""Listing the folders that may hold parts of a tool.

Such a folder may also hold a whole archive. So, unlike `folders.walk`, these searches go nearest
first and can end early.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from earbench.support.dependencies import kinds
from earbench.support.dependencies.states import is_library

_SKIPPED_FOLDERS = frozenset(("__pycache__", "node_modules", "site-packages"))
_SHARED_FOLDER = re.compile(
    r"/+(|(home|Users|var)(/[^/]+)?|root|media|mnt|opt|private|run|srv|tmp|usr(/local)?)"
)
# Subfolders beside a program are searched, nearest first, until this many names have been seen.
_MOST_NAMES_BESIDE = 20_000


def parts_of_a_program(folder: str) -> list[str]:
    """Return the code, weights and settings in and under a program's folder."""
    if holds_installed_programs(folder):
        return []
    parts: list[str] = []
    waiting, seen = deque([folder]), 0
    while waiting and seen < _MOST_NAMES_BESIDE:
        files, folders = _entries(parent := waiting.popleft())
        seen += len(files) + len(folders) + 1
        if f"{parent}/pyvenv.cfg" in files and parent != folder:
            continue
        parts += filter(kinds.belongs_to_a_program, files)
        if not is_shared(folder):
            waiting += (x for x in folders if not kinds.is_output_folder(os.path.basename(x)))
    return parts


def files_under(folder: str, most: int = sys.maxsize) -> Iterator[str]:
    """Yield all files under a folder, nearest first, until about `most` names have been seen."""
    waiting, visited = deque([folder]), set()
    while waiting and most > 0:
        parent = waiting.popleft()
        if (real := os.path.realpath(parent)) not in visited:
            visited.add(real)
            files, folders = _entries(parent, is_whole=True)
            most -= len(files) + len(folders)
            waiting += folders
            yield from files
        elif os.path.islink(parent):
            # Its files are listed by other names, but the link may yet be pointed elsewhere.
            yield parent


def is_shared(folder: str) -> bool:
    """Whether a folder holds everything, as a home folder does. No tool reads all of it."""
    return bool(_SHARED_FOLDER.fullmatch(folder)) or folder == os.path.expanduser("~")


def holds_installed_programs(folder: str) -> bool:
    """In a folder such as /usr/bin, a program has nothing to do with its neighbours."""
    is_users_own = folder.endswith(("/.local/bin", "/.cargo/bin", "/shims"))
    return is_users_own or is_library(folder) or os.path.exists(f"{folder}/python3")


def _entries(folder: str, *, is_whole: bool = False) -> tuple[list[str], list[str]]:
    """Return the files and subfolders of a folder, without hidden folders and caches.

    Hidden files, and links to folders, count only if the folder is wanted whole.
    """
    files, folders = [], []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] == "." and not (is_whole and entry.is_file()):
                continue
            if entry.is_file():
                files.append(entry.path)
            elif entry.is_dir(follow_symlinks=is_whole) and entry.name not in _SKIPPED_FOLDERS:
                folders.append(entry.path)
    return files, sorted(folders)
