"""The one estimator of intervals, against SciPy and in seeded simulations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from synthesis_kit import pool_sums

from earbench.core.intervals import ratio_interval, student_quantile
from earbench.scoring import score_counts


def intervals_by_label(truth, hits, false):
    """Score each row of the tables as a label of its own, and each column as a recording."""
    rows = [
        (str(recording), f"label {label}", hit, true - hit, wrong)
        for label, counts in enumerate(np.stack([truth, hits, false], axis=2).tolist())
        for recording, (true, hit, wrong) in enumerate(counts)
    ]
    found = [x for x in score_counts(rows, where={}).measurements if "label" in x.where]
    return {
        metric: np.array([x.interval for x in found if x.metric == metric and x.interval])
        for metric in ("precision", "recall", "f1")
    }


def test_students_quantile_is_scipys():
    freedom = np.geomspace(1, 10_000, 50)
    assert student_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-6)


@given(st.integers(4, 30), st.integers(4, 30), st.integers(1, 5))
def test_it_is_wilsons_and_trials_that_always_agree_add_nothing(hits, misses, copies):
    expected = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    found = ratio_interval([copies] * hits + [0] * misses, [copies] * (hits + misses), "share")
    assert found == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("recordings", [3, 10, 30])
@pytest.mark.parametrize("rate", [0.5, 0.9, 0.98])
def test_coverage_on_uneven_recordings(recordings, rate):
    rng, shape = np.random.default_rng(recordings), (600, recordings)
    truth = np.ceil(rng.lognormal(2.5, 0.8, shape)).astype(int)
    hits = rng.binomial(truth, rng.beta(10 * rate, 10 * (1 - rate), shape))
    false = rng.binomial(truth, rng.beta(10 * (1 - rate), 10 * rate, shape))
    for ends in intervals_by_label(truth, hits, false).values():
        assert len(ends) >= 595
        assert np.mean((ends[:, 0] <= rate) & (rate <= ends[:, 1])) >= 0.93


def test_with_30_recordings_it_is_at_most_a_fifth_wider_than_a_bootstrap():
    rng, truth = np.random.default_rng(0), np.full((100, 30), 20)
    hits = rng.binomial(truth, rng.beta(8, 2, truth.shape))
    ours = intervals_by_label(truth, hits, 0 * hits)["recall"]
    resampled = hits[:, rng.integers(30, size=(1000, 30))].mean(axis=2) / 20
    theirs = np.diff(np.percentile(resampled, [2.5, 97.5], axis=1), axis=0)
    assert 1 < np.diff(ours).mean() / theirs.mean() < 1.2


@pytest.mark.parametrize("hits", [0, 8, 10])
def test_recordings_that_all_agree_still_give_a_width_that_shrinks_with_more(hits):
    widths = []
    for recordings in (2, 5, 50, 500):
        rows = [(str(at), "owl", hits, 10 - hits, 0) for at in range(recordings)]
        found = score_counts(rows, where={}).measurements
        for each in (x for x in found if x.metric in ("f1", "recall")):
            assert 0 <= each.interval[0] <= each.value <= each.interval[1] <= 1
        widths.append(np.ptp(found[0].interval))
    assert widths == sorted(widths, reverse=True)
    assert widths[-1] > 0.005


def test_one_recording_gives_no_interval_and_nor_does_a_label_that_only_one_has():
    rows = [("a", "owl", 5, 1, 1), ("a", "wren", 5, 1, 1), ("b", "owl", 4, 2, 0)]
    assert not any(x.interval for x in score_counts(rows[:2], where={}).measurements)
    found = score_counts(rows, where={}).measurements
    assert {x.where.get("label") for x in found if x.interval} == {None, "owl"}


def test_no_events_in_some_hours_bound_the_rate_as_for_a_poisson_count():
    low, high = ratio_interval([0, 0, 0, 0], [0.5] * 4, "count")
    assert (low, high) == pytest.approx((0, stats.chi2.ppf(0.975, 2) / 2 / 2), rel=0.05)


def test_a_synthesizers_share_has_the_interval_of_a_recall_with_the_same_counts():
    counts = [(90, 100), (40, 80), (200, 210), (55, 60)]
    [share] = pool_sums(["voicing_recall"], [{"voicing_recall": pair} for pair in counts])
    hits, truth = np.array([counts]).transpose(2, 0, 1)
    assert share.interval == pytest.approx(intervals_by_label(truth, hits, 0 * hits)["recall"][0])


@pytest.mark.parametrize(
    ("metric", "sums", "expected"),
    [
        ("loudness_error_db", [60, 10], (6 - 6 * 0.4345, 6 + 6 * 0.4345)),
        ("loudness_bias_db", [-60, 10], (-6 - 6 * 0.4345, -6 + 6 * 0.4345)),
        ("loudness_correlation", [2, 3, 3, 5, 5, 5], (1 - 0.4345, 1)),
        ("loudness_error_db", [0, 10], None),
    ],
)
def test_a_synthesizers_figure_that_never_varies_is_not_called_certain(metric, sums, expected):
    # Wilson's interval for 0 of 5 ends at 0.4345.
    [figure] = pool_sums([metric], [{metric: sums}] * 5)
    assert figure.interval == (expected and pytest.approx(expected, abs=1e-3))
