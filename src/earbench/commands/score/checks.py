"""Refusing truth and detections that can be read, but whose score would be meaningless."""

from collections.abc import Collection, Sequence

import numpy as np

from earbench.commands.score.joining import Joined
from earbench.commands.score.source import Source
from earbench.errors import EarbenchError, some
from earbench.formats.fields.columns import UNKNOWN_LABELS, UNKNOWN_RECORDINGS
from earbench.formats.yaml_files import shown_path
from earbench.scoring import Scoring


def require_shared_recording(truth: Source, estimate: Source, joins: Sequence[Joined]) -> None:
    """Refuse a tool whose every output is about a recording that the truth does not have."""
    strays = [name for joined in joins for name in joined.unannotated]
    if strays and all(len(joined.without_output) == len(truth.recordings) for joined in joins):
        raise EarbenchError(
            f"{shown_path(estimate.path)}: no recording has both truth and detections. The truth "
            f"is about {some(truth.short(truth.recordings), 3)}, and the detections are about "
            f"{some(dict.fromkeys(strays), 3)}. Name the files, or their rows, alike."
        )


def require_known_columns(
    truth: Source, estimate: Source, scoring: Scoring, named_fields: Collection[str]
) -> None:
    """Refuse if neither side's labels, or recordings, were recognised, as any would then match."""
    doubts = {"file": (UNKNOWN_RECORDINGS, "recordings")}
    if not scoring.collapse:
        doubts["label"] = (UNKNOWN_LABELS, "labels")
    for field, (doubt, things) in doubts.items():
        notes = [next((x for x in side.notes if doubt in x), None) for side in (truth, estimate)]
        if all(notes) and field not in named_fields:
            raise EarbenchError(
                f"{notes[0]} The detections have such a column too, so different {things} would "
                f"match. If they should, add --column {field}=none."
            )


def require_extent(truth: Source, estimate: Source, scoring: Scoring) -> None:
    """Refuse to look for overlaps between points, unless they lie on the same instants."""
    true, found = truth.placed.events, estimate.placed.events
    are_points = all(len(side) and (side.start == side.end).all() for side in (true, found))
    if scoring.mode == "overlap" and are_points:
        fewer, more = sorted((true.start, found.start), key=len)
        if not np.isin(fewer, more).all():
            raise EarbenchError(
                f"{shown_path(estimate.path)}: these events and the true ones are all points, "
                "which overlap only if they are equal. Add --mode onset, or name a column of end "
                "times with --column end=NAME."
            )
