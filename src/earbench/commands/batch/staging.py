"""Setting a prepared batch's inputs aside, where the next preparation cannot change them."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from earbench.commands.batch.files import contents

# File times tick more coarsely than the clock.
_TICK_S = 0.02


def set_aside(source: Path, name: str, staged: Path, *, keep_links: bool) -> None:
    """Copy a file or folder to `staged / name`. With `keep_links`, what they lead to is steady."""
    files = dict(contents(name, source))
    folders = {relative.rpartition("/")[0] for relative in files}
    for folder in folders | {name} if source.is_dir() else folders:
        (staged / folder).mkdir(parents=True, exist_ok=True)
    for relative, path in files.items():
        is_kept = keep_links and path.is_symlink() and path.readlink().is_absolute()
        shutil.copy(path, staged / relative, follow_symlinks=not is_kept)


class Freshness:
    """Notices a preparation that succeeds and leaves the last batch's input in place."""

    def __init__(self) -> None:
        self._ever_written: set[str] = set()
        self._before: dict[str, float | None] = {}
        self._began = 0.0

    def begin(self, paths: Iterable[str]) -> None:
        """Look at the inputs before a preparation."""
        self._before = {path: _changed_at(path) for path in paths}
        self._began = time.time()

    def stale(self) -> list[str]:
        """Return the inputs that an earlier preparation wrote, and this one did not."""
        stale = []
        for path, before in self._before.items():
            if _changed_at(path) != before:
                self._ever_written.add(path)
            elif path in self._ever_written and before and before < self._began - _TICK_S:
                stale.append(path)
        return stale


def _changed_at(path: str) -> float | None:
    file = Path(path)
    return max(file.lstat().st_ctime, file.stat().st_ctime) if file.is_file() else None
