"""--seed reaches models and Python tools, whatever the order or the number of workers."""

import sys

import numpy as np
import pytest
from suite_kit import lines_of, value, write, write_audio, write_suite

from earbench import compare_distance, render_folder
from earbench.commands.suites.test import run_suite
from earbench.support.seeding import seeded

SOURCE = """
    import random
    import numpy as np

    WEIGHT = np.random.uniform()

    def detect(samples, sample_rate):
        print("call", file=open("calls", "a"))
        return [(WEIGHT, 1 + np.random.uniform(), "owl", random.random())]

    def process(samples):
        return samples + np.random.normal(0, 0.01, len(samples))
"""


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write(tmp_path / "chance.py", SOURCE)
    for number in range(3):
        write_audio(tmp_path / "in" / f"{number}.wav", seed=number)


def test_a_python_tool_draws_by_seed_and_recording_alone(tmp_path):
    suite = write_suite(tmp_path, {"t": {"python": "chance.py:detect"}}, [{"file": "in/*.wav"}])

    def draws(**options):
        return {case.file: list(case.found) for case in run_suite(suite, **options).cases}

    first = draws(seed=1, jobs=2, cache=True)
    assert len({events[0].end for events in first.values()}) == 3
    assert draws(seed=1, keyword="2.wav") == {"in/2.wav": first["in/2.wav"]}
    other = draws(seed=2, jobs=1, cache=True)
    assert all(other[file][0].score != first[file][0].score for file in first)
    calls = len(lines_of(tmp_path / "calls"))
    assert draws(seed=1, cache=True) == first
    assert len(lines_of(tmp_path / "calls")) == calls


def test_a_model_in_a_suite_sounds_as_render_makes_it_with_that_seed(tmp_path):
    tools = {"t": {"model": "chance.py:process"}}
    suite = write_suite(tmp_path, tools, [{"file": "in/*.wav"}], measures=["distance"])
    one, other = (value(run_suite(suite, seed=x, jobs=1, cache=True), "si_sdr_db") for x in (1, 2))
    render_folder(f"{tmp_path}/chance.py:process", tmp_path / "in", tmp_path / "out", seed=2)
    rendered = value(compare_distance(tmp_path / "in", tmp_path / "out"), "si_sdr_db")
    assert other == pytest.approx(rendered, abs=1e-6)
    assert abs(one - other) > 1e-3


def test_pytorch_is_seeded_even_if_it_is_imported_only_then(tmp_path, monkeypatch):
    write(tmp_path / "stand_in" / "torch.py", "seeds = []\nmanual_seed = seeds.append")
    monkeypatch.syspath_prepend(tmp_path / "stand_in")
    monkeypatch.setitem(sys.modules, "torch", None)
    del sys.modules["torch"]
    finders = list(sys.meta_path)
    with seeded(7):
        import torch

        assert np.random.uniform() == np.random.RandomState(7).uniform()
    assert torch.seeds == [7]
    assert sys.meta_path == finders
