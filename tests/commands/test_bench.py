import json
import shutil
import subprocess

import numpy as np
import pytest
from cli_kit import run_here
from scipy import stats
from suite_kit import PYTHON, lines_of, value, write, write_audio, write_suite

from earbench.commands.compare import compare
from earbench.commands.suites.bench.run import run_bench
from earbench.core.intervals import mean_interval, ratio_interval
from earbench.errors import EarbenchError
from earbench.report import render

TESTS = [{"file": "*.wav"}]
LEAKY_C = """
    #include <stdlib.h>
    void *volatile kept;
    void forget(void) { kept = malloc(4321); kept = 0; }
    int main(void) { forget(); kept = malloc(99); return 0; }
"""
LEAKY_PYTHON = """
    import functools
    kept = []

    @functools.cache
    def model():
        return bytearray(5_000_000)

    def sound(samples, rate):
        model()
        return [(0, 0.1)]

    def leaky(samples, rate):
        kept.append(bytearray(100_000))
"""


def script(text, **more):
    return {"executable": "sh", "command": ["-c", text], **more}


@pytest.fixture
def folder(tmp_path):
    write_audio(tmp_path / "a.wav")
    return tmp_path


def test_tools_take_turns_and_the_warm_up_is_not_counted(folder):
    write_audio(folder / "b.wav")
    tools = {name: script(f"echo {name} >> {{ConfigDir}}/log") for name in "xy"}
    run = run_bench(write_suite(folder, tools, TESTS, conditions=["echo"]), repeat=2)
    assert "".join(lines_of(folder / "log")) == "xyxy" + "yxyx" + "xyxy"
    timed = [case.timing.wall_s for case in run.cases if (case.tool, case.step) == ("x", "timed")]
    assert value(run, "wall_s", tool="x") == pytest.approx(sum(timed) / 2)
    assert value(run, "realtime_factor", tool="x") == pytest.approx(2 / sum(timed))
    assert b"time by round" in render(run, "html")


def test_a_time_out_is_a_result_and_the_other_tools_are_still_measured(folder):
    hog = {"executable": PYTHON, "command": ["-S", "-c", "held = b'x' * 80_000_000"]}
    tools = {"hangs": script("sleep 100", timeout=0.3), "hog": hog}
    require = [{"peak_rss_mb": "<50", "where": {"tool": "hog"}}, {"timeouts": "0"}]
    write_suite(folder, tools, TESTS, require=require)
    run = json.loads(
        run_here("bench", folder / "suite.yml", "--repeat=2", "--format=json", code=3).stdout
    )
    figures = {
        (m["metric"], m["where"]["tool"], m["where"].get("statistic")): m["value"]
        for m in run["measurements"]
    }
    assert (figures["timeouts", "hangs", None], figures["wall_s", "hangs", None]) == (2, None)
    assert figures["wall_s", "hangs", "at least"] >= 0.3
    assert 80 < figures["peak_rss_mb", "hog", None] < 100
    assert [x["passed"] for x in run["requirements"]] == [False, False, True]


def test_compare_finds_a_tool_that_became_slower(folder):
    before = run_bench(write_suite(folder, {"t": script(":")}, TESTS), repeat=7, warmup=0)
    after = run_bench(write_suite(folder, {"t": script("sleep 0.4")}, TESTS), repeat=7, warmup=0)
    assert compare(before, after, fail_on_regression=True).exit_code == 1
    assert compare(after, before, fail_on_regression=True).exit_code == 0


def test_a_round_that_stands_out_is_called_noise(folder):
    once = script("mkdir {ConfigDir}/cold 2> /dev/null && sleep 1; :")
    run = run_bench(write_suite(folder, {"t": once}, TESTS), repeat=4, warmup=0)
    assert any("round 1 took" in text and "--warmup" in text for text in run.warnings)


def test_saved_results_cannot_be_timed(folder):
    write(folder / "a.json", "[]")
    with pytest.raises(EarbenchError, match="cannot be timed"):
        run_bench(write_suite(folder, {"t": {"results": "a.json"}}, TESTS))


def origins(run, tool):
    [leaks] = [
        x.data["origins"] for x in run.details if (x.kind, x.where["tool"]) == ("leaks", tool)
    ]
    return [leak["origin"] for leak in leaks]


def test_a_python_leak_is_found_and_a_cache_is_not_one(folder):
    write(folder / "mine.py", LEAKY_PYTHON)
    tools = {name: {"python": f"mine.py:{name}"} for name in ("sound", "leaky")}
    run = run_bench(write_suite(folder, tools, TESTS, require={"leaked_bytes": "0"}), repeat=1)
    assert value(run, "leaked_bytes", tool="leaky") == pytest.approx(100_000, rel=0.01)
    assert origins(run, "leaky")[0].endswith("mine.py:13")
    assert [gate.passed for gate in run.requirements] == [True, False]


@pytest.mark.skipif(not (shutil.which("valgrind") and shutil.which("cc")), reason="needs valgrind")
def test_a_programs_leak_is_found_even_behind_a_script(folder):
    source = write(folder / "leaky.c", LEAKY_C)
    subprocess.run(["cc", "-g", "-O0", source, "-o", folder / "leaky"], check=True)
    tools = {"plain": {"executable": "./leaky"}, "wrapped": script("{ConfigDir}/leaky; :")}
    run = run_bench(write_suite(folder, tools, TESTS), repeat=1, warmup=0, leaks=True)
    for tool in tools:
        assert value(run, "leaked_bytes", tool=tool) == 4321
        assert origins(run, tool) == ["forget (leaky.c:3) < main (leaky.c:4)"]


def test_intervals_are_students_and_cover_the_true_ratio():
    rng = np.random.default_rng(0)
    sample = rng.normal(5, 0.2, 6)
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert mean_interval(sample) == pytest.approx(tuple(expected), rel=1e-3)
    ends = [
        ratio_interval(rng.normal(3, 0.3, 5), rng.normal(1, 0.1, 5), "positive")
        for _ in range(1000)
    ]
    assert 0.93 < np.mean([low < 3 < high for low, high in ends]) < 0.97
