"""Finding the files in a user's folder, in the same way for every command.

Hidden files and folders are skipped: those whose names start with a dot, and the `__MACOSX` of zip
files. The folder that the user names is read even if it is hidden. Links are followed, and a folder
that several lead to is read once, by its own name if it has one there. So loops end.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from earbench.errors import EarbenchError

OnError = Callable[[EarbenchError], None]


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is skipped, unless the user names it."""
    return name.startswith(".") or name == "__MACOSX"


def walk(
    folder: str | os.PathLike[str],
    on_error: OnError | None = None,
    *,
    skip: Callable[[Path], bool] | None = None,
    hidden_files: bool = False,
    follow_links: bool = True,
) -> Iterator[tuple[Path, list[str]]]:
    """Yield a folder and each one under it, with the sorted names of its files.

    `skip` chooses more subfolders to leave out.
    A folder that cannot be read raises `EarbenchError`, or is passed to `on_error` as one.
    """

    def report(error: OSError) -> None:
        if on_error is None:
            raise _unreadable(error) from error
        on_error(_unreadable(error))

    visited: set[str] = set()
    # Linked folders wait here until all the others have been read.
    roots = deque([Path(folder)])
    while roots:
        for parent, folders, names in os.walk(roots.popleft(), onerror=report):
            if (real := os.path.realpath(parent)) in visited:
                folders.clear()
                continue
            visited.add(real)
            inner = [Path(parent, name) for name in sorted(folders) if not is_hidden(name)]
            inner = [path for path in inner if not (skip and skip(path))]
            folders[:] = [path.name for path in inner]
            if follow_links:
                roots.extend(filter(os.path.islink, inner))
            yield Path(parent), sorted(x for x in names if hidden_files or not is_hidden(x))


def files_under(
    folder: str | os.PathLike[str],
    suffixes: Collection[str] = (),
    on_error: OnError | None = None,
) -> list[Path]:
    """List in order the files that `walk` finds, or those with one of some lower-case suffixes.

    A broken link is listed, to be reported by whoever opens it.
    """
    paths = (parent / name for parent, names in walk(folder, on_error) for name in names)
    paths = (path for path in paths if not suffixes or path.suffix.lower() in suffixes)
    # Opening a named pipe would wait for ever.
    files = (path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
    return sorted(files, key=lambda path: path.parts)


def children(folder: Path, *, hidden: bool = False) -> list[Path]:
    """List in order the files and folders directly in a folder, with the `hidden` ones if asked."""
    try:
        return sorted(path for path in folder.iterdir() if hidden or not is_hidden(path.name))
    except OSError as error:
        raise _unreadable(error) from error


def subfolders(folder: Path) -> list[Path]:
    """List in order the folders directly in a folder."""
    return [path for path in children(folder) if path.is_dir()]


def _unreadable(error: OSError) -> EarbenchError:
    return EarbenchError(
        f"{error.filename}: cannot read the folder: {error.strerror}. Give a readable folder."
    )
