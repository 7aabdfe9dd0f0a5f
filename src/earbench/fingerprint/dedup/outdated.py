"""Whether a stored track's file is still there, with the content that was stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from earbench.fingerprint.analysis.extraction import Origin, content_digest
from earbench.fingerprint.store.catalogue import Entry


@dataclass
class Outdated:
    """The ids of tracks that no longer stand for a file of their own."""

    missing: set[int] = field(default_factory=set)
    changed: set[int] = field(default_factory=set)


def find_outdated(entries: Iterable[Entry], *, worth_reading: set[int]) -> Outdated:
    """Check each track's file. Only those `worth_reading` are read, if their times have changed.

    A path that has become another name of a stored file counts as missing: it is no second copy.
    """
    outdated = Outdated()
    files = [entry for entry in entries if entry.real_path is not None]
    now = {entry.id: Origin.of(entry.track.path) for entry in files}
    seen: set[object] = set()
    # Of several names for one file, the one that is not a link is kept.
    for entry in sorted(files, key=lambda entry: now[entry.id].real_path != entry.track.path):
        origin = now[entry.id]
        try:
            identity = _identity(origin)
            is_doubtful = origin.stamp != entry.stamp and entry.id in worth_reading
            if is_doubtful and content_digest(Path(origin.path)) != entry.digest:
                outdated.changed.add(entry.id)
                continue
        except OSError:
            outdated.missing.add(entry.id)
            continue
        if identity in seen:
            outdated.missing.add(entry.id)
        seen.add(identity)
    return outdated


def _identity(origin: Origin) -> object:
    """Return what all names of one file share. Each of several hard links keeps it alive alone."""
    status = Path(origin.path).stat()
    has_one_name = status.st_nlink == 1 and status.st_ino
    return (status.st_dev, status.st_ino) if has_one_name else origin.real_path
