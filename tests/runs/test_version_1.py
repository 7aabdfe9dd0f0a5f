"""What version 1 stored must open whole in every later release. Never remake these files."""

import json
import shutil
from pathlib import Path

import pytest
from cli_kit import run_here
from run_kit import assert_kept

from earbench import EarbenchError, compare, find_run, run_suite
from earbench.report import render

STORED = Path(__file__).with_name("version-1")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("EARBENCH_HOME", str(tmp_path / "home"))
    return tmp_path


def assert_whole(exported, run):
    """Version 2 calls a case's `pair` its `result`, and has a fuller summary of each subject."""
    opened = json.loads(render(run, "json"))
    assert (exported.pop("format_version"), opened["format_version"]) == (1, 2)
    for case in exported["cases"]:
        case["result"] = case.pop("pair")
    (old, exported["details"]), (new, opened["details"]) = map(split_details, (exported, opened))
    assert_kept(exported, opened)
    for summary in old:
        [data] = [x["data"] for x in new if x["where"] == summary["where"]]
        # A column has gained fields at its end.
        assert_kept(summary["data"], data | {"columns": [x[:3] for x in data["columns"]]})


def split_details(run):
    summaries = [x for x in run["details"] if x["kind"] == "summary"]
    return summaries, [x for x in run["details"] if x not in summaries]


@pytest.mark.parametrize("reference", ["baseline", "run.json"])
def test_a_saved_and_an_exported_run_open_whole(folder, monkeypatch, reference):
    monkeypatch.chdir(folder)
    exported = json.loads((folder / "run.json").read_text())
    assert len(exported["cases"]) == 24
    assert_whole(exported, find_run(reference))


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("pairs", {"audio"}),
        ("bench", {"events"}),
        ("robustness", {"matches"}),
        ("score", set()),
        ("loudness", set()),
        ("compare", set()),
    ],
)
def test_each_kind_of_run_opens_whole_and_is_shown_as_version_1_showed_it(name, tasks):
    path = STORED / "exported" / f"{name}.json"
    run = find_run(str(path))
    assert_whole(json.loads(path.read_text()), run)
    assert {case.task for case in run.cases} == tasks
    assert run_here("runs", "show", path).stdout == path.with_suffix(".txt").read_text()
    assert run.id in render(run, "html").decode()


def test_the_run_is_reported_without_its_recordings(folder):
    assert "FAIL   require recall 0.333" in run_here("runs", "show", "baseline").stdout
    run_here("report", "baseline", "--output", folder / "report.html")
    assert "start 2.1 is 0.4 s above" in (folder / "report.html").read_text()


def test_the_suite_still_runs_and_its_old_run_is_still_a_baseline(folder):
    changes = compare(find_run("baseline"), run_suite(folder / "suite.yml"), primary_only=True)
    assert [(m.where["tool"], m.value) for m in changes.measurements] == [
        ("baseline", 0),
        ("constant", 0),
    ]
    assert not changes.details[0].data["fixed"] + changes.details[0].data["broken"]


def test_a_baseline_keeps_its_rules_of_scoring(folder):
    suite = folder / "suite.yml"
    baseline = find_run("baseline")
    assert baseline.settings["rules"]["owls"].items() <= (
        run_suite(suite).settings["rules"]["owls"].items()
    )
    suite.write_text(suite.read_text() + "    scoring: {mode: event}\n")
    with pytest.raises(EarbenchError, match="different rules: mode went from overlap to event"):
        compare(baseline, run_suite(suite), fail_on_regression=True)


def test_an_exported_comparison_opens_whole_and_is_shown(folder):
    exported = json.loads((folder / "comparison.json").read_text())
    assert exported.pop("format_version") == 1
    comparison = find_run(folder / "comparison.json")
    assert_kept(exported, json.loads(render(comparison, "json")))
    for view in ("markdown", "html"):
        shown = render(comparison, view).decode()
        assert "1 expectation newly failed. This is a regression." in shown
        assert "false alarms" in shown
