"""Thresholds give what they promise, and means and areas over labels equal scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scoring.scoring_kit import close, counts, scored, value
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from earbench.errors import EarbenchError
from earbench.scoring.metrics.thresholds import short_threshold


@pytest.mark.parametrize(
    ("level", "scores", "expected"),
    [
        (0.07858019322156906, [0.05, 0.07858019322156906, 0.9], 0.06),
        (0.4, [0.3, 0.4], 0.35),
        (0.9, [0.1, 0.9], 0.5),
        (0.07858, [0.07858, 0.9], 0.078),
        (0.3, [0.3], 0.3),
        (-31.27, [-31.27], -32),
        (1234.6, [1234.4, 1234.6], 1234.5),
        (0.3, [-0.4, 0.3], 0),
        (np.inf, [0.2, 1], 1.1),
        (np.inf, [3, 100], 1000),
    ],
)
def test_a_threshold_is_short(level, scores, expected):
    assert repr(short_threshold(level, np.array(scores, float))) == repr(float(expected))


@given(st.lists(st.floats(-1e99, 1e99), min_size=1, max_size=4), st.booleans())
def test_a_short_threshold_keeps_the_same_scores(listed, with_neighbours):
    scores = np.union1d(listed, np.nextafter(listed, np.inf) if with_neighbours else [])
    for level in [*scores, np.inf]:
        assert ((scores >= short_threshold(level, scores)) == (scores >= level)).all()


@pytest.mark.parametrize("options", [{}, {"merge_gap": 1}, {"mode": "segment"}], ids=str)
def test_each_labels_threshold_gives_its_best_f1(options):
    rng = np.random.default_rng(0)
    truth = [(at, at + 1, "owl") for at in range(0, 900, 9)] + [(2, 3, "emu")]
    found = [(at, at + 1, "owl", rng.normal(at % 9 == 0)) for at in range(900)]
    found += [(50, 51, "emu", 0.99), (5, 6, "kea", 0.7)]
    scores = scored([(truth, found)], **options)
    best = {x: value(scores, "best_threshold", label=x) for x in ("owl", "emu", "kea")}
    again = scored([(truth, found)], threshold=best, **options)
    assert value(again, "f1", label="owl") == value(scores, "best_f1", label="owl")
    assert len(str(best["owl"])) <= 6
    # The labels that are never right keep nothing.
    assert counts(again)[3] == counts(again, label="owl")[3]


def random_cells(seed, recordings, segments):
    """Truth and scores by recording, segment and label. A score of 0 is no detection."""
    rng = np.random.default_rng(seed)
    true = rng.random((recordings, segments, 4)) < [0.4, 0.2, 0.3, 0]
    score = (rng.random(true.shape) + 0.4 * true).round(3) * (rng.random(true.shape) < 0.7)
    score[..., 2] = 0
    pairs = [
        (
            [(at, at + 1, "abcd"[label]) for at, label in np.argwhere(t).tolist()],
            [(at, at + 1, "abcd"[label], s[at, label]) for at, label in np.argwhere(s).tolist()],
        )
        for t, s in zip(true, score, strict=True)
    ]
    return pairs, true.reshape(-1, 4), score.reshape(-1, 4)


@pytest.mark.parametrize(("mode", "recordings", "segments"), [("segment", 8, 150), ("clip", 90, 1)])
def test_auroc_and_macro_means_equal_scikit_learn(mode, recordings, segments):
    # The label c is never detected, and d is never true.
    pairs, true, score = random_cells(0, recordings, segments)
    scores = scored(pairs, segments, mode=mode, threshold=0.5)
    of_labels = roc_auc_score(true[:, :3], score[:, :3], average=None)
    assert [value(scores, "auroc", label=x) for x in "abc"] == list(map(close, of_labels))
    assert value(scores, "auroc", average="macro") == close(of_labels.mean())
    assert value(scores, "auroc", average="micro") == close(
        roc_auc_score(true.ravel(), score.ravel())
    )
    pooled = next(m for m in scores.measurements if m.metric == "auroc")
    assert pooled.interval[0] < pooled.value < pooled.interval[1]
    means = precision_recall_fscore_support(true, score >= 0.5, average="macro", zero_division=0)
    for metric, expected in zip(("precision", "recall", "f1"), means, strict=False):
        assert value(scores, metric, average="macro") == close(expected)


@pytest.mark.parametrize("mode", ["overlap", "event", "onset", "segment"])
def test_invented_labels_lower_every_macro_mean(mode):
    found = [(1, 2, "owl"), (3, 4, "emu"), (5, 6, "kea"), (7, 8, "tui")]
    scores = scored([(found[:1], found)], mode=mode)
    assert {value(scores, x, average="macro") for x in ("precision", "recall", "f1")} == {0.25}
    assert value(scored([(found[:1], found)], mode=mode, legacy=True), "f1", average="macro") == 1


def test_a_constant_score_has_an_auroc_of_one_half():
    scores = scored([([(2, 5, "a")], [(0, 20, "a", 0.9)])], 20, mode="segment")
    assert value(scores, "auroc", average="micro") == 0.5


@pytest.mark.parametrize(
    ("event", "segments"),
    [
        ((3, 6), 1),
        ((2.6, 6.4), 1),
        ((2.5, 6.5), 3),
        ((4, 4.1), 1),
        ((2.8, 3.2), 0),
        ((9.7, 9.9), 0),
        ((8, 14), 2),
    ],
)
def test_the_least_overlap_marks_segments_as_birdnet_analyzer_does(event, segments):
    scores = scored([([event], [event])], 10, mode="segment", resolution=3, min_overlap=0.5)
    assert counts(scores) == (segments, 0, 0, segments)
    assert any("left out" in warning for warning in scores.warnings) == (not segments)


def test_a_least_overlap_longer_than_a_segment_is_refused():
    with pytest.raises(EarbenchError, match="longer than a segment"):
        scored([], mode="segment", min_overlap=1.5)


def test_unlabelled_detections_count_when_chosen_labels_are_collapsed():
    pairs = [([(1, 2, "owl"), (5, 6, "frog")], [(1, 2), (5, 6)])]
    assert counts(scored(pairs, labels=["owl"], collapse=True)) == (1, 0, 1, 2)
    assert any("without a label are left out" in x for x in scored(pairs, labels=["owl"]).warnings)
    unlabelled_truth = [([(1, 2)], [(1, 2, "owl")])]
    [warning] = scored(unlabelled_truth, labels=["owl"], collapse=True).warnings
    assert "add '(unlabelled)'" in warning
    assert counts(scored(unlabelled_truth, labels=["owl", "(unlabelled)"], collapse=True))[0] == 1
