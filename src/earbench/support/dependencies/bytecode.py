"""Keeping Python from running the bytecode of a module's previous version.

Python compares only the source's size and the whole second of its last change, so it misses a
quick edit that keeps the size.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path

from earbench.support.dependencies.states import is_library


@contextmanager
def distrusting_older_bytecode() -> Iterator[None]:
    """Compile a module anew if its source has changed since its bytecode was written."""
    get_data = SourceFileLoader.get_data

    def get_fresh_data(loader: SourceFileLoader, path: str) -> bytes:
        if path != loader.path and path.endswith(".pyc") and _is_older(path, loader.path):
            raise FileNotFoundError(path)
        return get_data(loader, path)

    SourceFileLoader.get_data = get_fresh_data  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        SourceFileLoader.get_data = get_data  # type: ignore[method-assign]


def remove_misleading_bytecode(source: str, cached: Iterable[str]) -> None:
    """Delete the bytecode that another Python would wrongly accept. It writes the file again."""
    for path in cached:
        with suppress(OSError):
            if _is_older(path, source):
                status = os.stat(source)
                fields = 0, int(status.st_mtime), status.st_size
                header = b"".join((x & 0xFFFFFFFF).to_bytes(4, "little") for x in fields)
                if Path(path).read_bytes()[4:16] == header:
                    os.unlink(path)


def _is_older(bytecode: str, source: str) -> bool:
    written_ns, status = os.stat(bytecode).st_mtime_ns, os.stat(source)
    # An installed library's ctime is often only that of its unpacking.
    if is_library(source):
        return status.st_mtime_ns > written_ns
    return status.st_ctime_ns >= written_ns
