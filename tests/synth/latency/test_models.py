"""Loading each kind of model, and rendering samples through it."""

import pickle
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from earbench.errors import EarbenchError, ToolError
from earbench.support.user_code import load_attribute
from earbench.synth.models.synthesizer import Model, load_model, render_samples

SOURCE = """
import numpy as np

def halve(samples): return samples / 2
def scale(samples, gain=0.5): return samples * gain
def by_position(x, hertz): return x * (hertz / 16000)
def by_name(x, gain=1, *, sr=None): return x * (gain * sr / 16000)
def unnamed(x, _, /): return x / 2
def camel(x, sampleRate=1): return x * (sampleRate / 16000)
def usual(x, rate=44100): return x * (rate / 16000)
def tremolo(x, rate=0.5): return x * rate
def cutoff(x, cutoff_hz): return x * cutoff_hz
def in_place(x):
    x /= 2
    return x
def noisy(x): return x + np.random.normal(size=len(x))

class Scale:
    def __init__(self, gain=0.5): self.gain = gain
    def __call__(self, x): return x[None, None] * self.gain
    def apply(self, x): return list(x * self.gain)

class Needy(Scale):
    def __init__(self, checkpoint): self.gain = 0.5

instance = Scale()
def factory(gain=0.5): return Scale(gain)
def number(): return 3

class Line:
    def __init__(self): self.held = np.zeros(100, np.float32)
    def __call__(self, x):
        both = np.concatenate([self.held, x])
        self.held = both[len(x):]
        return both[:len(x)]

class ResettingLine(Line):
    reset = Line.__init__

line = Line()
def global_line(x): return line(x)
"""
SAMPLES = np.random.default_rng(0).uniform(-1, 1, 1000).astype(np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("my_models", None)


@pytest.mark.parametrize(
    "name",
    "halve scale by_position by_name in_place Scale instance instance.apply factory".split(),  # noqa: SIM905
)
def test_every_kind_of_python_model(name):
    given = SAMPLES.copy()
    made = render_samples(load_model(f"my_models.py:{name}"), given, 8000)
    np.testing.assert_array_equal(made, SAMPLES / 2)
    np.testing.assert_array_equal(given, SAMPLES)
    assert made.dtype == np.float32


@pytest.mark.parametrize("name", ["unnamed", "camel", "usual", "tremolo"])
def test_only_an_argument_named_for_the_rate_gets_it(name):
    made = render_samples(load_model(f"my_models.py:{name}"), SAMPLES, 8000)
    np.testing.assert_array_equal(made, SAMPLES / 2)


def test_the_rate_never_stands_in_for_a_forgotten_setting():
    with pytest.raises(EarbenchError, match="--set cutoff_hz=VALUE"):
        load_model("my_models.py:cutoff")


@pytest.mark.parametrize("spec", ["my_models.py:scale", "my_models:Scale", "my_models.py:factory"])
def test_settings_reach_the_model(spec):
    made = render_samples(load_model(spec, config={"gain": 2}), SAMPLES, 8000)
    np.testing.assert_array_equal(made, SAMPLES * 2)
    with pytest.raises(EarbenchError, match="Did you mean 'gain'"):
        load_model(spec, config={"gian": 2})


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["Line", "ResettingLine", "line", "global_line"]),
    st.none() | st.integers(16, 1500),
    st.booleans(),
    st.lists(st.integers(1, 1000), min_size=2, max_size=3),
)
def test_no_state_passes_between_recordings(name, block_size, whole, lengths):
    model = load_model(f"my_models.py:{name}")
    for length in lengths:
        made = render_samples(model, SAMPLES[:length], 8000, block_size=block_size, whole=whole)
        np.testing.assert_array_equal(made, np.pad(SAMPLES, (100, 0))[:length])


def test_a_file_is_run_once_if_its_model_has_no_state_or_a_reset(folder, capsys):
    (folder / "my_models.py").write_text(f"{SOURCE}\nprint('ran')")
    (folder / "resetting.py").write_text(f"{SOURCE}\nprint('ran')\nreset = line.__init__")
    for spec in ("my_models.py:noisy", "my_models.py:ResettingLine", "resetting.py:global_line"):
        model = load_model(spec)
        outputs = [render_samples(model, SAMPLES, 8000, seed=seed) for seed in (1, 1, 2)]
        np.testing.assert_array_equal(outputs[0], outputs[1])
        assert np.array_equal(outputs[0], outputs[2]) == ("noisy" not in spec)
        assert capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize(("whole", "sizes"), [(False, [256] * 4), (True, [1024])])
