"""Why a true event was missed, or a detection is false, by the rule that decided it.

The verdicts are taken as they are. Each reason names the event that came closest and what it
lacked, such as "an IoU of 0.24 where 0.3 is needed".
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from earbench.core.descriptions import describe_event, short_number
from earbench.core.events import Events, Floats, Indices, Mask, Objects, is_frame
from earbench.scoring.labels import COLLAPSED, label_key, spell
from earbench.scoring.matching.event_verdicts import EventVerdicts
from earbench.scoring.matching.modes import is_one_to_one
from earbench.scoring.matching.one_to_one import extents
from earbench.scoring.metrics.confusion import pair_across_labels
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side
from earbench.scoring.spans import SLACK_S

# An event without times is about the whole recording.
_ENDLESS_S = 1e18


class Explanation(NamedTuple):
    """Sentences, and the position of the other side's event that they name, if they name one."""

    reason: str
    other: int | None = None


class _Boxes(NamedTuple):
    """Events as they are compared, with labels in the form in which equal ones are equal."""

    start: Floats
    end: Floats
    low: Floats
    high: Floats
    key: Objects

    def at(self, which: int | Indices) -> "_Boxes":
        chosen = slice(which, which + 1) if isinstance(which, int) else which
        return _Boxes._make(column[chosen] for column in self)


