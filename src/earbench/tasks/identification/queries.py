"""Queries whose source is known, as `robustness` and `scale` make them.

Only the first match is judged. A query of a stored track is a positive, and any other a negative.
A query on which the tool broke is neither a true positive nor a true negative.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.events import NO_EVENTS, Events
from earbench.core.measurements import Better, Where
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import measure_ratios
from earbench.runs import CaseRecord, Check
from earbench.tasks.detection.verdict import EventVerdict
from earbench.tasks.identification.task import Identification
from earbench.tasks.task import Figures, Heard, Verdict


def _total(name: str, title: str, better: Better, description: str) -> Ratio:
    return Ratio(name, title, "queries", better, numerator=name, description=description)


TPR = Ratio(
    "tpr",
    "TPR",
    None,
    "higher",
    True,
    "guard",
    numerator="true_positives",
    denominator="positives",
    description="The true positive rate: the share of the queries of stored tracks whose first "
    "match is their track.",
)
_TNR = Ratio(
    "tnr",
    "TNR",
    None,
    "higher",
    role="guard",
    numerator="true_negatives",
    denominator="negatives",
    description="The true negative rate: the share of the queries of tracks that are not stored "
    "that get no match.",
)
_RATIOS = (
    TPR,
    _TNR,
    _total("positives", "positives", None, "Queries of stored tracks."),
    _total("true_positives", "found", "higher", "Positives whose first match is their track."),
    _total("false_negatives", "missed", "lower", "Positives that did not get their track first."),
    _total(
        "wrong_track",
        "wrong track",
        "lower",
        "Positives that got another track. They are among the `false_negatives`, although Olaf's "
        "own evaluation leaves them out.",
    ),
    _total("negatives", "negatives", None, "Queries of tracks that are not stored."),
    _total("true_negatives", "true negatives", "higher", "Negatives that got no match."),
    _total("false_positives", "false alarms", "lower", "Negatives that got a match."),
    _total(
        "errors",
        "errors",
        "lower",
        "Queries on which the tool broke, which count against `tpr` and `tnr`. In the step `store` "
        "of `scale`, it counts files.",
    ),
)
_POSITION_ERROR = Metric(
    "position_error_s",
    "position error",
    "s",
    "lower",
    description="How far from its true place in the track a rightly named excerpt was put. This is "
    "the median, and the `statistic` `p90` or `max` gives the others. An exact repeat elsewhere in "
    "the track counts as an error. It is null unless the tool gives a `reference_start`.",
)
_SHOWN = ("tpr", "true_positives", "wrong_track", "tnr", "false_positives", "position_error_s")
_NOTES = (
    "The first match is judged, and a wrong track is a miss. The position error is the median.",
    "Intervals are 95% (Wilson), allowing for queries that share a track.",
)


@dataclass(frozen=True, eq=False)
class Queries(Identification):
    """A query's truth names the tracks that are right answers, its own first. A negative has none.

    The steps that store and delete tracks have the truth None, and only have to succeed.
    """

    # Tracks that share material are not independent. This names each track's group of those.
    groups: Mapping[str, str] = field(default_factory=dict)

    @property
    def metrics(self) -> Sequence[Metric]:
        """The rates, their counts, and the error of position."""
        return [*_RATIOS, _POSITION_ERROR]

    def judge(self, result: Events | None, truth: Any, heard: Heard) -> Verdict:
        """Judge the first match."""
        found = NO_EVENTS if result is None else result
        if truth is None:
            return EventVerdict(found=found)
        checks = [] if result is None else [_check(result, truth)]
        is_right = any(check.passed for check in checks)
        if truth:
            outcomes = ["positives", "true_positives" if is_right else "false_negatives"]
        else:
            outcomes = ["negatives", "true_negatives"] if is_right else ["negatives"]
        if result is None:
            outcomes.append("errors")
        elif len(result) and not is_right:
            outcomes.append("wrong_track" if truth else "false_positives")
        return EventVerdict(checks, dict.fromkeys(outcomes, 1), found=found)

    def record_fields(self, result: Events | None, truth: Any) -> dict[str, Any]:
        """The verdict has the matches, and its check names the right track."""
        return {}

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the outcomes by group of tracks, and take percentiles of the position errors."""
        counts = []
        errors_s: list[float] = []
        for case in cases:
            counts.append((self.groups.get(case.file, case.file), case.counts))
            errors_s += _position_error(case)
        found = measure_ratios(_RATIOS, counts, where)
        for own, percent in (({}, 50), ({"statistic": "p90"}, 90), ({"statistic": "max"}, 100)):
            value = float(np.percentile(errors_s, percent)) if errors_s else None
            found.append(_POSITION_ERROR.measured(value, {**where, **own}))
        titles = {metric.name: metric.title for metric in self.metrics}
        columns = [Column(titles[name], name) for name in _SHOWN]
        columns.append(Column("errors", "errors", needs="nonzero"))
        summary = declare(self.metrics, where, columns=columns, notes=_NOTES, sampled=None)
        return Figures([*found, summary])


def _check(found: Events, tracks: Sequence[str]) -> Check:
    label = tracks[0] if tracks else None
    name = f"{label} as the first match" if label else "no match"
    results = [0] if len(found) else []
    is_right = found.label[0] in tracks if results else not label
    if is_right:
        return Check(name, "event", True, label=label, results=results)
    reason = f"answered {found.label[0]}" if results else "found nothing"
    failed = Check(name, "event", False, reason, label=label, results=results)
    return replace(failed, fault="miss" if label else "false alarm")


def _position_error(case: CaseRecord) -> Iterator[float]:
    """Yield how far from its true place in its track an excerpt was put, if the tool says."""
    found = case.found
    if not (case.excerpt and len(found)) or found.label[0] != case.file:
        return
    try:
        place = float(found.extra["reference_start"][0])
    except (KeyError, TypeError, ValueError):
        return
    # An answer without a start is about the whole query.
    error = abs(place - float(np.nan_to_num(found.start[0])) - case.excerpt[0])
    if np.isfinite(error):
        yield error
