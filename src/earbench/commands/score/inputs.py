"""Reading the files and folders that `score` is given.

A file may be about one recording or many, and a folder may hold the same results in several
formats. Each side becomes one `Source`, in which every recording has a number and every event
counts once. For PSDS, a folder's files may instead be one tool's outputs at several thresholds.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from earbench.commands.score.source import Source
from earbench.core.events import Events, Indices, Mask, objects
from earbench.errors import EarbenchError
from earbench.formats import (
    Annotations,
    find_annotation_files,
    read_annotations,
    read_as_estimate,
    recording_name,
    split_by_recording,
)
from earbench.formats.corpus.copies import DoubledError, ResultFile, spell_alike, without_copies
from earbench.formats.corpus.folders import describe_passed_over, passed_over
from earbench.formats.corpus.ranges import (
    Edges,
    ListedRanges,
    annotated_by_recording,
    unjudged_by_recording,
)
from earbench.formats.corpus.recordings import tell_apart
from earbench.scoring.corpus import Placed, for_scoring

_CHOOSE_LABELS = "Keep one of these label files in the folder, or merge them into one."
_CHOOSE_RESULTS = (
    "Keep one output per recording in the folder, or name each file as an estimate of its own."
)


def read_estimate(
    given: Path,
    columns: Mapping[str, str],
    others: Collection[Path],
    *,
    as_points_of: Source | None,
) -> list[Source]:
    """Read a file or a folder as one source, or as one per file if they are operating points.

    Operating points are looked for only if the truth is given as `as_points_of`.
    """

    def each_file() -> list[Source]:
        notes: list[str] = []
        files = _files_in(given, others, notes)
        points = [read_source(given / file, columns, (), is_truth=False) for file in files]
        notes.append(f"{given}: each of its {len(files):,} files is taken as an operating point.")
        points[0].notes.extend(notes)
        return points

    try:
        may_be_points = as_points_of is not None
        whole = read_source(given, columns, others, is_truth=False, may_be_points=may_be_points)
    except DoubledError:
        if as_points_of is None:
            raise
        points = each_file()
        covered = [point.recordings for point in points if len(point.placed.events)]
        if max(map(len, covered)) * 2 <= len(set[str]().union(*covered)):
            raise  # a file per recording, some of them in two forms
        return points
    if as_points_of is None or not as_points_of.is_one_recording or whole.names_recordings:
        return [whole]
    # Files such as 0.1.txt and 0.2.txt are named for their setting, not for a recording.
    settings = {re.sub(r"[\d.]+", "", name) for name in whole.recordings}
    are_points = len(whole.recordings) > 1 and len(settings) == 1
    is_named = are_points and as_points_of.pair(whole.recordings)
    return each_file() if are_points and not is_named else [whole]


def _files_in(folder: Path, others: Collection[Path], notes: list[str]) -> list[Path]:
    """List a folder's annotation files, relative to it, without those that belong to `others`."""
    path = absolute(folder)
    files = find_annotation_files(path, warn=notes.append)
    return [file.relative_to(path) for file in _without(files, others, path)]


def _unread_in(folder: Path, others: Collection[Path]) -> dict[str, Path]:
    path = absolute(folder)
    unread = passed_over(path)
    own = set(_without(unread.values(), others, path))
    return {name: folder / file.relative_to(path) for name, file in unread.items() if file in own}


def _without(files: Iterable[Path], others: Collection[Path], folder: Path) -> list[Path]:
    """Leave out the files that are, or lie under, one of the `others` within the folder."""
    inner = {other for other in map(absolute, others) if folder in other.parents}
    return [file for file in files if not inner or inner.isdisjoint((file, *file.parents))]


