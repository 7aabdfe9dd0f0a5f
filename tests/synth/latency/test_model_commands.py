"""`earbench latency` and `earbench render`, as a user runs them."""

import json
import os
import zipfile

import numpy as np
import pytest
import soundfile
from cli_kit import run_here

pytestmark = pytest.mark.slow

SOURCE = """
import os, time
import numpy as np

def delay(x, late=100):
    print("chatter")
    os.write(1, b"native chatter")
    return np.pad(x, (late, 0))[:len(x)]

class Slow:
    def reset(self): pass
    def __call__(self, x):
        time.sleep(0.04)
        return x

def mute(x): return 0 * x
def loud_noise(x): return 4 * x + np.random.normal(0, 0.01, len(x))
def unseeded(x): return np.random.default_rng().normal(size=len(x))

def picky(x):
    if len(x) == 3000:
        raise ValueError("not this one")
    return x

class Fifo:
    sample_rate = 16000
    def reset(self): self.held = np.zeros(256, np.float32)
    def __call__(self, block):
        assert len(block) == 256
        block, self.held = self.held, block
        return block
"""
QUICK = ["--iterations", 3, "--sources", "white_noise", "--lengths", 512, "--decibels", 0]


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(SOURCE)
    (tmp_path / "in" / "sub").mkdir(parents=True)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (5000, 2))
    soundfile.write(tmp_path / "in" / "a.wav", noise[:3000, 0], 16000)
    soundfile.write(tmp_path / "in" / "sub" / "b.take2.flac", noise, 8000)
    (tmp_path / "in" / "._a.wav").write_text("metadata")


@pytest.fixture
def without_torch(tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    return os.environ | {"PYTHONPATH": str(tmp_path / "hidden")}


def figures(done):
    measurements = json.loads(done.stdout)["measurements"]
    return {m["metric"]: m["value"] for m in measurements if list(m["where"]) == ["tool"]}


def test_latency_of_a_function_needs_no_pytorch(earbench, tmp_path, without_torch):
    words = ["--sr", 44100, "--iterations", 5, "--set", "late=441", "--format", "json"]
    files = ["--output", "r.json", "--log", "l.json"]
    done = earbench("latency", "m.py:delay", *words, *files, env=without_torch)
    run = json.loads(done.stdout)
    assert (run["measurements"][0]["metric"], figures(done)["latency_ms"]) == (
        "latency_samples",
        10,
    )
    labelled = [m for m in run["measurements"] if "label" in m["where"]]
    assert [m["value"] for m in labelled if m["metric"] == "latency_samples"] == [441] * 12
    results, log = (json.loads((tmp_path / name).read_text()) for name in ("r.json", "l.json"))
    assert results["sinusoidal_44100_-6dB_decay"]["latency"]["min"] == 441
    assert len(log["white_noise_4096_0dB_decay"]["latency"]) == 5


def test_streaming_reports_speed_and_deadlines():
    fast = figures(
        run_here("latency", "m.py:Fifo", "--block-size", 256, *QUICK, "--format", "json")
    )
    assert (fast["latency_samples"], fast["deadline_ms"]) == (256, 16)
    assert fast["realtime_factor"] > 1
    assert fast["missed_deadlines"] < fast["blocks"] / 2
    words = ["--sr", 4000, "--block-size", 128, *QUICK, "--iterations", 1, "--format", "json"]
    slow = figures(run_here("latency", "m.py:Slow", *words))
    assert slow["missed_deadlines"] == slow["blocks"] > 0
    assert slow["realtime_factor"] <= 32 / 40


def test_a_mute_model_has_no_latency(tmp_path):
    done = run_here("latency", "m.py:mute", "--sr", 8000, *QUICK, "--report", "r.html")
    assert "In 3 of 3 trials no onset was found" in done.stderr
    assert "n/a" in done.stdout
    assert "No onset was found in any" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("m.py:mute", 2, "--sr 44100"),
        ("m.py:Fifo --sr 44100", 2, "works at 16000 Hz"),
        ("m.py:Fifo", 3, "AssertionError ("),
        ("m.py:mute --sr 8000 --output m.py", 2, "a file of their own"),
        ("m.py:mute --sr 8000 --set late", 2, "NAME=VALUE"),
    ],
)
def test_latency_explains_mistakes(words, code, message):
    done = run_here("latency", *words.split(), code=code)
    assert message in done.stderr
    assert "src/earbench" not in done.stderr


