"""Curves and tallies say what scoring again would say."""

import json
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scoring.scoring_kit import (
    close,
    counts,
    detail,
    recordings_of,
    scored,
    sets_of_recordings,
    value,
)
from sklearn.metrics import average_precision_score

from earbench.core.stats import Tally
from earbench.scoring import (
    EventVerdicts,
    Scoring,
    mark_recording,
    score_counts,
    scoring_metrics,
)
from earbench.scoring.metrics.resampling import formula_of

WAYS = [
    {},
    {"min_overlap": 0.2, "reach": 0.3},
    {"iou": 0.3},
    {"merge_gap": 0.2, "reach": 0.4},
    {"annotated": (0.5, 2.5), "collapse": True},
    {"mode": "event", "collar": 0.5},
    {"mode": "event", "merge_gap": 0},
    {"mode": "onset", "collar": 0.4},
    {"mode": "segment", "resolution": 0.3},
    {"mode": "psds", "max_efpr": 4000, "alpha_ct": 0.5, "alpha_st": 0.3},
    {"mode": "psds", "max_efpr": 4000, "merge_overlaps": True},
    {"mode": "clip", "threshold": 0.3},
    {"mode": "clip", "top": 1},
]
ways = pytest.mark.parametrize("options", WAYS, ids=str)
few = settings(max_examples=12)
# Intervals take a third of the time, and the tests with this mark look only at values.
without_intervals = patch(
    "earbench.scoring.metrics.resampling.leave_out_weights", lambda *_, **__: ()
)


def tallies(scores):
    stored = json.loads(json.dumps([vars(one) for one in scores.details], allow_nan=False))
    return [Tally.from_json(one["data"]) for one in stored if one["kind"] == "tally"]


@ways
@without_intervals
@few
@given(sets_of_recordings(scores=True))
def test_each_point_of_a_curve_equals_scoring_at_its_threshold(options, pairs):
    pairs[0][1].append((1, 2, "a", 0.5))
    scores = scored(pairs, 5, **options)
    curves = detail(scores, "pr_curve")
    best = 0
    for at, threshold in enumerate(curves["overall"]["thresholds"]):
        again = scored(pairs, 5, **options | {"threshold": threshold})
        assert counts(again) == point(curves["overall"], at)
        assert detail(again, "pr_curve")["overall"]["best"] == curves["overall"]["best"]
        best = max(best, value(again, "f1", average="micro") or 0)
        for label, curve in curves["labels"].items():
            if threshold in curve["thresholds"] and any(
                m.where == {"label": label} and m.metric == "f1" for m in again.measurements
            ):
                assert counts(again, label=label) == point(
                    curve, curve["thresholds"].index(threshold)
                )
    assert (value(scores, "best_f1", average="micro") or 0) == close(best)


def recompute(tally, weights):
    formula = formula_of(tally)
    return formula(tally.totals(weights)).named(formula.labels)


def point(curve, at):
    return tuple(curve[name][at] for name in ("tp", "fn", "fp", "detections"))


@ways
@without_intervals
@few
@given(sets_of_recordings(scores=True), st.lists(st.integers(0, 3), min_size=3, max_size=3))
def test_weighing_a_tally_equals_repeating_its_recordings(options, pairs, repeats):
    repeats = repeats[: len(pairs)]
    scores = scored(pairs, 5, **options)
    repeated = [pair for pair, count in zip(pairs, repeats, strict=True) for _ in range(count)]
    reported = [
        {(m.metric, *m.where.items()): m.value for m in one.measurements}
        for one in (scores, scored(repeated, 5, **options))
    ]
    for tally in tallies(scores):
        for metric, where, values in recompute(tally, np.array([[1.0] * len(pairs), repeats])):
            key = (metric, *where.items())
            assert reported[0][key] == close(values[0], 1e-14)
            if key in reported[1]:
                assert reported[1][key] == close(values[1]), key
    assert {m.metric for m in scores.measurements} <= set(scoring_metrics(Scoring()))


@ways
@without_intervals
@few
@given(sets_of_recordings(scores=True))
def test_marks_counts_and_confusion_agree(options, pairs):
    marks = [mark_recording(one, Scoring(**options)) for one in recordings_of(pairs, 5)]
    marks = [
        EventVerdicts.from_json(json.loads(json.dumps(m.to_json(), allow_nan=False))) for m in marks
    ]
    hit, right = (np.concatenate([getattr(m, name) for m in marks]) for name in ("hit", "right"))
    scores = scored(pairs, 5, **options)
    true, found = (
        np.concatenate([getattr(m, name) for m in marks]) for name in ("true_count", "found_count")
    )
    assert counts(scores) == (true[hit].sum(), true[~hit].sum(), found[~right].sum(), found.sum())
    if options.get("mode") != "segment":
        cells = detail(scores, "confusion")["cells"]
        assert sum(count for true, _, count in cells if true is not None) == len(hit)
        assert sum(count for true, found, count in cells if true == found) == hit.sum()


