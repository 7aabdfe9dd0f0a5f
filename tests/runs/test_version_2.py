"""What version 2 stored must open whole in every later release. Never remake these files."""

import json
import shutil
from pathlib import Path

import pytest
from run_kit import assert_kept

from earbench import compare, find_run, run_suite
from earbench.report import render

STORED = Path(__file__).with_name("version-2")
# Each run's task, and a kind of detail that it is kept for.
RUNS = {
    "events": ("events", "setting_sweep"),
    "speakers": ("speakers", "timelines"),
    "audio": ("audio", "synthesis"),
    "text": ("text", "word_confusions"),
    "speech": ("speech", "word_confusions"),
    "matches": ("matches", "expectation_counts"),
    "plugin": ("tempo", "tally"),
    "detect": ("events", "tally"),
    "leaks": ("events", "leaks"),
    "robustness": ("matches", "sweep"),
    "scale": ("matches", "tally"),
    "batch": (None, "batches"),
    "baf": (None, "tally"),
    "pexeso": (None, "tally"),
    "psds": (None, "psd_roc"),
    "score_text": (None, "alignments"),
    "score_speakers": (None, "timelines"),
    "distance": (None, "folder"),
    "timbre": (None, "jackknife"),
    "calibrate": (None, "calibration"),
    "latency": (None, "latency_trials"),
    "response": (None, "response"),
    "compare": (None, "comparison"),
}


def exported(name):
    return STORED / "exported" / f"{name}.json"


def assert_whole(name, run):
    stored = json.loads(exported(name).read_text())
    assert stored.pop("format_version") == 2
    assert_kept(stored, run.to_json())
    assert_kept(stored["cases"], [case.to_json() for case in run.cases])


@pytest.mark.parametrize("name", RUNS)
def test_each_kind_of_run_opens_whole_and_is_reported_and_compared(name):
    run, (task, detail) = find_run(exported(name)), RUNS[name]
    assert_whole(name, run)
    assert {case.task for case in run.cases} == {task} - {None}
    assert detail in {x.kind for x in run.details}
    assert run.id in render(run, "html").decode()
    if name != "compare":
        assert {x.value for x in compare(run, run).measurements} - {None} == {0}


def test_a_saved_run_opens_whole_and_a_killed_one_has_its_finished_cases(tmp_path, monkeypatch):
    monkeypatch.setenv("EARBENCH_HOME", str(shutil.copytree(STORED / "home", tmp_path / "home")))
    assert_whole("text", find_run(find_run(exported("text")).id))
    killed = find_run("last")
    assert killed.status == "interrupted"
    assert [(case.file, case.status) for case in killed.cases] == [("audio/dawn.flac", "passed")]


@pytest.mark.parametrize("name", ["events", "speakers", "audio", "text", "speech", "matches"])
def test_each_suite_still_runs_and_its_old_run_is_still_a_baseline(name, tmp_path):
    suites = shutil.copytree(STORED / "suites", tmp_path / "suites")
    baseline, run = find_run(exported(name)), run_suite(suites / f"{name}.yml", jobs=1)
    assert [(x.id, x.status) for x in run.cases] == [(x.id, x.status) for x in baseline.cases]
    changes = compare(baseline, run, primary_only=True, fail_on_regression=True)
    assert changes.status == "passed"
    assert max(abs(x.value) for x in changes.measurements) < 1e-6
