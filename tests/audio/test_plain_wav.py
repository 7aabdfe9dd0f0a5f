"""The short cut for measuring a plain WAV, against the decoder itself."""

import wave

import pytest

from earbench.audio import measure_audio, open_audio


@pytest.mark.parametrize(
    ("channels", "width", "cut"), [(1, 2, 0), (6, 2, 0), (2, 3, 0), (1, 2, 900)]
)
def test_it_agrees_with_the_decoder(tmp_path, channels, width, cut):
    path = tmp_path / "a.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, 22050, 0, "NONE", ""))
        file.writeframes(bytes(1234 * channels * width))
    path.write_bytes(path.read_bytes()[: -cut or None])
    with open_audio(path) as stream:
        assert measure_audio(path) == stream.measure()
