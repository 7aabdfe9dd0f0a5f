"""The corrected measures, and pooling them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mir_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthesis_kit import (
    FAMILIES,
    RATE,
    components,
    figures,
    melody,
    noise,
    pooled,
    scores,
    silence,
    tone,
)

from earbench import Measurement
from earbench.core.stats import Tally
from earbench.errors import AudioError
from earbench.synth.features import Track
from earbench.synth.measures import tracks
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.measures.pitch import compare_tracks
from earbench.synth.measures.tracks import find_lag
from earbench.synth.pooling import pool_pairs

MEASURES = measures_of(FAMILIES)
PAIR_METRICS = {metric.name: metric for measure in MEASURES for metric in measure.metrics}
SPARSE = np.concatenate([silence(1), tone(220, 0.4), silence(1.6)])


def delayed(samples, seconds):
    return np.concatenate([silence(seconds), samples])


def test_a_mute_output_scores_nothing():
    found = scores(SPARSE, 0 * SPARSE, *FAMILIES)
    assert min(found["rpa_0.5"], found["pva"]) > 0.8
    assert found["mae_masked_both"] == 0
    assert found["raw_pitch_accuracy"] == found["voicing_recall"] == found["loudness_accuracy"] == 0
    assert found["pitch_error_cents"] is found["pitch_correlation"] is found["pitch_lag_s"] is None
    assert found["si_sdr_db"] == -100
    assert found["lufs_error"] > 40
    rises = scores(SPARSE, 0 * SPARSE, "activation")
    assert (rises["activation_accuracy"], rises["accuracy"] > 0.9) == (0, True)


def test_shared_silence_is_no_match_in_loudness():
    wrong = SPARSE.copy()
    wrong[RATE + 2000 :] *= 0.3
    found = scores(SPARSE, wrong, "loudness")
    assert found["accuracy"] > 0.85 > 0.5 > found["loudness_accuracy"]


def test_a_silent_reference_has_no_accuracy():
    found = scores(silence(1), tone(220, 1), "pitch", "distance")
    assert found["raw_pitch_accuracy"] is found["stft_distance"] is found["lufs_error"] is None
    assert found["voicing_false_alarm"] > 0.9


@given(st.integers(0, 999))
def test_pitch_measures_agree_with_mir_eval(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(40, 80, 150) * (rng.random(150) < 0.7)
    y = np.where(x > 0, x, 60) + rng.choice([0, 0, 0, 0.3, -0.7, 12, -12.2], 150)
    y *= (x > 0) ^ (rng.random(150) < 0.1)
    sums = compare_tracks(Track(x, 0.005), Track(y, 0.005)).sums
    times, hertz = (
        np.arange(150) * 0.005,
        [np.where(t > 0, 8.176 * 2 ** (t / 12), 0) for t in (x, y)],
    )
    wanted = mir_eval.melody.evaluate(times, hertz[0], times, hertz[1])
    for name in (
        "Raw Pitch Accuracy",
        "Raw Chroma Accuracy",
        "Voicing Recall",
        "Voicing False Alarm",
    ):
        total, count = sums[name.lower().replace(" ", "_")]
        assert total / count == pytest.approx(wanted[name])


@given(st.integers(-40, 40), st.floats(-12, 12), st.integers(0, 99))
def test_a_lag_is_found_whatever_the_offset(lag, offset, seed):
    track = np.repeat(np.random.default_rng(seed).normal(0, 3, 60), 10) + np.sin(np.arange(600))
    assert find_lag(track[50:-50], track[50 - lag : -50 - lag] + offset, 80, most_error=20) == lag


def test_no_lag_hides_a_detuning_or_drops_a_missed_note():
    glide = np.linspace(50, 62, 400)
    assert find_lag(glide, glide + 0.7, 100, most_error=2) == 0
    note, blip = np.full((2, 400), np.nan)
    note[:60], blip[300:303] = 60, 70
    assert find_lag(note, blip, 100, most_error=2) == 0


def test_detuning_and_gain_are_read_as_made():
    found = scores(melody(), 0.5 * melody(cents=30), "pitch", "loudness")
    assert found["pitch_bias_cents"] == pytest.approx(30, abs=3)
    assert found["raw_pitch_accuracy"] > 0.95
    assert found["lufs_difference"] == pytest.approx(-6.02, abs=0.05)
    assert found["pitch_lag_s"] == found["loudness_lag_s"] == 0


def test_a_delay_of_the_same_length_is_scored_on_the_overlap():
    quiet = 0.02 * melody()
    found = scores(quiet, delayed(quiet, 0.048)[: len(quiet)], "loudness")
    assert found["loudness_lag_s"] == pytest.approx(0.048)
    assert found["loudness_error_db"] < 0.01 < 1 < found["loudness_mae"]


def test_a_large_lag_is_reported():
    one = components(melody(), delayed(melody(), 0.6), "pitch", "loudness")
    found = pooled(["pitch", "loudness"], ("late", one))
    assert [found["pitch_lag_s"], found["loudness_lag_s"]] == pytest.approx([0.6, 0.6], abs=0.02)
    assert sum("lag of +0.6" in x or "lag of +0.59" in x for x in one["warnings"]) == 2


def test_a_short_output_is_scored_on_the_overlap_and_reported():
    one = components(melody(), melody()[: RATE * 4 // 5], "pitch", "loudness", "distance")
    found = pooled(["pitch", "loudness", "distance"], ("short", one))
    assert (found["shortfall_s"], found["distance_coverage"]) == (0.8, 0.5)
    assert found["pitch_coverage"] == pytest.approx(0.5, abs=0.01)
    assert min(found["raw_pitch_accuracy"], found["rpa_0.5"], found["si_sdr_db"] / 100) > 0.9
    assert any("shorter" in warning for warning in one["warnings"])


def test_align_takes_a_delay_out_of_the_distances():
    late = delayed(noise(1), 0.01)
    assert scores(noise(1), late, "distance", align=False)["si_sdr_db"] < -20
    found = scores(noise(1), late, "distance")
    assert (found["si_sdr_db"], found["stft_distance"], found["waveform_lag_s"]) == (100, 0, 0.01)


@pytest.mark.parametrize("lengths", [(1, 1), (1, 5000), (5000, 1), (300, 256)])
@pytest.mark.parametrize("level", ["loudness", "activation"])
def test_tiny_sounds_are_named_and_break_nothing(lengths, level):
    x, y = (noise(1)[:length] for length in lengths)
    families = "pitch", level, "timbre", "distance"
    one = components(x, y, *families)
    assert any("too short" in warning for warning in one["warnings"])
    stored = json.loads(json.dumps(one, allow_nan=False))
    assert pooled(families, ("tiny", stored))["mmd_squared"] is None


@pytest.fixture(scope="module")
def good():
    tunes = [melody(notes=(55 + step, 62, 58, 67, 60, 64)) for step in range(3)]
    return [(f"{at}.wav", components(x, 0.9 * x, *FAMILIES)) for at, x in enumerate(tunes)]


def test_the_table_names_exactly_what_is_measured(good):
    found = pool_pairs(good, MEASURES, {"tool": "t"}, per_file=False).items
    measurements = [one for one in found if isinstance(one, Measurement)]
    assert {*good[0][1]["sums"], "mmd_squared"} == set(PAIR_METRICS)
    assert [one.metric for one in measurements] == list(PAIR_METRICS)
    assert all(one.where == {"tool": "t"} for one in measurements)
    assert all(one.interval or one.value == 0 for one in measurements)
    assert len(json.dumps(good[0][1])) < 20_000


@pytest.mark.parametrize("output", ["crash", None, np.full(100, np.nan, np.float32), silence(0)])
def test_a_broken_case_flatters_nothing(good, output):
    broken = None if isinstance(output, str) else components(melody(), output, *FAMILIES)
    before, after = pooled(FAMILIES, *good), pooled(FAMILIES, *good, ("broken.wav", broken))
    for name, metric in PAIR_METRICS.items():
        if metric.scale != "share":
            assert after[name] is None, name
        else:
            assert (after[name] - before[name]) * (1 if metric.better == "lower" else -1) > 0.1, (
                name
            )


def test_nothing_but_crashes_gives_no_figure():
    assert pooled(FAMILIES, ("a", None), ("b", None)) == pooled(FAMILIES) == {}


def test_tallies_give_the_figures_again(good):
    measurements = pool_pairs([*good, good[0], ("lost", None)], MEASURES, {}).items
    tally = Tally.from_json(json.loads(json.dumps(measurements[-1].data)))
    assert tally.recordings == ["0.wav", "1.wav", "2.wav", "lost"]
    totals = dict(zip(tally.columns, tally.totals(np.ones((1, 4)))[0], strict=True))
    found = {
        x["metric"]: totals[tuple(x["numerator"][0])] / totals[tuple(x["denominator"][0])]
        for x in tally.parameters["ratios"]
    }
    assert found == pytest.approx({k: v for k, v in figures(measurements).items() if v is not None})


def test_threads_get_the_same_components():
    def measure(_):
        return components(melody(), melody(cents=20), *FAMILIES)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(measure, range(3))) == [measure(0)] * 3


def test_the_search_of_a_far_longer_output_is_bounded_and_says_so(monkeypatch):
    monkeypatch.setattr(tracks, "_MOST_EXTRA_CELLS", 1)
    notes = np.random.default_rng(0).uniform(50, 70, 20).repeat(20)

    def compare(late_s):
        output = np.pad(notes, (200 * late_s, 10**7))
        return compare_tracks(Track(notes, 0.005), Track(output, 0.005))

    assert compare(4).sums["pitch_lag_s"] == [4, 1]
    assert compare(9).sums["raw_pitch_accuracy"] == [0, 400]
    assert "over 5 s longer" in compare(9).warnings[0]


def test_a_reference_must_be_finite():
    with pytest.raises(AudioError, match="reference has samples that are NaN"):
        components(melody() * np.nan, melody(), "loudness")


def test_importing_is_light():
    heavy = "{'scipy', 'numba', 'torch', 'matplotlib', 'onnxruntime'}"
    check = f"import sys, earbench.synth.pairs; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
