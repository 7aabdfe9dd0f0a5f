"""The legacy mode against nas-eval's own results, and its parts against their libraries."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from latency_kit import block_rms, delay, evaluated, overall

from earbench.synth import TestSuiteConfig
from earbench.synth.latency import signals, spectra

MODELS = {
    "delay_0": delay(0),
    "fifo_512": delay(512),
    "delay_1000": delay(1000),
    "block_rms_512": block_rms,
    "delay_100_amplitude": delay(100),
    "delay_100_librosa": delay(100),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_trial_equals_nas_eval(events_data, name):
    expected = json.loads((events_data.parent / "synth" / "expected.json").read_text())
    expected = expected["latency"]["models"][name]
    evaluator = evaluated(MODELS[name], 20, legacy=True, **expected["options"])
    assert {k: v["latency"] for k, v in evaluator.eval_log.items()} == expected["latency"]
    assert list(evaluator.results) == [*expected["latency"], "sample_rate"]
    for test in expected["latency"]:
        for kind, figures in expected["stats"][test].items():
            ours = evaluator.results[test][kind]
            assert {key: ours[key] for key in figures} == pytest.approx(figures)


def test_legacy_keeps_the_fixed_thresholds_and_flags_the_result():
    suite = TestSuiteConfig(["white_noise"], [4096])
    quiet = evaluated(delay(100, gain=0.01), legacy=True, test_suite=suite)
    noisy = evaluated(delay(100, noise=0.01), legacy=True, test_suite=suite)
    assert overall(quiet)["latency_samples"] == 512
    assert overall(noisy)["latency_samples"] < -2000
    assert overall(noisy)["xcorr_latency_samples"] == 100
    assert "noise set nas-eval's detector off" in noisy.warnings[0]


@pytest.mark.parametrize("rate", [8000, 22050, 48000, 96000])
@pytest.mark.filterwarnings("ignore:Empty filters")
def test_onset_strength_and_peaks_agree_with_librosa(librosa, rate):
    rng = np.random.default_rng(rate)
    wave = (rng.normal(size=60_000) * rng.random(20).repeat(3000) ** 4).astype(np.float32)
    expected = librosa.onset.onset_strength(y=wave, sr=rate, pad_mode="reflect")
    strength = spectra.onset_strength(wave, rate)
    np.testing.assert_allclose(strength, expected, atol=1e-3)
    peaks = librosa.onset.onset_detect(onset_envelope=expected, sr=rate)
    assert spectra.onset_frames(strength, rate) == peaks.tolist() != []


def test_draws_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    generator, draws = torch.Generator().manual_seed(7), signals.Draws(7)
    np.testing.assert_array_equal(draws.uniform(1000), torch.rand(1000, generator=generator))
    assert draws.integer(2048, 44100) == torch.randint(2048, 44100, (1,), generator=generator)


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 5000), st.sampled_from([8000, 44100]))
def test_a_note_sounds_its_logged_pitch_and_nothing_above_half_the_rate(
    librosa, seed, length, rate
):
    burst, facts = signals.Burst("harmonic", length, -6, False).draw(signals.Draws(seed), rate)
    draws = signals.Draws(seed)
    draws.uniform(2)
    expected = np.zeros(length)
    for number in range(1, facts["harmonics"] + 1):
        phase, share = draws.uniform(2).astype(float)
        hertz = number * librosa.midi_to_hz(facts["pitch"])
        level = 1 if number == 1 else librosa.db_to_amplitude(60 * (share - 1))
        if hertz < rate / 2:
            expected += level * np.sin(2 * np.pi * (hertz * np.arange(length) / rate + phase))
    np.testing.assert_allclose(burst, expected / abs(expected).max() * 10**-0.3, atol=1e-4)
