"""One recording's events, each marked as found or missed, and as right or wrong."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from earbench.events import Events, Indices, Mask, Objects
from earbench.scoring.corpus import Corpus, Recording
from earbench.scoring.labels import UNLABELLED
from earbench.scoring.links import link
from earbench.scoring.options import Scoring
from earbench.scoring.trial import Side, Trial


@dataclass(frozen=True, eq=False)
class Marks:
    """The events as they were judged: relabelled, sifted, merged and cut to the annotated range."""

    truth: Events
    found: Events
    # Per detection.
    right: Mask
    # Per true event: the position of a detection that found it, or -1.
    partner: Indices

    @property
    def hit(self) -> Mask:
        """Whether each true event was found."""
        return self.partner >= 0

    def to_json(self) -> dict[str, Any]:
        """Return the marks as JSON data."""
        return {
            "truth": self.truth.to_json(),
            "found": self.found.to_json(),
            "hit": self.hit.tolist(),
            "right": self.right.tolist(),
            "partner": self.partner.tolist(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Undo `to_json`."""
        return cls(
            Events.from_json(data["truth"]),
            Events.from_json(data["found"]),
            np.asarray(data["right"], dtype=bool),
            np.asarray(data["partner"], dtype=np.intp),
        )


def mark_recording(recording: Recording, scoring: Scoring) -> Marks:
    """Judge each event. In segment mode, events that share a segment count as overlapping."""
    trial = Trial(Corpus.of([recording]), scoring)
    found = trial.answers(trial.sift(trial.passing))
    links = link(trial.truth, found, scoring)
    labels = np.array([None if name == UNLABELLED else name for name in trial.labels], dtype=object)
    return Marks(
        _as_events(trial.truth, recording.truth, labels),
        _as_events(found, recording.found, labels),
        links.right,
        links.partner,
    )


def _as_events(side: Side, given: Events, labels: Objects) -> Events:
    timeless = np.isnan(np.fmin(given.start, given.end))[side.source] | np.isinf(side.end)
    return Events(
        start=np.where(timeless, np.nan, side.start),
        end=np.where(timeless, np.nan, side.end),
        low=side.low,
        high=side.high,
        label=labels[side.label],
        score=np.where(np.isinf(side.score), np.nan, side.score),
        file=given.file[side.source],
        extra={name: column[side.source] for name, column in given.extra.items()},
    )
