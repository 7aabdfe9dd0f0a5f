"""`response`, held to filters and polynomials whose answers are known, and the kinds of model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

from earbench import EarbenchError, render_folder, run_latency, run_response
from earbench.errors import ToolError
from earbench.report import render
from earbench.synth.models.synthesizer import Model, load_model, render_samples
from earbench.synth.nas_eval.suite_config import TestSuiteConfig
from earbench.synth.response.stress import Rig
from earbench.synth.response.tones import Analyser

RATE = 16000
BRIEF = {"iterations": 2, "suite": TestSuiteConfig(["white_noise"], [4096], [-6])}
VST3 = Path("/usr/lib/vst3/ZaMaximX2.vst3")


def tones(process, level_db=-18, rate=RATE, only=None):
    rig = Rig(Model.around(process), rate, None, 0)
    analyser = Analyser(rig.play, rate, level_db, rig.rough_delay(0.1))
    return {x: analyser.measure(x) for x in only or analyser.frequencies}


def overall(run):
    return {x.metric: x.value for x in run.measurements if x.is_overall}


@pytest.mark.parametrize(
    ("sections", "delay"),
    [
        (signal.butter(4, 1000, fs=RATE, output="sos"), 0),
        (signal.cheby1(2, 1, 3000, "highpass", fs=RATE, output="sos"), 9000),
        (signal.tf2sos(*signal.iirpeak(31.5, 30, fs=RATE)), 0),
    ],
)
def test_filters(sections, delay):
    found = tones(lambda x: np.pad(signal.sosfilt(sections, x), (delay, 0))[: len(x)])
    hertz = np.array(list(found), float)
    gains = signal.sosfreqz(sections, hertz, fs=RATE)[1] * np.exp(
        -2j * np.pi * hertz * delay / RATE
    )
    delays = delay + sum(signal.group_delay((x[:3], x[3:]), hertz, fs=RATE)[1] for x in sections)
    assert {1000, 31.5} < set(found)
    for tone, gain, samples in zip(found.values(), gains, delays, strict=True):
        assert tone.gain_db == pytest.approx(20 * np.log10(abs(gain)), abs=0.01)
        assert abs(np.angle(np.exp(1j * np.radians(tone.phase_deg)) / gain, deg=True)) < 0.2
        assert tone.group_delay_ms == pytest.approx(1000 * samples / RATE, rel=0.02, abs=0.01)
        assert (tone.thd_percent or 0) < 0.01
        assert tone.is_steady


@pytest.mark.parametrize(("level_db", "hiss"), [(-18, 0), (-6, 0), (-6, 1e-3)])
def test_a_polynomial(level_db, hiss):
    rng, peak = np.random.default_rng(0), 10 ** (level_db / 20)
    found = tones(
        lambda x: x + 0.1 * x**2 - 0.2 * x**3 + hiss * rng.standard_normal(len(x)), level_db
    )
    sine, second, third = peak - 0.15 * peak**3, 0.05 * peak**2, 0.05 * peak**3
    for hertz, tone in found.items():
        kept = [x for order, x in ((2, second), (3, third)) if order * hertz < RATE / 2]
        folded = [x for order, x in ((2, second), (3, third)) if order * hertz > RATE / 2]
        assert tone.gain_db == pytest.approx(20 * np.log10(sine / peak), abs=0.01)
        assert tone.is_steady
        assert tone.group_delay_ms == pytest.approx(0, abs=1 if hiss else 1e-3)
        if hertz == RATE / 4:
            continue
        assert tone.thd_percent == (
            pytest.approx(100 * np.linalg.norm(kept) / sine, rel=0.01) if kept else None
        )
        if folded:
            assert tone.aliasing_db == pytest.approx(
                20 * np.log10(np.linalg.norm(folded) / sine), abs=0.1
            )
        else:
            assert tone.aliasing_db < -120
        if hiss:
            assert tone.noise_db == pytest.approx(20 * np.log10(hiss * 2**0.5 / sine), abs=0.3)


def test_a_mute_model_has_no_distortion_and_a_tremolo_is_not_steady():
    [mute] = tones(lambda x: 0 * x, only=[1000]).values()
    assert (mute.gain_db, mute.thd_percent, mute.phase_deg) == (-200, None, None)
    [tremolo] = tones(
        lambda x: x * (1 + np.sin(np.arange(len(x)) / 3000) / 2), only=[1000]
    ).values()
    assert not tremolo.is_steady


EFFECTS = """
import numpy as np

