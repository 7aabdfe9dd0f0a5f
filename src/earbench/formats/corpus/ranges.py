"""The annotated ranges and the unjudged stretches of each recording in a file.

A recording's ranges (`Edges`) are one flat tuple of starts and ends in turn, as scoring takes them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from earbench.core.events import Events
from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.corpus.folders import find_annotation_files
from earbench.formats.corpus.recordings import split_by_recording
from earbench.formats.reading import read_annotations

Edges = tuple[float, ...]


@dataclass(frozen=True)
class ListedRanges:
    """The ranges that the user's file or folder lists."""

    # Under the table that has them, and the recording's name as that table gives it.
    by_recording: Mapping[tuple[Path, str], Edges]
    # Those of a single table that names no recording, and so is about each of them.
    common: Edges | None
    files: list[Path]


def read_ranges(path: Path) -> ListedRanges:
    """Read a UEM, any table of starts and ends, or a folder of them."""
    files = list(find_annotation_files(path, warn=_refuse)) if path.is_dir() else [path]
    by_recording: dict[tuple[Path, str], Edges] = {}
    for file in files:
        table = read_annotations(file)
        if not len(table.annotated):
            table = replace(table, annotated=table.events)
        if not (table.annotated.end > table.annotated.start).all():
            raise EarbenchError(f"{file}: each annotated range needs a start and a later end.")
        ranges = annotated_by_recording(table, file)
        if ranges and not table.recordings and not path.is_dir():
            return ListedRanges({}, next(iter(ranges.values())), files)
        by_recording |= {(file, name): edges for name, edges in ranges.items()}
    if not by_recording:
        raise EarbenchError(f"{path}: there are no ranges here. Give rows of file, start and end.")
    return ListedRanges(by_recording, None, files)


def annotated_by_recording(annotations: Annotations, path: Path) -> dict[str, Edges]:
    """Return the ranges of each recording that has any, named as `split_by_recording` does."""
    if not len(annotations.annotated):
        return {}
    parts = split_by_recording(replace(annotations, events=annotations.annotated), path)
    return {
        name: tuple(np.column_stack([ranges.start, ranges.end]).ravel().tolist())
        for name, ranges in parts.items()
        if len(ranges)
    }


def unjudged_by_recording(annotations: Annotations, path: Path) -> dict[str, Events]:
    """Return the unjudged stretches of each recording that has any."""
    if not len(annotations.unjudged):
        return {}
    parts = split_by_recording(replace(annotations, events=annotations.unjudged), path)
    return {name: part.with_text("file", None) for name, part in parts.items() if len(part)}


def shared_ranges(first: Edges | None, second: Edges | None) -> Edges | None:
    """Return the time that is in both. None stands for all of a recording."""
    if first is None or second is None:
        return first or second
    theirs = np.reshape(second, (-1, 2))
    shared: list[float] = []
    for start, end in np.reshape(first, (-1, 2)):
        cut = theirs.clip(start, end)
        shared += cut[cut[:, 0] < cut[:, 1]].ravel().tolist()
    # An empty tuple would be taken for no limit at all.
    return tuple(shared) or (0.0, 0.0)


def _refuse(problem: str) -> None:
    raise EarbenchError(problem)
