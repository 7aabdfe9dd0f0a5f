"""A model that exits, crashes or hangs cannot take `render`, `latency` or `--embed` with it."""

import os
import sys

import pytest
from suite_kit import lines_of, value, write, write_audio

from earbench import compare_distance, render_folder, run_latency
from earbench.errors import EarbenchError, ToolError
from earbench.synth import TestSuiteConfig

SOURCE = """
    import os, signal, time
    import numpy as np

    print(os.getpid(), file=open("loads", "a"), flush=True)

    def reset(): pass

    def fragile(x):
        if len(x) == 2000: os._exit(0)
        if len(x) == 4000: time.sleep(600)
        return x

    def crash(x, sample_rate): os.kill(os.getpid(), signal.SIGKILL)

    def slow(x):
        time.sleep(0.3)
        return np.roll(x, 7)
"""
ONE_SIGNAL = TestSuiteConfig(["white_noise"], [512], [0])


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "m.py", SOURCE)
    for number in range(1, 6):
        write_audio(tmp_path / "in" / f"{number}.wav", number / 8)


def test_render_goes_on_after_an_exit_and_a_hang(tmp_path):
    rendering = render_folder("m.py:fragile", "in", "out", timeout=2)
    assert [path.name for path in rendering.written] == ["1.wav", "3.wav", "5.wav"]
    exited, hung = map(str, rendering.errors)
    assert "2.wav: m.py:fragile: the tool exited with code 0" in exited
    assert "timed out after 2 s. If it needs longer, raise --timeout" in hung
    assert rendering.exit_code == 3
    assert str(os.getpid()) not in lines_of(tmp_path / "loads")


def test_latencys_limit_is_for_each_trial_and_progress_comes_back():
    seen = []
    options = {"sample_rate": 8000, "suite": ONE_SIGNAL, "iterations": 8, "timeout": 2}
    run = run_latency("m.py:slow", progress=lambda *counts: seen.append(counts), **options)
    assert value(run, "latency_samples") == 7
    assert seen == [(done, 8) for done in range(1, 9)]


def test_a_crash_in_latency_or_in_an_embedding_is_a_broken_tool():
    with pytest.raises(ToolError, match=r"m\.py:crash: the tool was killed by signal 9"):
        run_latency("m.py:crash", sample_rate=8000, suite=ONE_SIGNAL)
    with pytest.raises(ToolError, match=r"1\.wav: m.py:crash: the tool was killed"):
        compare_distance("in", "in", embed="m.py:crash", sets=True)


def test_what_only_the_calling_script_can_import_is_still_found(tmp_path, monkeypatch):
    write(tmp_path / "elsewhere" / "far_away.py", "def process(x): return x")
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    monkeypatch.setattr(sys.modules["__main__"], "halve", lambda x: x / 2, raising=False)
    for model in ("far_away:process", "__main__:halve"):
        assert len(render_folder(model, "in/1.wav", "out").written) == 1


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_time_limit_is_above_0(seconds):
    with pytest.raises(EarbenchError, match="above 0 seconds"):
        render_folder("m.py:fragile", "in", "out", timeout=seconds)
