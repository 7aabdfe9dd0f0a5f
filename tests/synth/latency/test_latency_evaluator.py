"""The three classes, as a nas-eval script uses them."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from latency_kit import delay, evaluated, overall

from earbench.errors import EarbenchError
from earbench.synth import NeuralLatencyEvaluator, TestSuiteConfig

NOISE = TestSuiteConfig(["white_noise"], [4096], [0])
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def wrapper():
    torch = pytest.importorskip("torch")
    from earbench.synth import ModelWrapper

    class Jittery(ModelWrapper):
        resets = 0

        def forward(self, x):
            assert x.shape[:2] == (1, 1)
            assert not x.shape[2] % 2048
            assert not torch.is_grad_enabled()
            return torch.roll(x, 1000 + int(50 * torch.randn(1)), -1)

        def reset(self):
            self.resets += 1

        def sample_rate(self):
            return 48000

    return Jittery()


def test_a_wrapper_is_reset_seeded_and_saved(wrapper, tmp_path, capsys):
    suite = TestSuiteConfig(["white_noise", "sinusoidal", "harmonic"], [512], [-6.0], [False])
    evaluator = NeuralLatencyEvaluator(wrapper, 30, suite, "combined", True, 1)
    results = evaluator.evaluate()
    assert wrapper.resets == 30 * len(suite) == 90
    assert evaluator.evaluate() == results
    assert results["white_noise_512_-6.0dB"]["latency"]["std"] == pytest.approx(50, abs=15)
    assert "harmonic_sinusoidal_512_-6.0dB: latency" in capsys.readouterr().out
    evaluator.save_results(tmp_path / "results.json")
    evaluator.save_log(str(tmp_path / "log.json"))
    assert json.loads((tmp_path / "results.json").read_text()) == results
    noise, cluster, note = json.loads((tmp_path / "log.json").read_text()).values()
    assert list(noise) == ["latency", "offset_latency"]
    assert list(cluster["signal"][0]) == ["bandwidth"]
    assert list(note["signal"][29]) == ["pitch", "harmonics"]


def test_moving_a_wrapper_sets_its_device_and_its_type(wrapper):
    import torch

    assert str(wrapper.current_device()) == "cpu"
    wrapper.gain = torch.nn.Parameter(torch.ones(1))
    wrapper.forward = lambda x: torch.nn.functional.conv1d(x, wrapper.gain.view(1, 1, 1))
    assert overall(evaluated(wrapper.double(), sample_rate=None))["latency_samples"] == 0
    assert str(wrapper.to("meta").current_device()) == "meta"


def test_evaluating_leaves_the_global_generators_alone():
    np.random.seed(5)
    evaluated(lambda x: x * np.random.uniform(1, 2), 2, test_suite=NOISE)
    assert np.random.random() == np.random.RandomState(5).random()


def test_the_suite_can_be_overridden():
    class Returning(NeuralLatencyEvaluator):
        def create_test_suite(self):
            return NOISE

    class Editing(NeuralLatencyEvaluator):
        def create_test_suite(self):
            self.test_suite.lengths = [100]
            super().create_test_suite()
            self.signal_generators["click"] = lambda draws: (np.ones(1, np.float32), None)

    assert len(Returning(delay(9), 2, sample_rate=8000).evaluate()) == 2
    results = Editing(delay(9), 2, sample_rate=8000).evaluate()
    assert results["click"]["latency"]["max"] == 9
    assert "sinusoidal_100_-6dB_decay" in results


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: TestSuiteConfig(["whitenoise"]), "Did you mean 'white_noise'"),
        (lambda: TestSuiteConfig([]), "empty"),
        (lambda: TestSuiteConfig(lengths=[0.5]), "whole number"),
        (lambda: TestSuiteConfig(lengths=[10**12]), "whole number"),
        (lambda: TestSuiteConfig(decibels=[float("nan")]), "decibels"),
        (lambda: TestSuiteConfig(decays=["no"]), "True or False"),
        (lambda: evaluated(delay(1), 0), "iterations"),
        (lambda: evaluated(delay(1), sample_rate=44), "sample rate"),
        (lambda: evaluated(delay(1), sample_rate=None), "does not state its rate"),
        (lambda: evaluated(delay(1), onset_detection="flux"), "not an onset detector"),
        (lambda: evaluated(delay(1), block_size=0), "block size"),
        (lambda: evaluated("model.ts"), "not a model"),
        (lambda: NeuralLatencyEvaluator(abs, sample_rate=8000).save_log("x"), "evaluate"),
    ],
)
def test_mistakes_are_explained(attempt, message):
    with pytest.raises(EarbenchError, match=message):
        attempt()


def test_the_basic_example(tmp_path, monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.setattr(sys, "argv", ["example", "--save", str(tmp_path / "results.json")])
    runpy.run_path(str(EXAMPLES / "basic_latency.py"), run_name="__main__")
    assert "answered after 10.0 ms" in capsys.readouterr().out
    assert json.loads((tmp_path / "results.json").read_text())["sample_rate"] == 48000
