"""Overlap mode, against comparing every pair in exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scoring.scoring_kit import counts, events, rows, scored, value

from earbench.core.events import Events
from earbench.scoring import Recording, Scoring, mark_recording


def exact(number):
    return Fraction(str(number))


def shared(one, other):
    return min(exact(one[1]), exact(other[1])) - max(exact(one[0]), exact(other[0]))


def overlaps(one, other, least):
    if one[2] != other[2]:
        return False
    if least:
        return shared(one, other) >= exact(least)
    return one[0] == other[0] or one[0] < other[0] < one[1] or other[0] < one[0] < other[1]


@given(rows(most=25), rows(most=25, scores=True), st.sampled_from([None, 0, 0.2, 0.5]))
def test_every_event_is_marked_as_by_brute_force(truth, found, least):
    marks = mark_recording(
        Recording("", events(*truth), events(*found)), Scoring(min_overlap=least)
    )
    finders = [[d for d in found if overlaps(t, d, least)] for t in truth]
    assert marks.hit.tolist() == list(map(bool, finders))
    assert marks.right.tolist() == [any(overlaps(t, d, least) for t in truth) for d in found]
    for partner, candidates in zip(marks.partner, finders, strict=True):
        if candidates:
            assert found[partner] == max(candidates, key=lambda row: row[3])


def box_iou(one, other):
    boxes = [[box[:2], box[2:]] for box in (one, other)]
    common = np.prod([max(shared(*sides), 0) for sides in zip(*boxes, strict=True)])
    areas = [np.prod([shared(side, side) for side in box]) for box in boxes]
    return common / (sum(areas) - common)


box = st.tuples(st.integers(0, 12), st.integers(1, 9), st.integers(0, 3), st.integers(1, 4)).map(
    lambda b: (b[0] / 10, (b[0] + b[1]) / 10, b[2] * 500, (b[2] + b[3]) * 500)
)
boxes = st.lists(box, min_size=1, max_size=12)


@given(boxes, boxes, st.sampled_from([0.05, 0.3, 0.5, 1]), st.booleans())
def test_iou_pairs_as_many_as_can_be_paired(truth, found, least, as_boxes):
    def fits(one, other):
        if not as_boxes:
            one, other = (*one[:2], 0, 1), (*other[:2], 0, 1)
        return box_iou(one, other) >= exact(least)

    allowed = np.array([[fits(t, d) for d in found] for t in truth])
    sides = [
        Events.from_columns(
            **dict(zip(("start", "end", "low", "high"), np.transpose(side), strict=True))
        )
        for side in (truth, found)
    ]
    marks = mark_recording(Recording("", *sides), Scoring(iou=least, boxes=as_boxes))
    most = allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    assert marks.hit.sum() == marks.right.sum() == most
    assert allowed[marks.hit, marks.partner[marks.hit]].all()


def test_windows_over_one_long_call_are_all_right():
    # truth   |---------|          |-|
    # found  |---|---|---|    |---|
    found = [(0, 3), (3, 6), (6, 9), (12, 15)]
    scores = scored([([(1, 8), (15, 16)], found)], duration=1800)
    assert counts(scores) == (1, 1, 1, 4)
    assert value(scores, "precision", average="micro") == 0.75
    assert value(scores, "f1", average="micro") == pytest.approx(0.6)
    assert value(scores, "false_alarms_per_hour") == 2
    assert (value(scores, "onset_bias"), value(scores, "offset_bias")) == (-1, 1)
