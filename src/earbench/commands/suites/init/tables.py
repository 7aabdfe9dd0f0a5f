"""What the label files of a folder are, and which recordings each is about."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats import (
    Annotations,
    find_annotation_files,
    join_recordings,
    read_annotations,
    recording_name,
    split_by_recording,
)

_MACHINE_FORMATS = (
    "birdnet",
    "basic_pitch",
    "hoplite",
    "pamguard",
    "perch",
    "batdetect2_csv",
    "ap_",
    "label_studio_predictions",
)


@dataclass(eq=False)
class LabelFile:
    """`recordings` are the names that it gives, and `audio` the files found for them."""

    path: Path
    recordings: list[str]
    mode: str
    is_output: bool
    last_start: float | None
    only_limits: bool = False
    """Whether it only says which stretches were annotated, as a UEM does."""
    audio: list[Path] = field(default_factory=list)
    ranges: Path | None = None
    """The UEM, or the folder of them, that limits its labels."""

    @property
    def is_empty(self) -> bool:
        """Whether it holds no events."""
        return self.last_start is None and self.mode != "clip"

    @property
    def ending(self) -> str:
        """What follows the recording's name, such as `.selections.txt`."""
        return self.path.name.removeprefix(recording_name(self.path.name))

    @property
    def is_beside_audio(self) -> bool:
        """Whether its one recording has its name and its folder."""
        [audio, *others] = self.audio
        return not others and recording_name(audio) == recording_name(self.path) == (
            recording_name(self.recordings[0])
        )


def read_tables(root: Path, left_out: list[str]) -> list[LabelFile]:
    """Read the files under `root`, adding to `left_out` why any cannot be."""
    tables = []
    for path in find_annotation_files(root):
        try:
            read = read_annotations(path)
        except EarbenchError as error:
            left_out.append(str(error))
            continue
        events = read.events
        mode = "overlap"
        if len(events) and np.isnan(events.start).all():
            mode = "clip"
        elif len(events) and (events.start == events.end).all():
            mode = "onset"
        names = list(split_by_recording(read, path))
        last_start = float(events.start.max()) if len(events) and mode != "clip" else None
        is_output, only_limits = _is_detector_output(path, read), read.format == "uem"
        tables.append(LabelFile(path, names, mode, is_output, last_start, only_limits))
    # A detector that found nothing leaves an empty file, named like its others.
    endings = {(each.path.parent, each.ending) for each in tables if each.is_output}
    for table in tables:
        if (table.path.parent, table.ending) in endings and table.is_empty:
            table.is_output = True
    return tables


def _is_detector_output(path: Path, read: Annotations) -> bool:
    """People rate their certainty in whole numbers, if at all; detectors give fractions."""
    return (
        read.format.startswith(_MACHINE_FORMATS)
        # In JAMS, a fraction may be the share of listeners who agreed.
        or (bool((read.events.score % 1 > 0).any()) and read.format != "jams")
        or (read.format == "kaleidoscope" and not read.columns.get("label", "").endswith("AL ID"))
        or bool(re.search(r"birdnet|\.(results|detections|predictions)\.", path.name.casefold()))
    )


def find_audio(tables: Sequence[LabelFile], audio: Sequence[Path], left_out: list[str]) -> None:
    """Give each table its recordings: those beside it, else those that its names fit."""
    by_stem: dict[str, list[Path]] = {}
    for path in audio:
        by_stem.setdefault(recording_name(path), []).append(path)
    elsewhere = []
    for table in tables:
        places = [table.path.parent / name.replace("\\", "/") for name in table.recordings]
        beside = [by_stem.get(recording_name(place), []) for place in places]
        if all(len(paths) == 1 for paths in beside):
            table.audio = [paths[0] for paths in beside]
        else:
            elsewhere.append(table)
    names = list(map(str, audio))
    groups: dict[object, list[LabelFile]] = {}
    for table in elsewhere:
        kind = table.ending if len(table.recordings) == 1 else table.path
        groups.setdefault(kind, []).append(table)
    for group in groups.values():
        try:
            joined = join_recordings(names, [name for each in group for name in each.recordings])
        except EarbenchError as error:
            left_out += [f"{table.path}: {error}" for table in group]
            continue
        for table in group:
            table.audio = [Path(joined[name]) for name in table.recordings if name in joined]
            if len(tables) == len(audio) == len(table.recordings) == 1 and not table.is_empty:
                table.audio = list(audio)  # one file for one recording: the names do not matter
            if not table.audio:
                left_out.append(f"{table.path}: no recording here has its name.")


def choose_truth(
    tables: list[LabelFile], audio: list[Path], left_out: list[str]
) -> list[LabelFile]:
    """Return the tables whose recordings are all here, and are not labelled already."""
    find_audio(tables, audio, left_out)
    limits: dict[Path, list[Path]] = {}
    for table in (each for each in tables if each.only_limits):
        for path in table.audio:
            limits.setdefault(path, []).append(table.path)
    chosen = []
    labellers: dict[tuple[str, Path], Path] = {}
    for table in (each for each in tables if each.audio and not each.only_limits):
        uems = {uem for path in table.audio for uem in limits.get(path, ())}
        table.ranges = _one_path_for(uems)
        keys = [(table.mode, path) for path in table.audio]
        if absent := len(table.recordings) - len(table.audio):
            left_out.append(
                f"{table.path}: {absent:,} of its {len(table.recordings):,} recordings are not "
                "here. Fetch them, or remove their rows."
            )
        elif uems and table.ranges is None:
            left_out.append(
                f"{table.path}: several UEM files limit its labels. Put those in a folder of "
                "their own."
            )
        elif taken := next((key for key in keys if key in labellers), None):
            left_out.append(
                f"{table.path}: {labellers[taken]} labels {taken[1].name} already, and copies of "
                "a label would count twice."
            )
        else:
            labellers.update(dict.fromkeys(keys, table.path))
            chosen.append(table)
    used = {uem for table in chosen for path in table.audio for uem in limits.get(path, ())}
    left_out += [
        f"{table.path}: it gives stretches to score, but no labels here are about them."
        for table in tables
        if table.only_limits and table.audio and table.path not in used
    ]
    return chosen


def _one_path_for(files: set[Path]) -> Path | None:
    """Return the only file, or else a folder that holds these files and no other labels."""
    if len(files) < 2:
        return next(iter(files), None)
    folder = Path(os.path.commonpath(list(files)))
    return folder if set(find_annotation_files(folder)) == files else None
