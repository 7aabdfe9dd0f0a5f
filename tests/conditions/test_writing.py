import time
import wave

import numpy as np
import pytest
import soundfile
from conditions.conditions_kit import decibels, hiss, lag, sound, tone

from earbench.audio import read_audio
from earbench.conditions import write_audio
from earbench.errors import EarbenchError


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC", "a.aiff"])
@pytest.mark.parametrize("bits", [16, 24])
def test_untouched_audio_keeps_every_bit(name, bits, tmp_path):
    full = 2 ** (bits - 1)
    whole = np.random.default_rng(0).integers(-full, full, (70000, 3))
    whole[0] = -full, full - 1, 0
    assert write_audio(sound(whole / full, 250000), tmp_path / name, bits=bits) == 0
    read, rate = soundfile.read(tmp_path / name)
    assert rate == 250000
    assert np.array_equal(read * full, whole)


def test_the_default_is_plain_16_bit_wav(tmp_path):
    write_audio(hiss(1, channels=2), tmp_path / "new" / "a.wav")
    with wave.open(str(tmp_path / "new" / "a.wav")) as file:
        assert file.getparams()[:4] == (2, 2, 16000, 16000)


def test_loud_audio_is_turned_down_rather_than_clipped(tmp_path):
    loud = tone(1000, amplitude=4)
    assert write_audio(loud, tmp_path / "a.wav") == pytest.approx(12.04, abs=0.01)
    assert np.allclose(soundfile.read(tmp_path / "a.wav")[0], loud.samples / 4, atol=2**-15)
    assert write_audio(loud, tmp_path / "a.wav", bits=32) == 0
    assert np.array_equal(soundfile.read(tmp_path / "a.wav")[0], loud.samples)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus", "a.m4a"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, None), (44100, 2), (384000, 1)])
def test_lossy_files_play_in_time(name, rate, channels, tmp_path):
    chirp = 0.3 * np.sin(2 * np.pi * (300 + 1000 * (t := np.arange(rate) / rate)) * t)
    write_audio(
        sound(np.tile(chirp, (channels, 1)).T if channels else chirp, rate), tmp_path / name
    )
    read = read_audio(tmp_path / name, sample_rate=rate).samples[:rate]
    assert len(read) > 0.99 * rate
    assert abs(lag(read, chirp)) <= rate // 40000
    assert decibels(read - chirp[: len(read)], chirp) < -15


@pytest.mark.parametrize(
    ("name", "audio", "message"),
    [
        ("a.txt", hiss(), "must end in"),
        ("a.mp3", hiss(channels=3), "3 channels"),
        ("a.flac", hiss(0.1, channels=9), "9 channel"),
        ("a.wav", sound([0, np.nan]), "NaN"),
    ],
)
def test_a_failure_leaves_the_old_file(name, audio, message, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(EarbenchError, match=message):
        write_audio(audio, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_equal_audio_gives_equal_bytes(tmp_path):
    forms = [(suffix, 16) for suffix in ("wav", "flac", "aiff", "ogg", "mp3", "m4a", "opus")]
    forms += [("wav", 24), ("wav", 32)]
    audio = hiss(0.2, channels=2)
    for take in "ab":
        for suffix, bits in forms:
            write_audio(audio, tmp_path / take / f"{bits}.{suffix}", bits=bits)
        # Time stamps count whole seconds.
        time.sleep(1 if take == "a" else 0)
    for first in (tmp_path / "a").iterdir():
        assert first.read_bytes() == (tmp_path / "b" / first.name).read_bytes(), first.name


@pytest.mark.parametrize(("frames", "channels"), [(10, 1), (3000, 2), (70001, 6)])
def test_an_ogg_file_keeps_its_length_and_channels(frames, channels, tmp_path):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, (frames, channels))
    write_audio(sound(samples, 44100), tmp_path / "a.ogg")
    assert soundfile.read(tmp_path / "a.ogg", always_2d=True)[0].shape == samples.shape
