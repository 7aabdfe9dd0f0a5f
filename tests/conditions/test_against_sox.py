"""The effects that stand for sox's give sox's samples."""

import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from conditions.conditions_kit import decibels, heard, hiss, sound, tone

pytestmark = pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")


def sox(folder, *words):
    subprocess.run(["sox", "-V1", "-D", *words], cwd=folder, check=True)


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22050, 1), (44100, 2)])
@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("flanger", "flanger"),
        ("bandpass", "band 2000"),
        ("chorus", "chorus 0.7 0.9 55 0.4 0.25 2 -t"),
        ("echo", "echo 0.8 0.9 500 0.3"),
        ("tremolo", "tremolo 8"),
        ("flanger:depth_ms=5,rate_hz=2,mix_percent=100", "flanger 0 5 0 100 2"),
        ("bandpass:center_hz=500,width_hz=40", "band 500 40"),
        ("chorus:depth_ms=4,delay_ms=40,decay=0.6,rate_hz=1", "chorus 0.7 0.9 40 0.6 1 4 -t"),
        ("echo:delay_ms=120,decay=0.7", "echo 0.8 0.9 120 0.7"),
        ("tremolo:rate_hz=3,depth_percent=90", "tremolo 3 90"),
        ("gain:db=-7", "gain -7"),
    ],
)
def test_samples_are_those_of_sox(text, effect, rate, channels, tmp_path):
    audio = hiss(5, rate, channels)
    soundfile.write(tmp_path / "in.wav", audio.samples, rate, "FLOAT")
    sox(tmp_path, "in.wav", "out.wav", *effect.split())
    theirs = soundfile.read(tmp_path / "out.wav", always_2d=True)[0][: len(audio.samples)]
    error = heard(text, audio) - theirs
    # sox's oscillators are tables, so at other speeds a delay may change a sample earlier or later.
    assert decibels(error, theirs) < (-20 if text.startswith(("chorus:", "flanger:")) else -30)
    if not text.startswith(("chorus:", "flanger:")):
        assert np.mean(np.abs(error) > 1e-4) < 0.001


def test_gsm_gives_the_samples_of_sox(tmp_path):
    whole = np.rint(hiss(2, 8000).samples * 32768).astype(np.int16)
    soundfile.write(tmp_path / "in.wav", whole, 8000)
    sox(tmp_path, "in.wav", "x.gsm")
    sox(tmp_path, "x.gsm", "-b", "16", "-e", "signed", "out.wav")
    theirs = soundfile.read(tmp_path / "out.wav")[0]
    assert decibels(heard("gsm", sound(whole / 32768, 8000)) - theirs, theirs) < -80


@pytest.mark.parametrize(("codec", "encoding"), [("mulaw", "mu-law"), ("alaw", "a-law")])
def test_a_telephone_line_has_the_levels_of_g711_and_its_band(codec, encoding, tmp_path):
    (tmp_path / "codes.raw").write_bytes(bytes(range(256)))
    sox(tmp_path, "-r", "8000", "-e", encoding, "-b", "8", "codes.raw", "-b", "16", "levels.wav")
    line = f"telephone:{codec}"
    assert np.isin(heard(line, hiss(1, 8000)), soundfile.read(tmp_path / "levels.wav")[0]).all()
    for hertz, gain_db in ((150, -48.2), (300, -3), (1000, 0), (3400, -3)):
        middle = heard(line, tone(hertz, 1, amplitude=0.9))[4000:12000]
        assert decibels(middle, 0.9 / np.sqrt(2)) == pytest.approx(gain_db, abs=0.3)
