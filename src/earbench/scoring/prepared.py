"""The truth and the detections of all recordings, prepared for matching.

The options apply in this order: label map, choice of labels, threshold, collapsing, merging,
annotated ranges, reach, unjudged stretches. The steps up to collapsing happen once. The later ones
depend on which detections a threshold keeps, so `postprocess` repeats them for each threshold.
A clip's labels are ranked before any is left out, so that no option changes the answer.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from earbench.core.events import (
    ALL_LABELS,
    IS_FRAME,
    NUMBER_FIELDS,
    Events,
    Floats,
    Indices,
    Mask,
    label_lists,
    objects,
)
from earbench.errors import EarbenchError
from earbench.scoring.corpus import Corpus, Placed
from earbench.scoring.labels import COLLAPSED, UNLABELLED, label_key, number_labels
from earbench.scoring.matching.reach import cut_at_reach
from earbench.scoring.matching.unjudged import without_unjudged
from earbench.scoring.options import Scoring
from earbench.scoring.ranges import Ranges
from earbench.scoring.side import Side, merge
from earbench.scoring.spans import SLACK_S, keys, place_in_run, run_starts


class Prepared:
    """A corpus under one way of scoring. `passing` marks detections that reach the threshold."""

    def __init__(self, corpus: Corpus, scoring: Scoring) -> None:
        # A clip's score is that of its best frame, so there is nothing to join in clip mode.
        self.joins_frames = IS_FRAME in corpus.found.events.extra and scoring.mode != "clip"
        if self.joins_frames:
            scoring = _for_frames(scoring, corpus.found.events)
        self.scoring = scoring
        self.names, self.duration = corpus.names, corpus.duration
        self._corpus = corpus
        self.annotated_in_part = bool(corpus.annotated)
        self._ranges = None
        if corpus.annotated or scoring.annotated:
            self._ranges = Ranges.of(corpus.annotated, len(corpus.names), scoring.annotated)
        truth, found = _InputEvents(corpus.truth, scoring), _InputEvents(corpus.found, scoring)
        # The labels of each side after the label map, whether or not they are scored.
        self.true_labels, self.found_labels = truth.names, found.names
        kept = [name for name in (*truth.names, *found.names) if scoring.keeps(name)]
        self.labels, numbers = number_labels(kept)
        if scoring.collapse:
            self.labels, numbers = [COLLAPSED], dict.fromkeys(kept, 0)

        self.truth, _ = self._side(truth, numbers)
        if IS_FRAME in corpus.truth.events.extra:
            # The truth may be given frame by frame too, as ones and zeros.
            self.truth = merge(self.truth.select(self.truth.score >= 0.5), SLACK_S)
        if scoring.collapse:
            # A detection without a label says "something", which is all that is asked here.
            numbers = numbers | {UNLABELLED: 0}
        self.detections, name = self._side(found, numbers)
        self.has_whole_recordings = truth.has_timeless or found.has_timeless
        self.has_several_true_labels = not run_starts(self.truth.source).all()
        self.has_points = scoring.mode == "psds" and any(
            (side.start == side.end).any() for side in (self.truth, self.detections)
        )
        if scoring.merge_overlaps:
            self.truth = merge(self.truth, 0)
        self.unjudged = self._unjudged(corpus.unjudged, numbers)
        if scoring.shots:
            given_until = _end_of_shots(self.truth, scoring.shots, len(self.names))
            self.truth, self.unjudged = (
                side.select(side.end > given_until[side.recording])
                for side in (self.truth, self.unjudged)
            )
        self.truth = self._within_range(self.truth)
        self.unjudged = self._within_range(self.unjudged)
        if scoring.mode == "clip":
            self.truth = _best_of_each_label(self.truth)
            self._ranked, self._ranks = self._rank_all(found, numbers)
        self.passing = np.ones(len(self.detections), dtype=bool)
        if scoring.threshold is not None:
            least = np.array(list(map(scoring.threshold_of, found.names)), dtype=float)
            self.passing = ~(self.detections.score < least[name])

    @property
    def is_judged_in_part(self) -> bool:
        """Whether any time is outside the annotated ranges, or unjudged."""
        return self._ranges is not None or len(self.unjudged) > 0

    @property
    def seconds(self) -> Floats:
        """How much of each recording is judged; NaN where that is not known."""
        if self._ranges is None:
            return self.duration
        return self._ranges.seconds(self.duration)

    @cached_property
    def last_time(self) -> Floats:
        """The latest time that any event of each recording has, whatever its label."""
        last = np.zeros(len(self.names))
        for placed in (self._corpus.truth, self._corpus.found):
            times = np.nan_to_num(np.fmax(placed.events.start, placed.events.end))
            np.maximum.at(last, placed.recording, times)
        return last

    @cached_property
    def length(self) -> Floats:
        """Each recording's duration or, where that is not known, the least that it can be."""
        if not np.isnan(self.duration).any():
            return self.duration
        least = self.last_time.copy()
        if self._ranges is not None:
            ends = np.nan_to_num(self._ranges.end, posinf=0)
            np.maximum.at(least, self._ranges.recording, ends)
        return np.where(np.isnan(self.duration), least, self.duration)

    @property
    def merge_gap(self) -> float | None:
        """How close detections must be to become one, if any do."""
        gap = self.scoring.merge_gap
        if self.joins_frames:
            return gap or SLACK_S
        return 0.0 if gap is None and self.scoring.merge_overlaps else gap

    def postprocess(self, which: Mask | None = None) -> Side:
        """Return some detections, by default all, merged and cut to the annotated range."""
        found = self.detections if which is None else self.detections.select(which)
        if self.merge_gap is not None:
            found = merge(found, self.merge_gap)
        return self.cut(found)

    def cut(self, found: Side) -> Side:
        """Return the parts of some detections that are judged."""
        found = self._within_range(found)
        if self.scoring.mode == "clip":
            return _best_of_each_label(found)
        return self._judged(self._within_reach(found, self._is_timeless[found.source]))

    def always_on(self, recording: Indices, label: Indices) -> Side:
        """Return postprocessed detections that each last one whole recording."""
        found = self.throughout(recording, label, self.length)
        are_tags = _lack_times(self._corpus.truth).any()
        return self._judged(self._within_reach(found, np.full(len(found), are_tags)))

    def throughout(self, recording: Indices, label: Indices, length: Floats) -> Side:
        """Return events that cover all that is judged of recordings of the given lengths."""
        count = len(recording)
        unknown = np.full(count, np.nan)
        whole = Side(
            recording=recording,
            label=label,
            group=recording * len(self.labels) + label,
            start=np.zeros(count),
            end=length[recording],
            low=unknown,
            high=unknown,
            score=np.full(count, np.inf),
            source=np.arange(count),
        )
        return self._within_range(whole)

    @cached_property
    def _is_timeless(self) -> Mask:
        return _lack_times(self._corpus.found)

    def _within_reach(self, found: Side, is_timeless: Mask) -> Side:
        """Cut long detections. One without times is only a tag, unless the truth has times."""
        if self.scoring.mode != "overlap" or self.scoring.iou is not None:
            return found
        exempt = is_timeless
        if is_timeless.any():
            truth = self._corpus.truth
            exempt = is_timeless & ~np.isin(found.recording, truth.recording[~_lack_times(truth)])
        if (endless := np.isinf(found.end) & ~exempt).any():
            end = np.where(endless, self.length[found.recording], found.end)
            found = found.at(found.start, end)
        return cut_at_reach(found, self.truth.joined_with(self.unjudged), self.scoring, exempt)

    def _judged(self, found: Side) -> Side:
        # Segment mode leaves out single segments, not whole detections.
        if self.scoring.mode == "segment":
            return found
        return without_unjudged(found, self.truth, self.unjudged, self.scoring)

    def _unjudged(self, placed: Placed | None, numbers: dict[str, int]) -> Side:
        """Return the stretches that are not judged, once for each label that they are about."""
        if placed is None:
            return self.truth.select(np.empty(0, dtype=np.intp))
        given = _InputEvents(placed, self.scoring)
        if self.scoring.collapse:
            numbers = dict.fromkeys(filter(self.scoring.keeps, given.names), 0)
        by_key = {label_key(name): number for name, number in numbers.items()}
        own = {name: by_key.get(label_key(name), -1) for name in given.names}
        labelled, _ = self._side(given, own | {UNLABELLED: -1})
        general, _ = self._side(given, {UNLABELLED: 0})
        label = np.tile(np.arange(len(self.labels)), len(general))
        general = general.select(np.arange(len(general)).repeat(len(self.labels)))
        return labelled.joined_with(replace(general, label=label, group=general.group + label))

    def answers(self, found: Side, *, sweeping: bool = False) -> Side:
        """Keep what counts as the tool's answer: in clip mode, only a clip's best labels."""
        if self.scoring.mode != "clip":
            return found
        if self.scoring.top is not None:
            found = found.select(self.rank(found) < self.scoring.top)
        elif not sweeping and self.scoring.threshold is None:
            found = found.select((self.rank(found) == 0) | np.isinf(found.score))
        return self._judged(found)

    def rank(self, found: Side) -> Indices:
        """Rank postprocessed detections, from 0, among all the labels of their clip."""
        return self._ranks[self._ranked.searchsorted(found.group)]

    def _rank_all(self, given: "_InputEvents", numbers: dict[str, int]) -> tuple[Indices, Indices]:
        """Return the detections' groups in order, and their ranks beside the labels left out."""
        side, own = self.detections, np.arange(len(self.labels))
        if self.scoring.labels is not None:
            names, every = number_labels(given.names)
            chosen = every.keys() & numbers.keys()
            if self.scoring.collapse and chosen:
                every |= dict.fromkeys(chosen, max(every[name] for name in chosen))
            own = np.full(len(names), -1)
            own[[every[name] for name in chosen]] = [numbers[name] for name in chosen]
            side, _ = self._side(given, every)
            side = replace(side, group=side.recording * len(names) + side.label)
        side = _best_of_each_label(self._within_range(side))
        label = own[side.label]
        groups = (side.recording * len(self.labels) + label)[label >= 0]
        order = groups.argsort()
        return groups[order], _rank_in_clip(side)[label >= 0][order]

    def _side(self, given: "_InputEvents", numbers: dict[str, int]) -> tuple[Side, Indices]:
        """Return the events that are scored, and where in `given.names` each has its label."""
        label = np.array([numbers.get(name, -1) for name in given.names], dtype=np.intp)[given.name]
        kept = label >= 0
        if given.has_several_labels:
            # Labels of one event that became the same count once.
            once = np.unique(keys(given.source, label.astype(float)), return_index=True)[1]
            kept &= np.isin(np.arange(len(kept)), once)
        start, end, low, high, score = given.numbers
        recording = given.recording
        if np.isnan(start + end).any():
            start, end = self._fill_times(recording, start, end, kept)
        score = np.where(np.isnan(score), np.inf, score)
        group = recording * len(self.labels) + label
        side = Side(recording, label, group, start, end, low, high, score, given.source)
        return side.select(kept), given.name[kept]

    def _fill_times(
        self, recording: Indices, start: Floats, end: Floats, kept: Mask
    ) -> tuple[Floats, Floats]:
        """Make a point of an event with one time, and a whole recording of one with none."""
        start, end = np.fmin(start, end), np.fmax(start, end)
        whole = np.isnan(start)
        duration = self.duration[recording]
        needs_times = self.scoring.mode not in ("overlap", "clip") or self.scoring.iou is not None
        if needs_times and (unknown := whole & kept & np.isnan(duration)).any():
            raise EarbenchError(
                f"{self.names[recording[unknown][0]]}: an event has no times, which this way of "
                "scoring needs. Labels for whole recordings are scored in clip mode (--mode clip)."
            )
        endless = np.where(np.isnan(duration), np.inf, duration)
        return np.where(whole, 0, start), np.where(whole, endless, end)

    def _within_range(self, side: Side) -> Side:
        if self.scoring.mode == "psds":
            side = side.select(side.end > side.start)
        if self._ranges is None:
            return side
        # Cutting would give events a start or an end that nobody gave them.
        keeps_whole = self.scoring.mode in ("event", "onset")
        end = side.start if keeps_whole else side.end
        event, within = self._ranges.pairs(side.recording, side.start, end)
        side = side.select(event)
        if keeps_whole:
            return side
        first, last = self._ranges.start[within], self._ranges.end[within]
        return side.at(np.maximum(side.start, first), np.minimum(side.end, last))