def read_source(
    given: Path,
    columns: Mapping[str, str],
    others: Collection[Path],
    *,
    is_truth: bool,
    may_be_points: bool = False,
    is_scored: bool = True,
) -> Source:
    """Read a file, or a folder without those of the command's `others` paths that lie in it.

    Events that a folder holds in several formats count once. If its files `may_be_points`,
    two of one format with one label for one recording raise `DoubledError`. If it `is_scored`, the
    columns that scoring does not read are dropped.
    """
    path = absolute(given)
    files, shown, notes = [path], [given], list[str]()
    unread: dict[str, Path] = {}
    if is_folder := path.is_dir():
        inner = _files_in(given, others, notes)
        files, shown = [path / file for file in inner], [given / file for file in inner]
        unread = _unread_in(given, others)
        if unread and not files:
            raise EarbenchError(describe_passed_over(next(iter(unread.values()))))
        if not files and is_truth:
            problem = f"{given}: there are no annotation files here. Check the path."
            raise EarbenchError(" ".join([problem, *notes]))
    gathered = _Gathered(is_folder, keeps_columns=not is_scored)
    for file, name in zip(files, shown, strict=True):
        gathered.add(_read(name, columns, is_truth=is_truth, is_scored=is_scored), file, name)
    if gathered.uem_ranges and not gathered.parts:
        raise EarbenchError(
            f"{given}: a UEM has no events, only the ranges to judge. Give it with --annotated."
        )
    source = gathered.source(path, may_be_points, _CHOOSE_LABELS if is_truth else _CHOOSE_RESULTS)
    return replace(source, notes=[*notes, *source.notes], unread=unread)


def read_as_one_table(
    given: Path, columns: Mapping[str, str], others: Collection[Path] = (), *, is_truth: bool
) -> Annotations:
    """Read a file or a folder with all its columns, and name each event's recording."""
    source = read_source(given, columns, others, is_truth=is_truth, is_scored=False)
    names = source.short(source.recordings)
    events = replace(source.placed.events, file=objects(names)[source.placed.recording])
    notes = [*source.notes, *source.doubtful_texts]
    if source.unjudged or source.annotated or source.uem:
        notes.append(f"{given}: it also says which stretches are not judged, which is left out.")
    return Annotations(events, "folder", tuple(names), notes=tuple(notes))


@dataclass
class _Gathered:
    """What the files of one source say. Each file's recordings have their own places in `named`."""

    is_folder: bool
    keeps_columns: bool
    named: list[tuple[Path, str]] = field(default_factory=list)
    parts: list[Placed] = field(default_factory=list)
    results: list[ResultFile] = field(default_factory=list)
    unjudged: dict[int, Events] = field(default_factory=dict)
    annotated: dict[int, Edges] = field(default_factory=dict)
    uem_ranges: dict[tuple[Path, str], Edges] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    doubtful_texts: dict[str, frozenset[str]] = field(default_factory=dict)
    names_recordings: bool = False

    def add(self, annotations: Annotations, file: Path, shown: Path) -> None:
        """Take in one file, which messages call `shown`."""
        self.notes += (x for x in annotations.notes if x not in annotations.doubtful_texts)
        self.doubtful_texts |= annotations.doubtful_texts
        ranges = annotated_by_recording(annotations, file)
        if annotations.format == "uem":
            self.uem_ranges |= {(file, recording): edges for recording, edges in ranges.items()}
            return
        self.names_recordings |= bool(annotations.recordings)
        names, place = _recordings_of(annotations, file)
        first = len(self.named)
        if (stretches := unjudged_by_recording(annotations, file)) or ranges:
            position = {recording: at for at, recording in enumerate(names, first)}
            self.annotated |= {position[key.replace("\\", "/")]: x for key, x in ranges.items()}
            self.unjudged |= {position[key.replace("\\", "/")]: x for key, x in stretches.items()}
        events = annotations.events if self.keeps_columns else for_scoring(annotations.events)
        self.parts.append(Placed(events, place + first))
        self.named += ((file, name) for name in names)
        if self.is_folder and len(names) == 1:
            self.results.append(ResultFile(shown, annotations.format, annotations.events))
        elif self.is_folder:
            split = split_by_recording(annotations, file)
            by_name = {key.replace("\\", "/"): events for key, events in split.items()}
            self.results += (ResultFile(shown, annotations.format, by_name[key]) for key in names)

    def source(self, path: Path, may_be_points: bool, advice: str) -> Source:
        """Number the recordings, and count once what several files repeat."""
        names = tell_apart(self.named) if self.is_folder else [name for _, name in self.named]
        parts = self.parts
        if self.results:
            names = spell_alike(self.results, names)
            is_counted = _are_counted(self.results, names, may_be_points, advice)
            parts = [part.select(is_counted[part.recording]) for part in parts]
        recordings = {name: number for number, name in enumerate(dict.fromkeys(names))}
        numbers = np.array([recordings[name] for name in names], dtype=np.intp)
        parts = [replace(part, recording=numbers[part.recording]) for part in parts]

        unjudged = None
        if self.unjudged:
            unjudged = Placed.of(list(self.unjudged.values()))
            unjudged = replace(unjudged, recording=numbers[list(self.unjudged)][unjudged.recording])
        annotated: dict[int, Edges] = {}
        for at, edges in self.annotated.items():
            annotated[int(numbers[at])] = annotated.get(int(numbers[at]), ()) + edges
        files: dict[str, list[Path]] = {}
        for name, (file, _) in zip(names, self.named, strict=True):
            files.setdefault(name, []).append(file)
        uem_files = list(dict.fromkeys(file for file, _ in self.uem_ranges))
        return Source(
            path,
            self.is_folder,
            recordings,
            Placed.join(parts, keeps_columns=self.keeps_columns),
            self.names_recordings,
            self.notes,
            unjudged=unjudged,
            annotated=annotated,
            uem=ListedRanges(self.uem_ranges, None, uem_files) if uem_files else None,
            files=files,
            doubtful_texts=self.doubtful_texts,
        )


