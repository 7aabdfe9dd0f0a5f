"""Taking back what an unfinished stage did to the scratch files that it names.

A stage that is run again must find them as they were, or a line that it appends would count twice.
"""

import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

# The newest small files are copied. Of the others, only what was appended can be taken back.
_MOST_COPIES = 16
_LARGEST_COPY = 1 << 20
_TAIL = 4096

Signature = tuple[int, int, int]


def survey(roots: Iterable[str], *, deep: bool = True) -> Iterator[tuple[str, Signature]]:
    """Yield all at or under the paths, with size, time and inode. A folder's size is -1."""
    for root in roots:
        with suppress(OSError):
            status = os.lstat(root)
            if not stat.S_ISDIR(status.st_mode):
                yield root, (status.st_size, status.st_mtime_ns, status.st_ino)
                continue
            yield root, (-1, 0, 0)
            with os.scandir(root) as entries:
                paths = [x.path for x in entries if deep or not x.is_dir(follow_symlinks=False)]
            yield from survey(paths)


class Undo:
    """Remembers files before a stage, until the stage is in the journal."""

    def __init__(self, folder: Path) -> None:
        self._log = folder / "undo.json"
        self._copies = folder / "undo"
        # By path: the signature last seen, the checksum of the file's end, and its copy's name.
        self._known: dict[str, tuple[Signature, int, str | None]] = {}
        self._has_begun = False

    def begin(self, stage: str, index: int, roots: list[str]) -> None:
        """Remember all that is at or under `roots`."""
        if not roots:
            return
        found = dict(survey(roots))
        changed = [path for path in found if self._known.get(path, (None,))[0] != found[path]]
        changed.sort(key=lambda path: -found[path][1])
        for rank, path in enumerate(changed):
            size = found[path][0]
            copy, tail = None, 0
            if size > 0 and not Path(path).is_symlink():
                with suppress(OSError):
                    tail = _tail(path, size)
                    if rank < _MOST_COPIES and size <= _LARGEST_COPY:
                        copy = self._copy(path)
            self._known[path] = found[path], tail, copy
        files = {path: self._known[path] for path in found}
        self._has_begun = True
        self._log.write_text(json.dumps([stage, index, roots, files]))

    def end(self) -> None:
        """Forget the stage, which is done."""
        if self._has_begun:
            self._log.unlink()
        self._has_begun = False

    def take_back(self, is_done: Callable[[tuple[str, int]], bool]) -> list[str]:
        """Undo the stage that began last, unless it is done. Return what could not be restored."""
        lost = []
        # A log that was cut short is of a stage that never began.
        with suppress(FileNotFoundError, json.JSONDecodeError):
            stage, index, roots, files = json.loads(self._log.read_bytes())
            if not is_done((stage, index)):
                now = dict(survey(roots))
                for path in sorted(now.keys() - files.keys(), reverse=True):
                    (Path.rmdir if now[path][0] < 0 else Path.unlink)(Path(path))
                for path, (signature, tail, copy) in files.items():
                    if tuple(signature) != now.get(path):
                        is_back = self._restore(Path(path), signature[0], tail, copy)
                        lost += [] if is_back else [path]
        self._log.unlink(missing_ok=True)
        self._has_begun = False
        return lost

    def _copy(self, path: str) -> str:
        # One copy for each path: a newer one replaces it, while no log points to it.
        name = f"{crc32(os.fsencode(path)):08x}-{Path(path).name[-100:]}"
        self._copies.mkdir(exist_ok=True)
        # Overwriting a file makes ext4 flush it.
        (self._copies / name).unlink(missing_ok=True)
        shutil.copyfile(path, self._copies / name)
        return name

    def _restore(self, path: Path, size: int, tail: int, copy: str | None) -> bool:
        try:
            if size < 0:
                path.mkdir(parents=True, exist_ok=True)
            elif copy:
                shutil.copyfile(self._copies / copy, path)
            elif not size:
                path.write_bytes(b"")
            elif not path.is_symlink() and size < path.stat().st_size and _tail(path, size) == tail:
                os.truncate(path, size)
            else:
                return False
        except OSError:
            return False
        return True


def _tail(path: str | Path, size: int) -> int:
    with Path(path).open("rb") as file:
        file.seek(max(size - _TAIL, 0))
        return crc32(file.read(min(size, _TAIL)))