def forgetful(x, sample_rate):
    smooth = np.convolve(x, 0.1 * 0.9 ** np.arange(64))[: len(x)]
    return smooth * np.sqrt(1 - 5000 / sample_rate * 2)

def normalising(x):
    return x / np.abs(x).max()

def expanding(x):
    return np.arctanh(x)
"""


@pytest.mark.parametrize(
    ("name", "flaws"),
    [
        ("forgetful", {"depends_on_block_size", "nan_on_rate_change"}),
        ("normalising", {"depends_on_block_size", "nan_on_silence"}),
        ("expanding", {"nan_on_step"}),
    ],
)
def test_what_breaks_an_effect_is_named(tmp_path, name, flaws):
    (tmp_path / "m.py").write_text(EFFECTS)
    run = run_response(f"{tmp_path}/m.py:{name}", sample_rate=RATE, require=["nan_on_silence=0"])
    found = {x for x, value in overall(run).items() if x.startswith(("nan", "depends")) and value}
    assert found == flaws
    assert run.exit_code == ("nan_on_silence" in flaws)


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
def test_a_program(earbench, tmp_path):
    command = "sox {source} {output} vol {gain} delay 40s"
    words = "--set gain=0.5 --sr 8000 --format json --report r.html --require gain_db=-6.02±0.01"
    run = json.loads(earbench("response", command, *words.split()).stdout)
    at_1k = {
        x["metric"]: x["value"] for x in run["measurements"] if x["where"].get("frequency") == 1000
    }
    assert (at_1k["group_delay_ms"], at_1k["thd_percent"]) == pytest.approx((5, 0), abs=1e-3)
    assert "Harmonic distortion" in (tmp_path / "r.html").read_text()
    latency = run_latency(command, config={"gain": 1}, suite=BRIEF["suite"])
    assert overall(latency)["latency_samples"] == 40
    assert b"fits the output best" not in render(latency, "html")
    with pytest.raises(EarbenchError, match="whole files"):
        run_latency(command, config={"gain": 1}, block_size=64)


class Chunked:
    """Works on frames of 160 samples, and returns only those that are complete."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.waiting = np.empty(0, np.float32)

    def __call__(self, block):
        done, self.waiting = np.split(
            joined := np.append(self.waiting, block), [len(joined) // 160 * 160]
        )
        return done


@pytest.mark.parametrize(("block_size", "delay"), [(64, 128), (160, 0), (161, 159), (512, 128)])
def test_a_stream_that_returns_short_blocks_is_late_by_what_it_holds_back(block_size, delay):
    samples = np.random.default_rng(0).uniform(-1, 1, 2 * RATE).astype(np.float32)
    made = render_samples(Model.around(Chunked()), samples, RATE, block_size=block_size)
    np.testing.assert_array_equal(made, np.pad(samples, (delay, 0))[: len(samples)])


def test_a_synthesizer_that_only_plays_the_right_note_is_timed_by_its_onset(tmp_path):
    (tmp_path / "m.py").write_text(
        "import numpy as np\n"
        "def play(x):\n"
        "    gate = np.convolve(np.abs(x), np.ones(64))[: len(x)] > 0\n"
        "    return np.pad(gate * np.sin(np.arange(len(x)) / 9), (300, 0))[: len(x)]\n"
    )
    found = overall(run_latency(f"{tmp_path}/m.py:play", sample_rate=RATE, iterations=3))
    assert found["latency_samples"] == found["onset_latency_samples"] == pytest.approx(300, abs=2)


@pytest.mark.parametrize("shape", [[1, 1, "time"], ["time"], [1, 256], [1, "time", 1]])
def test_an_onnx_file_with_state_and_a_setting(tmp_path, shape):
    import onnx
    from onnx import TensorProto, helper

    axis = next(at for at, size in enumerate(shape) if size != 1)
    held = [100 if at == axis else 1 for at in range(len(shape))]

    def port(name, dimensions):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, dimensions)

    numbers = {"zero": 0, "back": -100, "end": 2**62, "axis": axis}
    graph = helper.make_graph(
        [
            helper.make_node("Concat", ["state", "x"], ["all"], axis=axis),
            helper.make_node("Slice", ["all", "zero", "back", "axis"], ["late"]),
            helper.make_node("Slice", ["all", "back", "end", "axis"], ["next"]),
            helper.make_node("Mul", ["late", "gain"], ["y"]),
        ],
        "delay",
        [port("x", shape), port("gain", []), port("state", held)],
        [port("y", shape), port("next", held)],
        [helper.make_tensor(name, TensorProto.INT64, [1], [x]) for name, x in numbers.items()],
    )
    path = tmp_path / "delay.onnx"
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path
    )
    samples = np.random.default_rng(0).uniform(-1, 1, 1000).astype(np.float32)
    model = load_model(str(path), config={"gain": 0.5})
    for block_size in (None, 256):
        made = render_samples(model, samples, RATE, block_size=block_size)
        np.testing.assert_array_equal(made, np.pad(samples / 2, (100, 0))[:1000])
    with pytest.raises(EarbenchError, match="needs a value"):
        load_model(str(path))
    with pytest.raises(EarbenchError, match="gain cannot be 'loud'"):
        load_model(str(path), config={"gain": "loud"})


