"""A condition keeps the depth of its recording."""

import json

import numpy as np
import pytest
import soundfile
from audio.audio_kit import encode_all

from earbench.audio import Depth, read_audio
from earbench.conditions import parse_conditions, write_audio
from earbench.runner.excerpts import read_excerpt

# It is quieter than one step of 16-bit audio.
QUIET = np.random.default_rng(0).integers(-90, 90, (4001, 1)) / 2**23
SUBTYPES = {
    "a_24.wav": "PCM_24",
    "a_32.wav": "PCM_32",
    "a_float.wav": "FLOAT",
    "a_24.flac": "PCM_24",
    "a_float.aiff": "FLOAT",
}


def test_a_tool_gets_the_depth_of_the_recording(earbench, tmp_path):
    for name, subtype in SUBTYPES.items():
        soundfile.write(tmp_path / name, QUIET, 8000, subtype)
    (tmp_path / "tool.py").write_text(
        "import sys, soundfile\n"
        "peak = abs(soundfile.read(sys.argv[1])[0]).max()\n"
        "print(0, 0.1, f'{soundfile.info(sys.argv[1]).subtype}/{round(peak * 2**23)}', sep='\\t')\n"
    )
    (tmp_path / "suite.yml").write_text(
        "tools: {t: {executable: python, command: '{ConfigDir}/tool.py {source}'}}\n"
        "test_suites: {s: {conditions: ['gain:db=0'], tests: [{file: 'a*'}]}}\n"
    )
    cases = json.loads(earbench("test", "suite.yml", "--format", "json").stdout)["cases"]
    seen = {}
    for case in cases:
        seen.setdefault(case["file"], []).append(case["found"]["label"])
    assert len(seen) == len(SUBTYPES)
    assert all(clean == changed for clean, changed in seen.values()), seen


def test_degrade_keeps_the_depth_and_takes_the_short_flag(earbench, tmp_path):
    soundfile.write(tmp_path / "in.wav", QUIET, 8000, "PCM_24")
    earbench("degrade", "in.wav", "out.wav", "-c", "gain:db=0")
    assert soundfile.info(tmp_path / "out.wav").subtype == "PCM_24"
    np.testing.assert_array_equal(soundfile.read(tmp_path / "out.wav", always_2d=True)[0], QUIET)


def test_depth_is_known_in_other_containers_and_survives_excerpts(tmp_path):
    depths = {
        "a.m4a": ("-c:a alac -sample_fmt s32p", Depth.INT_24),
        "a.mka": ("-c:a pcm_s32le", Depth.INT_32),
        "a.wv": ("", Depth.FLOAT),
        "a.mp3": ("", Depth.INT_16),
    }
    encode_all(tmp_path, {name: how for name, (how, _) in depths.items()}, QUIET.astype("f4"))
    [condition] = parse_conditions("speed:factor=1.1+noise")
    for name, (_, depth) in depths.items():
        excerpt = read_excerpt(tmp_path / name, 0.05, 0.2)
        write_audio(condition.apply(excerpt, seed=0).audio, tmp_path / f"{name}.wav")
        assert read_audio(tmp_path / f"{name}.wav").depth is depth


@pytest.mark.parametrize(("name", "subtype"), [("a.flac", "PCM_24"), ("a.aiff", "PCM_32")])
def test_floats_become_the_deepest_that_a_format_holds(tmp_path, name, subtype):
    soundfile.write(tmp_path / "in.wav", [*QUIET[:, 0], 1, -1], 8000, "FLOAT")
    write_audio(audio := read_audio(tmp_path / "in.wav"), tmp_path / name)
    assert soundfile.info(tmp_path / name).subtype == subtype
    np.testing.assert_allclose(soundfile.read(tmp_path / name)[0], audio.samples, atol=2**-23)
