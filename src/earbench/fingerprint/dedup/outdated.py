"""Finding the stored tracks whose files have since been removed or changed."""

from collections.abc import Iterable
from pathlib import Path

from earbench.fingerprint.analysis.extraction import Origin, content_digest
from earbench.fingerprint.store.catalogue import Entry


def find_outdated(entries: Iterable[Entry], worth_reading: set[int]) -> tuple[set[int], set[int]]:
    """Return the ids of missing and of changed files. Only those `worth_reading` are ever read.

    A path that has become another name of a stored file counts as missing: it is no second copy.
    """
    missing, changed = set(), set()
    files = [entry for entry in entries if entry.real_path is not None]
    now = {entry.id: Origin.of(entry.track.path) for entry in files}
    seen: set[object] = set()
    # Of several names for one file, the one that is not a link is kept.
    for entry in sorted(files, key=lambda entry: now[entry.id].real_path != entry.track.path):
        origin = now[entry.id]
        try:
            identity = _identity(origin)
            may_differ = origin.stamp != entry.stamp and entry.id in worth_reading
            if may_differ and content_digest(Path(origin.path)) != entry.digest:
                changed.add(entry.id)
                continue
        except OSError:
            missing.add(entry.id)
            continue
        if identity in seen:
            missing.add(entry.id)
        seen.add(identity)
    return missing, changed


def _identity(origin: Origin) -> object:
    """Return what all names of one file share. Each of several hard links keeps it alive alone."""
    status = Path(origin.path).stat()
    has_one_name = status.st_nlink == 1 and status.st_ino
    return (status.st_dev, status.st_ino) if has_one_name else origin.real_path
