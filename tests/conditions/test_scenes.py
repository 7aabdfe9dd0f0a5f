"""Music under speech, and in a room."""

import numpy as np
import pytest
import soundfile
from conditions.conditions_kit import band_power, decibels, degrade, heard, hiss, lag, sound, tone

from earbench.conditions import parse_conditions
from earbench.errors import EarbenchError


@pytest.fixture
def folder(tmp_path):
    """Three short tones with silence around them stand for prompts. A fourth file is silent."""
    (tmp_path / "speech/more").mkdir(parents=True)
    for name, hertz in {"a.wav": 500, "b.flac": 1000, "more/c.wav": 2000}.items():
        padded = np.pad(tone(hertz, 1, 8000).samples[:3000], 4000)
        soundfile.write(tmp_path / "speech" / name, padded, 8000)
    soundfile.write(tmp_path / "speech/quiet.wav", np.zeros(80000), 8000)
    (tmp_path / "speech/._a.wav").write_text("not audio")
    return tmp_path


@pytest.mark.parametrize("db", [0, 5, 15.5])
def test_the_audio_lies_db_below_speech_that_never_pauses(folder, db):
    music = hiss(channels=2)
    speech = heard(f"under:file=speech,db={db}", music, folder=folder) - music.samples
    assert decibels(speech, music.samples) == pytest.approx(db, abs=0.01)
    assert speech[:, 0] == pytest.approx(speech[:, 1], abs=1e-5)
    assert speech[:, 0].reshape(-1, 800).std(axis=1).min() > 0.8 * speech.std()
    spectrum = np.abs(np.fft.rfft(speech[:, 0])) ** 2
    shares = [spectrum[2 * x - 100 : 2 * x + 100].sum() for x in (500, 1000, 2000)]
    assert min(shares) > 0.15 * spectrum.sum()


@pytest.mark.parametrize("text", ["under:file=speech,db=", "room:file=speech,snr_db=", "room:"])
def test_a_sweep_keeps_its_voices_and_the_seed_changes_them(folder, text):
    first, second, third = (heard(f"{text}{db}", hiss(), folder=folder) for db in (0, 5, 10))
    assert abs(np.corrcoef(first - second, first - third)[0, 1]) > 0.9999
    assert not np.allclose(first, heard(f"{text}0", hiss(), seed=1, folder=folder))


def test_a_folder_is_read_in_a_chain_and_its_recordings_are_the_conditions_files(folder):
    sweep = parse_conditions("under:file=speech,db=5,7.5+tempo:1.1", folder=folder)
    assert [x.text for x in sweep] == [
        f"under:db={x},file=speech+tempo:factor=1.1" for x in (5, 7.5)
    ]
    assert [x.name for x in sweep[0].files] == ["a.wav", "b.flac", "c.wav", "quiet.wav"]
    assert sweep[0].harshness < sweep[1].harshness
    assert len(parse_conditions("under:file=speech+speed:1.1", folder=folder)[0].steps) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("under:db=5", "under needs file="),
        ("under:file=speach", "there is no file"),
        ("under:file=empty", "empty"),
        ("under:file=speech/quiet.wav", "quiet.wav is silent"),
        ("room:low_hz=6000", "low_hz must be below high_hz"),
    ],
)
def test_mistakes_are_explained(folder, text, message):
    (folder / "empty").mkdir()
    with pytest.raises(EarbenchError, match=message):
        degrade(text, hiss(), folder=folder)


def test_a_room_has_its_chatter_its_microphone_and_no_delay():
    music = hiss(4, 44100)
    alone = heard("room:voices=0", music)
    assert decibels(heard("room:snr_db=3", music) - alone, alone) == pytest.approx(-3, abs=0.01)
    assert lag(alone, music.samples) == 0
    passed = band_power(alone, 44100, 1000, 2000) / 1000
    assert band_power(alone, 44100, 40, 60) / 20 < 1e-3 * passed
    assert band_power(alone, 44100, 15000, 16000) / 1000 < 1e-3 * passed


def test_a_room_draws_its_decay_and_its_chatter_within_their_ranges():
    click = sound(np.eye(1, 16000, 100)[0])
    decays, ratios = [], []
    for seed in range(12):
        alone = heard("room:voices=0", click, seed)
        decays.append(-60 * 0.1 / decibels(alone[2000:3600], alone[400:2000]))
        ratios.append(decibels(alone, heard("room", click, seed) - alone))
    assert 0.27 < min(decays) < 0.45 < 0.55 < max(decays) < 0.77
    assert 0 <= min(ratios) < 3 < 7 < max(ratios) <= 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["room", "room:file=speech", "under:file=speech"])
@pytest.mark.parametrize(("frames", "rate"), [(1, 8000), (2, 44100), (37, 4410), (5000, 96000)])
def test_any_audio_keeps_its_shape(folder, text, frames, rate):
    for level in (0, 1):
        audio = sound(level * hiss(frames / rate, rate, 5).samples, rate)
        audio.samples.flags.writeable = False
        made = heard(text, audio, folder=folder)
        assert made.shape == (frames, 5)
        assert np.isfinite(made).all()