def test_the_input_is_padded_to_the_block_size(whole, sizes):
    seen = []

    def model(x):
        seen.append(len(x))
        return x

    model.reset = seen.clear
    made = render_samples(Model.around(model), SAMPLES, 8000, block_size=256, whole=whole)
    assert (seen, len(made)) == (sizes, 1000)


def test_a_model_works_at_its_own_rate_and_may_answer_in_stereo():
    def model(x, sample_rate):
        assert sample_rate == 16000
        return np.stack([x, -x])

    model.sample_rate = 16000
    tone = np.sin(np.arange(4411) / 20) * np.hanning(4411)
    made = render_samples(Model.around(model), tone, 44100)
    np.testing.assert_allclose(made, np.stack([tone, -tone], axis=1), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: None, "returned NoneType"),
        (lambda x: (x, 8000), "returned tuple"),
        (lambda x: x.astype(np.int16), "returned int16"),
        (lambda x: np.outer(x, x), "not audio"),
        (lambda x: np.tile(x, 2), "512 samples for a block of 256"),
        (lambda x: x[64:], "192 samples for a block of 256"),
        (lambda x: x * np.nan, "NaN or infinite"),
        (lambda x: 1 / 0, "raised ZeroDivisionError"),
        (lambda x: sys.exit(0), "raised SystemExit"),
    ],
)
def test_a_broken_model_is_blamed(model, message):
    with pytest.raises(ToolError, match=message):
        render_samples(Model.around(model), np.tile(SAMPLES, 3), 8000, block_size=256)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("my_models.py", "name the model"),
        ("my_models.py:", "name the model"),
        ("my_models.py:halv", "Did you mean 'halve'"),
        ("my_models.py:number", "not a model"),
        ("my_models.py:Needy", "--set checkpoint="),
        ("absent.py:f", "no such file"),
        ("absent.model:f", "no such module"),
        ("absent.ts", "no such file"),
        (".", "folder"),
        ("zipped.ckpt", "training checkpoint.*torch.jit.script"),
        ("pickled.pt", "training checkpoint.*torch.jit.script"),
        ("cut.ts", "cut short"),
        ("notes.txt", "not a model"),
    ],
)
def test_a_wrong_name_is_explained(folder, spec, message):
    with zipfile.ZipFile("zipped.ckpt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"epoch": 1}))
    (folder / "cut.ts").write_bytes((folder / "zipped.ckpt").read_bytes()[:40])
    (folder / "pickled.pt").write_bytes(pickle.dumps({"epoch": 1}))
    (folder / "notes.txt").write_text("hello")
    with pytest.raises(EarbenchError, match=message) as caught:
        load_model(spec)
    assert caught.value.exit_code == 2


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_with_state_and_noise_but_no_reset(folder):
    torch = pytest.importorskip("torch")
    (folder / "scripted.py").write_text("""
import torch

class Hold(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sr = 8000
        self.drop = torch.nn.Dropout()
        self.register_buffer("last", torch.zeros(1, 1, 1))

    def forward(self, x):
        both = torch.cat([self.last, x], -1)
        self.last = both[..., -1:]
        return self.drop(both[..., :-1]) + 1e-4 * torch.rand_like(x)
""")
    module = load_attribute("scripted.py:Hold")()
    torch.jit.script(module).save("hold.pt")
    model = load_model("hold.pt")
    assert model.sample_rate == 8000
    first, second = (render_samples(model, SAMPLES, 8000, block_size=64) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, np.pad(SAMPLES, (1, 0))[:-1], atol=2e-4)

    torch.save({"state_dict": module.state_dict()}, "weights.pt")
    with pytest.raises(EarbenchError, match="training checkpoint"):
        load_model("weights.pt")
    with pytest.raises(EarbenchError, match="cannot use the device 'cuda:99'"):
        load_model("hold.pt", device="cuda:99")


def test_a_file_imports_its_neighbours_and_shadows_no_module(folder):
    (folder / "deep").mkdir()
    (folder / "deep" / "neighbour_of_json.py").write_text("value = 4")
    (folder / "deep" / "json.py").write_text("from neighbour_of_json import value")
    assert load_attribute("deep/json.py:value") == 4
    assert sys.modules["json"].loads("5") == 5
