"""Who spoke when: the diarization error rate (DER) and the Jaccard error rate (JER).

Found speakers are mapped one to one to true ones, so that they share the most time. Overlapping
speech is scored. The figures are those of pyannote.metrics, whose collar is twice as wide as
this one, which lies on each side of a true boundary, as in NIST's md-eval.
"""

from collections.abc import Iterable, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.details.transcripts import Timeline, Timelines, Turn
from earbench.core.events import NO_EVENTS, Events, Floats, Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Ratio
from earbench.core.ratios import measure_counts
from earbench.errors import EarbenchError

_MOST_PAIRS = 10_000_000
_MOST_DRAWN, _MOST_TURNS_DRAWN = 6, 1500
# Shorter stretches are only the rounding of times that were meant to be equal.
_SHORTEST_S = 1e-6


def _rate(
    name: str, title: str, numerator: str, denominator: str = "speech_s", *, description: str
) -> Ratio:
    """False alarms can take a rate above 1, so it is not a share."""
    return Ratio(
        name,
        title,
        better="lower",
        is_headline=name == "der",
        worst=1.0,
        numerator=numerator,
        denominator=denominator,
        scale="positive",
        description=description,
    )


_RATES = (
    _rate(
        "der",
        "DER",
        "error_s",
        description="The diarization error rate: the sum of `missed_speech`, `false_alarm` "
        "and `confusion`. It equals that of pyannote.metrics. As there, turns of "
        "one speaker that overlap each other count twice.",
    ),
    _rate(
        "missed_speech",
        "missed speech",
        "missed_speech_s",
        description="`missed_speech_s` divided by `speech_s`.",
    ),
    _rate(
        "false_alarm",
        "false alarm",
        "false_alarm_s",
        description="`false_alarm_s` divided by `speech_s`.",
    ),
    _rate(
        "confusion", "confusion", "confusion_s", description="`confusion_s` divided by `speech_s`."
    ),
    _rate(
        "jer",
        "JER",
        "speaker_errors",
        "speakers",
        description="The Jaccard error rate: the mean over true speakers of 1 minus the "
        "intersection over union with the speaker who was mapped to them.",
    ),
)
METRICS = (
    *_RATES,
    Ratio(
        "speech_s",
        "speech",
        "s",
        numerator="speech_s",
        description="The length of all true turns that are judged.",
    ),
    Ratio(
        "missed_speech_s",
        "missed time",
        "s",
        "lower",
        numerator="missed_speech_s",
        description="True speech for which too few speakers were found.",
    ),
    Ratio(
        "false_alarm_s",
        "false time",
        "s",
        "lower",
        numerator="false_alarm_s",
        description="Found speech beyond the number of true speakers.",
    ),
    Ratio(
        "confusion_s",
        "confused time",
        "s",
        "lower",
        numerator="confusion_s",
        description="Speech that was given to the wrong speaker.",
    ),
)


class Diarized(NamedTuple):
    """One recording's counts, and the true speaker of each found one that has any."""

    counts: dict[str, float]
    mapping: dict[str, str]


class _Side:
    """The turns of one side, as positions among a recording's boundaries."""

    def __init__(self, turns: Events, edges: Floats) -> None:
        self.names, self.speakers = np.unique(turns.label.astype(str), return_inverse=True)
        self.first, self.last = (np.searchsorted(edges, x) for x in (turns.start, turns.end))
        self._size = len(edges)

    def active(self, speaker: int | None = None) -> Indices:
        """Count the turns, of one speaker or of all, between each two boundaries."""
        own = slice(None) if speaker is None else self.speakers == speaker
        return _count_open(self.first[own], self.last[own], self._size)


