"""The short cuts for a plain WAV, against libsndfile."""

import subprocess

import numpy as np
import pytest
import soundfile

from earbench.audio import measure_audio, open_audio, read_audio
from earbench.audio.plain_wav import plain_shape
from earbench.errors import AudioError


def write_noise(path, channels=1, subtype="PCM_16"):
    soundfile.write(
        path, np.random.default_rng(0).uniform(-1, 1, (150_000, channels)), 22050, subtype
    )
    return path


@pytest.mark.parametrize(
    ("channels", "subtype", "cut"),
    [(1, "PCM_16", 0), (6, "PCM_16", 0), (2, "PCM_24", 0), (1, "PCM_16", 900)],
)
def test_it_agrees_with_libsndfile(tmp_path, channels, subtype, cut):
    path = write_noise(tmp_path / "a.wav", channels, subtype)
    path.write_bytes(path.read_bytes()[: -cut or None])
    expected, _ = soundfile.read(path, dtype="float32", always_2d=True)
    assert bool(plain_shape(path)) == (subtype == "PCM_16" and not cut)
    assert measure_audio(path).duration == len(expected) / 22050
    for start in (0, 2, 100):
        with open_audio(path) as stream:
            blocks = [expected[:0], *stream.blocks(mono=False, start=start)]
        assert np.array_equal(np.concatenate(blocks), expected[start * 22050 :])


def test_the_tags_that_ffmpeg_writes_are_passed_over(tmp_path):
    plain, tagged = write_noise(tmp_path / "a.wav"), tmp_path / "b.wav"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", plain, "-metadata", "title=Owl", tagged], check=True
    )
    assert plain_shape(tagged).start > plain_shape(plain).start
    assert np.array_equal(read_audio(tagged).samples, soundfile.read(plain)[0])


def test_a_file_that_shrinks_while_it_is_read_is_refused(tmp_path):
    path = write_noise(tmp_path / "a.wav")
    with open_audio(path) as stream:
        path.write_bytes(path.read_bytes()[:200_000])
        with pytest.raises(AudioError, match="cut short"):
            list(stream.blocks())
