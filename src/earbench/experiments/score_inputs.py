"""The files that `score` is given, read and joined by recording."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from zlib import crc32

import numpy as np

from earbench.errors import EarbenchError, some
from earbench.events import Events, Indices, Mask, fold, label_lists
from earbench.formats import (
    Annotations,
    RecordingIndex,
    find_annotation_files,
    join_recordings,
    read_annotations,
    read_as_estimate,
    recording_name,
    split_by_recording,
)
from earbench.formats.copies import DoubledError, ResultFile, spell_alike, without_copies
from earbench.formats.folders import describe_passed_over, passed_over
from earbench.formats.ranges import (
    Edges,
    ListedRanges,
    annotated_by_recording,
    unjudged_by_recording,
)
from earbench.formats.recordings import tell_apart
from earbench.scoring.corpus import Placed, for_scoring
from earbench.scoring.labels import label_key

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHOOSE_LABELS = "Keep one of these label files in the folder, or merge them into one."
_CHOOSE_RESULTS = (
    "Keep one output per recording in the folder, or name each file as an estimate of its own."
)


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
    # The files of a folder that were not read for their endings, by the recordings they name.
    unread: dict[str, Path] = field(default_factory=dict)
    # Under each note that a file is not Unicode, the labels and names that may be misspelt.
    doubtful_texts: dict[str, frozenset[str]] = field(default_factory=dict)

    @property
    def is_one_recording(self) -> bool:
        """Whether this is a single file about a single recording."""
        return not self.is_folder and len(self.recordings) == 1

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


def read_estimate(
    given: Path,
    columns: Mapping[str, str],
    others: Collection[Path],
    *,
    as_points_of: Source | None,
) -> list[Source]:
    """Read a file or a folder as one source, or as one per file if they are operating points.

    They can be only if `as_points_of` is the truth, and they are about the same recordings.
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
    is_named = are_points and pair_names(as_points_of.recordings, whole.recordings)
    return each_file() if are_points and not is_named else [whole]


def _files_in(folder: Path, others: Collection[Path], notes: list[str]) -> list[Path]:
    """List annotation files from a folder on, without those of `others` that lie in it."""
    path = absolute(folder)
    inner = {other for other in map(absolute, others) if path in other.parents}
    return [
        file.relative_to(path)
        for file in find_annotation_files(path, warn=notes.append)
        if not inner or inner.isdisjoint((file, *file.parents))
    ]


def _unread_in(folder: Path, others: Collection[Path]) -> dict[str, Path]:
    path = absolute(folder)
    inner = {other for other in map(absolute, others) if path in other.parents}
    return {
        name: folder / file.relative_to(path)
        for name, file in passed_over(path).items()
        if inner.isdisjoint((file, *file.parents))
    }


def read_source(
    given: Path,
    columns: Mapping[str, str],
    others: Collection[Path],
    *,
    is_truth: bool,
    may_be_points: bool = False,
) -> Source:
    """Read a file, or a folder without those of the command's `others` paths that lie in it.

    Events that a folder holds in several formats count once. If its files `may_be_points`,
    two of one format with one label for one recording raise `DoubledError`.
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
    named: list[tuple[Path, str]] = []
    results: list[ResultFile] = []
    parts, names_recordings = [], False
    # These two are by position in `named`.
    unjudged: dict[int, Events] = {}
    annotated: dict[int, Edges] = {}
    uem_ranges: dict[tuple[Path, str], Edges] = {}
    read: list[Path] = []
    doubtful_texts: dict[str, frozenset[str]] = {}
    for file, name in zip(files, shown, strict=True):
        annotations = _read(name, columns, is_truth=is_truth)
        notes += (note for note in annotations.notes if note not in annotations.doubtful_texts)
        doubtful_texts |= annotations.doubtful_texts
        ranges = annotated_by_recording(annotations, file)
        if annotations.format == "uem":
            uem_ranges |= {(file, recording): edges for recording, edges in ranges.items()}
            continue
        read.append(name)
        names_recordings |= bool(annotations.recordings)
        names, place = _recordings_of(annotations, file)
        if (stretches := unjudged_by_recording(annotations, file)) or ranges:
            position = {recording: len(named) + at for at, recording in enumerate(names)}
            annotated |= {position[key.replace("\\", "/")]: x for key, x in ranges.items()}
            unjudged |= {position[key.replace("\\", "/")]: x for key, x in stretches.items()}
        parts.append(Placed(for_scoring(annotations.events), place + len(named)))
        named += ((file, name) for name in names)
        if is_folder:
            split = split_by_recording(annotations, file)
            by_name = {key.replace("\\", "/"): events for key, events in split.items()}
            results += (ResultFile(name, annotations.format, by_name[key]) for key in names)
    if uem_ranges and not read:
        raise EarbenchError(
            f"{given}: a UEM has no events, only the ranges to judge. Give it with --annotated."
        )
    names = tell_apart(named) if is_folder else [name for _, name in named]
    names = spell_alike(results, names) if results else names
    advice = _CHOOSE_LABELS if is_truth else _CHOOSE_RESULTS
    is_counted = _are_counted(results, names, may_be_points, advice) if results else None
    if is_counted is not None and not is_counted.all():
        parts = [_select(part, is_counted[part.recording]) for part in parts]
    recordings = {name: number for number, name in enumerate(dict.fromkeys(names))}
    numbers = np.array([recordings[name] for name in names], dtype=np.intp)
    parts = [replace(part, recording=numbers[part.recording]) for part in parts]
    source = Source(path, is_folder, recordings, Placed.join(parts), names_recordings, notes)
    source = replace(source, unread=unread, doubtful_texts=doubtful_texts)
    if uem_ranges:
        uem_files = list(dict.fromkeys(file for file, _ in uem_ranges))
        source = replace(source, uem=ListedRanges(uem_ranges, None, uem_files))
    if unjudged:
        placed = Placed.of(list(unjudged.values()))
        recording_of = numbers[list(unjudged)][placed.recording]
        source = replace(source, unjudged=replace(placed, recording=recording_of))
    for at, edges in annotated.items():
        source.annotated[int(numbers[at])] = source.annotated.get(int(numbers[at]), ()) + edges
    return source


def _read(path: Path, columns: Mapping[str, str], *, is_truth: bool) -> Annotations:
    try:
        if is_truth:
            return read_annotations(path, columns=columns)
        return read_as_estimate(lambda chosen: read_annotations(path, columns=chosen), columns)
    except EarbenchError as error:
        if "--column" not in str(error):
            raise
        # --column would also be applied to the other side, which may not have that column.
        option = "--truth-column" if is_truth else "--estimate-column"
        raise EarbenchError(
            f"{error} To name a column of this side alone, use {option}."
        ) from error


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
            if (owner := owners.setdefault((file.form, label), file.path)) != file.path:
                raise DoubledError(
                    f"{owner} and {file.path} both have events of one label for one recording, "
                    f"which could count twice. {_CHOOSE_RESULTS}"
                )


def _select(part: Placed, which: Mask) -> Placed:
    return Placed(part.events.select(which), part.recording[which])


def _recordings_of(annotations: Annotations, file: Path) -> tuple[list[str], Indices]:
    """Return the recordings that a file is about, and which of them each event belongs to."""
    events = annotations.events
    names = [name.replace("\\", "/") for name in annotations.recordings]
    if len(set(names)) <= 1:
        [name] = split_by_recording(annotations, file)
        return [name.replace("\\", "/")], np.zeros(len(events), dtype=np.intp)
    place = {name: at for at, name in enumerate(annotations.recordings)}
    return names, np.fromiter(map(place.__getitem__, events.file.tolist()), np.intp, len(events))


def pair_names(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """Map each of their recordings that is one of ours to it."""
    # Tables made for each other spell their recordings alike, and need no search.
    if all(name in ours for name in theirs):
        return {name: name for name in theirs}
    return join_recordings(ours, theirs)


@dataclass(frozen=True, eq=False)
class Joined:
    """A tool's detections for the annotated recordings, and the recordings that did not pair."""

    found: Placed
    without_output: list[str]
    unannotated: list[str]
    warnings: list[str]