class Explainer:
    """Explains the mistakes in one recording.

    `given_truth` and `given_found` are the events before labels were mapped and thresholds were
    applied. Without `scoring`, which early runs did not record, only the nearest event is named.
    """

    def __init__(
        self,
        verdicts: EventVerdicts,
        scoring: Scoring | None,
        given_truth: Events,
        given_found: Events,
    ) -> None:
        self._verdicts, self._knows_rules = verdicts, scoring is not None
        self._scoring = scoring or Scoring()
        self._given_truth, self._given_found = given_truth, given_found
        self._truth, self._found = self._boxes(verdicts.truth), self._boxes(verdicts.found)

    def miss(self, at: int) -> Explanation:
        """Say why a true event was not found."""
        found, call = self._verdicts.found, self._truth.at(at)
        closest = self._closest(call, self._found, is_call=True)
        if not self._knows_rules:
            return _nearest("detection", found, closest)
        parts = []
        is_own = closest is not None and self._found.key[closest] == call.key[0]
        if closest is not None and is_own and self._is_near(call, self._found.at(closest)):
            lack = self._lack_of_call(call, closest)
            parts.append(
                Explanation(f"The detection {describe_event(found, closest)} {lack}.", closest)
            )
        if dropped := self._dropped(call):
            parts.append(Explanation(dropped))
        if (taken := int(self.taken_for[at])) >= 0:
            reason = f"It was taken for another label: {describe_event(found, taken)}."
            parts.append(Explanation(reason, taken))
        if parts:
            other = next((part.other for part in parts if part.other is not None), None)
            return Explanation(" ".join(part.reason for part in parts), other)
        if closest is None:
            return Explanation("The tool found nothing.")
        return self._apart("detection", found, closest, call, self._found.at(closest))

    def false_alarm(self, at: int) -> Explanation:
        """Say why a detection is false."""
        truth, detection = self._verdicts.truth, self._found.at(at)
        closest = self._closest(detection, self._truth, is_call=False)
        if not self._knows_rules or closest is None:
            return _nearest("labelled call", truth, closest)
        call = self._truth.at(closest)
        if call.key[0] == detection.key[0] and self._is_near(call, detection):
            lack = self._lack_of_detection(detection, call)
            reason = f"Against the labelled call {describe_event(truth, closest)}, it {lack}."
            return Explanation(reason, closest)
        if len(mistaken := np.flatnonzero(self.taken_for == at)):
            reason = f"The call there has another label: {describe_event(truth, mistaken[0])}."
            return Explanation(reason, int(mistaken[0]))
        reason = self._apart("labelled call", truth, closest, detection, call).reason
        return Explanation(self._out_of_reach(at) + reason, closest)

    def original_label(self, at: int, *, is_truth: bool) -> str | None:
        """Return an event's label as its file spells it, if the scoring gave it another name."""
        judged = self._verdicts.truth if is_truth else self._verdicts.found
        given = self._given_truth if is_truth else self._given_found
        if not self._scoring.label_map:
            return None
        boxes = self._given_true_boxes if is_truth else self._given_found_boxes
        own = (self._truth if is_truth else self._found).at(at)
        apart = np.abs(boxes.start - own.start) + np.abs(boxes.end - own.end)
        apart += np.nan_to_num(np.abs(boxes.low - own.low))
        fitting = np.flatnonzero((boxes.key == own.key) & (_gap(boxes, own) <= 0))
        label = given.label[fitting[apart[fitting].argmin()]] if len(fitting) else None
        return spell(label) if label and label_key(label) != label_key(judged.label[at]) else None

    def matrix_label(self, at: int, *, is_truth: bool) -> str:
        """Return the label under which the confusion matrix has an event, as `label_key` has it."""
        return str((self._truth if is_truth else self._found).key[at])

    @cached_property
    def taken_for(self) -> Indices:
        """For each true event, the false alarm of another label that stands in its place, or -1."""
        verdicts = self._verdicts
        missed, false = np.flatnonzero(~verdicts.hit), np.flatnonzero(~verdicts.right)
        taken = np.full(len(verdicts.truth), -1)
        keys = {*self._truth.key[missed], *self._found.key[false]}
        if len(missed) and len(false) and len(keys) > 1:
            ours = _side(self._truth.at(missed), verdicts.truth.score[missed])
            theirs = _side(self._found.at(false), verdicts.found.score[false])
            partner = pair_across_labels(ours, theirs, self._scoring)
            is_confused = partner >= 0
            is_confused &= self._truth.key[missed] != self._found.key[false[partner]]
            taken[missed[is_confused]] = false[partner[is_confused]]
        return taken

    @cached_property
    def _given_true_boxes(self) -> _Boxes:
        return self._boxes(self._given_truth, is_given=True)

    @cached_property
    def _given_found_boxes(self) -> _Boxes:
        return self._boxes(self._given_found, is_given=True)

    @cached_property
    def _thresholds(self) -> Floats:
        """The least score that each given detection needs, or NaN."""
        scoring, labels = self._scoring, self._given_found.label.tolist()
        least = {label: scoring.threshold_of(scoring.rename(label)) for label in set(labels)}
        return np.array([least[label] for label in labels], float)

    def _boxes(self, events: Events, *, is_given: bool = False) -> _Boxes:
        scoring, labels = self._scoring, events.label.tolist()
        keys = {}
        for label in set(labels):
            name = scoring.rename(label) if is_given else label
            is_collapsed = scoring.collapse and (not is_given or scoring.keeps(name))
            keys[label] = COLLAPSED if is_collapsed else label_key(name)
        start, end = np.fmin(events.start, events.end), np.fmax(events.start, events.end)
        is_whole = np.isnan(start)
        start, end = np.where(is_whole, 0, start), np.where(is_whole, _ENDLESS_S, end)
        return _Boxes(
            start, end, events.low, events.high, np.array([keys[x] for x in labels], object)
        )

    def _closest(self, one: _Boxes, others: _Boxes, *, is_call: bool) -> int | None:
        """Choose the event that came closest to matching, of the same label if there is any."""
        if not len(others.start):
            return None
        call, found = (one, others) if is_call else (others, one)
        keys: list[Floats | Mask] = [_gap(call, found)]
        if self._scoring.mode in ("event", "onset"):
            keys = [np.abs(call.start - found.start), ~self._is_near_each(call, found)]
        elif self._scoring.iou is not None:
            keys.append(-self._iou(call, found))
        if self._knows_rules:
            keys += [~self._fits(call, found), others.key != one.key]
        return int(np.lexsort(keys)[0])

    def _fits(self, call: _Boxes, found: _Boxes) -> Mask:
        """Whether detections would match calls, given the right labels and no rivals."""
        scoring, gap = self._scoring, _gap(call, found)
        if scoring.mode == "clip":
            return np.ones(len(gap), bool)
        if scoring.mode in ("event", "onset"):
            fits = np.abs(call.start - found.start) <= scoring.option("collar")
            if scoring.mode == "event" and not scoring.onset_only:
                fits &= np.abs(call.end - found.end) <= self._end_collar(call)
            return np.asarray(fits)
        if scoring.iou is not None:
            return self._iou(call, found) >= scoring.iou * (1 - 1e-9)
        if scoring.min_overlap and scoring.mode == "overlap":
            return -gap >= scoring.min_overlap - SLACK_S
        return self._is_near_each(call, found)

    def _is_near_each(self, call: _Boxes, found: _Boxes) -> Mask:
        """Whether pairs overlap or, where onsets count, start within twice the collar."""
        has_point = (call.start == call.end) | (found.start == found.end)
        gap, scoring = _gap(call, found), self._scoring
        is_near = (gap < 0) | (has_point & (gap == 0) & (found.start < call.end))
        if scoring.mode in ("event", "onset"):
            is_near |= np.abs(call.start - found.start) <= 2 * scoring.option("collar")
        return np.asarray(is_near)

    def _is_near(self, call: _Boxes, found: _Boxes) -> bool:
        is_timed = self._scoring.mode not in ("segment", "clip")
        return is_timed and bool((self._is_near_each(call, found) | self._fits(call, found))[0])

    def _end_collar(self, call: _Boxes) -> Floats:
        by_length = self._scoring.option("length_fraction") * (call.end - call.start)
        return np.asarray(np.maximum(self._scoring.option("collar"), by_length))

    def _iou(self, call: _Boxes, found: _Boxes) -> Floats:
        sizes = extents(*np.broadcast_arrays(call.start, call.end, found.start, found.end))
        if self._scoring.boxes:
            sizes *= extents(*np.broadcast_arrays(call.low, call.high, found.low, found.high))
        union = sizes[0] + sizes[1] - sizes[2]
        return np.asarray(np.divide(sizes[2], union, out=np.zeros(len(union)), where=union > 0))

    def _lack_of_call(self, call: _Boxes, closest: int) -> str:
        detection = self._found.at(closest)
        if self._scoring.mode != "psds":
            return self._lack(call, detection) or "would match, but is paired with another call"
        right = np.flatnonzero(self._verdicts.right)
        if not (covered := _covered(call, self._found.at(right))):
            return f"does not count, since it {self._lack_of_detection(detection, call)}"
        share, needed = _told_apart(100 * covered, 100 * self._scoring.option("gtc"))
        return f"is near, but right detections cover {share}% of the call where {needed}% is needed"

    def _lack_of_detection(self, detection: _Boxes, call: _Boxes) -> str:
        if self._scoring.mode != "psds":
            return self._lack(call, detection) or "would match, but another detection found that"
        covered = 100 * _covered(detection, self._truth)
        share, needed = _told_apart(covered, 100 * self._scoring.option("dtc"))
        return f"has {share}% of its length within labelled calls where {needed}% is needed"

    def _lack(self, call: _Boxes, found: _Boxes) -> str:
        """Say what keeps a pair apart. It is nothing if they fit, and one has another partner."""
        scoring = self._scoring
        if self._fits(call, found)[0]:
            return "" if is_one_to_one(scoring) else "overlaps, but that part is not judged"
        if scoring.iou is not None:
            iou, needed = _told_apart(self._iou(call, found)[0], scoring.iou)
            return f"has an IoU of {iou} where {needed} is needed"
        if scoring.mode == "overlap":
            shared, needed = _told_apart(-_gap(call, found)[0], scoring.min_overlap or 0)
            return f"overlaps for {shared} s where {needed} s is needed"
        verb, late, collar = "starts", (found.start - call.start)[0], scoring.option("collar")
        if abs(late) <= collar:
            verb, late, collar = "ends", (found.end - call.end)[0], self._end_collar(call)[0]
        off, allowed = _told_apart(abs(late), collar)
        return f"{verb} {off} s {'late' if late > 0 else 'early'} where {allowed} s is allowed"

    def _dropped(self, call: _Boxes) -> str:
        """Name a detection that would have found a call, but for its score."""
        given, scoring = self._given_found, self._scoring
        if scoring.threshold is None and scoring.mode != "clip":
            return ""
        boxes, frames = self._given_found_boxes, is_frame(given)
        fits = np.where(frames, _gap(call, boxes) < 0, self._fits(call, boxes))
        fits &= (boxes.key == call.key) & ~np.isnan(given.score)
        if not len(fitting := np.flatnonzero(fits)):
            return ""
        best = int(fitting[given.score[fitting].argmax()])
        if given.score[best] < self._thresholds[best]:
            score, needed = _told_apart(given.score[best], self._thresholds[best])
            named = describe_event(replace(given, score=np.full(len(given), np.nan)), best)
            what = "best frame" if frames[best] else "detection"
            return f"The {what} {named} has a score of {score} where {needed} is needed."
        if scoring.mode == "clip":
            return f"Its own label has a score of {short_number(given.score[best])}, below others."
        return ""

    def _out_of_reach(self, at: int) -> str:
        """Say so if a false alarm is only the far part of a longer detection."""
        scoring, own, given = self._scoring, self._found.at(at), self._given_found_boxes
        if scoring.mode != "overlap" or scoring.iou is not None:
            return ""
        reach = scoring.option("reach")
        is_far = (_gap(own, self._truth)[self._truth.key == own.key] >= reach - 1e-6).all()
        holds = (given.key == own.key) & (given.start <= own.start) & (given.end >= own.end)
        is_longer = given.end - given.start > own.end - own.start + SLACK_S
        if not is_far or not len(wholes := np.flatnonzero(holds & is_longer)):
            return ""
        return (
            f"It is a part of the detection {describe_event(self._given_found, wholes[0])} that is "
            f"more than {reach:g} s (the reach) from every labelled call. "
        )

    def _apart(self, what: str, events: Events, at: int, one: _Boxes, other: _Boxes) -> Explanation:
        named, gap = describe_event(events, at), float(_gap(one, other)[0])
        if one.key[0] != other.key[0]:
            return Explanation(f"No {what} has its label. The nearest is {named}.", at)
        if self._scoring.mode == "segment":
            return Explanation(
                f"No {what} of its label marks these segments. Nearest: {named}.", at
            )
        away = f"is {short_number(gap)} s away" if gap > 0 else "only touches it"
        return Explanation(f"The nearest {what} of its label {away}: {named}.", at)


