"""A task from another package gets all that the built-in ones do. It is that of examples/plugin."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from suite_kit import PYTHON, value, write, write_program, write_suite

from earbench import EarbenchError, compare, run_suite, write_report
from earbench.errors import ExitCode
from earbench.suite import json_schema

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
TESTS = [{"file": f"metronomes/{tempo}/*.wav", "tempo": tempo} for tempo in (60, 96, 132)]
PEAKS = {"executable": PYTHON, "command": "-S {ConfigDir}/estimate_tempo.py {source}"}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of the example with its recordings, whose task is installed."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "plugin")
    write(folder / "tempo-1.dist-info" / "METADATA", "Name: tempo\nVersion: 1\n")
    entry_point = "[earbench.tasks]\ntempo = earbench_clicks.tempo:Tempo\n"
    write(folder / "tempo-1.dist-info" / "entry_points.txt", entry_point)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    runpy.run_path(str(folder / "make_recordings.py"))
    yield folder
    for name in ("earbench_clicks", "earbench_clicks.tempo"):
        sys.modules.pop(name, None)


def run_tool(folder, tool, options=None, **more):
    suite = write_suite(folder, {"t": {**tool, "returns": "tempo"}}, TESTS, **more)
    return run_suite(suite, **(options or {}))


def answering(folder, script):
    write_program(folder / "answer.sh", script)
    return {"executable": "./answer.sh", "command": "{source}"}


def test_the_example_is_short():
    files = [EXAMPLE / "earbench_clicks" / "tempo.py", EXAMPLE / "estimate_tempo.py"]
    assert sum(len(path.read_text().splitlines()) for path in files) < 80


def test_a_sweep_has_a_breaking_point_and_a_report_without_the_plug_in(folder, earbench):
    conditions = ["noise:snr_db=20,-20", "speed:factor=1.25"]
    run = run_tool(folder, PEAKS, conditions=conditions, require={"tempo_accuracy": ">0.9"})
    assert run.exit_code == ExitCode.OK
    assert value(run, "tempo_accuracy", condition="clean") == 1
    assert value(run, "tempo_accuracy", strength=-20) == 0
    assert value(run, "breaking_point", condition="noise") == 0
    # The faster metronomes are still right, since the task undoes the change of speed.
    assert {x.status for x in run.cases if x.condition.startswith("speed")} == {"passed"}
    # The command's process does not have the plug-in.
    shown = earbench("runs", "show").stdout
    assert "accuracy within 4%" in shown
    write_report(run, folder / "report.html")
    page = (folder / "report.html").read_text()
    assert "accuracy within 4%" in page
    assert "a tempo within 4% of 132" in page


def test_accuracy_is_counted_by_recording_and_a_regression_is_caught(folder):
    good = run_tool(folder, PEAKS)
    # 93 is within 4% of 96 only.
    stuck = run_tool(folder, answering(folder, "echo 93"))
    assert stuck.exit_code == ExitCode.FAILED
    [accuracy] = [x for x in stuck.measurements if x.metric == "tempo_accuracy"]
    assert accuracy.value == pytest.approx(2 / 6)
    assert 0 < accuracy.interval[0] < 2 / 6 < accuracy.interval[1] < 1
    assert compare(good, good, fail_on_regression=True).exit_code == ExitCode.OK
    lost = run_tool(folder, answering(folder, "echo 200"))
    assert compare(good, lost, fail_on_regression=True).exit_code == ExitCode.FAILED


@pytest.mark.parametrize("failure", ["exit 1", "echo fast", "echo nan", "true"])
def test_a_broken_tool_counts_as_wrong(folder, failure):
    run = run_tool(folder, answering(folder, f'case "$1" in */60/*) echo 60;; *) {failure};; esac'))
    assert [case.status for case in run.cases] == ["passed"] * 2 + ["error"] * 4
    assert run.exit_code == ExitCode.BROKEN
    assert value(run, "tempo_accuracy") == pytest.approx(2 / 6)


def test_the_cache_holds_until_the_task_changes(folder):
    def cached():
        run = run_tool(folder, PEAKS, {"cache": True})
        return sum(case.cached for case in run.cases), value(run, "tempo_accuracy")

    assert [cached(), cached()] == [(0, 1), (6, 1)]
    task = folder / "earbench_clicks" / "tempo.py"
    task.write_text(task.read_text().replace("float(raw.value)", "2 * float(raw.value)"))
    assert cached() == (0, 0)


def test_on_a_device(folder, device):
    run = run_tool(folder, answering(folder, "echo 60"), {"targets": [device]})
    assert value(run, "tempo_accuracy", target=device) == pytest.approx(2 / 6)


def test_functions_folders_and_saved_results_are_read_alike(folder):
    write(folder / "guess.py", "import numpy\ndef tempo(x, rate): return numpy.float32(96)")
    script = 'for x in "$1"/*; do echo 96 > "$2/$(basename "$x" .wav).bpm"; done'
    per_folder = answering(folder, script) | {"command": "{source} {output}", "per": "folder"}
    for tempo in (60, 96, 132):
        for name in ("short", "long"):
            write(folder / "saved" / str(tempo) / f"{name}.txt", "\ufeff96\r\n")
    tools = [{"python": "guess.py:tempo"}, per_folder | {"result_pattern": "*.bpm"}]
    for tool in [*tools, {"results": "saved"}]:
        run = run_tool(folder, tool)
        assert [case.result for case in run.cases] == [96] * 6
        assert [case.expected for case in run.cases] == [60, 60, 96, 96, 132, 132]


@pytest.mark.parametrize(
    ("tool", "test", "message"),
    [
        ({"returns": "tempo"}, {}, r"suite.yml:\d+: tests: this test needs a `tempo`"),
        ({"returns": "tempo"}, {"tempo": -1}, r"suite.yml:\d+: tempo: this must be greater"),
        ({"returns": "temp"}, {"tempo": 60}, "Did you mean 'tempo'"),
        ({}, {"tempo": 60}, "this is for tools that return tempo"),
        ({"returns": "tempo", "label": "beat"}, {"tempo": 60}, "label: this is for events"),
    ],
)
def test_mistakes_in_a_suite(folder, tool, test, message):
    suite = write_suite(folder, {"t": PEAKS | tool}, [{"file": "metronomes/60/*.wav", **test}])
    with pytest.raises(EarbenchError, match=message):
        run_suite(suite)


def test_the_schema_has_its_keys(folder):
    assert "beats per minute" in json.dumps(json_schema()["$defs"]["TestSection"])
