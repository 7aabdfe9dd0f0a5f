"""Annotated ranges, and stretches where the truth is unknown."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scoring.scoring_kit import counts, detail, events, rows, value

from earbench.scoring import Recording, Scoring, mark_recording, score_recordings

MODES = [
    {},
    {"iou": 0.3},
    {"mode": "event"},
    {"mode": "onset"},
    {"mode": "segment"},
    {"mode": "psds"},
]


def judged(truth, found, *, unjudged=(), annotated=None, **options):
    recording = Recording(
        "r", events(*truth), events(*found), 100, None, annotated, events(*unjudged)
    )
    scores = score_recordings([recording], Scoring(**options), where={})
    marks = mark_recording(recording, Scoring(**options))
    assert marks.found_count[~marks.right].sum() == value(scores, "false_positives")
    return scores


@pytest.mark.parametrize("options", MODES)
def test_a_detection_where_the_truth_is_unknown_is_neither_right_nor_wrong(options):
    found = [(1, 2, "owl"), (20, 21, "owl"), (40, 41, "owl")]
    unjudged = [(20, 21, "Owl"), (60, 61, "owl")]
    scores = judged([(1, 2, "owl")], found, unjudged=unjudged, **options)
    assert counts(scores) == (1, 0, 1, 2)
    assert detail(scores, "confusion")["cells"] == [[0, 0, 1], [None, 0, 1]]


@pytest.mark.parametrize("options", MODES)
def test_a_stretch_excuses_its_own_label_or_without_one_every_label(options):
    truth, found = [(1, 2, "owl")], [(20, 21, "owl"), (20, 21, "frog")]
    assert counts(judged(truth, found, unjudged=[(20, 21, "owl")], **options)) == (0, 1, 1, 1)
    assert counts(judged(truth, found, unjudged=[(20, 21)], **options)) == (0, 1, 0, 0)


def test_a_true_event_inside_an_unknown_stretch_is_still_judged():
    for options in MODES:
        scores = judged([(1, 2, "a")], [(1, 2, "a")], unjudged=[(0, 3, "a")], **options)
        assert counts(scores) == (1, 0, 0, 1)


def test_a_tool_that_never_stops_is_not_excused_by_one_stretch():
    unjudged = [(50, 51, "a")]
    # Out of reach are 7 to 45 s and 56 to 100 s.
    truth, found = [(1, 2, "a")], [(0, 100, "a")]
    assert counts(judged(truth, found, unjudged=unjudged))[2] == 8 + 9
    assert counts(judged(truth, found, unjudged=unjudged, mode="segment"))[2] == 98


def test_an_unknown_label_of_a_clip_is_no_false_alarm():
    found = [(None, None, "owl", 0.9), (None, None, "frog", 0.8), (None, None, "bat", 0.7)]
    options = {"mode": "clip", "threshold": 0.5, "unjudged": [(None, None, "frog")]}
    assert counts(judged([(None, None, "owl")], found, **options)) == (1, 0, 1, 2)


def largest_matching(ours, theirs):
    """Return the positions in `theirs` that pair at an IoU of 0.3 or more."""
    fits = np.zeros((len(ours), len(theirs)))
    for i, (a, b, *_) in enumerate(ours):
        for j, (c, d, *_) in enumerate(theirs):
            fits[i, j] = (min(b, d) - max(a, c)) / (max(b, d) - min(a, c)) >= 0.3
    return [j for i, j in zip(*linear_sum_assignment(-fits), strict=True) if fits[i, j]]


@pytest.mark.parametrize("seed", range(8))
def test_the_two_rounds_of_the_few_shot_challenge(seed):
    rng = np.random.default_rng(seed)
    calls = [(at, at + rng.uniform(0.3, 1), "Q") for at in range(0, 90, 3)]
    is_known = rng.random(len(calls)) < 0.7
    truth = [call for call, known in zip(calls, is_known, strict=True) if known]
    unknown = [call for call in calls if call not in truth]
    starts = rng.choice(range(1, 30), 40) * 3 + rng.normal(0, 0.3, 40)
    found = [(at, at + rng.uniform(0.3, 1), "Q") for at in starts]
    scores = judged(truth, found, unjudged=unknown, iou=0.3, shots=5)

    truth, unknown = ([x for x in side if x[1] > truth[4][1]] for side in (truth, unknown))
    hits = largest_matching(truth, found)
    rest = [one for at, one in enumerate(found) if at not in hits]
    false = len(rest) - len(largest_matching(unknown, rest))
    assert counts(scores)[:3] == (len(hits), len(truth) - len(hits), false)


@pytest.mark.parametrize("options", MODES)
def test_only_the_annotated_ranges_are_judged(options):
    truth = [(1, 2, "a"), (15, 16, "a"), (41, 42, "a")]
    found = [(1, 2, "a"), (20, 21, "a"), (58, 59, "a"), (80, 81, "a")]
    scores = judged(truth, found, annotated=(40, 55, 0, 10, 50, 60), **options)
    assert counts(scores) == (1, 1, 1, 2)
    assert value(scores, "false_alarms_per_hour") == pytest.approx(3600 / 30)


@settings(max_examples=25)
@given(rows(), rows(), st.sampled_from(["event", "onset", "segment"]))
def test_two_ranges_count_what_each_does_alone(truth, found, mode):
    def counted(annotated):
        return np.array(counts(judged(truth, found, annotated=annotated, mode=mode)))

    assert (counted((0, 1, 2, 4)) == counted((0, 1)) + counted((2, 4))).all()
