"""Streams against the same step done on a whole array, by other code."""

import math
import tracemalloc

import numpy as np
import pyloudnorm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthesis_kit import RATE, melody, noise, silence, sound, tone

from earbench.synth import frames, levels, textures
from earbench.synth.alignment import find_delay
from earbench.synth.measures import distance
from earbench.synth.resampling import KAISER_BEST, resample
from earbench.synth.sound import Recording, Sound

cuts = st.lists(st.integers(0, 200), max_size=6).map(sorted)


@given(st.integers(1, 200), cuts, st.integers(1, 40), st.integers(1, 40), st.integers(1, 5))
def test_frames_do_not_depend_on_the_blocks(length, cuts, size, hop, batch):
    samples, hop = np.arange(length, dtype=np.float32), min(hop, size)
    blocks = frames.mirrored(np.split(samples, cuts), size // 2)
    found = [row.tolist() for rows in frames.frames(blocks, size, hop, batch) for row in rows]
    whole = np.pad(samples, size // 2, mode="reflect")
    assert found == [whole[at : at + size].tolist() for at in range(0, len(whole) - size + 1, hop)]


@given(cuts, st.integers(0, 220), st.none() | st.integers(0, 220))
def test_slices(cuts, start, stop):
    samples = np.arange(200, dtype=np.float32)
    found = np.concatenate(list(frames.sliced(np.split(samples, cuts), start, stop)))
    assert found.tolist() == samples[start:stop].tolist()


@pytest.mark.parametrize(
    ("old", "new"), [(44100, 16000), (16000, 44100), (48000, 16000), (8000, 8009)]
)
def test_resampling_follows_its_formula(old, new):
    samples = noise(3001 / RATE)
    found = np.concatenate(list(resample(np.split(samples, [7, 2000]), old, new)))
    assert len(found) == math.ceil(len(samples) * new / old)
    cutoff = 0.99 * min(old, new)
    u = cutoff * (np.arange(0, len(found), 37)[:, None] / new - np.arange(len(samples)) / old)
    weights = cutoff / old * np.sinc(u) * np.cos(np.pi * u / 1024) ** 2 * (np.abs(u) < 512)
    np.testing.assert_allclose(found[::37], weights @ samples, atol=3e-4)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_a_long_tone_survives_crepes_resampler(rate):
    blocks = np.array_split(tone(440, 20, rate, partials=1), 9)
    found = np.concatenate(list(resample(blocks, rate, RATE, KAISER_BEST)))
    np.testing.assert_allclose(found[200:-200], tone(440, 20, partials=1)[200:-200], atol=2e-4)


def test_the_loudness_scale():
    sine = tone(1000, 1, 44100, level=2, partials=1)
    assert np.median(levels.loudness_track(sound(sine, 44100))) == pytest.approx(6.81, abs=0.01)
    assert levels.loudness_track(sound(silence(0.1))) == pytest.approx(-119.03, abs=0.01)


@pytest.mark.parametrize(
    ("rate", "seconds"), [(8000, 0.4), (11025, 3.17), (44100, 4.04), (96000, 1.5)]
)
def test_lufs_agree_with_pyloudnorm(rate, seconds):
    samples = noise(seconds, rate=rate)
    samples *= np.geomspace(1, 1e-4, len(samples), dtype=np.float32)
    samples += tone(45, seconds, rate, level=0.01)
    wanted = pyloudnorm.Meter(rate).integrated_loudness(samples.astype(float))
    assert levels.integrated_lufs(sound(samples, rate)) == pytest.approx(wanted, abs=2e-3)


# MultiResolutionSTFTLoss() and MelSTFTLoss(44100) of auraloss 0.4.0, MelSpectrogramLoss() of
# descript-audiotools 0.7.2, and SI-SDR of auraloss and of torchmetrics 1.9.0 with zero_mean.
@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("cello_delay_40ms", [1.1808, 0.92014, 0.87926, -14.28729]),
        ("sax_lowpass_1k", [1.61615, 1.49908, 1.89803, -4.647]),
        ("speech_dropout", [0.85869, 1.15359, 0.85345, 3.46509]),
    ],
)
def test_distances_agree_with_their_usual_packages(synth_data, name, wanted):
    x, y = (
        Sound(Recording.from_file(synth_data / side / f"{name}.wav"), 44100, stop=88200)
        for side in ("references", "reconstructions")
    )
    measures = distance.stft_distance, distance.mel_stft_distance, distance.mel_distance
    found = [measure(x, y) for measure in (*measures, distance.si_sdr_db)]
    assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("lag", [0, 1, -37, 7000])
def test_the_waveform_lag(lag):
    samples = np.concatenate([noise(6), melody()])
    assert find_delay([(sound(samples), sound(-0.1 * np.roll(samples, lag)))]) == lag
    assert find_delay([(sound(samples), sound(noise(7, seed=1)))]) is None


def test_a_long_recording_is_never_held_whole():
    block = noise(8)[:, None]
    long = Sound(Recording(lambda: (block for _ in range(100)), RATE, 100 * len(block), (1,)), RATE)
    tracemalloc.start()
    windows = textures.texture_windows(long)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(windows) == textures.count_windows(long.length) == 1249
    assert peak < 100 * block.nbytes / 2
    np.testing.assert_allclose(
        windows[1:5], textures.texture_windows(sound(block[:, 0]))[1:5], atol=1e-4
    )
