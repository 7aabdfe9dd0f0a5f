"""One side of `score`: the events of a file or a folder, and the recordings that they are about."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import numpy as np

from earbench.formats import join_recordings
from earbench.formats.corpus.ranges import Edges, ListedRanges
from earbench.scoring.corpus import Placed
from earbench.scoring.labels import label_key

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Source:
    """The events of a file or a folder."""

    path: Path
    is_folder: bool
    # The number of each recording, under its path.
    recordings: dict[str, int]
    placed: Placed
    # Whether any row says which recording it is about.
    names_recordings: bool
    notes: list[str]
    unjudged: Placed | None = None
    # The ranges of the recordings that were annotated only in part, by number.
    annotated: dict[int, Edges] = field(default_factory=dict)
    # What the UEMs among the files list. It is not yet joined to the recordings.
    uem: ListedRanges | None = None
    # The files of a folder that were skipped for their suffixes, by the recordings they name.
    unread: dict[str, Path] = field(default_factory=dict)
    # The files that each recording's events are in.
    files: dict[str, list[Path]] = field(default_factory=dict)
    # Under each note that a file is not Unicode, the labels and names that may be misspelt.
    doubtful_texts: dict[str, frozenset[str]] = field(default_factory=dict)

    @property
    def is_one_recording(self) -> bool:
        """Whether this is a single file about a single recording."""
        return not self.is_folder and len(self.recordings) == 1

    def pair(self, names: Collection[str], *, lone_ones_match: bool = False) -> dict[str, str]:
        """Map each of the names that stands for one of our recordings to that recording.

        With `lone_ones_match`, a single name matches a single recording, whatever it is called.
        """
        # Tables made for each other spell their recordings alike, and need no search.
        if all(name in self.recordings for name in names):
            return {name: name for name in names}
        pairs = join_recordings(self.recordings, names)
        if not pairs and lone_ones_match and self.is_one_recording and len(names) == 1:
            return dict(zip(names, self.recordings, strict=True))
        return pairs

    def short(self, recordings: Iterable[str]) -> list[str]:
        """Name recordings in a way that stays the same when the folder is moved."""
        root = f"{self.path if self.is_folder else self.path.parent}/"
        return [name.removeprefix(root) for name in recordings]

    def digest(self) -> str:
        """Return a digest of the events, whatever file or folder they were in."""
        events = self.placed.events
        names = [] if self.is_one_recording else self.short(self.recordings)
        content = hashlib.sha256(json.dumps([names, events.label.tolist()], default=str).encode())
        for column in (self.placed.recording, events.start, events.end, events.low, events.high):
            content.update(np.nan_to_num(column, nan=-1).astype("<f8").tobytes())
        if self.annotated or self.unjudged:
            unjudged = self.unjudged and [
                self.unjudged.recording.tolist(),
                self.unjudged.events.with_text("file", None).to_json(),
            ]
            content.update(json.dumps([sorted(self.annotated.items()), unjudged]).encode())
        return content.hexdigest()

    def checksum(self) -> str:
        """Return a checksum of the events' recordings, labels and times, whatever their order."""
        events, labels = self.placed.events, self.placed.events.label.tolist()
        names = [""] if self.is_one_recording else self.short(self.recordings)
        of_name = np.array([crc32(ascii(name).encode()) for name in names])
        of_label = {label: crc32(ascii(label_key(label)).encode()) for label in set(labels)}
        mixed = np.zeros(len(events), np.uint64)
        for column in (
            of_name[self.placed.recording],
            np.fromiter(map(of_label.get, labels), float, len(labels)),
            *(np.nan_to_num(times, nan=-1).round(3) for times in (events.start, events.end)),
        ):
            mixed ^= (column + 0.0).view(np.uint64)
            mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD_MULTIPLIER
        return f"{int((mixed ^ (mixed >> np.uint64(32))).sum()):016x}"