def _read(
    path: Path, columns: Mapping[str, str], *, is_truth: bool, is_scored: bool
) -> Annotations:
    try:
        if is_truth:
            return read_annotations(path, columns=columns)
        return read_as_estimate(lambda chosen: read_annotations(path, columns=chosen), columns)
    except EarbenchError as error:
        if not is_scored or "--column" not in str(error):
            raise
        # --column would also be applied to the other side, which may not have that column.
        option = "--truth-column" if is_truth else "--estimate-column"
        advice = f"To name a column of this side alone, use {option}."
        raise EarbenchError(f"{error} {advice}") from error


def _are_counted(
    results: list[ResultFile], recordings: list[str], may_be_points: bool, advice: str
) -> Mask:
    """Say of each file's results for a recording whether they count, or are a copy."""
    by_recording: dict[str, list[int]] = {}
    for number, recording in enumerate(recordings):
        by_recording.setdefault(recording, []).append(number)
    is_counted = np.ones(len(results), dtype=bool)
    for numbers in by_recording.values():
        if len(numbers) == 1:
            continue
        files = [results[number] for number in numbers]
        if may_be_points:
            _refuse_repeated_labels(files)
        is_counted[numbers] = [len(events) > 0 for events in without_copies(files, advice)]
    return is_counted


def _refuse_repeated_labels(files: list[ResultFile]) -> None:
    """Operating points may be equal, or share no detection, and must still not be pooled."""
    owners: dict[object, Path] = {}
    for file in files:
        for label in file.label_set:
            if (owner := owners.setdefault((file.kind, label), file.path)) != file.path:
                raise DoubledError(
                    f"{owner} and {file.path} both have events of one label for one recording, "
                    f"which could count twice. {_CHOOSE_RESULTS}"
                )


def _recordings_of(annotations: Annotations, file: Path) -> tuple[list[str], Indices]:
    """Return the recordings that a file is about, and which of them each event belongs to."""
    events = annotations.events
    names = [name.replace("\\", "/") for name in annotations.recordings]
    if len(set(names)) <= 1:
        [name] = split_by_recording(annotations, file)
        return [name.replace("\\", "/")], np.zeros(len(events), dtype=np.intp)
    place = {name: at for at, name in enumerate(annotations.recordings)}
    return names, np.fromiter(map(place.__getitem__, events.file.tolist()), np.intp, len(events))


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