def test_an_onnx_file_that_takes_phonemes_is_not_given_audio(tmp_path):
    import onnx.parser

    text = """<ir_version: 8, opset_import: ["" : 13]>
        voice (int64[1, n] ids) => (float[1, n] y) { y = Cast <to = 1> (ids) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "voice.onnx")
    with pytest.raises(EarbenchError, match="'ids', takes whole numbers"):
        load_model(str(tmp_path / "voice.onnx"))


def test_a_pedalboard_keeps_the_channels(tmp_path):
    (tmp_path / "m.py").write_text("import pedalboard\ngain = pedalboard.Gain()")
    samples = np.random.default_rng(0).uniform(-1, 1, (RATE, 2))
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    render_folder(
        f"{tmp_path}/m.py:gain", tmp_path / "a.wav", tmp_path / "out", config={"gain_db": -20}
    )
    np.testing.assert_allclose(
        soundfile.read(tmp_path / "out" / "a.wav")[0], samples / 10, atol=1e-6
    )
    with pytest.raises(EarbenchError, match="Did you mean 'gain_db'"):
        load_model(f"{tmp_path}/m.py:gain", config={"gain": 1})


@pytest.mark.skipif(not VST3.exists(), reason="needs Debian's zam-plugins")
@pytest.mark.parametrize("block_size", [None, 256])
def test_a_vst3_limiter_has_the_latency_of_its_look_ahead(block_size):
    assert overall(run_latency(str(VST3), block_size=block_size, **BRIEF))["latency_samples"] == 480


def test_a_models_exception_is_shown_whole():
    def model(samples):
        try:
            {}["weights"]
        except KeyError as error:
            raise RuntimeError("cannot load:\n  first reason\n  second reason") from error

    with pytest.raises(ToolError) as caught:
        render_samples(Model.around(model), np.ones(10), RATE)
    assert all(
        x in str(caught.value) for x in ("KeyError: 'weights'", "first reason", "second reason")
    )


BROKEN = """
import numpy as np

def distorts_the_right(x):
    return np.column_stack([x, x.clip(-0.02, 0.02)])

def doubles(x):
    return np.column_stack([x, x])

def breaks_on_high_notes(x, sample_rate):
    hertz = np.abs(np.fft.rfft(x)).argmax() * sample_rate / len(x)
    return x * np.nan if hertz > 3000 else x
"""


@pytest.mark.parametrize(
    ("name", "rule", "unmet"),
    [
        ("doubles", "thd_percent<0.1", set()),
        ("distorts_the_right", "thd_1khz_percent<0.1", {("distorts_the_right (channel 2)", None)}),
        ("breaks_on_high_notes", "gain_db=0±0.1", {("breaks_on_high_notes", 3150)}),
        ("breaks_on_high_notes", "thd_percent<0.1", {("breaks_on_high_notes", 3150)}),
    ],
)
def test_a_requirement_sees_every_channel_and_frequency(tmp_path, name, rule, unmet):
    (tmp_path / "e.py").write_text(BROKEN)
    run = run_response(f"{tmp_path}/e.py:{name}", sample_rate=8000, require=[rule])
    failed = [x.where for x in run.requirements if not x.passed]
    assert {(x["tool"].removeprefix("e.py:"), x.get("frequency")) for x in failed} == unmet
    assert run.exit_code == bool(unmet)
