"""Each mode gives what the library that the field uses for it gives."""

import random
import sys
from importlib import import_module
from types import ModuleType

import mir_eval
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psds_eval import PSDSEval
from scoring.scoring_kit import (
    close,
    counts,
    detail,
    recordings_of,
    rows,
    scored,
    sets_of_recordings,
    value,
)
from sklearn import metrics

from earbench.scoring import Corpus, Scoring, score_operating_points

# sed_eval imports this and never uses it here, and setuptools no longer has it.
sys.modules.setdefault("pkg_resources", ModuleType("pkg_resources"))
sed_eval = import_module("sed_eval")
# pytest would take the stand-in for the real one.
del sys.modules["pkg_resources"]

pytestmark = pytest.mark.filterwarnings(
    "ignore:::(sed_eval|psds_eval|mir_eval|sklearn)", "ignore:A similar operating point"
)


def assert_equals_sed_eval(kind, parameters, pairs, **options):
    labels = sorted({row[2] for pair in pairs for side in pair for row in side})
    if not labels:
        return
    peer = kind(labels, **parameters)
    for pair in pairs:
        peer.evaluate(
            *([{"onset": r[0], "offset": r[1], "event_label": r[2]} for r in side] for side in pair)
        )
    ours = scored(pairs, legacy=True, **options)
    results = [({"average": "micro"}, peer.results_overall_metrics())]
    results.append(({"average": "macro"}, peer.results_class_wise_average_metrics()))
    for label, result in peer.results_class_wise_metrics().items():
        if peer.class_wise[label]["Nref"] + peer.class_wise[label]["Nsys"]:
            results.append(({"label": label}, result))
    for where, result in results:
        for metric, name in (("f1", "f_measure"), ("precision",) * 2, ("recall",) * 2):
            assert value(ours, metric, **where) == close(result["f_measure"][name]), (metric, where)
        # sed_eval's mean takes in a division by epsilon for each label that is never true.
        truths = [peer.class_wise[label]["Nref"] for label in labels]
        if all(truths) if where.get("average") == "macro" else any(truths):
            assert value(ours, "error_rate", **where) == close(result["error_rate"]["error_rate"])


@given(sets_of_recordings(ticks=12, longest=6), st.sampled_from([0.1, 0.2, 0.3]), st.booleans())
def test_event_mode_equals_sed_eval(pairs, collar, onset_only):
    parameters = {"t_collar": collar, "evaluate_offset": not onset_only}
    options = {"mode": "event", "collar": collar, "onset_only": onset_only}
    assert_equals_sed_eval(sed_eval.sound_event.EventBasedMetrics, parameters, pairs, **options)


@pytest.mark.parametrize("seed", range(60))
def test_substitutions_equal_sed_evals_where_many_matchings_are_largest(seed):
    rng = random.Random(seed)

    def crowd():
        starts = [rng.randrange(40) / 10 for _ in range(rng.randint(20, 40))]
        return [(start, start + rng.randint(3, 9) / 10, rng.choice("aab")) for start in starts]

    fraction = rng.choice([0.2, 0.5, 1.0])
    assert_equals_sed_eval(
        sed_eval.sound_event.EventBasedMetrics,
        {"t_collar": 0.2, "percentage_of_length": fraction},
        [(crowd(), crowd())],
        mode="event",
        length_fraction=fraction,
    )


@given(sets_of_recordings(labels="abc"), st.sampled_from([0.1, 0.25, 0.3, 1.0]))
def test_segment_mode_equals_sed_eval(pairs, resolution):
    kind, parameters = sed_eval.sound_event.SegmentBasedMetrics, {"time_resolution": resolution}
    assert_equals_sed_eval(kind, parameters, pairs, mode="segment", resolution=resolution)


onsets = rows(labels="a", longest=0, ticks=60, per_second=100, most=25).filter(bool)


@given(onsets, onsets, st.sampled_from([0.01, 0.05, 0.07]))
def test_onset_mode_equals_mir_eval(truth, found, collar):
    times = (np.sort([row[0] for row in side]) for side in (truth, found))
    expected = mir_eval.onset.f_measure(*times, window=collar)
    ours = scored([(truth, found)], mode="onset", collar=collar)
    for metric, theirs in zip(("f1", "precision", "recall"), expected, strict=True):
        assert value(ours, metric, average="micro") == close(theirs)


@pytest.fixture
def psds_eval_on_new_libraries(monkeypatch):
    """psds_eval uses two forms that pandas 3 and NumPy 2.4 have dropped."""
    fillna = pd.DataFrame.fillna

    def either_fill(table, value=None, method=None):
        return table.ffill() if method else fillna(table, value)

    monkeypatch.setattr(pd.DataFrame, "fillna", either_fill)
    monkeypatch.setattr("psds_eval.psds.int", lambda array: array.item(), raising=False)


