"""The page on conditions."""

import re

import pytest
from pages import DOCS, defined, follow, quoted, written
from suite_kit import write_audio

from earbench.audio import measure_audio, read_audio
from earbench.conditions import parse_conditions
from earbench.conditions.catalogue import BUILT_IN


def test_conditions(tmp_path):
    dawn = read_audio(write_audio(tmp_path / "dawn.wav", seconds=10))
    [listed] = follow(DOCS / "reference/conditions.md", tmp_path)
    assert re.findall(r"^\w+", listed, re.MULTILINE) == ["clean", *BUILT_IN]
    noise = read_audio(tmp_path / "noisy.wav").samples - dawn.samples
    assert noise.std() == pytest.approx(dawn.samples.std(), rel=0.01)
    assert measure_audio(tmp_path / "dawn-1.1.wav").duration == pytest.approx(10 / 1.1, abs=1e-3)
    late = defined(written("reference/conditions.md", "python")[1])["apply"](dawn, None, delay_s=2)
    assert (late.delay, late.audio.duration) == (2, 12)


def test_each_example_of_the_notation_is_read(tmp_path):
    write_audio(tmp_path / "rain, far.wav")
    (tmp_path / "noises").mkdir()
    write_audio(tmp_path / "noises" / "wind.wav")
    items = re.findall(r"^- .*", (DOCS / "reference/conditions.md").read_text(), re.MULTILINE)
    sizes = [len(parse_conditions(quoted(item)[0], folder=tmp_path)) for item in items]
    assert sizes == [1, 1, 1, 1, 3, 1, 1, 1]
