"""Finding out whether a worker sees, under each path, what this machine sees."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from earbench.support.cache import file_digest

# Calls a function on the worker.
Ask = Callable[..., Awaitable[Any]]
# Size, times of change and inode. A folder has only the first, as -1. None is for no access.
_Stamp = tuple[int, ...] | None

_AT_ONCE = 2000


async def first_difference(
    paths: Sequence[str], ask: Ask, digests: dict[str, str], access: int
) -> str | None:
    """Say how the worker's sight of some path differs, if it does. `digests` keeps ours.

    On a shared disk the stamps agree, and nothing is read. Copies are compared by content.
    """
    for start in range(0, len(paths), _AT_ONCE):
        part = paths[start : start + _AT_ONCE]
        looks = asyncio.to_thread(_stamps, part, access), ask(_stamps, part, access)
        ours, theirs = await asyncio.gather(*looks)
        copies = []
        for path, here, there in zip(part, ours, theirs, strict=True):
            if here and not there:
                return f"cannot {'write to' if access & os.W_OK else 'see'} {path}"
            if there and (not here or here[0] != there[0]):
                return f"sees a different file at {path}"
            if here != there:
                copies.append(path)
        if copies:
            _, found = await asyncio.gather(_learn(copies, digests), ask(_digests, copies))
            for path, digest in zip(copies, found, strict=True):
                if digest != digests[path]:
                    return f"sees a different file at {path}"
    return None


async def _learn(paths: list[str], digests: dict[str, str]) -> None:
    # One by one, so that Ctrl-C has little to wait for.
    for path in paths:
        if path not in digests:
            digests[path] = await asyncio.to_thread(file_digest, Path(path))


def _digests(paths: list[str]) -> list[str]:
    return [file_digest(Path(path)) for path in paths]


def _stamps(paths: Sequence[str], access: int) -> list[_Stamp]:
    return [_stamp(path, access) for path in paths]


def _stamp(path: str, access: int) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if not os.access(path, access):
        return None
    if not stat.S_ISREG(status.st_mode):
        return (-1,)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
