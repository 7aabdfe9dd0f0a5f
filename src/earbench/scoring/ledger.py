"""What each recording adds to each label's counts, and down to which threshold it does so."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from earbench.events import Floats, Indices, Mask
from earbench.scoring.links import Links, covered_share, in_segments, link, meet
from earbench.scoring.options import Scoring
from earbench.scoring.spans import Keys, depth, keys, paint_max, run_starts
from earbench.scoring.trial import Side, Trial, merge

# Kinds of entry. A cross-trigger on the label numbered n is of kind CROSS + n.
TRUTH, HIT, FALSE, DETECTION, CROSS = range(5)
KINDS = ("truth", "hit", "false", "detection")

MOST_THRESHOLDS = 200
_FEWEST_THRESHOLDS = 10
_EVENTS_PER_SWEEP = 3_000_000


@dataclass(frozen=True, eq=False)
class Ledger:
    """Entry i adds `amount[i]` to one kind of count, at every threshold up to `level[i]`."""

    recording: Indices
    label: Indices
    kind: Indices
    level: Floats
    amount: Floats

    @classmethod
    def of(cls, kind: Any, recording: Indices, label: Indices, level: Any, amount: Any = 1) -> Self:
        """Build entries; a kind, level or amount may be one for all."""
        count = len(recording)
        numbers = (np.full(count, value, dtype=float) for value in (level, amount))
        return cls(recording, label, np.full(count, kind, dtype=np.intp), *numbers)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Join end to end."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def select(self, which: Mask | Indices) -> Self:
        """Return the entries at a mask or at some positions."""
        if which.dtype == bool and which.all():
            return self
        return type(self)(*[column[which] for column in vars(self).values()])

    def by_label(self) -> Iterator[tuple[int, Self]]:
        """Yield each label that occurs, with its entries."""
        sizes = np.bincount(self.label)
        labels = sizes.nonzero()[0]
        if len(labels) == 1:
            return iter([(int(labels[0]), self)])
        members = np.split(self.label.argsort(kind="stable"), sizes[labels].cumsum()[:-1])
        return zip(labels.tolist(), map(self.select, members), strict=False)

    def summed(self, level: float) -> Self:
        """Return one entry, at `level`, for each recording, label and kind that is not zero."""
        labels, kinds = self.label.max(initial=0) + 1, self.kind.max(initial=0) + 1
        cell = (self.recording * labels + self.label) * kinds + self.kind
        cells, amount = sum_by(cell, self.amount)
        recording, label = np.divmod(cells // kinds, labels)
        return self.of(cells % kinds, recording, label, level, amount)


def sum_by(key: Indices, amount: Floats) -> tuple[Indices, Floats]:
    """Return the keys whose amounts do not cancel, in order, and their sums."""
    if len(key) and key.max() < 4 * len(key):
        sums = np.bincount(key, amount)
        distinct = sums.nonzero()[0]
        return distinct, sums[distinct].astype(float)
    distinct, position = np.unique(key, return_inverse=True)
    sums = np.bincount(position, amount)
    return distinct[sums != 0], sums[sums != 0].astype(float)


def judge(trial: Trial, found: Side, links: Links | None = None) -> Ledger:
    """Count events, or in segment mode segments."""
    truth, scoring = trial.truth, trial.scoring
    if scoring.mode == "segment":
        return Segments(trial, found).ledger()
    links = links or link(truth, found, scoring)
    hit, false = links.hit, ~links.right
    parts = []
    if scoring.mode == "psds":
        if scoring.alpha_ct:
            parts = _cross_triggers(truth, found.select(false), scoring.option("cttc"))
        # psds_eval holds nothing against a detection that lies outside its recording.
        false &= ~(found.start >= trial.duration[found.recording])
    parts += [
        Ledger.of(TRUTH, truth.recording, truth.label, np.inf),
        Ledger.of(HIT, truth.recording[hit], truth.label[hit], found.score[links.partner[hit]]),
        Ledger.of(FALSE, found.recording[false], found.label[false], found.score[false]),
        Ledger.of(DETECTION, found.recording, found.label, found.score),
    ]
    return Ledger.join(parts)


def sweep(trial: Trial) -> Ledger:
    """Count at every threshold.

    What is merged depends on what a threshold lets through. So if any detections do merge, they
    are judged anew at each of a limited number of thresholds, spread evenly over the scores.
    """
    detections = trial.detections
    if trial.merge_gap is None or len(merge(detections, trial.merge_gap)) == len(detections):
        return judge(trial, trial.answers(trial.sift(), sweeping=True))
    affordable = _EVENTS_PER_SWEEP // (len(detections) + len(trial.truth))
    count = min(MOST_THRESHOLDS, max(_FEWEST_THRESHOLDS, affordable))
    levels = spread(np.unique(detections.score), count)
    if isinstance(trial.scoring.threshold, int | float):
        levels = np.union1d(levels, [trial.scoring.threshold])
    return as_changes(
        (level, judge(trial, trial.sift(detections.score >= level))) for level in levels[::-1]
    )


def as_changes(points: Iterable[tuple[float, Ledger]]) -> Ledger:
    """Write separate operating points, in order of falling level, as changes from each other."""
    changes: list[Ledger] = []
    undo: list[Ledger] = []
    for level, ledger in points:
        counts = ledger.summed(level)
        changes.append(Ledger.join([counts, *undo]).summed(level))
        undo = [replace(counts, amount=-counts.amount)]
    joined = Ledger.join(changes)
    return replace(joined, level=np.where(joined.kind == TRUTH, np.inf, joined.level))


def spread(values: NDArray[Any], most: int) -> NDArray[Any]:
    """Pick at most so many values, evenly, with the first and the last."""
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most).round().astype(np.intp)]


class Segments:
    """Runs of segments in which nothing changes, so that a long recording costs nothing more."""

    def __init__(self, trial: Trial, found: Side) -> None:
        truth, found = in_segments(trial.truth, trial.scoring), in_segments(found, trial.scoring)
        edges, (true_first, true_stop, first, stop) = _edges(
            [keys(side.group, time) for side in (truth, found) for time in (side.start, side.end)]
        )
        self._start, self._end = edges.imag[:-1], edges.imag[1:]
        runs = len(self._start)
        group = edges.real[:-1].astype(np.intp)
        self._recording, self._label = np.divmod(group, max(len(trial.labels), 1))
        self._true = depth(true_first, true_stop, runs) > 0
        self._found = depth(first, stop, runs) > 0
        self._score = paint_max(found.score, first, stop, runs)

    def ledger(self) -> Ledger:
        """Count the segments."""
        true, found, length = self._true, self._found, self._end - self._start
        masks = {TRUTH: true, HIT: true & found, FALSE: found & ~true, DETECTION: found}
        return Ledger.join(
            [
                Ledger.of(
                    kind,
                    self._recording[mask],
                    self._label[mask],
                    np.inf if kind == TRUTH else self._score[mask],
                    length[mask],
                )
                for kind, mask in masks.items()
            ]
        )

    def substitutions(self, recordings: int) -> Floats:
        """Count, per recording, how often a segment has both a missed label and a false one."""
        edges, (missed_first, missed_stop, false_first, false_stop) = _edges(
            [
                keys(self._recording[mask], time[mask])
                for mask in (self._true & ~self._found, self._found & ~self._true)
                for time in (self._start, self._end)
            ]
        )
        length = np.diff(edges.imag)
        both = np.minimum(
            depth(missed_first, missed_stop, len(length)),
            depth(false_first, false_stop, len(length)),
        )
        return np.bincount(edges.real[:-1].astype(np.intp), both * length, recordings).astype(float)


def _edges(parts: list[Keys]) -> tuple[Keys, list[Indices]]:
    """Return the distinct keys in order, and where those of each part stand among them."""
    joined = np.concatenate(parts)
    order = joined.argsort(kind="stable")
    joined = joined[order]
    new = run_starts(joined)
    place = np.empty(len(order), dtype=np.intp)
    place[order] = new.cumsum() - 1
    return joined[new], np.split(place, np.cumsum([len(part) for part in parts[:-1]]))


def _cross_triggers(truth: Side, false: Side, cttc: float) -> list[Ledger]:
    """Find the false alarms that true events of another label cover well enough."""
    parts = []
    for detection, true in meet(
        false.ignoring_labels(), truth.ignoring_labels(), Scoring()
    ).pairs():
        share = covered_share(false, detection, truth, true)
        both, position = np.unique(detection << 32 | truth.label[true], return_inverse=True)
        detection, other = both >> 32, both & 0xFFFFFFFF
        crossed = (np.bincount(position, share) >= cttc) & (other != false.label[detection])
        culprit = false.select(detection[crossed])
        parts.append(
            Ledger.of(CROSS + other[crossed], culprit.recording, culprit.label, culprit.score)
        )
    return parts
