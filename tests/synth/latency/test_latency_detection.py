"""The default detectors, on models whose latency is known by construction."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latency_kit import RATE, block_rms, by_label, delay, evaluated, overall
from scipy import signal, stats

from earbench.synth import TestSuiteConfig
from earbench.synth.latency.onsets import DETECTORS
from earbench.synth.latency.timing import BlockTimes

SHORT = TestSuiteConfig(lengths=[4096], decibels=[-6])
NOISE = TestSuiteConfig(["white_noise"], [4096], [0])


def seconds(x):
    return np.arange(len(x)) / RATE


def rumble(x):
    steps = np.random.default_rng(np.random.randint(1 << 30)).normal(size=len(x))
    return 5e-4 * signal.lfilter([1], [1, -0.999], steps)


BACKGROUNDS = {
    "silence": lambda x: 0 * x,
    "bias": lambda x: 0 * x + 0.2,
    "hum": lambda x: 0.1 * np.sin(2 * np.pi * 50 * seconds(x)),
    "whine": lambda x: 0.1 * np.sin(2 * np.pi * 1500 * seconds(x)),
    "hiss": lambda x: 0.1 * np.random.standard_normal(len(x)),
    "rumble": rumble,
    "clicks": lambda x: 0.05 * (np.arange(len(x)) % 2048 == 7),
    "start-up": lambda x: 0.3 * np.exp(-300 * seconds(x)) * np.sin(9000 * seconds(x)),
}


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.01, 0), (1, 0.01), (0.01, 0.0001)])
def test_a_pure_delay_reads_within_two_samples_on_every_signal(gain, noise):
    evaluator = evaluated(delay(100, gain=gain, noise=noise))
    for metric in ("latency_samples", "xcorr_latency_samples"):
        assert by_label(evaluator, metric) == pytest.approx([100] * 12, abs=2)
    assert overall(evaluator)["jitter_samples"] < 2
    assert overall(evaluator)["missed_trials"] == 0


@settings(max_examples=30)
@given(
    st.floats(0, 0.9),
    st.sampled_from([8000, 16000, 48000, 96000]),
    st.sampled_from([1e-6, -0.01, 1, 30]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_any_delay_at_any_rate_and_gain(late_s, rate, gain, decay, seed):
    late = int(late_s * rate)
    suite = TestSuiteConfig(lengths=[1500], decibels=[0], decays=[decay])
    options = {"sample_rate": rate, "test_suite": suite, "seed": seed, "eval_offset": True}
    figures = overall(evaluated(delay(late, gain=gain), 3, **options))
    assert figures["latency_samples"] == pytest.approx(late, abs=1)
    assert figures["xcorr_latency_samples"] == figures["offset_samples"] == late
    assert figures["latency_ms"] == pytest.approx(1000 * figures["latency_samples"] / rate)


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_a_background_neither_hides_an_answer_nor_passes_for_one(name):
    background = BACKGROUNDS[name]
    heard = evaluated(lambda x: np.roll(x, 100) + background(x), test_suite=SHORT)
    assert by_label(heard, "latency_samples") == pytest.approx([100] * 3, abs=2)
    deaf = overall(evaluated(background, test_suite=SHORT))
    assert deaf["latency_samples"] is deaf["xcorr_latency_samples"] is None


def test_a_delay_below_the_noise_is_timed_by_correlation_and_says_so():
    evaluator = evaluated(delay(100, gain=0.01, noise=0.01), test_suite=NOISE)
    assert overall(evaluator)["latency_samples"] == 100
    assert "cross-correlation timed it" in evaluator.warnings[0]


def test_a_block_model_answers_at_the_next_block_and_has_no_correlation():
    starts = []

    def model(x):
        starts.append(np.flatnonzero(x)[0])
        return block_rms(x)

    evaluator = evaluated(model, 200, test_suite=NOISE)
    truth = 512 - np.array(starts) % 512
    assert evaluator.eval_log["white_noise_4096_0dB_decay"]["latency"] == pytest.approx(
        truth, abs=2
    )
    figures = {m.metric: m for m in evaluator.measurements if m.is_overall}
    assert figures["jitter_samples"].value == pytest.approx(truth.std(), abs=1)
    assert figures["xcorr_latency_samples"].value is None
    for metric, statistic in (("latency_samples", np.median), ("jitter_samples", np.std)):
        rng = np.random.default_rng(0)
        ends = stats.bootstrap([truth], statistic, method="percentile", random_state=rng)
        low, high = ends.confidence_interval
        assert figures[metric].interval == pytest.approx((low, high), abs=(high - low) / 8)


def test_a_linear_phase_filter_starts_before_its_group_delay():
    taps = signal.firwin(201, 8000, fs=RATE)
    figures = overall(evaluated(lambda x: np.convolve(x, taps), test_suite=SHORT))
    assert 0 < figures["onset_latency_samples"] < figures["latency_samples"] == 100


def test_a_drone_that_changes_only_its_pitch_is_heard():
    def model(x):
        is_on = np.convolve(abs(np.roll(x, 1000)), np.ones(64))[: len(x)] > 0
        return 0.3 * np.sin(2 * np.pi * np.cumsum(440 + 440 * is_on) / RATE)

    assert 1000 <= overall(evaluated(model, test_suite=NOISE))["latency_samples"] < 1100


@pytest.mark.parametrize("early", [300, 2040])
def test_looking_ahead_is_flagged(early):
    evaluator = evaluated(delay(-early), test_suite=NOISE)
    assert overall(evaluator)["latency_samples"] == -early
    assert overall(evaluator)["negative_trials"] == 10
    assert "looks ahead" in evaluator.warnings[0]


@pytest.mark.parametrize(
    ("detector", "most_error"), [("energy", 2), ("spectral_flux", 64), ("librosa", 1024)]
)
@pytest.mark.parametrize("legacy", [False, True])
def test_the_other_detectors_run(detector, most_error, legacy):
    evaluator = evaluated(delay(1000), onset_detection=detector, legacy=legacy, test_suite=SHORT)
    assert 1000 <= overall(evaluator)["latency_samples"] <= 1000 + most_error


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_broken_model_misses_every_trial(detector, legacy, value):
    options = {"onset_detection": detector, "legacy": legacy, "eval_offset": True}
    evaluator = evaluated(lambda x: np.full_like(x, value), 2, test_suite=NOISE, **options)
    figures = overall(evaluator)
    assert figures["missed_trials"] == figures["trials"] == 2
    assert figures["latency_samples"] is figures["jitter_samples"] is None
    assert ("NaN" if value else "no onset") in evaluator.warnings[0]


def test_a_gate_misses_only_the_quiet_signal():
    suite = TestSuiteConfig(["white_noise"], [4096], [0, -30])
    evaluator = evaluated(lambda x: np.roll(x, 50) * (abs(x).max() > 0.1), test_suite=suite)
    assert by_label(evaluator, "missed_trials") == [0, 10]
    assert by_label(evaluator, "latency_samples") == [50, None]
    assert overall(evaluator)["latency_samples"] == 50


@pytest.mark.parametrize(
    ("model", "warning"),
    [
        (lambda x: x[500:], "shorter than the input"),
        (lambda x: x.repeat(2), "another sample rate"),
        (lambda x: np.stack([x, 0 * x]), "several channels"),
    ],
)
def test_an_output_of_another_shape_is_flagged(model, warning):
    assert warning in evaluated(model, 2, test_suite=NOISE).warnings[0]


def test_block_times_count_the_late_blocks():
    times = BlockTimes(deadline=0.02)
    for pause in [0.03] * 3 + [0] * 97:
        times.timed(time.sleep, pause)
    assert (times.count, times.missed) == (100, 3)
    assert times.quantile(0.5) < 0.02 < 0.03 <= times.quantile(0.99) <= times.quantile(1)
    assert times.realtime_factor < 2 / 0.09


def test_cross_correlation_finds_an_answer_that_the_end_cuts_short():
    suite = TestSuiteConfig(lengths=[44100], decibels=[0])
    evaluator = evaluated(delay(50000), test_suite=suite)
    assert by_label(evaluator, "xcorr_latency_samples") == [50000] * 3
