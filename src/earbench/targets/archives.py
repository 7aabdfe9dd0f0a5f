"""The tar archives in which files travel to and from a remote target."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from earbench.errors import EarbenchError, ToolError
from earbench.targets.target import require_inside

# 1980: tar warns of times in the device's future, and of those near 0.
_LONG_AGO = 315_532_800


def pack(files: Mapping[str, Path], stream: IO[bytes]) -> None:
    """Write files' contents, and whether they are executable, but no links or owners."""
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, path in files.items():
            member = tarfile.TarInfo(require_inside(name))
            try:
                file = path.open("rb")
            except OSError as error:
                raise EarbenchError(f"{path}: cannot read it: {error.strerror}.") from error
            with file:
                status = os.fstat(file.fileno())
                member.size, member.mtime = status.st_size, _LONG_AGO
                member.mode = 0o755 if status.st_mode & 0o111 else 0o644
                archive.addfile(member, file)


def unpack(content: bytes) -> Iterator[tuple[str, IO[bytes], int]]:
    """Yield each plain file's path, content and size. Paths that lead outside are skipped."""
    if not content.strip(b"\0"):
        return
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            members = {PurePosixPath(member.name): member for member in archive}
            for path, member in sorted(members.items()):
                if member.islnk():
                    member = members.get(PurePosixPath(member.linkname), member)
                is_inside = not path.is_absolute() and ".." not in path.parts
                if is_inside and member.isreg() and (file := archive.extractfile(member)):
                    yield str(path), file, member.size
    except tarfile.TarError as error:
        raise ToolError(f"the target's tar sent a broken archive: {error}.") from error


def save(file: IO[bytes], path: Path) -> None:
    """Write an unpacked file, in place of whatever has its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
