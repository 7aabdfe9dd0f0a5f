"""The files that `score` is given, read and joined by recording."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from earbench.cache import data_digest, file_digest
from earbench.errors import EarbenchError
from earbench.events import Events
from earbench.formats import (
    find_annotation_files,
    join_recordings,
    read_annotations,
    recording_name,
    split_by_recording,
)
from earbench.scoring.labels import some


@dataclass
class Source:
    """The events of a file or a folder, under the path of each recording."""

    path: Path
    files: list[Path]
    events: dict[str, Events] = field(default_factory=dict)
    # Whether any row says which recording it is about.
    names_recordings: bool = False
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _root(self) -> str:
        return f"{self.path if self.path.is_dir() else self.path.parent}/"

    @property
    def is_one_recording(self) -> bool:
        """Whether this is a single file about a single recording."""
        return self.files == [self.path] and len(self.events) == 1

    def short(self, recording: str) -> str:
        """Name a recording in a way that stays the same when the folder is moved."""
        return recording.removeprefix(self._root)

    def digest(self) -> str:
        """Return a digest of the content."""
        if self.files == [self.path]:
            return file_digest(self.path) if self.path.is_file() else ""
        return data_digest([(self.short(str(file)), file_digest(file)) for file in self.files])


def read_source(
    given: Path, columns: Mapping[str, str] | None, others: Collection[Path], *, is_truth: bool
) -> Source:
    """Read a file, or a folder without those of the command's `others` paths that lie in it."""
    path = absolute(given)
    source = Source(path, [path])
    if path.is_dir():
        inner = {other for other in map(absolute, others) if path in other.parents}
        found = find_annotation_files(path)
        source.files = [f for f in found if not inner or inner.isdisjoint((f, *f.parents))]
        if not source.files and is_truth:
            raise EarbenchError(f"{given}: there are no annotation files here. Check the path.")
    origins: dict[str, Path] = {}
    for file in source.files:
        shown = given / file.relative_to(path)
        annotations = read_annotations(shown, columns=columns)
        source.notes += annotations.notes
        source.names_recordings |= bool(annotations.recordings)
        for name, events in split_by_recording(annotations, file).items():
            if (earlier := source.events.get(name)) is not None:
                if set(earlier.label) & set(events.label):
                    both = f"{origins[name]} and {shown} both"
                    doubt = f"{both} have events of one label for {source.short(name)}"
                    if not is_truth:
                        raise EarbenchError(
                            f"{doubt}, which would count twice. Keep one output per recording in "
                            "the folder, or name each file as an estimate of its own."
                        )
                    source.notes.append(f"{doubt}. All of them count.")
                events = Events.concatenate([earlier, events])
            source.events[name], origins[name] = events, shown
    return source


@dataclass(frozen=True)
class Joined:
    """A tool's detections for the annotated recordings, and the recordings that did not pair."""

    found: dict[str, Events]
    without_output: list[str]
    unannotated: list[str]
    warnings: list[str]


def join(truth: Source, estimate: Source) -> Joined:
    """Give each annotated recording its detections, by name and never by order."""
    pairs = join_recordings(truth.events, estimate.events)
    warnings = []
    if not pairs and truth.is_one_recording and estimate.is_one_recording:
        pairs = dict(zip(estimate.events, truth.events, strict=True))
        if truth.names_recordings and estimate.names_recordings:
            [(theirs, ours)] = pairs.items()
            warnings.append(
                f"The truth is about {truth.short(ours)!r} and the detections are about "
                f"{estimate.short(theirs)!r}. They are scored as one recording."
            )
    parts: dict[str, list[Events]] = {}
    for theirs, ours in pairs.items():
        parts.setdefault(ours, []).append(estimate.events[theirs])
    found = {name: Events.concatenate(events) for name, events in parts.items()}
    without_output = [truth.short(name) for name in truth.events if name not in found]
    unannotated = [estimate.short(name) for name in estimate.events if name not in pairs]
    if (
        estimate.is_one_recording
        and not any(map(len, estimate.events.values()))
        and not estimate.names_recordings
    ):
        # An empty table is about no recording at all.
        unannotated = []
    if unannotated and not pairs:
        warnings.append(
            f"No recording has both truth and detections, so everything counts as missed. The "
            f"truth is about {some(without_output, 3)}. Name the files, or their rows, alike."
        )
    elif without_output and estimate.path.is_dir() and not estimate.names_recordings:
        warnings.append(
            f"{len(without_output):,} of {len(truth.events):,} recordings have no output, so their "
            f"events count as missed: {some(without_output)}."
        )
    if unannotated:
        warnings.append(
            f"Left out, as nobody annotated them ({len(unannotated):,}): {some(unannotated, 10)}."
        )
    return Joined(found, without_output, unannotated, warnings)


def tool_names(paths: Sequence[Path]) -> list[str]:
    """Give each estimate the shortest name that no other has."""
    spellings = []
    for path in map(absolute, paths):
        tails = [str(Path(*path.parts[-depth:])) for depth in range(1, len(path.parts) + 1)]
        spellings.append([path.name if path.is_dir() else recording_name(path.name), *tails])
    uses = Counter(name for names in spellings for name in set(names))
    return [
        next((name for name in names if uses[name] == 1), f"{names[0]} #{number}")
        for number, names in enumerate(spellings, 1)
    ]


def absolute(path: Path) -> Path:
    """Return a path from the root, keeping the names of links: they may name the recording."""
    return Path(os.path.normpath(path.absolute()))