def apart(rng, labels):
    """Scored events of which none overlaps another with its label, some past the 10 s mark."""
    spans = []
    for label in labels:
        cuts = sorted(rng.sample(range(120), 2 * rng.randint(1, 4)))
        spans += [
            (start / 10, end / 10, label, rng.randint(1, 4) / 4)
            for start, end in zip(cuts[::2], cuts[1::2], strict=True)
        ]
    return spans


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("psds_eval_on_new_libraries")
def test_psds_equals_psds_eval_from_scores_and_from_operating_points(seed):
    rng = random.Random(seed)
    pairs = [(apart(rng, "abc"), apart(rng, "abcz")) for _ in range(3)] + [([], apart(rng, "ab"))]
    criteria = {name: rng.choice([0, 0.1, 0.3, 0.5, 0.7]) for name in ("dtc", "gtc", "cttc")}
    costs = {"alpha_ct": rng.choice([0, 0.5, 1]), "alpha_st": rng.choice([0, 1])}
    costs["max_efpr"] = rng.choice([400, 2000])

    def table(sides):
        listed = [(f"r{n}", *row[:3]) for n, side in enumerate(sides) for row in side]
        return pd.DataFrame(listed, columns=["filename", "onset", "offset", "event_label"])

    durations = pd.DataFrame({"filename": [f"r{n}" for n in range(4)], "duration": 10.0})
    truths = [truth for truth, _ in pairs]
    peer = PSDSEval(*criteria.values(), ground_truth=table(truths), metadata=durations)
    points = []
    for least in (0.5, 0.25, 1, 0.75):
        outputs = [[row[:3] for row in found if row[3] >= least] for _, found in pairs]
        peer.add_operating_point(table(outputs))
        points.append(Corpus.of(recordings_of(zip(truths, outputs, strict=True), 10)))
    expected = close(peer.psds(**costs).value)

    options = {"mode": "psds", **criteria, **costs}
    ours = scored(pairs, 10, **options)
    assert value(ours, "psds") == expected
    assert value(score_operating_points(points, Scoring(**options), where={}), "psds") == expected
    for label, f1 in peer.compute_macro_f_score(table(found for _, found in pairs))[1].items():
        assert value(ours, "f1", label=label) == close(np.nan_to_num(f1))


CLASSES = list("abcdefg")
score_table = st.lists(st.lists(st.integers(0, 9), min_size=7, max_size=7), min_size=2, max_size=12)


def clips(true_labels, table):
    return [
        (
            [(None, None, label) for label in labels],
            [(None, None, label, score) for label, score in zip(CLASSES, scores, strict=True)],
        )
        for labels, scores in zip(true_labels, table, strict=False)
    ]


def assert_rates_equal_scikit_learns(ours, truth, predicted, labels):
    for average in ("micro", "macro"):
        expected = metrics.precision_recall_fscore_support(
            truth, predicted, labels=labels, average=average, zero_division=0
        )
        for metric, theirs in zip(("precision", "recall", "f1"), expected, strict=False):
            assert (value(ours, metric, average=average) or 0) == close(theirs), (metric, average)


@settings(max_examples=40)
@given(score_table, st.lists(st.sampled_from(CLASSES), min_size=12, max_size=12))
def test_single_label_clips_equal_scikit_learn(table, truth):
    truth = truth[: len(table)]
    ours = scored(clips(truth, table), mode="clip")
    for k in (1, 5):
        expected = metrics.top_k_accuracy_score(truth, table, k=k, labels=CLASSES)
        assert value(ours, f"top{k}") == close(expected)
    top3 = metrics.top_k_accuracy_score(truth, table, k=3, labels=CLASSES)
    three = scored(clips(truth, table), mode="clip", top=3)
    assert value(three, "top3") == value(three, "recall", average="micro") == close(top3)
    assert counts(three)[3] == 3 * len(table)

    predicted = [max(zip(scores, CLASSES, strict=True))[1] for scores in table]
    assert_rates_equal_scikit_learns(ours, truth, predicted, None)
    assert value(ours, "error_rate", average="micro") == close(1 - value(ours, "top1"))
    confusion = detail(ours, "confusion")
    matrix = metrics.confusion_matrix(truth, predicted, labels=confusion["labels"])
    assert confusion["cells"] == [[*cell, matrix[*cell]] for cell in np.argwhere(matrix).tolist()]


@settings(max_examples=40)
@given(score_table, st.lists(st.sets(st.sampled_from(CLASSES), min_size=1), min_size=12))
def test_multi_label_clips_equal_scikit_learn(table, true_labels):
    ours = scored(clips(true_labels, table), mode="clip", threshold=5)
    table = np.array(table)
    truth = np.array([[one in labels for one in CLASSES] for labels in true_labels[: len(table)]])
    present = (truth | (table >= 5)).any(axis=0).nonzero()[0]
    assert_rates_equal_scikit_learns(ours, truth, table >= 5, present)
    pooled = metrics.average_precision_score(truth, table, average="micro")
    assert value(ours, "average_precision", average="micro") == close(pooled)
    areas = {
        CLASSES[column]: metrics.average_precision_score(truth[:, column], table[:, column])
        for column in truth.any(axis=0).nonzero()[0]
    }
    assert value(ours, "average_precision", average="macro") == close(np.mean([*areas.values()]))
    for label, area in areas.items():
        assert value(ours, "average_precision", label=label) == close(area)


@settings(max_examples=30)
@given(
    score_table,
    st.lists(st.sampled_from(CLASSES), min_size=12),
    st.lists(st.sampled_from(CLASSES), min_size=1, unique=True),
)
def test_choosing_labels_or_a_threshold_leaves_the_classifiers_answer(table, truth, chosen):
    truth = truth[: len(table)]
    predicted = [max(zip(scores, CLASSES, strict=True))[1] for scores in table]
    ours = scored(clips(truth, table), mode="clip", labels=chosen)
    expected = metrics.precision_recall_fscore_support(
        truth, predicted, labels=chosen, average="micro", zero_division=np.nan
    )
    for metric, figure in zip(("precision", "recall", "f1"), expected, strict=False):
        assert value(ours, metric, average="micro") == close(figure)
    sifted = scored(clips(truth, table), mode="clip", labels=chosen, threshold=5)
    weights = [label in chosen for label in truth]
    for k in (1, 5) if any(weights) else ():
        top = metrics.top_k_accuracy_score(truth, table, k=k, labels=CLASSES, sample_weight=weights)
        assert value(ours, f"top{k}") == value(sifted, f"top{k}") == close(top)
