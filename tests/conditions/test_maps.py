"""Annotations stay true: sounds are found where the maps say."""

import numpy as np
import pytest
from conditions.conditions_kit import decibels, degrade, heard, sound, strongest_hz, tone
from pytest import approx  # noqa: PT013

from earbench.conditions.catalogue import BUILT_IN
from earbench.core.events import Event, Events

MOVING = [
    "speed:factor=0.8",
    "speed:factor=1.25",
    "tempo:factor=0.7",
    "tempo:factor=1.3",
    "pitch:cents=-300",
    "pitch:cents=500",
    "speed:factor=1.1+tempo:factor=0.8..0.9+pitch:cents=-100+mp3:kbps=64+resample:rate_hz=22050",
]


def bursts(starts, length_s, hertz, rate, seconds):
    samples = np.random.default_rng(0).normal(0, 1e-4, seconds * rate)
    burst = tone(hertz, length_s, rate).samples
    for start in starts:
        samples[round(start * rate) :][: len(burst)] += burst
    return sound(samples, rate)


@pytest.mark.parametrize(
    "text",
    [
        *MOVING,
        "noise:30",
        "room:60,rt60_s=0.05",
        *sorted(BUILT_IN.keys() - {"dropouts", "noise", "under", "room"}),
    ],
)
def test_calls_are_where_the_map_says(text):
    starts = [0.3, 4.11, 11.4]
    degraded = degrade(text, bursts(starts, 0.3, 1800, 16000, 12))
    truth = Events.of(Event(start, start + 0.3, 1800, 1800) for start in starts)
    samples, rate = degraded.audio.samples, degraded.audio.sample_rate
    for event in degraded.from_source(truth):
        first = round((event.start - 0.1) * rate)
        near = np.abs(samples[first : round((event.end + 0.1) * rate)])
        onset = (first + np.argmax(near > 0.2 * near.max())) / rate
        is_spliced = "tempo" in text or "pitch" in text
        assert onset == approx(event.start, abs=0.03 if is_spliced else 0.006)
        assert strongest_hz(samples[first:][: len(near)], rate) == approx(event.low, rel=0.004)


@pytest.mark.parametrize(
    ("text", "tolerance_s"),
    [
        ("speed:factor=1.1", 0.0001),
        ("tempo:factor=0.9", 0.016),
        ("tempo:factor=1.1", 0.016),
        ("pitch:cents=-200", 0.02),
        ("pitch:cents=200", 0.02),
        ("tempo:factor=0.5", 0.06),
        ("tempo:factor=2", 0.06),
        ("pitch:cents=-1200", 0.07),
    ],
)
@pytest.mark.parametrize(("rate", "hertz"), [(16000, 3000), (192000, 45000)])
def test_no_click_is_lost_or_doubled(text, tolerance_s, rate, hertz):
    starts = np.arange(1, 40) * 0.4 + np.random.default_rng(3).uniform(0, 0.1, 39)
    degraded = degrade(text, bursts(starts, 0.002, hertz, rate, 17))
    loud = np.flatnonzero(np.abs(degraded.audio.samples) > 0.1) / rate
    found = loud[np.diff(loud, prepend=-1) > 0.003]
    assert found == approx(starts * degraded.time_scale, abs=tolerance_s)


@pytest.mark.parametrize(
    ("text", "seconds", "hertz"),
    [
        ("speed:factor=1.25", 3.2, 550),
        ("tempo:factor=1.25", 3.2, 440),
        ("tempo:factor=0.5", 8, 440),
        ("pitch:cents=1200", 4, 880),
        ("pitch:cents=-100", 4, 415.305),
    ],
)
def test_a_steady_tone_stays_steady(text, seconds, hertz):
    made = heard(text, tone(440, 4, 44100))
    assert len(made) == round(seconds * 44100)
    assert strongest_hz(made, 44100) == approx(hertz, rel=0.001)
    for part in np.array_split(made, round(seconds * 40)):
        assert decibels(part, tone(440).samples) == approx(0, abs=0.5)


def test_channels_are_spliced_together():
    mono = bursts([0.2, 1.1], 0.5, 700, 16000, 2).samples
    made = heard("tempo:factor=1.2", sound(np.stack([mono, mono / 2], axis=1)))
    assert np.allclose(made[:, 0] / 2, made[:, 1], atol=1e-6)


@pytest.mark.parametrize("text", MOVING)
def test_the_maps_undo_each_other_and_keep_the_rest(text):
    degraded = degrade(text, tone(440, 1))
    events = Events.of([Event(1, 2, 300, 900, "owl", 0.5, "a", {"n": 1}), Event(label="rain")])
    owl, rain = degraded.to_source(degraded.from_source(events))
    assert (owl.start, owl.end, owl.low, owl.high) == approx((1, 2, 300, 900))
    assert (owl.label, owl.score, owl.file, owl.extra) == ("owl", 0.5, "a", {"n": 1})
    assert (rain.start, rain.low, rain.label) == (None, None, "rain")


def test_a_drawn_strength_is_recorded_and_can_be_repeated():
    audio = tone(440, 1)
    drawn = [degrade("speed:factor=0.9..1.1+noise", audio, seed) for seed in range(40)]
    factors = [each.frequency_scale for each in drawn]
    assert 0.9 <= min(factors) < 0.93 < 1.07 < max(factors) <= 1.1
    assert np.array_equal(heard(drawn[7].applied, audio, seed=7), drawn[7].audio.samples)


def test_a_range_draws_only_values_that_the_parameter_takes():
    drawn = {degrade("mp3:kbps=32..48", tone(440, 0.01), seed).applied for seed in range(20)}
    assert drawn == {"mp3:kbps=32", "mp3:kbps=40", "mp3:kbps=48"}