def join(truth: Source, estimate: Source) -> Joined:
    """Give each annotated recording its detections, by name and never by order."""
    pairs = pair_names(truth.recordings, estimate.recordings)
    warnings = []
    if not pairs and truth.is_one_recording and estimate.is_one_recording:
        pairs = dict(zip(estimate.recordings, truth.recordings, strict=True))
        if truth.names_recordings and estimate.names_recordings:
            warnings.append(
                f"The truth is about {some(truth.short(truth.recordings))} and the detections are "
                f"about {some(estimate.short(pairs))}. They are scored as one recording."
            )
    numbers = [
        truth.recordings[pairs[name]] if name in pairs else -1 for name in estimate.recordings
    ]
    found = replace(
        estimate.placed, recording=np.array(numbers, np.intp)[estimate.placed.recording]
    )
    if not (annotated := found.recording >= 0).all():
        found = Placed(found.events.select(annotated), found.recording[annotated])

    answered = set(pairs.values())
    _refuse_unread(estimate, [name for name in truth.recordings if name not in answered])
    _refuse_unread(truth, [name for name in estimate.recordings if name not in pairs])
    warnings += [*_encoding_notes(truth, estimate), *_encoding_notes(estimate, truth)]
    without_output = truth.short(name for name in truth.recordings if name not in answered)
    unannotated = estimate.short(name for name in estimate.recordings if name not in pairs)
    if not (estimate.is_folder or estimate.names_recordings or len(estimate.placed.events)):
        unannotated = []  # an empty table is about no recording at all
    if without_output and estimate.is_folder:
        warnings.append(
            f"{len(without_output):,} of {len(truth.recordings):,} recordings have no output, so "
            f"their events count as missed: {some(without_output)}."
        )
    if unannotated:
        count = f"{len(unannotated):,} of {len(estimate.recordings):,}"
        warnings.append(
            f"{count} recordings are not annotated, and are left out: {some(unannotated, 10)}. "
            "If they have no calls, list them in --durations and add --exhaustive."
        )
    return Joined(found, without_output, unannotated, warnings)


def _refuse_unread(source: Source, lacking: list[str]) -> None:
    """Refuse a file that was not read, if it is named after a recording that `source` lacks."""
    if source.unread and lacking:
        index = RecordingIndex(lacking)
        for name, path in source.unread.items():
            if index.find(name) is not None:
                raise EarbenchError(describe_passed_over(path))


def _encoding_notes(source: Source, other: Source) -> list[str]:
    """Return the notes on files that are not Unicode, where a label or a name matches nothing."""
    if not source.doubtful_texts:
        return []
    known = {fold(label) for labels in label_lists(other.placed.events) for label in labels}
    known.update(fold(Path(name).name) for name in other.recordings)
    return [
        note
        for note, texts in source.doubtful_texts.items()
        if not known.issuperset(map(fold, texts))
    ]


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