@pytest.mark.parametrize("model", ["wrapper.py:Mine", "plain.py:Mine", "model.ts"])
def test_a_model_that_needs_pytorch_says_how_to_install_it(
    earbench, tmp_path, without_torch, model
):
    (tmp_path / "wrapper.py").write_text("from earbench.synth import ModelWrapper")
    (tmp_path / "plain.py").write_text("import torch")
    with zipfile.ZipFile(tmp_path / "model.ts", "w") as archive:
        archive.writestr("model/constants.pkl", b"")
    done = earbench("latency", model, code=2, env=without_torch)
    assert 'pip install ".[torch]"' in done.stderr
    assert "src/earbench" not in done.stderr


def test_render_keeps_names_and_lengths(tmp_path):
    done = run_here("render", "m.py:Fifo", "in", "in/out", "--block-size", 256)
    assert "Rendered 2 recordings" in done.stdout
    assert "b.take2.flac': the channels were mixed" in done.stderr
    given, made = (soundfile.read(tmp_path / "in" / name)[0] for name in ("a.wav", "out/a.wav"))
    np.testing.assert_array_equal(made, np.pad(given, (256, 0))[:3000])
    other, rate = soundfile.read(tmp_path / "in" / "out" / "sub" / "b.take2.wav")
    assert (other.shape, rate, other[:256].any()) == ((10000,), 16000, False)
    assert "Rendered 2 recordings" in run_here("render", "m.py:delay", "in", "in/out").stdout


def test_render_repeats_to_the_byte_and_does_not_clip(tmp_path):
    for folder, seed in (("one", 1), ("again", 1), ("other", 2)):
        assert not run_here("render", "m.py:loud_noise", "in/a.wav", folder, "--seed", seed).stderr
    one, again, other = ((tmp_path / x / "a.wav").read_bytes() for x in ("one", "again", "other"))
    assert one == again != other
    assert soundfile.read(tmp_path / "one" / "a.wav")[0].max() > 1.9
    assert "two different outputs" in run_here("render", "m.py:unseeded", "in", "out").stderr


def test_render_notices_a_model_that_does_not_stream():
    words = ["render", "m.py:delay", "in/a.wav", "out", "--block-size", 512]
    assert "add --whole" in run_here(*words).stderr
    assert "Warning" not in run_here(*words, "--whole").stderr


def test_render_goes_on_after_a_failure_and_leaves_no_stale_file(tmp_path):
    assert "the output is silent" in run_here("render", "m.py:mute", "in", "out").stderr
    (tmp_path / "in" / "broken.wav").write_text("not audio")
    done = run_here("render", "m.py:picky", "in", "out", code=3)
    assert "a.wav: m.py:picky: on 3,000 samples, it raised ValueError: not this one" in done.stderr
    assert "broken.wav: cannot decode" in done.stderr
    assert [path.name for path in (tmp_path / "out").rglob("*.wav")] == ["b.take2.wav"]


def test_render_never_replaces_recordings(tmp_path):
    before = (tmp_path / "in" / "a.wav").read_bytes()
    run_here("render", "m.py:mute", "in", "out")
    assert "--overwrite" in run_here("render", "m.py:mute", "out", "in", code=2).stderr
    run_here("render", "m.py:mute", "in", "in/../in", "--overwrite", code=2)
    (tmp_path / "in" / "a.flac").write_bytes(before)
    assert "would both become" in run_here("render", "m.py:mute", "in", "new", code=2).stderr
    assert (tmp_path / "in" / "a.wav").read_bytes() == before
    run_here("render", "m.py:mute", "out", "in", "--overwrite")
    assert (tmp_path / "in" / "a.wav").read_bytes() != before


@pytest.mark.parametrize(("name", "warns"), [("delay", True), ("picky", False), ("Fifo", False)])
def test_latency_warns_of_blocks_for_a_model_that_does_not_stream(name, warns):
    done = run_here("latency", f"m.py:{name}", "--sr", 16000, "--block-size", 256, *QUICK)
    assert ("leave --block-size out" in " ".join((done.stdout + done.stderr).split())) == warns
