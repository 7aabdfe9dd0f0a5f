"""Finding out whether a worker sees, under each path, what this machine sees."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from earbench.support.cache import file_digest
from earbench.support.dependencies.states import Stamp, size_of, stamp

# Calls a function on the worker.
Ask = Callable[..., Awaitable[Any]]

_PATHS_PER_CALL = 2000


async def first_difference(
    paths: Sequence[str], ask: Ask, digests: dict[str, str], access: int
) -> str | None:
    """Describe the first path that differs on the worker. `digests` caches this machine's.

    On a shared disk the stamps agree, and nothing is read. Copies are compared by content.
    """
    for start in range(0, len(paths), _PATHS_PER_CALL):
        part = paths[start : start + _PATHS_PER_CALL]
        looks = asyncio.to_thread(_stamps, part, access), ask(_stamps, part, access)
        ours, theirs = await asyncio.gather(*looks)
        copies = []
        for path, here, there in zip(part, ours, theirs, strict=True):
            if here and not there:
                return f"cannot {'write to' if access & os.W_OK else 'see'} {path}"
            if there and (not here or here[0] != there[0]):
                return f"sees a different file at {path}"
            if here != there and size_of(here):
                copies.append(path)
        if copies:
            _, found = await asyncio.gather(_digest_here(copies, digests), ask(_digests, copies))
            for path, digest in zip(copies, found, strict=True):
                if digest != digests[path]:
                    return f"sees a different file at {path}"
    return None


async def _digest_here(paths: list[str], digests: dict[str, str]) -> None:
    # One by one, so that Ctrl-C has little to wait for.
    for path in paths:
        if path not in digests:
            digests[path] = await asyncio.to_thread(file_digest, Path(path))


def _digests(paths: list[str]) -> list[str]:
    return [file_digest(Path(path)) for path in paths]


def _stamps(paths: Sequence[str], access: int) -> list[Stamp]:
    """A path that cannot be accessed counts as absent."""
    return [state if (state := stamp(x)) and os.access(x, access) else None for x in paths]