class _InputEvents:
    """One side's columns, with a row for each label of an event that has several."""

    def __init__(self, placed: Placed, scoring: Scoring) -> None:
        events = placed.events
        self.numbers = [getattr(events, name) for name in NUMBER_FIELDS]
        self.has_timeless = bool(_lack_times(placed).any())
        self.recording = placed.recording
        self.source = np.arange(len(events))
        labels = events.label
        self.has_several_labels = ALL_LABELS in events.extra
        if self.has_several_labels:
            lists = [several or [UNLABELLED] for several in label_lists(events)]
            labels = objects([label for several in lists for label in several])
            self.source = self.source.repeat([len(several) for several in lists])
            self.recording = self.recording[self.source]
            self.numbers = [column[self.source] for column in self.numbers]
        # Frame scores repeat each label many times in a row.
        heads = np.flatnonzero(run_starts(labels))
        listed = labels[heads].tolist()
        position = {label: index for index, label in enumerate(dict.fromkeys(listed))}
        self.names = [scoring.rename(label) for label in position]
        name = np.fromiter(map(position.__getitem__, listed), np.intp, len(listed))
        self.name = name.repeat(np.diff(heads, append=len(labels)))


def _lack_times(placed: Placed) -> Mask:
    return np.isnan(np.fmin(placed.events.start, placed.events.end))


