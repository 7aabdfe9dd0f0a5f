"""Mono is the mean of the channels, unless they would cancel."""

import numpy as np
import pytest
import soundfile
from audio.audio_kit import RATE, TONE_S, with_a_tone
from synthetic_music import RATE as MUSIC_RATE
from synthetic_music import music

from earbench.audio import Audio, mix_down, read_audio
from earbench.conditions import parse_conditions, write_audio
from earbench.fingerprint import Index
from earbench.synth.sound import Recording, Sound

TONE = slice(TONE_S * RATE, TONE_S * RATE + RATE // 2)
CALL = with_a_tone()
HISS = np.random.default_rng(1).normal(0, 0.003, (3, len(CALL))).astype(np.float32)
HUM = (0.3 * np.sin(np.arange(len(CALL)) / 50)).astype(np.float32)


def level(sound, of=CALL, part=TONE):
    """Return how much of one sound is in another."""
    return abs(sound[part] @ of[part]) / (of[part] @ of[part])


@pytest.mark.parametrize(
    "channels",
    [
        [CALL, -CALL],
        [CALL + HISS[0], HISS[1] - CALL],
        [CALL, -0.6 * CALL],
        [CALL + 0.2, 0.2 - CALL],
        [CALL + HISS[0], HISS[0] - CALL],
        [CALL, np.where(np.arange(len(CALL)) < 6.9 * RATE, CALL + HUM, -CALL)],
        [CALL, CALL, -CALL, -CALL],
        [CALL, HUM, -CALL],
        [CALL, -CALL / 2, -CALL / 2],
        [CALL, -CALL, *HISS, 0 * CALL],
    ],
)
def test_channels_that_cancel_keep_their_sound(tmp_path, channels):
    samples = np.stack(channels, axis=1).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    as_judged = np.concatenate(
        list(Sound(Recording.from_file(tmp_path / "a.wav"), RATE, None).blocks())
    )
    for mono in (mix_down(samples), read_audio(tmp_path / "a.wav").samples, as_judged):
        assert level(mono) > (0.75 if len(channels) == 2 else 0.24)


def test_an_inverted_copy_gives_the_first_channel():
    np.testing.assert_allclose(mix_down(np.stack([CALL, -CALL], axis=1)), CALL, atol=1e-6)


def test_a_hum_that_cancels_does_not_take_the_calls_with_it():
    assert level(mix_down(np.stack([CALL / 50 + HUM, CALL / 50 - HUM], axis=1)) - HUM) > 0.009


@pytest.mark.parametrize(
    "channels",
    [
        [CALL, CALL],
        [CALL, HUM],
        [CALL, 0 * CALL],
        [HISS[0], HISS[1]],
        [CALL + HUM / 9, HISS[0] - 0.2 * CALL],
        [CALL / 99 + 0.3, CALL / 99 - 0.3],
        [0 * CALL + 0.1, 0 * CALL - 0.07],
    ],
)
def test_ordinary_stereo_is_the_exact_mean(channels):
    left, right = channels
    np.testing.assert_array_equal(mix_down(np.stack(channels, axis=1)), (left + right) / 2)


def test_the_fingerprinter_finds_a_lossy_copy_with_one_channel_inverted(tmp_path):
    tune = music(3, 10).astype(np.float32)
    inverted = np.stack([tune, -tune], axis=1)
    write_audio(Audio(tune, MUSIC_RATE), tmp_path / "tune.wav")
    write_audio(Audio(inverted, MUSIC_RATE), tmp_path / "inverted.mp3")
    with Index() as index:
        index.store([tmp_path / "tune.wav"])
        assert len(index.query(tmp_path / "inverted.mp3")) == 1
        listener = index.listen(MUSIC_RATE)
        heard = [match for piece in np.array_split(inverted, 99) for match in listener.hear(piece)]
        assert len(heard + listener.finish()) == 1


def test_a_change_of_tempo_finds_its_joints_in_channels_that_cancel():
    [condition] = parse_conditions("tempo:factor=1.1")
    same, inverted = (
        condition.apply(Audio(np.stack([HUM, sign * HUM], axis=1), RATE), seed=0).audio.samples
        for sign in (1, -1)
    )
    assert np.square(inverted[:, 0]).mean() == pytest.approx(np.square(same[:, 0]).mean(), rel=2e-3)
