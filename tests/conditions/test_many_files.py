"""A folder or a glob in place of a condition's file."""

import numpy as np
import pytest
import soundfile

import earbench
from earbench.audio import Audio
from earbench.conditions import parse_conditions
from earbench.errors import EarbenchError

RATE = 8000
SIGNAL = Audio(np.full(RATE, 0.1, np.float32), RATE)


def write_tone(path, hertz):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.3 * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE), RATE)


@pytest.fixture
def folder(tmp_path):
    for name, hertz in {"300.wav": 300, "500.flac": 500, "deep/700.WAV": 700, ".9.wav": 9}.items():
        write_tone(tmp_path / "noises" / name, hertz)
    (tmp_path / "noises" / "README.txt").write_text("Tones.")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "tones"),
    [
        ("noise:file=noises", {300, 500, 700}),
        ("noise:file=noises/,snr_db=2.5", {300, 500, 700}),
        ("noise:file=noises/*,snr_db=2.5+gain:db=0.5", {300, 500}),
        ("noise:file=noises/**/*.wav", {300, 700}),
        ('noise:file="noises/**|!noises/deep"', {300, 500}),
    ],
)
def test_each_seed_draws_one_recording_and_names_it(folder, text, tones):
    [condition] = parse_conditions(text, folder=folder)
    assert parse_conditions(condition.text, folder=folder) == [condition]
    assert len(condition.files) == len(tones)
    heard = set()
    for seed in range(20):
        degraded = condition.apply(SIGNAL, seed=seed)
        hertz = 1 + np.abs(np.fft.rfft(degraded.audio.samples))[1:].argmax()
        heard.add(hertz)
        [drawn] = parse_conditions(degraded.applied, folder=folder)
        assert [path.stem for path in drawn.files] == [str(hertz)]
        assert np.array_equal(drawn.apply(SIGNAL, seed=seed).audio.samples, degraded.audio.samples)
    assert heard == tones


@pytest.mark.parametrize("name", ["empty", "noises/*.ogg"])
def test_no_recording_is_an_error(folder, name):
    (folder / "empty").mkdir()
    with pytest.raises(EarbenchError, match="no recording"):
        parse_conditions(f"noise:file={name}", folder=folder)


def test_a_noise_that_is_added_to_the_folder_outdates_the_cache(folder):
    write_tone(folder / "a.wav", 1000)
    (folder / "suite.yml").write_text(
        "tools: {e: {builtin: energy}}\n"
        "test_suites: {s: {tests: [{file: a.wav}], conditions: ['noise:file=noises']}}\n"
    )

    def is_cached():
        run = earbench.run_suite(folder / "suite.yml", cache=True)
        return [case.cached for case in run.cases if case.condition != "clean"]

    assert (is_cached(), is_cached()) == ([False], [True])
    write_tone(folder / "noises" / "1100.wav", 1100)
    assert is_cached() == [False]