def _nearest(what: str, events: Events, at: int | None) -> Explanation:
    if at is None:
        return Explanation(f"There is no {what}.")
    return Explanation(f"Nearest {what}: {describe_event(events, at)}.", at)


def _gap(one: _Boxes, other: _Boxes) -> Floats:
    """Return the time between events, or minus the time that they share."""
    return np.asarray(np.maximum(one.start, other.start) - np.minimum(one.end, other.end))


def _covered(one: _Boxes, others: _Boxes) -> float:
    """Return the share of an event that those of its label cover."""
    shared = (-_gap(one, others))[others.key == one.key].clip(0)
    return float(shared.sum() / max((one.end - one.start)[0], SLACK_S))


def _told_apart(value: float, limit: float) -> tuple[str, str]:
    """Write a value and the limit that it misses, with enough digits to show that it does."""
    stated = f"{limit:.6g}"
    texts = (f"{float(f'{value:.{digits}g}'):.15g}" for digits in range(2, 16))
    is_below = value < float(stated)
    misses = (x for x in texts if float(x) != float(stated) and (float(x) < limit) == is_below)
    return next(misses, repr(float(value))), stated


def _side(boxes: _Boxes, score: Floats) -> Side:
    one = np.zeros(len(score), np.intp)
    score = np.where(np.isnan(score), np.inf, score)
    return Side(one, one, one, *boxes[:4], score, np.arange(len(score)))