def diarize(
    truth: Events,
    found: Events,
    collar: float = 0,
    annotated: Sequence[float] | None = None,
    unjudged: Events = NO_EVENTS,
) -> Diarized:
    """Score one recording. `annotated` has the starts and ends, in turn, of all that is judged."""
    from scipy.optimize import linear_sum_assignment

    truth, found = _turns(truth, "The truth"), _turns(found, "The diarizer's output")
    marks = np.concatenate([truth.start, truth.end])
    skipped = np.append(marks - collar, unjudged.start), np.append(marks + collar, unjudged.end)
    ranges = np.asarray(annotated or [], float)
    edges = np.unique(np.concatenate([[0], marks, found.start, found.end, *skipped, ranges]))

    def covered(starts: Floats, ends: Floats) -> Indices:
        return _count_open(np.searchsorted(edges, starts), np.searchsorted(edges, ends), len(edges))

    seconds = np.diff(edges) * (covered(*skipped) == 0)
    seconds *= covered(ranges[::2], ranges[1::2]) > 0 if annotated else 1
    seconds[seconds < _SHORTEST_S] = 0
    true, given = _Side(truth, edges), _Side(found, edges)
    if len(true.names) * len(given.names) > _MOST_PAIRS:
        raise EarbenchError(
            f"A recording has {len(true.names):,} true speakers and {len(given.names):,} found "
            "ones. Are the labels those of speakers?"
        )
    shared, talks = np.zeros((len(true.names), len(given.names))), np.zeros(len(true.names), bool)
    for speaker in range(len(true.names)):
        so_far = np.concatenate([[0], np.cumsum(seconds * true.active(speaker))])
        during = so_far[given.last] - so_far[given.first]
        shared[speaker] = np.bincount(given.speakers, during, len(given.names))
        talks[speaker] = so_far[-1] > 0
    right_s, likeness, mapping = 0.0, 0.0, {}
    for speaker, other in np.transpose(linear_sum_assignment(shared, maximize=True)).tolist():
        if shared[speaker, other] > 0:
            x, y = true.active(speaker), given.active(other)
            right_s += float(seconds @ np.minimum(x, y))
            likeness += float(seconds @ (x * y > 0) / (seconds @ (x + y > 0)))
            mapping[str(given.names[other])] = str(true.names[speaker])
    x, y = true.active(), given.active()
    errors = {
        "missed_speech_s": float(seconds @ np.maximum(x - y, 0)),
        "false_alarm_s": float(seconds @ np.maximum(y - x, 0)),
        "confusion_s": max(0.0, float(seconds @ np.minimum(x, y)) - right_s),
    }
    counts = {"speech_s": float(seconds @ x), "error_s": sum(errors.values()), **errors}
    counts |= {"speakers": int(talks.sum()), "speaker_errors": max(0, int(talks.sum()) - likeness)}
    return Diarized({name: round(value, 9) for name, value in counts.items()}, mapping)


def measure_diarization(
    recordings: Iterable[tuple[str, Events, Events, Diarized]], where: Where, collar: float
) -> list[Measurement | Detail]:
    """Pool recordings, each given with its name, its true turns and its found ones."""
    totals: dict[str, dict[str, float]] = {}
    worst: list[tuple[float, Timeline]] = []
    for name, truth, found, (counts, mapping) in recordings:
        own = totals.setdefault(name, {})
        own |= {key: own.get(key, 0) + value for key, value in counts.items()}
        if len(worst) < _MOST_DRAWN or counts["error_s"] > worst[-1][0]:
            der = counts["error_s"] / counts["speech_s"] if counts["speech_s"] else None
            worst.append((counts["error_s"], _timeline(name, der, truth, found, mapping)))
            worst = nlargest(_MOST_DRAWN, worst, key=lambda pair: pair[0])
    keys = {name for metric in METRICS for name in (metric.numerator, metric.denominator) if name}
    columns = {key: [own[key] for own in totals.values()] for key in keys}
    notes = [
        f"Overlapping speech is scored, with a collar of {collar:g} s on each side of a boundary."
    ]
    return [
        *measure_counts(METRICS, list(totals), columns, where, truth="speech_s"),
        declare(METRICS, where, columns=[Column.of(x, "der") for x in _RATES], notes=notes),
        Timelines([timeline for _, timeline in worst]).at(where),
    ]


def _turns(events: Events, whose: str) -> Events:
    if not (np.isfinite(events.start) & np.isfinite(events.end)).all():
        raise EarbenchError(f"{whose} has a turn without a start or an end.")
    return events.select(events.end - events.start > _SHORTEST_S)


def _count_open(first: Indices, last: Indices, size: int) -> Indices:
    changes = np.bincount(first, minlength=size) - np.bincount(last, minlength=size)
    return np.cumsum(changes)[:-1]


def _timeline(
    name: str, der: float | None, truth: Events, found: Events, mapping: dict[str, str]
) -> Timeline:
    """A recording with very many turns is drawn from its start, as far as they fit."""
    starts = np.sort(np.concatenate([truth.start, found.start]))
    until = starts[_MOST_TURNS_DRAWN] if len(starts) > _MOST_TURNS_DRAWN else np.inf

    def turns(events: Events) -> list[Turn]:
        shown = events.select(events.start < until)
        columns = shown.start.round(2).tolist(), shown.end.round(2).tolist(), map(str, shown.label)
        return list(map(Turn, *columns))

    renamed = [
        x._replace(speaker=mapping.get(x.speaker, f"{x.speaker} (extra)")) for x in turns(found)
    ]
    return Timeline(name, der, turns(truth), renamed)