def _rank_in_clip(found: Side) -> Indices:
    """Rank each recording's labels from 0: by score, or as listed if they have none."""
    # In a tie scikit-learn prefers the label that is later in the alphabet.
    order = np.lexsort((-found.label * np.isfinite(found.score), -found.score, found.recording))
    rank = np.empty(len(found), dtype=np.intp)
    rank[order] = place_in_run(found.recording[order])
    return rank


def _best_of_each_label(side: Side) -> Side:
    order = np.lexsort((-side.score, side.group))
    return side.select(np.sort(order[run_starts(side.group[order])]))


def _end_of_shots(truth: Side, shots: int, recordings: int) -> Floats:
    """Return when the last of each recording's examples ends. With too few, all are examples."""
    truth = truth.select(keys(truth.recording, truth.start).argsort(kind="stable"))
    last = truth.select(place_in_run(truth.recording) == shots - 1)
    ends = np.full(recordings, -np.inf)
    np.maximum.at(ends, truth.recording, truth.end)
    ends[last.recording] = last.end
    return ends


def _for_frames(scoring: Scoring, frames: Events) -> Scoring:
    """Complete the options. Without a threshold, frames would form one endless event."""
    are_probabilities = ((frames.score >= 0) & (frames.score <= 1)).all()
    usual = 0.5 if are_probabilities else 0.0
    threshold = usual if scoring.threshold is None else scoring.threshold
    if isinstance(threshold, Mapping):
        names = map(scoring.rename, set(frames.label.tolist()))
        lacking = {name: usual for name in names if scoring.threshold_of(name) is None}
        threshold = {**lacking, **threshold}
    scoring = replace(scoring, threshold=threshold)
    if scoring.mode != "psds":
        return scoring
    # Frames lie on a grid, so a share often equals a criterion exactly, but for rounding.
    dtc, gtc, cttc = (max(scoring.option(x) - 1e-9, 0) for x in ("dtc", "gtc", "cttc"))
    return replace(scoring, dtc=dtc, gtc=gtc, cttc=cttc)