def noisy_clips(count, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(count) < 0.5
    score = rng.normal(truth, 1)
    pairs = [([(1, 2, "a")] * int(t), [(1, 2, "a", s)]) for t, s in zip(truth, score, strict=True)]
    return pairs, truth, score


def test_many_scores_thin_the_details_but_not_the_figures():
    pairs, truth, score = noisy_clips(3000, seed=1)
    scores = scored(pairs, 3600, mode="psds", max_efpr=0.2)
    area = average_precision_score(truth, score)
    assert value(scores, "average_precision", label="a") == close(area, 1e-12)
    in_order = truth[np.argsort(-score)]
    recall_at_each_false_alarm = (in_order.cumsum() / truth.sum())[~in_order]
    assert value(scores, "psds") == close(recall_at_each_false_alarm[:600].mean(), 1e-12)
    assert len(detail(scores, "pr_curve")["overall"]["thresholds"]) <= 202
    assert len(detail(scores, "psd_roc")["efpr"]) <= 201
    assert max(len(tally.columns) for tally in tallies(scores)) < 1300
    for m in scores.measurements:
        if m.metric in ("psds", "average_precision"):
            assert m.value - 0.05 < m.interval[0] < m.value < m.interval[1] < m.value + 0.05


def test_stacked_tallies_of_two_tools_give_each_its_own_figures():
    pairs = noisy_clips(600, seed=3)[0]
    other = [(truth, [(1, 2, "A", -found[0][3]), (5, 6, "z", 0.1)]) for truth, found in pairs]
    runs = [scored(one, 3600, mode="psds", max_efpr=0.4) for one in (pairs, other)]
    for first, second in zip(*map(tallies, runs), strict=True):
        number = {name: at for at, name in enumerate(dict.fromkeys(first.columns + second.columns))}
        places = [np.array([number[name] for name in one.columns]) for one in (first, second)]
        stacked = replace(
            first,
            recordings=[*first.recordings, *second.recordings],
            columns=list(number),
            row=np.concatenate([first.row, second.row + 600]),
            column=np.concatenate([places[0][first.column], places[1][second.column]]),
            count=np.concatenate([first.count, second.count]),
        )
        for metric, where, values in recompute(stacked, np.eye(2).repeat(600, axis=1)):
            if where.get("label") != "z":
                assert [value(run, metric, **where) for run in runs] == list(map(close, values))


def test_the_psd_roc_encloses_the_psds():
    scores = scored(noisy_clips(100, seed=2)[0], 3600, mode="psds", max_efpr=0.3)
    roc = detail(scores, "psd_roc")
    assert (roc["efpr"][0], roc["efpr"][-1]) == (0, 0.3)
    assert np.diff(roc["efpr"]) @ roc["etpr"][:-1] / 0.3 == close(value(scores, "psds"))


def test_intervals_cover_the_true_recall_though_events_of_a_recording_go_together():
    rng = np.random.default_rng(0)
    covered = 0
    for seed in range(200):
        hits = rng.binomial(20, rng.beta(1.4, 0.6, size=60)).tolist()
        listed = [(str(n), "a", hit, 20 - hit, 0) for n, hit in enumerate(hits)]
        measurements = score_counts(listed, where={}, seed=seed).measurements
        low, high = next(m.interval for m in measurements if m.metric == "recall")
        covered += low <= 0.7 <= high
    assert 180 <= covered <= 198


def test_written_counts_pool_by_label_and_keep_empty_recordings():
    listed = [("x", "Owl", 3, 1, 0), ("y", " owl", 0, 2, 1), ("z", None, 0, 0, 0)]
    scores = score_counts(listed, where={}, seed=0)
    assert counts(scores) == counts(scores, label="Owl") == (3, 3, 1, 4)
    assert value(scores, "f1", average="micro") == pytest.approx(0.6)
    assert {m.where.get("label") for m in scores.measurements} == {None, "Owl"}
    assert tallies(scores)[0].recordings == ["x", "y", "z"]
    assert score_counts(listed[:1], where={}, seed=0).measurements[0].interval is None
