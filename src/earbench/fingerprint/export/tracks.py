"""Reading an index's tracks for export, under names that give away no more folders than needed."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath

from earbench.fingerprint.export.index_file import NamedPeaks
from earbench.fingerprint.store.storage import Storage


def read_tracks(
    index: Path,
    paths: Collection[str] | None = None,
    *,
    full_paths: bool = False,
    titles: bool = False,
) -> list[NamedPeaks]:
    """Return the tracks with the given stored paths, or else all, oldest first."""
    with closing(Storage(index, create=False)) as storage:
        # Otherwise damage would get a valid checksum in the new file.
        storage.verify()
        entries = [x for x in storage.catalogue.entries() if paths is None or x.track.path in paths]
        # Another process may delete a track meanwhile.
        found = [
            (entry.track, fingerprint.peaks())
            for entry in entries
            if (fingerprint := storage.fingerprint(entry.id)) is not None
        ]
    # The listener prints names as UTF-8, which a path need not be.
    texts = [os.fsencode(track.path).decode(errors="replace") for track, _ in found]
    names = texts if full_paths else short_names(texts)
    if titles:
        names = [_title(track.path) or name for name, (track, _) in zip(names, found, strict=True)]
    return [
        NamedPeaks(name, track.duration, peaks)
        for name, (track, peaks) in zip(names, found, strict=True)
    ]


def _title(path: str) -> str:
    """Return a file's artist and title, or nothing if its tags give no title."""
    from earbench.audio.tags import read_tags

    tags = read_tags(path)
    return f"{tags.artist} - {tags.title}" if tags.artist and tags.title else tags.title


def short_names(paths: Sequence[str]) -> list[str]:
    """Return each file's name, with only as many folders as tell it from the others.

    >>> short_names(["/home/ann/a/1.wav", "/home/ann/b/1.wav", "/home/ann/b/2.wav"])
    ['a/1.wav', 'b/1.wav', '2.wav']
    """
    parts = [PurePosixPath(path).parts for path in paths]
    endings = Counter(own[first:] for own in parts for first in range(len(own)))

    def shortest(own: tuple[str, ...]) -> str:
        tails = (own[first:] for first in reversed(range(len(own))))
        return str(PurePosixPath(*next((tail for tail in tails if endings[tail] == 1), own)))

    return [shortest(own) for own in parts]
