"""Telling an index's own files from other programs' files of the same names.

They are known by their first bytes, so that even a damaged index can be cleared.
"""

from contextlib import suppress
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.fingerprint.analysis.extraction import CACHE_SUFFIX
from earbench.fingerprint.store.catalogue import APPLICATION_ID, FILE_NAME
from earbench.fingerprint.store.segment import MAGIC

SEGMENT_NAMES = f"{'[0-9]' * 8}.segment"
# From the description of SQLite's file format.
_SQLITE_MAGIC = b"SQLite format 3\0"
_APPLICATION_ID_AT = slice(68, 72)


def refuse_foreign_files(folder: Path) -> None:
    """Raise `EarbenchError` if a file with one of an index's names is not an index's."""
    head = _head(folder / FILE_NAME)
    if head[_APPLICATION_ID_AT] == APPLICATION_ID.to_bytes(4):
        return
    segments = {path: _head(path).startswith(MAGIC) for path in folder.glob(SEGMENT_NAMES)}
    foreign = [path for path, is_ours in segments.items() if not is_ours]
    is_database = head.startswith(_SQLITE_MAGIC)
    # A catalogue that is overwritten is still known by the segments beside it.
    if head and (is_database or not any(segments.values())):
        foreign.insert(0, folder / FILE_NAME)
    if foreign:
        raise EarbenchError(
            f"{foreign[0]}: earbench did not make this file, and leaves it alone. Choose another "
            "folder for the index, with --index."
        )


def holds_index(folder: Path) -> bool:
    """Say whether a folder has any of an index's files. Another program's are an error."""
    refuse_foreign_files(folder)
    return (folder / FILE_NAME).exists() or any(folder.glob(SEGMENT_NAMES))


def remove_index_files(folder: Path) -> None:
    """Remove an index that cannot be opened, and nothing else in its folder."""
    refuse_foreign_files(folder)
    for path in [*folder.glob(SEGMENT_NAMES), folder / f"{FILE_NAME}-journal", folder / FILE_NAME]:
        path.unlink(missing_ok=True)


def cached_fingerprints(folder: Path) -> list[Path]:
    """List the files that `cache` wrote in a folder. Each is a zip archive that starts alike."""
    files = sorted(folder.glob(f"{'[0-9a-f]' * 32}{CACHE_SUFFIX}"))
    return [path for path in files if _head(path)[30:].startswith(b"facts.npy")]


def _head(path: Path) -> bytes:
    with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
        return file.read(100)
    return b""
