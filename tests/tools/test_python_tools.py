import tracemalloc

import numpy as np
import pytest
import soundfile
from suite_kit import lines_of, statuses, write, write_audio, write_suite

from earbench.commands.suites.test import run_suite
from earbench.tools.builtin.energy import detect

DETECTOR = """
    import os, sys, time
    from neighbour import LABEL

    __version__ = "1.2"
    print("loaded", file=open("loads", "a"))

    def detect(samples, sample_rate, *, gain=1, name=None):
        print("chatter that is no result")
        seconds = len(samples) / sample_rate
        if seconds == 1: os._exit(9)
        if seconds == 2: time.sleep(600)
        if seconds == 3: raise ValueError("too long")
        if seconds == 4: return "no idea"
        while seconds == 5: print("flood" * 1000)
        return [{"start": 0, "end": seconds, "label": LABEL, "gain": gain, "rate": sample_rate,
                 "called": name, "shape": str(samples.shape[1:]), "type": str(samples.dtype)}]
"""


def run_detector(folder, lengths, jobs=1, **tool):
    write(folder / "detector.py", DETECTOR)
    write(folder / "neighbour.py", "LABEL = 'owl'")
    for number, seconds in enumerate(lengths):
        write_audio(folder / f"{number}.wav", seconds)
    tools = {"t": {"python": "detector.py:detect"} | tool}
    tests = [{"file": "*.wav", "expect": [{"label": "owl"}]}]
    return run_suite(write_suite(folder, tools, tests), jobs=jobs)


@pytest.mark.parametrize("entry", ["detector.py:detect", "detector:detect"])
def test_a_callable_is_loaded_once_per_worker(tmp_path, entry):
    run = run_detector(tmp_path, [0.5] * 8, jobs=2, python=entry)
    assert run.status == "passed"
    assert 1 <= len(lines_of(tmp_path / "loads")) <= 2
    assert run.cases[0].tool_version == "1.2"


def test_it_gets_its_settings_and_the_audio_as_asked(tmp_path):
    config = {"gain": 0.5, "name": "007"}
    run = run_detector(tmp_path, [0.5], config=config, sample_rate=16000, mono=False)
    [event] = run.cases[0].found
    assert event.end == 0.5
    assert event.extra == {
        "gain": 0.5,
        "called": "007",
        "rate": 16000,
        "shape": "(1,)",
        "type": "float32",
    }


def test_each_way_of_breaking_costs_one_case(tmp_path):
    run = run_detector(tmp_path, [1, 0.5, 2, 0.5, 3, 4, 5, 0.5], timeout=3, max_output_mb=1)
    assert [case.status == "passed" for case in run.cases] == [0, 1, 0, 1, 0, 0, 0, 1]
    errors = [case.error for case in run.cases if case.error]
    expected = ["exited with code 9", "timed out", "ValueError: too long", "returned", "flooded"]
    for error, words in zip(errors, expected, strict=True):
        assert words in error.message
    assert 'detector.py", line' in errors[2].stderr
    assert run.exit_code == 3


def test_a_tool_that_cannot_load_is_tried_once(tmp_path):
    run = run_detector(tmp_path, [0.5] * 3, python="detector.py:detcet")
    assert set(statuses(run).values()) == {"error"}
    assert "while loading" in run.cases[2].error.message
    assert lines_of(tmp_path / "loads") == ["loaded"]


def tones(path, rate, seconds, bursts, noise=0.003):
    samples = np.random.default_rng(0).normal(0, noise, round(seconds * rate))
    for start, end, hertz in bursts:
        moments = np.arange(round(start * rate), round(end * rate))
        samples[moments] += 0.3 * np.sin(2 * np.pi * hertz * moments / rate)
    soundfile.write(path, samples, rate)
    return path


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(("rate", "scale"), [(8000, 1), (44100, 1), (384000, 10)])
def test_energy_finds_what_is_in_its_band_and_nothing_else(tmp_path, rate, scale, noise):
    bursts = [(1 / scale, 1.5 / scale, 2500 * scale), (3 / scale, 3.5 / scale, 300 * scale)]
    path = tones(tmp_path / "a.wav", rate, 5 / scale, bursts, noise)
    [event] = detect(path, low=2000 * scale, high=3500 * scale)
    assert (event.start, event.end) == pytest.approx(bursts[0][:2], abs=0.02 / scale)
    assert 2000 * scale < event.low < 2500 * scale < event.high < 3000 * scale


def test_energy_streams_and_keeps_a_call_whole_across_its_stretches(tmp_path):
    bursts = [(start, start + 0.6, 1000) for start in np.arange(1, 1799, 4.03)]
    path = tones(tmp_path / "long.wav", 8000, 1800, bursts)
    tracemalloc.start()
    found = [(event.start, event.end) for event in detect(path)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, np.array(bursts)[:, :2], atol=0.02)
    assert peak_bytes < 1800 * 8000 * 4 / 2
