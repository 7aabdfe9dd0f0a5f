"""A tool that never stops: the false alarms of long detections, and the score of chance."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring.scoring_kit import close, counts, detail, events, rows, scored, value

from earbench.errors import EarbenchError
from earbench.scoring import Recording, Scoring, mark_recording

CALLS = [(100, 101, "owl"), (2000, 2001, "owl")]


def f1(scores):
    return value(scores, "f1", average="micro")


def test_one_detection_over_an_hour_scores_as_its_windows_would():
    # Out of reach are 0-95, 106-1995 and 2006-3600, which begin 19, 378 and 319 times 5 s.
    scores = scored([(CALLS, [(0, 3600, "owl", 0.9)])], 3600)
    assert counts(scores) == (2, 0, 716, 718)
    windows = scored([(CALLS, [(at, at + 5, "owl") for at in range(0, 3600, 5)])])
    assert counts(windows) == (2, 0, 718, 720)
    assert value(scores, "false_alarms_per_hour") == 716
    assert value(scores, "average_precision", average="micro") == pytest.approx(2 / 718)
    assert value(scores, "best_f1", average="micro") == f1(scores) == value(scores, "chance_f1")
    assert detail(scores, "confusion")["cells"] == [[0, 0, 2], [None, 0, 716]]
    assert f1(scored([(CALLS, [(0, 3600, "owl")])], reach=3600)) == 1


def test_marks_show_the_stretches_out_of_reach():
    marks = mark_recording(Recording("", events((10, 11)), events((0, 30))), Scoring())
    assert [(x.start, x.end) for x in marks.found] == [(0, 5), (5, 16), (16, 30)]
    assert marks.right.tolist() == [False, True, False]
    assert marks.found_count.tolist() == [1, 1, 3]
    assert marks.partner.tolist() == [1]


def by_ticks(truth, detection, reach):
    """Count one detection's right stretches and false alarms, a tenth of a second at a time."""
    own = [(round(10 * t[0]), round(10 * t[1])) for t in truth if t[2] == detection[2]]
    start, end = round(10 * detection[0]), round(10 * detection[1])

    def overlaps(first, last):
        return any(a == first or a < first < b or first < a < last for a, b in own)

    def is_near(tick):
        return any(a - reach <= tick < b + reach for a, b in own)

    runs = [(near, list(ticks)) for near, ticks in groupby(range(start, end), is_near)]
    false = sum(-(-len(ticks) // reach) for near, ticks in runs if not near)
    if not false:
        return (1, 0) if overlaps(start, end) else (0, 1)
    return sum(overlaps(ticks[0], ticks[-1] + 1) for near, ticks in runs if near), false


@settings(max_examples=150)
@given(rows(ticks=90, longest=5, most=6), rows(ticks=60, longest=60), st.integers(1, 12))
def test_false_alarms_equal_a_count_tick_by_tick(truth, found, reach):
    recording = Recording("", events(*truth), events(*found))
    marks = mark_recording(recording, Scoring(reach=reach / 10))
    expected = np.array([(0, 0), *(by_ticks(truth, one, reach) for one in found)]).sum(axis=0)
    assert (marks.right.sum(), marks.found_count[~marks.right].sum()) == tuple(expected)
    assert marks.hit.tolist() == mark_recording(recording, Scoring(reach=99)).hit.tolist()


def test_a_detection_without_times_is_always_on_unless_the_truth_has_none_either():
    tag = [(None, None, "owl")]
    assert counts(scored([(CALLS, tag)], 3600)) == (2, 0, 716, 718)
    assert counts(scored([(CALLS, tag)])) == (2, 0, 397, 399)
    tags = scored([(tag, tag), ([], tag)], 3600)
    assert counts(tags) == (1, 0, 1, 2)
    assert value(tags, "chance_f1") == f1(tags)


def test_countless_stretches_are_counted_or_refused_at_once():
    assert counts(scored([([], [(0, 5e12)])]))[2] == 10**12
    with pytest.raises(EarbenchError, match="merge-gap"):
        scored([([(20 * n, 20 * n + 1) for n in range(3000)], [(0, 60000)] * 3000)])


@pytest.mark.parametrize("options", [{"reach": 0}, {"reach": 5, "iou": 0.5}], ids=str)
def test_a_reach_without_meaning_is_refused(options):
    with pytest.raises(EarbenchError, match="--reach"):
        Scoring(**options)


@pytest.mark.parametrize(
    "options",
    [
        {"reach": 0.4},
        {"reach": 0.5, "annotated": (1, 3), "min_overlap": 0.2},
        {"iou": 0.1},
        {"mode": "event", "collar": 2},
        {"mode": "onset", "collar": 1},
        {"mode": "segment", "resolution": 0.3, "collapse": True},
        {"mode": "segment", "min_overlap": 0.5},
        {"mode": "psds", "dtc": 0.1},
        {"mode": "clip"},
    ],
    ids=str,
)
@settings(max_examples=6)
@given(st.lists(rows(labels="abcd", most=4), min_size=1, max_size=4))
def test_chance_is_what_a_tool_that_is_always_on_scores(options, truths):
    silent = scored([(truth, []) for truth in truths], 5, **options)
    labels = {m.where["label"] for m in silent.measurements if "label" in m.where}
    always_on = scored([(truth, [(0, 5, x) for x in labels]) for truth in truths], 5, **options)
    assert value(silent, "chance_f1") == close(f1(always_on))


def test_chance_is_the_same_when_judged_in_batches(monkeypatch):
    pairs = [([(n, n + 1, label)] * (n % 3), []) for n, label in enumerate("abcabcab")]
    whole = value(scored(pairs, 30), "chance_f1")
    monkeypatch.setattr("earbench.scoring.metrics.chance._EVENTS_PER_BATCH", 2)
    assert value(scored(pairs, 30), "chance_f1") == whole


def test_chance_in_clips_is_naming_the_commonest_labels():
    pairs = [([(0, 1, label)], [(0, 1, "a", 0.5)]) for label in "aaab"]
    scores = scored(pairs, mode="clip", top=1)
    assert value(scores, "chance_top1") == value(scores, "top1") == 0.75
    assert value(scores, "chance_f1") == f1(scores)
