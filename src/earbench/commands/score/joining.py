"""Joining an estimate's recordings to the truth's, by name."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbench.commands.score.source import Source
from earbench.core.events import fold, label_lists
from earbench.errors import EarbenchError, some
from earbench.formats import RecordingIndex
from earbench.formats.corpus.folders import describe_passed_over
from earbench.scoring.corpus import Placed


@dataclass(frozen=True, eq=False)
class Joined:
    """A tool's detections for the annotated recordings, and the recordings that did not pair."""

    found: Placed
    without_output: list[str]
    unannotated: list[str]
    warnings: list[str]


def join(truth: Source, estimate: Source) -> Joined:
    """Give each annotated recording its detections, by name and never by order."""
    pairs = truth.pair(estimate.recordings)
    warnings = []
    if not pairs and truth.is_one_recording and estimate.is_one_recording:
        pairs = dict(zip(estimate.recordings, truth.recordings, strict=True))
        if truth.names_recordings and estimate.names_recordings:
            warnings.append(
                f"The truth is about {some(truth.short(truth.recordings))} and the detections are "
                f"about {some(estimate.short(pairs))}. They are scored as one recording."
            )
    numbers = [truth.recordings[pairs[x]] if x in pairs else -1 for x in estimate.recordings]
    found = Placed(estimate.placed.events, np.array(numbers, np.intp)[estimate.placed.recording])
    found = found.select(found.recording >= 0)

    answered = set(pairs.values())
    only_true = [name for name in truth.recordings if name not in answered]
    only_found = [name for name in estimate.recordings if name not in pairs]
    _refuse_unread(estimate, only_true)
    _refuse_unread(truth, only_found)
    warnings += [*_encoding_notes(truth, estimate), *_encoding_notes(estimate, truth)]
    without_output, unannotated = truth.short(only_true), estimate.short(only_found)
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
    doubts = source.doubtful_texts.items()
    return [note for note, texts in doubts if not known.issuperset(map(fold, texts))]
