"""Options that apply before judging, warnings, and inputs of awkward shapes."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from scoring.scoring_kit import counts, detail, events, rows, scored, value

from earbench.core.events import ALL_LABELS, Events
from earbench.errors import EarbenchError
from earbench.scoring import MODES, Recording, Scoring, mark_recording, score_recordings


def marked(truth, found, **options):
    return mark_recording(Recording("x", events(*truth), events(*found)), Scoring(**options))


def listed(side):
    return [(event.start, event.end, event.label, event.score) for event in side]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "evnt"}, "Did you mean 'event'"),
        ({"collar": 0.1}, "no meaning in overlap mode.*event or onset"),
        ({"mode": "clip", "merge_gap": 0}, "no meaning in clip mode"),
        ({"mode": "event", "collar": -1}, "--collar.*at least 0"),
        ({"mode": "event", "onset_only": True, "length_fraction": 0.2}, "ignores"),
        ({"mode": "segment", "resolution": 0}, "--resolution"),
        ({"mode": "psds", "dtc": 50}, "from 0 to 1"),
        ({"mode": "clip", "top": 1.5}, "whole number"),
        ({"iou": 0.5, "min_overlap": 1}, "not both"),
        ({"boxes": True}, "needs `iou`"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": {"owl": 0.1, "OWL": 0.2}}, "two thresholds"),
        ({"label_map": {"a": "b", "A": "c"}}, "both"),
        ({"labels": "owl"}, "list"),
        ({"annotated": (5, 5)}, "later end"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(EarbenchError, match=message):
        Scoring(**options)


def test_options_survive_pickling_and_json():
    scoring = Scoring(mode="event", label_map={"a": "b"}, labels=["b"], threshold={"a": 0.5})
    assert scoring.threshold_of("B") == 0.5
    assert pickle.loads(pickle.dumps(scoring)) == scoring
    assert Scoring(**scoring.to_json()).to_json() == scoring.to_json()
    assert scoring.to_json()["collar"] == 0.2


def test_labels_match_in_any_case_and_blank_ones_match_each_other():
    marks = marked(
        [(0, 1, "Kākā"), (2, 3), (4, 5)], [(0, 1, " ka\u0304KA\u0304"), (2, 3, ""), (4, 5, "x")]
    )
    assert marks.hit.tolist() == [True, True, False]
    assert marks.found.label.tolist() == ["Kākā", None, "x"]


@pytest.mark.parametrize("name", ["WOTH", "wood thrush"])
def test_labels_and_thresholds_may_use_either_side_of_the_map(name):
    found = [(0, 1, "Wood Thrush", 0.5), (2, 3, "Wood Thrush", 0.49), (0, 1, "Towhee", 0.9)]
    options = {"label_map": {"Wood Thrush": "WOTH"}, "labels": [name], "threshold": {name: 0.5}}
    marks = marked([(0, 1, "WOTH"), (0, 1, "EATO")], found, **options)
    assert listed(marks.found) == [(0, 1, "WOTH", 0.5)]
    assert marks.hit.tolist() == [True]


def test_weak_detections_do_not_bridge_a_merge():
    found = [
        (0, 1, "a", 0.6),
        (1.1, 2, "a", 0.9),
        (2, 3, "a", 0.1),
        (3, 4, "a", 0.7),
        (0, 9, "b", 1),
    ]
    marks = marked([], found, threshold=0.5, merge_gap=0.1)
    assert listed(marks.found) == [(0, 2, "a", 0.9), (3, 4, "a", 0.7), (0, 9, "b", 1)]
    assert listed(marked([], found, collapse=True, merge_gap=0).found) == [(0, 9, "any", 1)]


def test_only_the_annotated_range_is_judged():
    # range      |----------|
    # truth   |----|      |---|  |-|
    truth = [(5, 12), (28, 35), (40, 41)]
    assert [row[:2] for row in listed(marked(truth, [], annotated=(10, 30)).truth)] == [
        (10, 12),
        (28, 30),
    ]
    assert listed(marked(truth, [], annotated=(10, 30), mode="event").truth) == [
        (28, 35, None, None)
    ]
    recording = Recording(
        "x", events(*truth), events((15, 16), (29, 50), (30, 31)), 100, annotated=(0, 30)
    )
    scores = score_recordings([recording], Scoring(annotated=(10, 60)), where={})
    assert counts(scores) == (1, 1, 1, 2)
    assert value(scores, "false_alarms_per_hour") == pytest.approx(3600 / 20)


def test_any_one_of_an_events_labels_suffices_in_overlap_mode_and_other_modes_say_so():
    truth = Events.from_columns(
        start=[0, 5], end=[1, 6], label=["a", "c"], extra={ALL_LABELS: [["a", "b"], None]}
    )
    recording = Recording("x", truth, events((0, 1, "b")))
    marks = mark_recording(recording, Scoring())
    assert (marks.truth.label.tolist(), marks.hit.tolist()) == (list("bc"), [True, False])
    marks = mark_recording(recording, Scoring(mode="event"))
    assert (marks.truth.label.tolist(), marks.hit.tolist()) == (list("abc"), [False, True, False])
    for options in ({"mode": "event"}, {"mode": "segment"}, {"mode": "onset"}, {"iou": 0.5}):
        [warning] = score_recordings([recording], Scoring(**options), where={}).warnings
        assert "several labels" in warning
    assert mark_recording(recording, Scoring(collapse=True)).hit.tolist() == [True, False]
    other = Recording("y", events((0, 1, "a")), events())
    scores = score_recordings([other, recording], Scoring(), where={})
    assert (counts(scores), scores.warnings) == ((1, 2, 0, 1), [])


@given(rows(labels=["a", "b", "ab", "ca", "abc"]), rows(labels="abc", scores=True))
def test_any_one_label_equals_comparing_every_pair_at_every_threshold(true, found):
    true, found = ([row for row in side if row[1] > row[0]] for side in (true, found))
    truth = replace(
        events(*((start, end, labels[0]) for start, end, labels, _ in true)),
        extra={ALL_LABELS: np.fromiter((list(row[2]) for row in true), object, len(true))},
    )

    def expected(threshold):
        kept = [row for row in found if row[3] >= threshold]
        meets = np.array(
            [[f[2] in t[2] and f[0] < t[1] and t[0] < f[1] for f in kept] for t in true], bool
        ).reshape(len(true), len(kept))
        hit = meets.any(axis=1).sum()
        return hit, len(true) - hit, len(kept) - meets.any(axis=0).sum(), len(kept)

    recording = Recording("x", truth, events(*found))
    scores = score_recordings([recording], Scoring(threshold=0.5), where={})
    assert counts(scores) == expected(0.5)
    if found:
        curve = detail(scores, "pr_curve")["overall"]
        points = zip(*(curve[name] for name in ("tp", "fn", "fp", "detections")), strict=True)
        assert list(points) == list(map(expected, curve["thresholds"]))


def test_collapsed_marks_keep_each_events_own_label():
    truth = [(0, 1, "WOTH"), (0.5, 2, "WOTH"), (4, 5), (7, 8, "owl"), (7.5, 9, "dog")]
    found = [(0, 1, "x", 1), (1, 2, "y", 0.1), (1, 3, "X", 1)]
    options = {"collapse": True, "label_map": {"WOTH": "thrush"}}
    marks = marked(truth, found, **options)
    assert marks.truth.label.tolist() == ["thrush", "thrush", None, "owl", "dog"]
    assert marks.found.label.tolist() == ["x", "y", "X"]
    marks = marked(truth, found, mode="psds", merge_overlaps=True, threshold=0.5, **options)
    assert marks.truth.label.tolist() == ["thrush", None, "any"]
    assert marks.found.label.tolist() == ["x"]


def test_whole_recordings_outside_clip_mode_are_warned_of():
    whole, timed = [(None, None, "a")], [(1, 2, "a")]
    for pair in ((whole, whole), (whole, timed), (timed, whole)):
        assert any("Try --mode clip" in warning for warning in scored([pair]).warnings)
        assert scored([pair], mode="clip").warnings == []


def test_labels_that_are_never_true_count_everywhere_but_in_psds():
    pairs = [([(0, 1, "a")], [(0, 1, "a", 0.5), (3, 4, "b", 0.9)])]
    scores = scored(pairs, 10, mode="psds")
    assert (value(scores, "psds"), value(scores, "precision", average="micro")) == (1, 0.5)
    assert "their detections are false alarms" in scores.warnings[0]
    assert counts(scored(pairs, 10, mode="psds", labels=["a"])) == (1, 0, 0, 1)


def test_a_clips_other_labels_still_compete_when_the_chosen_are_collapsed():
    found = [(None, None, label, score) for label, score in zip("abc", (2, 1, 3), strict=True)]
    pairs = [([(None, None, "b")], found), ([(None, None, "b")], found[:2])]
    scores = scored(pairs, mode="clip", labels=["a", "b"], collapse=True)
    assert (value(scores, "top1"), counts(scores)) == (0.5, (1, 1, 0, 1))


def test_a_label_without_times_covers_its_recording():
    pairs = [([(None, None, "a")], [(7, 8, "a")])]
    assert counts(scored(pairs)) == (1, 0, 0, 1)
    assert value(scored(pairs), "offset_bias") is None
    assert counts(scored(pairs, 10, mode="segment")) == (1, 9, 0, 1)
    with pytest.raises(EarbenchError, match=r"r0.*clip mode"):
        scored(pairs, mode="event")


def test_the_stronger_and_then_the_closer_of_two_detections_is_right():
    assert marked([(1, 1)], [(0.96, 0.96), (1.01, 1.01)], mode="onset").partner.tolist() == [1]
    found = [(0.96, 0.96, None, 0.9), (1.01, 1.01, None, 0.2)]
    assert marked([(1, 1)], found, mode="onset").partner.tolist() == [0]


def test_confusion_tells_what_was_taken_for_what():
    truth = [(0, 1, "owl"), (2, 3, "owl"), (4, 5, "owl")]
    confusion = detail(
        scored([(truth, [(0, 1, "owl"), (2, 3, "dog"), (8, 9, "dog")])]), "confusion"
    )
    assert confusion["labels"] == ["dog", "owl"]
    assert confusion["cells"] == [[1, 0, 1], [1, 1, 1], [1, None, 1], [None, 0, 1]]


@pytest.mark.parametrize("mode", MODES)
def test_undefined_figures_are_null(mode):
    no_truth, no_output = ([], [(0, 1, "a", 0.5)]), ([(0, 1, "a")], [])
    for metric in ("recall", "error_rate"):
        assert value(scored([no_truth], 10, mode=mode), metric, average="micro") is None
    missed = scored([no_output], 10, mode=mode)
    assert [value(missed, m, average="micro") for m in ("precision", "recall", "f1")] == [
        None,
        0,
        0,
    ]
    assert missed.measurements[0].value == 0
    for nothing in ([], [([], [])]):
        assert scored(nothing, 10, mode=mode).measurements[0].value is None


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        ([(0, 1, "Wood Thrush")], {}, "share no label"),
        ([(0, 1)], {}, "Ignore labels with --collapse"),
        ([], {"labels": ["WOTH", "WOHT"]}, "chosen label 'WOHT'"),
        ([(0, 1, "WOTH")], {"threshold": 0.5}, "no score"),
        ([(0, 1, "WOTH", 1)], {"threshold": {"EATO": 0.5}}, "No threshold is given for 'WOTH'"),
        ([], {"min_overlap": 2}, "can never be found"),
        ([], {"iou": 0.5, "boxes": True}, "no frequency range"),
        ([(0, 1, "WOTH"), (0, 1, "EATO")], {"mode": "clip"}, "in the order listed"),
        ([], {"mode": "psds"}, "duration"),
    ],
)
def test_what_would_mislead_is_warned_of(found, options, message):
    [warning] = scored([([(0, 1, "WOTH")], found)], **options).warnings
    assert message in warning


@pytest.mark.parametrize(
    ("stated", "expected"), [([True, True], True), ([True, None], None), ([None, False], False)]
)
def test_truth_is_exhaustive_only_if_all_of_it_is(stated, expected):
    recordings = [Recording(str(one), events(), events(), exhaustive=one) for one in stated]
    assert (
        detail(score_recordings(recordings, Scoring(), where={}), "scoring")["exhaustive"]
        is expected
    )


def spans(start, length):
    return Events.from_columns(start=start, end=start + length)


@pytest.mark.parametrize(
    "options", [{}, {"iou": 0.5}, {"mode": "event"}, {"mode": "onset"}, {"mode": "psds"}], ids=str
)
def test_crowds_and_day_long_events_stay_small(options):
    crowd = spans(np.linspace(0, 0.04, 1500), 10)
    day = spans(np.arange(20_000.0), np.append(86_400, np.full(19_999, 0.5)))
    recordings = [Recording("crowd", crowd, crowd, 11), Recording("day", day, day, 86_400)]
    tracemalloc.start()
    scores = score_recordings(recordings, Scoring(**options), where={})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts(scores) == (21_500, 0, 0, 21_500)
    assert peak < 150e6


def test_a_crowd_past_the_limit_is_refused_unless_no_pairs_are_needed():
    crowd = spans(np.zeros(30_000), 1)
    with pytest.raises(EarbenchError, match="900,000,000 pairs"):
        mark_recording(Recording("x", crowd, crowd), Scoring(mode="event"))
    assert mark_recording(Recording("x", crowd, crowd), Scoring()).hit.all()


def test_segments_far_from_zero_are_counted_without_being_listed():
    scores = scored([([(0, 1e9)], [(5e8, 2e9)])], mode="segment", resolution=0.25)
    assert counts(scores) == (2e9, 2e9, 4e9, 6e9)


def test_details_stay_bounded_however_many_labels():
    many = [(n, n + 1, f"label {n}", n / 1200) for n in range(1200)]
    scores = scored([(many, many)])
    for kind in ("confusion", "pr_curve"):
        assert (len(detail(scores, kind)["labels"]), detail(scores, kind)["labels_left_out"]) == (
            100,
            1100,
        )
    assert value(scores, "average_precision", label="label 1199") == 1


@pytest.mark.parametrize(
    "options", [{"annotated": (2, 1e308)}, {"merge_gap": 10**400}, {"threshold": {"a": -1e200}}]
)
def test_an_option_that_would_overflow(options):
    with pytest.raises(EarbenchError, match="is beyond"):
        Scoring(**options)


def test_more_segments_than_can_be_counted():
    pairs = [([(0, 1e14, "a")], [(0, 1e14, "a", 0.5)])]
    assert counts(scored(pairs, mode="segment"))[0] == 1e14
    with pytest.raises(EarbenchError, match="too many to count"):
        scored(pairs, mode="segment", resolution=1e-6)
